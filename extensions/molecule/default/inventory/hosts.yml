---
all:
  hosts:
    node-0[1:3]:
  vars:
    # Only a sandbox has this context, so the scenario cannot roll a real cluster by mistake.
    rolling_node_update_context: sandbox
