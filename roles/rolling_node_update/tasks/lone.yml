---
# When a batch loses its only host, Ansible ends the playbook. Under these two keywords the host fails instead, which
# can be rescued.
- name: Take the loss of the host as a failure
  ignore_unreachable: true
  any_errors_fatal: true
  block:
    - name: Run the remediation
      ansible.builtin.import_tasks: item.yml
