---
- name: Settle a batch whose hosts all ended early
  ansible.builtin.import_tasks: settle.yml
  vars:
    __rolling_node_update_is_closing: true

- name: Wind down
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: wind_down

- name: Run the hook after_roll
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_reply.calls.localhost | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: true
