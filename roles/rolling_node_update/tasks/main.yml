---
- name: See whether tags leave the roll out
  noderoll.core._roll_step:
    step: heed_tags
  when: ansible_run_tags | list != ['all'] or ansible_skip_tags | length > 0
  run_once: true
  tags: always

- name: Join the batch
  noderoll.core._roll_step:
    step: enlist

# Included, so that under a `when` the run_once tasks fall to a host that passed it.
- name: Plan and roll
  ansible.builtin.include_tasks: own_play.yml
