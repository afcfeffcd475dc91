---
- name: Roll the nodes
  ansible.builtin.import_playbook: playbooks/roll_nodes.yml
