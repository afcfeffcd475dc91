---
- name: Wait for Ready, label and uncordon
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: settle

- name: Publish
  ansible.builtin.import_tasks: publish.yml

- name: Run the hooks after_return and on_node_failure
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ __rolling_node_update_reply.calls[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: __rolling_node_update_call
    label: "{{ __rolling_node_update_call.hook }}"
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_reply.calls }}"

- name: Verify
  ansible.builtin.import_tasks: verify.yml
