---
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

- name: Remediate
  ansible.builtin.import_tasks: remediate.yml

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
