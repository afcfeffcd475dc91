---
- name: Show the plan
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: brief
