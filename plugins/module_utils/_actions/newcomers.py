"""Waits until groups have all their machines, and each new one is a Node that is well."""

from __future__ import annotations

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .._errors import NoderollError, counted, listing
from .._kube.resources import NODES
from .._kube.watch import Inbox, Mirror
from .._model import health
from .._model.groups import Cloud, Group, Machine
from .._model.marks import Phase, is_out, mark_of
from .._model.objects import Node, Pod
from .._model.record import RecordStore
from .._plan.surge import Crew
from .._progress import Progress
from .._values import format_duration
from .node_writer import Marker
from .wait import Gate, mirror_pods

_TICK_SECONDS = 0.25
# The cloud has no watch, and limits its requests. The longer the wait, the less often it is asked.
_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 10


class Newcomers:
    def __init__(self, marker: Marker, progress: Progress, cloud: Cloud) -> None:
        self._marker, self._progress, self._cloud = marker, progress, cloud
        self._client, self._settings = marker.client, marker.settings
        self._excused: list[str] = []
        self._shielded: dict[str, list[str]] = {}  # Each with what is excused on it.
        self._unwell_at: dict[str, float] = {}  # By machine, when it was last seen to be.

    def wait(self, groups: Sequence[str]) -> dict[str, bool]:
        """Say whether anything was awaited or found. The cluster's gate is then due, and takes in the new nodes."""
        self._client.allow(self._settings.health_timeout)
        baseline = RecordStore(self._client, self._settings.home).require().baseline
        self._excused = baseline["daemons"]
        with contextlib.closing(Inbox()) as inbox:
            nodes = Mirror(self._client, inbox, NODES, Node.from_api)
            has_waited = self._watch(groups, inbox, nodes, mirror_pods(self._client, inbox, baseline["namespaces"]))
        self._progress.status = ""
        self._client.allow(self._settings.health_timeout)
        if self._shielded:
            Gate(self._marker, self._progress).note_departure((), self._shielded)
        return {"has_waited": has_waited or bool(self._shielded)}

    def _watch(self, names: Sequence[str], inbox: Inbox, nodes: Mirror[Node], pods: Sequence[Mirror[Pod]]) -> bool:
        started = poll_at = time.monotonic()
        has_waited = False
        while True:
            if is_fresh := time.monotonic() >= poll_at:
                groups = [self._cloud.read(name) for name in names]
                shortfalls = [self._shortfall(group) for group in groups if len(group.machines) < group.size]
                now = time.monotonic()
                poll_at = now + min(max(_SHORTEST_POLL_SECONDS, (now - started) / 5), _LONGEST_POLL_SECONDS)
            daemons = defaultdict(list)
            for pod in (pod for mirror in pods for pod in mirror if pod.is_daemon):
                daemons[pod.node].append(pod)
            crews = [Crew.of(group, nodes, self._cloud, self._settings) for group in groups]
            complaints = [*shortfalls, *(each for crew in crews for each in self._complaints(crew, daemons))]
            if not complaints:
                if is_fresh:
                    return has_waited
                poll_at = 0
                continue
            if time.monotonic() >= started + self._settings.health_timeout:
                timeout = format_duration(self._settings.health_timeout)
                raise NoderollError(
                    f"New nodes were not well within the health_timeout of {timeout}: {listing(complaints)}."
                )
            has_waited, self._progress.status = True, f"Waiting for new nodes: {listing(complaints, 3)}"
            nodes.follow()
            for mirror in pods:
                mirror.follow()
            inbox.process(_TICK_SECONDS)

    def _shortfall(self, group: Group) -> str:
        failure = self._cloud.launch_failure(group.name)
        return (
            f"group {group.name} has {counted(len(group.machines), 'machine')} of {group.size}"
            + f" ({failure})" * bool(failure)
        )

    def _complaints(self, crew: Crew, daemons: Mapping[str, Sequence[Pod]]) -> Iterator[str]:
        old = [crew.nodes[each.id] for each in crew.group.machines if not each.is_new and each.id in crew.nodes]
        usual = health.usual_daemons([health.portray(node, daemons.get(node.name, ())) for node in old if node.ready])
        for machine in crew.awaited:
            node = crew.nodes.get(machine.id)
            if node and machine.is_new:
                self._shield(node)
            if found := self._ailments(machine, node, daemons):
                self._unwell_at[machine.id] = time.monotonic()
            elif node and time.monotonic() < self._unwell_at.get(machine.id, -math.inf) + health.DOUBT_SECONDS:
                found = health.doubts(node, daemons.get(node.name, ()), usual)
            yield from found

    def _ailments(self, machine: Machine, node: Node | None, daemons: Mapping[str, Sequence[Pod]]) -> list[str]:
        if node and is_out(node):  # It has a stand-in of its own.
            return []
        if not node or not machine.is_running:
            return [f"{machine.id} {'has not become a Node' if machine.is_running else 'is not in service'}"]
        return health.newcomer_complaints(node, daemons.get(node.name, ()), self._excused)

    def _shield(self, node: Node) -> None:
        """To an autoscaler, a node that is new and empty is the first to remove."""
        if node.name not in self._shielded and not mark_of(node):
            self._shielded[node.name] = self._excused
            self._marker.edit(node.name, lambda now: now if mark_of(now) else self._marker.in_phase(now, Phase.JOINED))
