---
- name: Claim
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: claim

- name: Run the hook before_drain
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_reply.calls[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
