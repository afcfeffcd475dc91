---
- name: Settle a batch whose hosts all ended early, and restore the groups
  ansible.builtin.import_tasks: settle.yml

- name: Give back more spare nodes
  ansible.builtin.include_tasks: settle_rest.yml
  when: __rolling_node_update_reply.restores
