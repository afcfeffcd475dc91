---
- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Plan
  noderoll.core._roll_step:
    step: plan
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_plan
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Add the hosts that were found in the cluster to the inventory
  ansible.builtin.add_host:
    name: "{{ __rolling_node_update_host.name }}"
    groups: noderoll_discovered
    ansible_host: "{{ __rolling_node_update_host.address }}"
    kube_node_name: "{{ __rolling_node_update_host.name }}"
  loop: "{{ __rolling_node_update_plan.discovered | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_host
    label: "{{ __rolling_node_update_host.name }}"
  changed_when: false
