---
- name: Verify
  hosts: localhost
  gather_facts: false
  check_mode: true
  module_defaults:
    group/noderoll.core.k8s:
      context: sandbox
  tasks:
    - name: Each node is labelled
      noderoll.core.k8s_node_label:
        name: "{{ groups['all'] }}"
        labels: noderoll/done=molecule
      register: labelling
      failed_when: labelling is failed or labelling is changed

    - name: Each node is in service
      noderoll.core.k8s_node_drain:
        name: "{{ groups['all'] }}"
        state: uncordon
      register: uncordoning
      failed_when: uncordoning is failed or uncordoning is changed
