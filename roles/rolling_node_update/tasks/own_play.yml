---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Roll the batch
  ansible.builtin.import_tasks: round.yml

- name: Close
  ansible.builtin.include_tasks: close.yml
  when: __rolling_node_update_standing.closes

- name: Fail
  ansible.builtin.import_tasks: fail.yml
