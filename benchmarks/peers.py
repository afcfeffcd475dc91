"""The rolls that operators write by hand. Neither has a lock, a record, a plan or a look at the cluster's health."""

import json

_SHELL_LOOP = """
set -e
kubectl get nodes --output name | xargs -n {batch} | while read -r batch; do
  kubectl cordon $batch
  for node in $batch; do kubectl drain $node --ignore-daemonsets --timeout=300s & done
  wait
  kubectl wait --for=condition=Ready $batch
  kubectl uncordon $batch
  kubectl label $batch noderoll/done=bench
done
"""


def shell_loop(batch):
    return ["sh", "-c", _SHELL_LOOP.format(batch=batch)]


def kubernetes_core_play(folder, nodes, batch):
    node = {"name": "{{ inventory_hostname }}"}
    ready = {"wait": True, "wait_sleep": 1, "wait_condition": {"type": "Ready", "status": "True"}}
    tasks = {
        "drain": (
            "k8s_drain",
            {**node, "delete_options": {"ignore_daemonsets": True, "wait_timeout": 300, "wait_sleep": 1}},
        ),
        "wait for Ready": ("k8s_info", {**node, "kind": "Node", **ready}),
        "uncordon": ("k8s_drain", {**node, "state": "uncordon"}),
        "label": (
            "k8s",
            {
                **node,
                "kind": "Node",
                "state": "patched",
                "definition": {"metadata": {"labels": {"noderoll/done": "bench"}}},
            },
        ),
    }
    play = {
        "hosts": "all",
        "serial": batch,
        "gather_facts": False,
        "tasks": [
            {"name": name, f"kubernetes.core.{module}": options, "delegate_to": "localhost"}
            for name, (module, options) in tasks.items()
        ],
    }
    (folder / "peer.json").write_text(json.dumps([play]))
    return ["ansible-playbook", folder / "peer.json", "-i", ",".join(nodes)]
