---
- name: See that the node is still empty, and still ours
  noderoll.core._roll_step:
    step: confirm
    run: "{{ __rolling_node_update_run.key }}"
  timeout: 0
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"
