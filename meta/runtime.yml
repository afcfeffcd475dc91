---
requires_ansible: ">=2.16.0"
action_groups:
  k8s:
    - k8s_node_drain
    - k8s_node_label
    - _roll_step
  aws:
    - asg_surge
