---
- name: Publish, in case these tasks end the playbook
  ansible.builtin.import_tasks: publish.yml

- name: Forget the last attempt
  ansible.builtin.set_fact:
    rolling_node_update_outcome: ""
    ansible_failed_task: {}
    os_patch_result: {}  # noqa: var-naming[no-role-prefix]
    __rolling_node_update_boot_after: {}

- name: Read the host's boot ID
  ansible.builtin.raw: cat /proc/sys/kernel/random/boot_id
  when: __rolling_node_update_run.reads_boot_id
  changed_when: false
  failed_when: false
  ignore_unreachable: true
  any_errors_fatal: false
  vars:
    ansible_become: false
  register: __rolling_node_update_boot_before

- name: Remediate the node
  # Inherited from the play, the first two would mark a failed node done, and the third would fail its peers.
  ignore_errors: false
  ignore_unreachable: false
  any_errors_fatal: false
  block:
    - name: Run each remediation
      ansible.builtin.include_tasks: "{{ __rolling_node_update_item.wrapper }}"
      loop: "{{ __rolling_node_update_reply.remediation }}"
      loop_control:
        loop_var: __rolling_node_update_item
        label: "{{ __rolling_node_update_item.name }}"

    - name: Run handlers while the node is still out
      ansible.builtin.meta: flush_handlers

    - name: Run exec
      noderoll.core._roll_step:
        step: exec
        run: "{{ __rolling_node_update_run.key }}"
      when: __rolling_node_update_run.has_exec
      timeout: 0  # It has exec_timeout.

    - name: Note the outcome
      noderoll.core._roll_step:
        step: record
        run: "{{ __rolling_node_update_run.key }}"
        request: {failed: false}
  rescue:
    - name: Keep a lost host in the play
      ansible.builtin.meta: clear_host_errors
      when: __rolling_node_update_reply.catches_loss

    - name: Note the failure
      noderoll.core._roll_step:
        step: record
        run: "{{ __rolling_node_update_run.key }}"
        request: {failed: true}

- name: Read the host's boot ID again
  ansible.builtin.raw: cat /proc/sys/kernel/random/boot_id
  when: __rolling_node_update_run.reads_boot_id
  changed_when: false
  failed_when: false
  ignore_unreachable: true
  any_errors_fatal: false
  vars:
    ansible_become: false
  register: __rolling_node_update_boot_after
