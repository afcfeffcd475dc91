---
# Set where a roll calls the role as one of its built-in remediations.
__os_patch_remediations: "{{ __rolling_node_update_item.built_in | default([]) }}"
