---
# The hook before_drain, for HAProxy's runtime API. Give put-back.yml as after_return.
- name: Send the node no new connections
  ansible.builtin.import_tasks: tell-haproxy.yml
  vars:
    haproxy_state: drain
