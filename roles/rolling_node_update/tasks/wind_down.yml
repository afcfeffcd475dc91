---
- name: Settle what is left
  ansible.builtin.import_tasks: settle_rest.yml
  vars:
    __rolling_node_update_is_closing: true

- name: Wind down
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: wind_down

- name: Run the hook after_roll
  ansible.builtin.import_tasks: hooks.yml
