---
- name: Wait for Ready, label and uncordon
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: settle

- name: Run the hooks after_return and on_node_failure
  ansible.builtin.import_tasks: hooks.yml

- name: Verify
  ansible.builtin.import_tasks: verify.yml
