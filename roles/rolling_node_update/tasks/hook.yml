---
- name: Run a hook
  ignore_errors: false
  ignore_unreachable: "{{ __rolling_node_update_call.ignores_loss }}"
  any_errors_fatal: false
  vars:
    __rolling_node_update_subject: "{{ __rolling_node_update_call.host | default(inventory_hostname) }}"
    rolling_node_update_hook: "{{ __rolling_node_update_reply.about[__rolling_node_update_subject] }}"
    __rolling_node_update_node: "{{ rolling_node_update_hook.node | default('') }}"
  block:
    - name: Run its tasks
      ansible.builtin.include_tasks:
        file: "{{ __rolling_node_update_call.tasks }}"
        apply:
          delegate_to: "{{ __rolling_node_update_subject }}"
      when: not __rolling_node_update_call.catches_loss
      vars: &node  # Here they outrank a fact of the same name.
        kube_node_name: "{{ __rolling_node_update_node }}"

    - name: Run its tasks, and take the loss of a host as a failure, as in lone.yml
      ansible.builtin.include_tasks:
        file: "{{ __rolling_node_update_call.tasks }}"
        apply:
          delegate_to: "{{ __rolling_node_update_subject }}"
          ignore_unreachable: true
          any_errors_fatal: true
      when: __rolling_node_update_call.catches_loss
      vars: *node

    - name: Note the hook's success
      noderoll.core._roll_step:
        step: record_hook
        run: "{{ __rolling_node_update_run.key }}"
        request: {hook: "{{ __rolling_node_update_call.hook }}", node: "{{ __rolling_node_update_node }}", failed: false}
  rescue:
    - name: Keep a lost host in the play
      ansible.builtin.meta: clear_host_errors
      when: __rolling_node_update_call.catches_loss

    - name: Note the hook's failure
      noderoll.core._roll_step:
        step: record_hook
        run: "{{ __rolling_node_update_run.key }}"
        request: {hook: "{{ __rolling_node_update_call.hook }}", node: "{{ __rolling_node_update_node }}", failed: true}
