---
- name: Bring the batch back step by step, where hooks come between
  ansible.builtin.include_tasks: return_with_hooks.yml
  when: __rolling_node_update_run.returns_with_hooks
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_run.returns_with_hooks }}"

- name: Bring the batch back, wait until the cluster is well, and count
  noderoll.core._roll_step:
    step: conclude
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_standing
  run_once: "{{ __rolling_node_update_once }}"
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"
