---
- name: Run health_tasks
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_hooks.calls.localhost }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"

- name: See how they ended
  noderoll.core._roll_step:
    step: review
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_reviewed

- name: Try again
  ansible.builtin.include_tasks: verify.yml
  when: __rolling_node_update_reviewed.again
