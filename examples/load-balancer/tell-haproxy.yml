---
# Each Node is a server of the same name in one backend. The balancer needs socat, and `stats socket ... level admin`.
- name: Set the state of the node's server
  ansible.builtin.command:
    argv: [socat, stdio, "UNIX-CONNECT:{{ haproxy_socket | default('/run/haproxy/admin.sock') }}"]
    stdin: set server {{ haproxy_backend | default('nodes') }}/{{ kube_node_name }} state {{ haproxy_state }}
  delegate_to: "{{ haproxy_host }}"
  register: haproxy_reply
  changed_when: true
  # HAProxy answers a command that worked with an empty line.
  failed_when: haproxy_reply.rc != 0 or haproxy_reply.stdout | trim | length > 0
