---
# Kept on localhost, so that hosts that join the roll in a later play see it.
__rolling_node_update_run: >-
  {{ hostvars['localhost'].__rolling_node_update_current
     | mandatory('The first tasks of the roll were skipped. Remove --start-at-task.') }}
# In a sliding window each host is a batch of its own.
__rolling_node_update_once: "{{ __rolling_node_update_in_step | default(true) }}"
