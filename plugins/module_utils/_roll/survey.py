"""The steps that only read the cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from .._kube.client import Client
from .._kube.objects import Json, Node
from .._kube.resources import NODES
from .lock import Lock
from .marks import is_marked, mark_of
from .matching import Host
from .plan import Sight, make_plan, reason_to_pass_over
from .record import Record, RecordStore
from .settings import Settings


class Survey:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client, self._settings = client, settings

    def discover(self) -> Json:
        nodes = map(Node.from_api, self._client.items(NODES))
        return {"hosts": [{"name": node.name, "address": node.address} for node in nodes]}

    def look(self) -> Json:
        record, is_paused = RecordStore(self._client, self._settings.home).read()
        tenure = Lock(self._client, self._settings.home).tenure()
        return {
            "cluster": self._client.address,
            "record": record and asdict(record),
            "is_paused": is_paused,
            "tenure": tenure and asdict(tenure),
        }

    def plan(self, hosts: Sequence[Json], other_hosts: Sequence[str], is_narrowed: bool, past: Json | None) -> Json:
        sight = Sight([Host(**host) for host in hosts], other_hosts, is_narrowed)
        return {"plan": asdict(make_plan(*self._nodes(), sight, self._settings, Record(**past) if past else None))}

    def phases(self, newest_node: int) -> Json:
        """Where each node stands in the roll that the settings describe."""
        nodes, selected = self._nodes()
        pending = {node.name for node in nodes if node.name in selected and node.created <= newest_node}
        phases = {node.name: self._phase(node, node.name in pending) for node in nodes}
        return {
            "phases": {name: phase for name, phase in phases.items() if phase},
            "marked": [node.name for node in nodes if is_marked(node, str(self._settings.home))],
        }

    def _phase(self, node: Node, is_selected: bool) -> str:
        mark, settings = mark_of(node), self._settings
        if mark and mark.lock == str(settings.home):
            return mark.phase.value
        if settings.success_label.is_in(node.labels):
            return "done"
        if settings.fail_label.is_in(node.labels):
            return "failed"
        why = reason_to_pass_over(node, settings)
        return (f"passed over ({why})" if why else "pending") if is_selected else ""

    def _nodes(self) -> tuple[list[Node], set[str]]:
        nodes, selected, node_filter = [], set(), self._settings.node_filter
        for item in self._client.items(NODES):
            nodes.append(node := Node.from_api(item))
            if self._settings.selector.matches(node.labels) and (not node_filter or node_filter.matches(item)):
                selected.add(node.name)
        return nodes, selected
