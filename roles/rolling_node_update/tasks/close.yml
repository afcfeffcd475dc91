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

- name: Remove our marks, release the lock and close the roll
  noderoll.core._roll_step:
    step: close
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_standing
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"
