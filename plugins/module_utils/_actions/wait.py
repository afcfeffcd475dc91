"""Waits, on watches, until every gate passes. The record keeps what they have yet to vouch for."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._errors import listing
from .._gates.gate import ClusterView, Gate
from .._gates.registry import GATES
from .._gates.workloads import count_displaced
from .._kube.parallel import meanwhile
from .._kube.watch import Inbox
from .._messages import AwaitGates, GateResult, NoteRecovery
from .._model.marks import is_in_flight, is_out, phase_of
from .._model.objects import Node, Workload
from .._model.phases import IN_FLIGHT
from .._model.pods import Pod
from .._model.record import Record
from .._model.waits import WaitLog
from .._plan.operators import primaries_of
from .._progress import Progress
from .._service import Deadline
from .._values import format_duration
from .cluster import Cluster

# Only minReadySeconds and the soak need the tick. It makes no request.
_TICK_SECONDS = 0.25
_GATHER_SECONDS = 0.02
_GATHER_SECONDS_A_PROBLEM = 0.002  # Many will not all clear with the next event.


def note_departure(
    cluster: Cluster, pods: Sequence[Pod], excused: Mapping[str, list[str]], drained: Sequence[Node] = ()
) -> list[Workload]:
    """Before any eviction, so that a later run knows what to wait for. Return the workloads that were read for it."""
    stored = meanwhile(cluster.records.read)
    displaced, workloads = count_displaced(cluster.client, pods)
    stored()

    def change(record: Record) -> Record:
        by_lineage = {each.lineage: each for each in record.displaced}
        for each in displaced:  # An entry that exists is the older one.
            older = by_lineage.get(each.lineage, each)
            by_lineage[each.lineage] = replace(older, nodes=sorted({*older.nodes, *each.nodes}))
        return replace(
            record,
            displaced=list(by_lineage.values()),
            unchecked={**excused, **record.unchecked},
            drained_machines={**record.drained_machines, **{node.name: node.provider_id for node in drained}},
        )

    cluster.records.edit(lambda record: record and change(record))
    return workloads


def await_gates(cluster: Cluster, request: AwaitGates) -> GateResult:
    """The soak comes on top of the request's seconds."""
    record = cluster.records.require()
    with contextlib.closing(Inbox()) as inbox:
        view = ClusterView(cluster.client, inbox, record, cluster.settings, cluster.operators)
        wait = _Wait(view, request.seconds, cluster.nodes.journal.waiting)
        # A node in flight may yet displace more.
        in_flight = {node.name for node in view.nodes if is_in_flight(node)}
        owing = [list(record.unchecked), *(each.nodes for each in record.displaced), *record.touched.values()]
        judged = sorted({name for nodes in owing for name in nodes} - in_flight)
        problems = wait.run(inbox, cluster.progress)
    cluster.progress.status = ""
    if request.is_last_check and not problems:
        note_recovery(cluster, NoteRecovery(judged), view)
    failing = wait.failing if problems else []
    return GateResult(
        problems,
        judged,
        advice=[line for gate in failing for line in gate.advice()],
        primaries=primaries_of(view.managed),
        has_damage=any(gate.heeds_accept_damage for gate in failing),
    )


def note_recovery(cluster: Cluster, request: NoteRecovery, seen: ClusterView | None = None) -> None:
    """A node that is still out keeps its entry, or its next attempt would excuse what this one broke."""
    judged = request.judged

    def change(record: Record) -> Record:
        # A drain that has begun since the gate's look has changed the record.
        nodes = seen.nodes if seen and seen.record == record else cluster.nodes_named(judged)
        out = [node for node in nodes if node.name in judged and is_out(node)]
        well = set(judged) - {node.name for node in out}
        over = set(judged) - {node.name for node in out if phase_of(node) in IN_FLIGHT}
        displaced = (replace(each, nodes=sorted(set(each.nodes) - over)) for each in record.displaced)
        touched = {name: sorted(set(nodes) - over) for name, nodes in record.touched.items()}
        return replace(
            record,
            displaced=[each for each in displaced if each.nodes],
            touched={name: nodes for name, nodes in touched.items() if nodes},
            unchecked={name: excused for name, excused in record.unchecked.items() if name not in well},
            drained_machines={name: each for name, each in record.drained_machines.items() if name not in well},
        )

    cluster.records.edit(lambda record: change(record) if record and record.run == cluster.run else None)


class _Wait:
    def __init__(self, view: ClusterView, seconds: float, log: WaitLog) -> None:
        self._view = view
        self._log = log
        self._gates = [gate(view) for gate in GATES]
        view.load()
        self._deadline = Deadline(seconds)
        # Only a node that has come back since the last gate calls for a soak.
        self._soak_seconds = view.settings.soak if any(not is_out(node) for node in view.unchecked_nodes) else 0
        self._soak: Deadline | None = None  # Set while all is well.
        self._is_too_late = False
        self._last_problems: list[str] = []  # A flap may have taken them back.
        self.failing: list[Gate] = []  # Those that found them.
        if self._soak_seconds:  # A flap may be over by the end of a burst of events.
            view.on_setback = self._judge

    def run(self, inbox: Inbox, progress: Progress) -> list[str]:
        while True:
            problems = self._judge()
            if self._soak and self._soak.has_passed:
                return []
            if self._is_too_late:
                return self._last_problems
            soaking = f"Soaking: all is well, and must stay so for {format_duration(self._soak_seconds)}"
            progress.status = f"Waiting for the cluster: {listing(problems, 3)}" if problems else soaking
            self._view.follow()
            time.sleep(max(_GATHER_SECONDS, _GATHER_SECONDS_A_PROBLEM * len(problems)))
            inbox.process(_TICK_SECONDS)

    def _judge(self) -> list[str]:
        found = {gate: list(gate.problems()) for gate in self._gates}
        for gate, own in found.items():
            self._log.note(gate.topic, own, time.time())
        problems = list(dict.fromkeys(each for own in found.values() for each in own))
        if problems:
            self._soak = None
            self._last_problems = problems
            self.failing = [gate for gate, own in found.items() if own]
        if not self._soak and self._last_problems:
            self._is_too_late = self._deadline.has_passed
        if not problems and not self._soak:
            self._soak = Deadline(self._soak_seconds)
        return problems
