---
- name: Claim
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: claim

- name: Run the hook before_drain
  ansible.builtin.import_tasks: hooks.yml
