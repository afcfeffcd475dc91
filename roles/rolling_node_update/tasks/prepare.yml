---
- name: See which hosts have something to do, and download it
  ansible.builtin.include_tasks: examine.yml
  when: __rolling_node_update_run.examines

- name: Wait for a slot in the sliding window
  ansible.builtin.include_tasks: slot.yml
  when: not __rolling_node_update_once

- name: Prepare the drain
  ansible.builtin.include_tasks: before_drain.yml
  when: "'before_drain' in __rolling_node_update_run.hooks"
