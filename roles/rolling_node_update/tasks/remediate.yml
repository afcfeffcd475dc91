---
- name: Remediate the node
  # Inherited from the play, the first two would mark a failed node done, and the third would fail its peers.
  ignore_errors: false
  ignore_unreachable: false
  any_errors_fatal: false
  block:
    - name: Run each remediation
      ansible.builtin.include_tasks: "{{ __rolling_node_update_item.tasks | default('role.yml') }}"
      loop: "{{ __rolling_node_update_run.remediation }}"
      loop_control:
        loop_var: __rolling_node_update_item
        label: "{{ __rolling_node_update_item.values() | first | basename }}"

    - name: Run handlers while the node is still out
      ansible.builtin.meta: flush_handlers

    - name: Run exec
      noderoll.core._roll_step:
        step: exec
        run: "{{ __rolling_node_update_run.key }}"
      when: __rolling_node_update_run.has_exec

    - name: Note the success
      noderoll.core._roll_step:
        step: record_success
        run: "{{ __rolling_node_update_run.key }}"
  rescue:
    - name: Note the failure
      noderoll.core._roll_step:
        step: record_failure
        run: "{{ __rolling_node_update_run.key }}"
