---
- name: Show the roll
  ansible.builtin.import_playbook: playbooks/roll_status.yml
