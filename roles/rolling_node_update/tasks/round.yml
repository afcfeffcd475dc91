---
# Even to skip a task costs a fork for each host, so an include that no host needs is skipped once for all.
- name: Prepare
  ansible.builtin.include_tasks: prepare.yml
  when: __rolling_node_update_run.prepares
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_run.prepares }}"

- name: Drain
  ansible.builtin.import_tasks: step.yml
  vars:
    __rolling_node_update_step: drain

- name: Go on to the next batch, if the drain has done it all
  ansible.builtin.meta: end_batch
  when: __rolling_node_update_reply.ends_batch

- name: Remediate, as many at a time as there are forks
  ansible.builtin.include_tasks: "{{ 'remediate_with_tasks.yml' if __rolling_node_update_run.has_tasks else 'remediate.yml' }}"
  when:
    - __rolling_node_update_run.remediates
    - inventory_hostname in __rolling_node_update_wave
  loop: "{{ __rolling_node_update_reply.waves }}"
  loop_control:
    loop_var: __rolling_node_update_wave
  run_once: "{{ __rolling_node_update_once and not __rolling_node_update_run.remediates }}"
  vars:
    kube_node_name: "{{ __rolling_node_update_reply.nodes[inventory_hostname] }}"

- name: Settle
  ansible.builtin.import_tasks: settle.yml

- name: Go on to the next batch, if this one has ended well
  ansible.builtin.meta: end_batch
  when: __rolling_node_update_reply.ends_batch

# It has no run_once to skip it with: ansible-core 2.22 would keep the first batch's value for the later ones.
- name: Go round again
  ansible.builtin.include_tasks: round.yml
  when: __rolling_node_update_reply.again
