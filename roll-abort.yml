---
- name: Abort the roll
  ansible.builtin.import_playbook: playbooks/roll_abort.yml
