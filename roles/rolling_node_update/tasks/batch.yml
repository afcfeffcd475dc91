---
- name: Drain
  noderoll.core._roll_step:
    step: drain
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_drained
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars: &api_host
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Remediate
  ansible.builtin.include_tasks: remediate.yml
  when:
    - __rolling_node_update_run.remediates
    - inventory_hostname in __rolling_node_update_drained.nodes
  vars:
    kube_node_name: "{{ __rolling_node_update_drained.nodes[inventory_hostname] }}"

- name: Wait for Ready, label and uncordon
  noderoll.core._roll_step:
    step: settle
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_settled
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars: *api_host

# Last, and outside any block: only so does max_fail_percentage stop the play, with no healthy peer stranded.
- name: Fail the hosts whose nodes failed
  ansible.builtin.fail:
    msg: "{{ __rolling_node_update_settled.failures[inventory_hostname] }}"
  when: inventory_hostname in __rolling_node_update_settled.failures
