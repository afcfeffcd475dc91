---
- name: Plan the roll
  # A play on localhost alone would be skipped under --limit. With no inventory, --limit would skip any play
  # and exit 0, so it is refused here.
  hosts: >-
    {{ undef('--limit needs an inventory. Without one, choose nodes with -e target=NAME or -e selector=LABEL.')
       if ansible_limit is defined and not groups['all'] else 'all,localhost' }}
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: plan
      vars:
        __rolling_node_update_opening: configure_playbook

    - name: Hand the batches to the next play
      ansible.builtin.set_fact:
        __rolling_node_update_batches: "{{ __rolling_node_update_plan }}"
      delegate_to: localhost
      delegate_facts: true
      run_once: true

- name: Roll the nodes
  hosts: "{{ hostvars['localhost'].__rolling_node_update_batches.hosts | default('!all', true) }}"
  serial: "{{ hostvars['localhost'].__rolling_node_update_batches.serial | default(1, true) }}"
  max_fail_percentage: 0
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Roll a batch
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: batch

- name: Close the roll
  hosts: all,localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Close
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: close
