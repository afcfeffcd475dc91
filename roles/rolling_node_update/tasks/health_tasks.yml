---
- name: Run health_tasks
  ansible.builtin.import_tasks: hooks.yml

- name: See how they ended
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: review

- name: Try again
  ansible.builtin.include_tasks: verify.yml
  when: __rolling_node_update_reply.again
