---
- name: Wait until the cluster is well
  noderoll.core._roll_step:
    step: verify
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_hooks
  run_once: "{{ __rolling_node_update_once }}"
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Ask the user's own check
  ansible.builtin.include_tasks: health_tasks.yml
  when: __rolling_node_update_hooks.calls | length > 0
  run_once: "{{ __rolling_node_update_once }}"
