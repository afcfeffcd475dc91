---
- name: See whether tags leave the roll out
  noderoll.core._roll_step:
    step: heed_tags
  when: ansible_run_tags | list != ['all'] or ansible_skip_tags | length > 0
  run_once: true
  tags: always
