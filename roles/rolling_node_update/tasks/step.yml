---
# Each step for a whole batch goes through here. plugins/action/_roll_step.py names the function behind it.
- name: Take the step {{ __rolling_node_update_step }}
  noderoll.core._roll_step:
    step: "{{ __rolling_node_update_step }}"
    run: "{{ __rolling_node_update_run.key }}"
  timeout: 0  # Each wait has a deadline of its own. Ansible's would cut a drain off, and strand its cordon.
  register: __rolling_node_update_reply
  run_once: "{{ __rolling_node_update_once }}"
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"
