---
- name: Publish the result to the job's artifacts
  ansible.builtin.set_stats:
    data:
      noderoll: "{{ __rolling_node_update_reply.artifacts }}"
    per_host: false
    aggregate: false
  when: "'artifacts' in __rolling_node_update_reply"
  run_once: "{{ __rolling_node_update_once }}"
