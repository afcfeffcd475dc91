---
- name: Show the plan
  noderoll.core._roll_step:
    step: brief
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_batches
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars: &api_host
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Publish
  ansible.builtin.import_tasks: publish.yml
  vars:
    __rolling_node_update_step: "{{ __rolling_node_update_batches }}"

- name: Take the lock and open the roll
  noderoll.core._roll_step:
    step: open
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_hooks
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars: *api_host

- name: Run the hook before_roll
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_hooks.calls.localhost | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: true

- name: Verify
  ansible.builtin.import_tasks: verify.yml
