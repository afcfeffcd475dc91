---
- name: Configure
  ansible.builtin.import_tasks: configure.yml
  vars:
    __rolling_node_update_opening: configure_location

- name: End the roll
  noderoll.core._roll_step:
    step: abort
    run: "{{ __rolling_node_update_run.key }}"
    request:
      release: "{{ release | default(rolling_node_update_release) | default('') }}"
  run_once: true
  delegate_to: "{{ __rolling_node_update_run.api_host }}"
  vars:
    ansible_become: "{{ __rolling_node_update_run.api_become }}"
    ansible_python_interpreter: "{{ __rolling_node_update_run.api_python }}"
