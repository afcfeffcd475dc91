---
# A remediation is an ordinary tasks file, run on each node's host while the node is empty.
# This one contacts no host. A real one would hold tasks such as ansible.builtin.apt and ansible.builtin.reboot.
- name: Pretend to patch
  ansible.builtin.debug:
    msg: "{{ kube_node_name }} is drained, so this is where it would be patched."
