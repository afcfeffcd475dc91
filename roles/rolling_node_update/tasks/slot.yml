---
- name: Wait for this host's turn
  noderoll.core._roll_step:
    step: await_turn
    run: "{{ __rolling_node_update_run.key }}"
  timeout: 0
  register: __rolling_node_update_turn

- name: Look again, in case a host with a slot has been lost
  ansible.builtin.include_tasks: slot.yml
  when: __rolling_node_update_turn.again

- name: End the play once the last node is back
  ansible.builtin.meta: end_play
  when: __rolling_node_update_turn.closes

- name: Start no further node
  ansible.builtin.meta: end_host
  when: not __rolling_node_update_turn.has_slot
