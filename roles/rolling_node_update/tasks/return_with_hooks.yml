---
- name: Wait for Ready, label and uncordon
  noderoll.core._roll_step:
    step: settle
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_hooks
  run_once: "{{ __rolling_node_update_once }}"
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Publish
  ansible.builtin.import_tasks: publish.yml
  vars:
    __rolling_node_update_step: "{{ __rolling_node_update_hooks }}"

- name: Run the hooks after_return and on_node_failure
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_hooks.calls[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_hooks.calls }}"

- name: Verify
  ansible.builtin.import_tasks: verify.yml
