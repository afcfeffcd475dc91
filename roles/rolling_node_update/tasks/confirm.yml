---
# One look for all: the hosts start together, so while one waited for its own look, those of the others would grow old.
- name: See that the nodes are still empty, and still ours
  noderoll.core._roll_step:
    step: confirm
    run: "{{ __rolling_node_update_run.key }}"
    request: {hosts: "{{ __rolling_node_update_wave }}"}
  timeout: 0
  register: __rolling_node_update_look
  run_once: "{{ __rolling_node_update_once }}"
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Remediate no node that is not
  ansible.builtin.fail:
    msg: "{{ __rolling_node_update_look.refusals[inventory_hostname] }}"
  when: inventory_hostname in __rolling_node_update_look.refusals
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_look.refusals }}"
