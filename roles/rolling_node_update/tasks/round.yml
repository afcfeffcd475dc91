---
# Even to skip a task costs a fork for each host, so an include that no host needs is skipped once for all.
- name: Prepare
  ansible.builtin.include_tasks: prepare.yml
  when: __rolling_node_update_run.prepares
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_run.prepares }}"

- name: Drain
  noderoll.core._roll_step:
    step: drain
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_drained
  run_once: "{{ __rolling_node_update_once }}"
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Remediate
  ansible.builtin.include_tasks: remediate.yml
  when:
    - __rolling_node_update_run.remediates
    - inventory_hostname in __rolling_node_update_drained.nodes
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_run.remediates }}"
  vars:
    kube_node_name: "{{ __rolling_node_update_drained.nodes[inventory_hostname] }}"

- name: Settle
  ansible.builtin.import_tasks: settle.yml

- name: Go round again
  ansible.builtin.include_tasks: round.yml
  when: __rolling_node_update_standing.again
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_standing.again }}"
