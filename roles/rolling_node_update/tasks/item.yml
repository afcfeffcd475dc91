---
- name: Run the remediation, unless an earlier one chose to fail
  ansible.builtin.include_tasks: "{{ __rolling_node_update_item.tasks | default('role.yml') }}"
  when: rolling_node_update_outcome | string | trim | lower in ['', 'success', 'retired']
