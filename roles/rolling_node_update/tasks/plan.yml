---
- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Plan
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: plan

- name: Add the hosts that were found in the cluster to the inventory
  ansible.builtin.add_host:
    name: "{{ __rolling_node_update_host.name }}"
    groups: noderoll_discovered
    ansible_host: "{{ __rolling_node_update_host.address }}"
    kube_node_name: "{{ __rolling_node_update_host.name }}"
  loop: "{{ __rolling_node_update_reply.discovered | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_host
    label: "{{ __rolling_node_update_host.name }}"
  changed_when: false
