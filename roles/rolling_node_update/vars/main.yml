---
# Kept on localhost, so that hosts that join the roll in a later play see it.
__rolling_node_update_run: "{{ hostvars['localhost'].__rolling_node_update_current }}"
