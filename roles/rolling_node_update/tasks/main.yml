---
- name: Tags
  ansible.builtin.import_tasks: tags.yml

- name: Join the batch
  noderoll.core._roll_step:
    step: enlist

# Included, so that under a `when` the run_once tasks fall to a host that passed it.
- name: Plan and roll
  ansible.builtin.include_tasks: own_play.yml
