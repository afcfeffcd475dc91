---
- name: Take the lock and open the roll
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: open

- name: Run the hook before_roll
  ansible.builtin.import_tasks: hooks.yml

- name: Verify
  ansible.builtin.import_tasks: verify.yml
