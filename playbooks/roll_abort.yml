---
- name: Abort the roll
  hosts: >-
    {{ undef('--limit has no meaning here. Remove it.') if ansible_limit is defined
       else lookup('noderoll.core._whole_playbook', 'all,localhost') }}
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Abort
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: abort
