---
- name: Run the hooks that the last step has called for
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_reply.calls[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_reply.calls }}"
