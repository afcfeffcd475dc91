---
- name: Roll the nodes
  ansible.builtin.import_playbook: noderoll.core.roll_nodes
