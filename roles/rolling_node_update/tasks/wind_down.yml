---
- name: Settle a batch whose hosts all ended early
  ansible.builtin.import_tasks: settle.yml
  vars:
    __rolling_node_update_is_closing: true

- name: Wind down
  noderoll.core._roll_step:
    step: wind_down
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_hooks
  run_once: true

- name: Run the hook after_roll
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_hooks.calls.localhost | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: true
