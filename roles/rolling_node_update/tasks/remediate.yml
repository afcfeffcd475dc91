---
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
