---
- name: Run the hook before_roll
  ansible.builtin.import_tasks: hooks.yml

- name: Verify
  ansible.builtin.import_tasks: verify.yml
