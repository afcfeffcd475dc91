---
- name: Run health_tasks
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_reply.calls.localhost }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"

- name: See how they ended
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: review

- name: Try again
  ansible.builtin.include_tasks: verify.yml
  when: __rolling_node_update_reply.again
