---
- name: Show the roll
  hosts: >-
    {{ lookup('noderoll.core._whole_playbook', 'all,localhost',
              refusal='--limit has no meaning here. Remove it.' if ansible_limit is defined else '') }}
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Status
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: status
        rolespec_validate: false
