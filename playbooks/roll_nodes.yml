---
- name: Plan the roll
  # A play on localhost alone would be skipped under --limit. With no inventory, --limit would skip any play
  # and exit 0, so it is refused here.
  hosts: >-
    {{ lookup('noderoll.core._whole_playbook', 'all,localhost',
              refusal='--limit needs an inventory. Without one, choose nodes with -e target=NAME or -e selector=LABEL.'
                      if ansible_limit is defined and not groups['all'] else '') }}
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: plan
        rolespec_validate: false
      vars:
        __rolling_node_update_opening: configure_playbook

    - name: Hand the plan to the next plays
      ansible.builtin.set_fact:
        __rolling_node_update_plan: "{{ __rolling_node_update_reply }}"
      delegate_to: localhost
      delegate_facts: true
      run_once: true

- name: Check the hosts
  hosts: "{{ hostvars['localhost'].__rolling_node_update_plan.hosts | default('!all', true) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Check
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: check
        rolespec_validate: false

- name: Open the roll
  hosts: "{{ [hostvars['localhost'].__rolling_node_update_plan.planner | default('!all')] }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Brief
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: brief
        rolespec_validate: false

    - name: Hand the batches to the next play
      ansible.builtin.set_fact:
        __rolling_node_update_batches: "{{ __rolling_node_update_reply }}"
      delegate_to: localhost
      delegate_facts: true

    - name: Open
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: open
        rolespec_validate: false

- name: Roll the nodes
  hosts: "{{ hostvars['localhost'].__rolling_node_update_batches.hosts | default('!all', true) }}"
  serial: "{{ hostvars['localhost'].__rolling_node_update_batches.serial | default(1, true) }}"
  gather_facts: false
  strategy: >-
    {{ lookup('noderoll.core._strategy',
              hostvars['localhost'].__rolling_node_update_batches.strategy | default('ansible.builtin.linear')) }}
  vars:
    __rolling_node_update_in_step: "{{ hostvars['localhost'].__rolling_node_update_batches.in_step }}"
  tasks: &roll_a_batch
    - name: Roll a batch
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: round
        rolespec_validate: false

    - name: Start no further batch
      ansible.builtin.meta: end_play
      when: __rolling_node_update_reply.closes

    # Or the handlers that a failed remediation notified would run now, on a node that may be back in service.
    - name: Leave the failed hosts alone
      ansible.builtin.meta: end_host
      when: inventory_hostname in __rolling_node_update_reply.failures

# Only where there are databases, or pods that are tied to a zone.
- name: Order the nodes that were put off
  hosts: >-
    {{ 'all,localhost' if hostvars['localhost'].__rolling_node_update_batches.may_put_off | default(false) else '!all' }}
  gather_facts: false
  strategy: "{{ lookup('noderoll.core._strategy', 'ansible.builtin.linear') }}"
  tasks:
    - name: Order again
      ansible.builtin.include_role:
        name: noderoll.core.rolling_node_update
        tasks_from: order_again
        rolespec_validate: false
      run_once: true

- name: Roll the nodes that were put off
  hosts: "{{ hostvars['localhost'].__rolling_node_update_batches.put_off | default('!all', true) }}"
  serial: 1
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks: *roll_a_batch

# Hosts are failed only here, because Ansible ends the playbook when a whole batch fails.
- name: Close the roll
  hosts: all,localhost
  max_fail_percentage: 0
  gather_facts: false
  strategy: "{{ lookup('noderoll.core._strategy', 'ansible.builtin.linear') }}"
  tasks:
    - name: Close
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: close
        rolespec_validate: false

    - name: Succeed
      ansible.builtin.meta: end_play
      when: not (__rolling_node_update_reply.failures or __rolling_node_update_reply.error)

    - name: Fail
      ansible.builtin.import_role:
        name: noderoll.core.rolling_node_update
        tasks_from: fail
        rolespec_validate: false
