---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Try the hosts of every batch
  ansible.builtin.include_tasks: probe.yml
  when: __rolling_node_update_plan.hosts | default([]) | length > 0
  vars:
    __rolling_node_update_probed: "{{ __rolling_node_update_plan.probes[inventory_hostname] }}"

- name: Open
  ansible.builtin.import_tasks: open.yml

- name: Roll the batch
  ansible.builtin.import_tasks: round.yml

- name: Publish, in case the play's other tasks end it
  ansible.builtin.import_tasks: publish.yml
  vars:
    __rolling_node_update_step: "{{ __rolling_node_update_standing }}"

- name: Close
  ansible.builtin.include_tasks: close.yml
  when: __rolling_node_update_standing.closes

- name: Fail
  ansible.builtin.import_tasks: fail.yml
