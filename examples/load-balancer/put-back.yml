---
# The hook after_return that undoes take-out.yml.
- name: Send the node connections again
  ansible.builtin.import_tasks: tell-haproxy.yml
  vars:
    haproxy_state: ready
