---
# Every type is `raw`: the role parses each value itself, and takes null or the empty string as unset.
argument_specs:
  main:
    short_description: Drain a batch of Kubernetes nodes, run anything on them, and put them back
    description:
      - For the hosts of the play's current batch, drains their Nodes, runs the remediation, flushes handlers,
        waits for Ready, labels and uncordons.
      - A node whose remediation fails is labelled and stays cordoned. Its host is failed only after its peers are
        back, so C(max_fail_percentage) strands none of them.
      - Set C(serial) and C(max_fail_percentage) on the play.
    author: The noderoll maintainers
    options:
      rolling_node_update_batch:
        type: raw
        default: "1"
        description:
          - How many nodes the playbook C(noderoll.core.roll_nodes) takes at a time. In your own play, C(serial) does that.
          - A count, a percentage of the selected nodes (rounded down, at least 1), or a ramp such as V(1,10%,25%).
      rolling_node_update_target:
        type: raw
        default: all
        description: An inventory pattern. Other hosts are left alone.
      rolling_node_update_selector:
        type: raw
        description: A label selector for Nodes, as kubectl takes it or as a mapping.
      rolling_node_update_node_filter:
        type: raw
        description: A JMESPath test on the Node, such as C(status.nodeInfo.kubeletVersion != 'v1.34.3').
      rolling_node_update_remediation:
        type: raw
        description: Tasks files and C(role:NAME) items to run on each drained node, in order, as a list or with commas.
      rolling_node_update_exec:
        type: raw
        description:
          - A command for each node, after the remediation. It runs on the controller, by C(/bin/sh -c), in the
            current folder, with E(KUBE_NODE_NAME) set.
      rolling_node_update_exec_timeout:
        type: raw
        default: 1h
        description: How long the command may run before it is ended and its node fails.
      rolling_node_update_roll_id:
        type: raw
        description: Names the roll, so that running it again passes over finished nodes. By default, the time in UTC.
      rolling_node_update_success_label:
        type: raw
        description: The label of a finished node, as C(key=value). By default, C(noderoll/done=<roll_id>).
      rolling_node_update_fail_label:
        type: raw
        description: The label of a failed node, as C(key=value). By default, C(noderoll/failed=<roll_id>).
      rolling_node_update_drain_timeout:
        type: raw
        default: 15m
        description: How long the drain of a batch may take.
      rolling_node_update_health_timeout:
        type: raw
        default: 15m
        description: How long a node may take to be Ready after its remediation.
      rolling_node_update_drain_options:
        type: raw
        description:
          - A mapping of the options of M(noderoll.core.k8s_node_drain) that say how to drain. C(keep_one) is on
            unless this turns it off.
      rolling_node_update_delete_emptydir_data:
        type: raw
        default: false
        description: Evict pods that have emptyDir volumes, whose data is then lost.
      rolling_node_update_force:
        type: raw
        default: false
        description: Evict pods that no controller will replace.
      rolling_node_update_allow_all_at_once:
        type: raw
        default: false
        description: Allow one batch to take every working node of the cluster.
      rolling_node_update_kubeconfig:
        type: raw
        description: The path of the kubeconfig, on the host that calls the cluster.
      rolling_node_update_context:
        type: raw
        description: The context in the kubeconfig.
      rolling_node_update_api_host:
        type: raw
        description: The inventory host from which to call the cluster. By default, the controller.
      rolling_node_update_api_python:
        type: raw
        default: python3
        description: The Python on that host. It needs the C(kubernetes) package, and C(jmespath) for a node filter.
      rolling_node_update_api_become:
        type: raw
        default: false
        description: Escalate privileges on that host, for a kubeconfig that only root may read.
