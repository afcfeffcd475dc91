---
# One host does this. Should a hook lose it, another still comes to the next task.
- name: Wind down
  ansible.builtin.include_tasks: wind_down.yml
  run_once: true

- name: Remove our marks, release the lock and close the roll
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: close
