"""Nodes and critical pods are no worse than before the roll, and the nodes that came back are still well."""

from __future__ import annotations

from collections.abc import Iterator

from .._model import health
from .._model.pods import by_node
from .gate import Gate


class NodesGate(Gate):
    topic = "nodes"
    heeds_accept_damage = True

    def problems(self) -> Iterator[str]:
        record = self.cluster.record
        pods = self.cluster.pods
        yield from health.cluster_problems(self.cluster.nodes, pods, record.baseline, record.newest_node)
        pods_on = by_node(pods)
        for node in self.cluster.unchecked_nodes:
            is_in_service = not node.cordoned and not node.is_being_removed
            if is_in_service and node.name not in record.baseline["nodes"]:
                yield from health.node_problems(node, pods_on[node.name], record.unchecked[node.name])
