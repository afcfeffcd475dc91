---
- name: Wait until the cluster is well
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: verify

- name: Ask the user's own check
  ansible.builtin.include_tasks: health_tasks.yml
  when: __rolling_node_update_reply.calls | length > 0
  run_once: "{{ __rolling_node_update_once }}"
