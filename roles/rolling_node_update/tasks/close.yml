---
# One host does this. Should a hook lose it, another still comes to the next task.
- name: Wind down step by step, where hooks come between
  ansible.builtin.include_tasks: wind_down.yml
  when: __rolling_node_update_run.closes_with_hooks
  run_once: true

- name: Remove our marks, release the lock and close the roll
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: close
