---
- name: Roll the nodes in a play of one's own
  hosts: all
  serial: 2
  max_fail_percentage: 0
  gather_facts: false
  roles:
    - role: noderoll.core.rolling_node_update
      vars:
        rolling_node_update_roll_id: molecule
        rolling_node_update_remediation: ../../../examples/pretend-to-patch.yml
