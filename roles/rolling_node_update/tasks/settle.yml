---
- name: Bring the batch back step by step, where hooks come between
  ansible.builtin.include_tasks: return_with_hooks.yml
  when: __rolling_node_update_run.returns_with_hooks
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_run.returns_with_hooks }}"

- name: Bring the batch back, wait until the cluster is well, and count
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: conclude
