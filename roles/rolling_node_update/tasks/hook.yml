---
- name: Run a hook
  ignore_errors: false
  # The failure may be that the host is lost, and the tasks that tell someone must still run.
  ignore_unreachable: "{{ __rolling_node_update_call.hook == 'on_node_failure' }}"
  any_errors_fatal: false
  vars:
    __rolling_node_update_subject: "{{ __rolling_node_update_call.host | default(inventory_hostname) }}"
    rolling_node_update_hook: "{{ __rolling_node_update_hooks.about[__rolling_node_update_subject] }}"
    kube_node_name: "{{ rolling_node_update_hook.node | default('') }}"
  block:
    - name: Run its tasks
      ansible.builtin.include_tasks:
        file: "{{ __rolling_node_update_call.tasks }}"
        apply:
          delegate_to: "{{ __rolling_node_update_subject }}"

    - name: Note the hook's success
      noderoll.core._roll_step:
        step: record_hook
        run: "{{ __rolling_node_update_run.key }}"
        request: {hook: "{{ __rolling_node_update_call.hook }}", node: "{{ kube_node_name }}", failed: false}
  rescue:
    - name: Note the hook's failure
      noderoll.core._roll_step:
        step: record_hook
        run: "{{ __rolling_node_update_run.key }}"
        request: {hook: "{{ __rolling_node_update_call.hook }}", node: "{{ kube_node_name }}", failed: true}
