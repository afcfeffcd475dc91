---
# Last, and outside any block: only so does max_fail_percentage stop the play, with no healthy peer stranded.
- name: Fail the hosts whose nodes failed
  ansible.builtin.fail:
    msg: "{{ __rolling_node_update_reply.failures[inventory_hostname] }}"
  when: inventory_hostname in __rolling_node_update_reply.failures

- name: Stop the play
  ansible.builtin.fail:
    msg: "{{ __rolling_node_update_reply.error }}"
  when: __rolling_node_update_reply.error | length > 0
  ignore_errors: false
  run_once: true
