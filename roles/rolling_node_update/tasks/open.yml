---
- name: Take the lock and open the roll
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: open

- name: Verify step by step, where hooks come between
  ansible.builtin.include_tasks: open_with_hooks.yml
  when: __rolling_node_update_run.opens_with_hooks
  run_once: "{{ not __rolling_node_update_run.opens_with_hooks }}"
