---
- name: Run the remediation's role
  ansible.builtin.include_role:
    name: "{{ __rolling_node_update_item.role }}"
