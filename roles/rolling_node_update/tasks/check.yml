---
- name: Probe
  ansible.builtin.import_tasks: probe.yml
  vars:
    __rolling_node_update_probed: ["{{ inventory_hostname }}"]

- name: Examine
  ansible.builtin.import_tasks: examine.yml
  when: __rolling_node_update_run.examines
