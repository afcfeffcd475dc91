---
# One host does this. Should a hook lose it, another still comes to the next task.
- name: Wind down
  ansible.builtin.include_tasks: wind_down.yml
  run_once: true

- name: Remove our marks, release the lock and close the roll
  noderoll.core._roll_step:
    step: close
    run: "{{ __rolling_node_update_run.key }}"
  register: __rolling_node_update_standing
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"

- name: Publish
  ansible.builtin.import_tasks: publish.yml
  vars:
    __rolling_node_update_step: "{{ __rolling_node_update_standing }}"
