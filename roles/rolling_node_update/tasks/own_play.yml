---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Try the hosts of every batch
  ansible.builtin.include_tasks: probe.yml
  when: __rolling_node_update_reply.hosts | default([]) | length > 0
  vars:
    __rolling_node_update_probed: "{{ __rolling_node_update_reply.probes[inventory_hostname] }}"

- name: Brief
  ansible.builtin.import_tasks: brief.yml

- name: Open
  ansible.builtin.import_tasks: open.yml

- name: Roll the batch
  ansible.builtin.import_tasks: round.yml

- name: Close
  ansible.builtin.include_tasks: close.yml
  when: __rolling_node_update_reply.closes

- name: Fail
  ansible.builtin.import_tasks: fail.yml
