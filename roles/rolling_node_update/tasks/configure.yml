---
- name: Read the settings
  noderoll.core._roll_step:
    step: "{{ __rolling_node_update_opening | default('configure') }}"
  register: __rolling_node_update_settings
  run_once: true

- name: Share the settings
  ansible.builtin.set_fact:
    __rolling_node_update_current: "{{ __rolling_node_update_settings }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
