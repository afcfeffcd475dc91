---
- name: Take the lock and open the roll
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: open

- name: Run the hook before_roll
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_reply.calls.localhost | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: true

- name: Verify
  ansible.builtin.import_tasks: verify.yml
