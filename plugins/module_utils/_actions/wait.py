"""Waits, on watches, until the cluster has recovered from the last batch."""

from __future__ import annotations

import contextlib
import functools
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, Callable

from .._errors import listing
from .._kube.client import Client
from .._kube.resources import NODES, PODS, REPLICATED
from .._kube.watch import Inbox, Mirror
from .._model import health
from .._model.health import Debt
from .._model.marks import IN_FLIGHT, is_out, phase_of
from .._model.objects import Json, Lineage, Node, Pod, Workload
from .._model.record import Record, RecordStore
from .._progress import Progress
from .._settings.checks import Check
from .._values import format_duration
from .node_writer import Marker

# Only minReadySeconds and the soak need the tick. It makes no request.
_TICK_SECONDS = 0.25
_GATHER_SECONDS = 0.02
# Beyond this, one list of all pods is cheaper than one for each namespace.
_MOST_NAMESPACES = 20


class Gate:
    def __init__(self, marker: Marker, progress: Progress) -> None:
        self._client, self._settings, self._progress = marker.client, marker.settings, progress
        self._run = marker.run
        self._store = RecordStore(self._client, self._settings.home)
        self._well_since: float | None = None
        self._flaws: list[str] = []  # The last complaints, which a flap may have taken back.

    def note_departure(self, leaving: Sequence[Pod], ailments: dict[str, list[str]]) -> None:
        """Before any eviction, so that a later run knows what the roll owes. An entry that exists is the older one."""
        debts, nodes = list(_appraise(self._client, leaving)), defaultdict(set)
        for pod in leaving:
            for lineage in _lineages(pod):
                nodes[lineage].add(pod.node)

        def change(record: Record | None) -> Record | None:
            if not record:
                return None
            oldest = {debt.lineage: debt for debt in (*debts, *map(Debt.from_json, record.debts))}.values()
            owed = [asdict(replace(debt, nodes=sorted({*debt.nodes, *nodes[debt.lineage]}))) for debt in oldest]
            return replace(record, debts=owed, unchecked={**ailments, **record.unchecked})

        self._store.edit(change)

    def wait(self, seconds: float, is_last_check: bool = True) -> Json:
        """Return what is still unwell after that long. The soak comes on top.

        Where the caller has a check of its own to follow, it passes `judged` on to `note_recovery`.
        """
        record = self._store.require()
        with contextlib.closing(Inbox()) as inbox:
            view = _View(self._client, inbox, record, self._settings.health_checks)
            # Only a node that has come back since the last gate calls for a soak.
            soak = self._settings.soak if any(not is_out(node) for node in view.unchecked()) else 0
            until, judged = time.monotonic() + seconds, view.settled()
            if soak:
                view.on_setback(lambda: self._judge(view))
            complaints = self._watch(view, inbox, until, soak)
        self._progress.status = ""
        if is_last_check and not complaints:
            self.note_recovery(judged)
        return {"complaints": complaints, "judged": judged}

    def note_recovery(self, judged: Sequence[str]) -> Json:
        """A node that is still out keeps its ailments, or its next attempt would excuse what this one broke."""

        def change(record: Record | None) -> Record | None:
            if not record or record.run != self._run:
                return None
            items = filter(None, (self._client.get(NODES.named(name)) for name in judged))
            out = [node for node in map(Node.from_api, items) if is_out(node)]
            well = set(judged) - {node.name for node in out}
            paid = set(judged) - {node.name for node in out if phase_of(node) in IN_FLIGHT}
            debts = ({**debt, "nodes": sorted(set(debt["nodes"]) - paid)} for debt in record.debts)
            unchecked = {name: ailments for name, ailments in record.unchecked.items() if name not in well}
            return replace(record, debts=[debt for debt in debts if debt["nodes"]], unchecked=unchecked)

        self._store.edit(change)
        return {}

    def _watch(self, view: _View, inbox: Inbox, until: float, soak: float) -> list[str]:
        while True:
            complaints = self._judge(view)
            if self._well_since is not None and time.monotonic() - self._well_since >= soak:
                return []
            if self._flaws and time.monotonic() >= until and (self._well_since is None or self._well_since > until):
                return self._flaws
            soaking = f"Soaking: all is well, and must stay so for {format_duration(soak)}"
            self._progress.status = f"Waiting for the cluster: {listing(complaints, 3)}" if complaints else soaking
            view.follow()
            time.sleep(_GATHER_SECONDS)
            self._client.allow(self._settings.health_timeout)
            inbox.process(_TICK_SECONDS)

    def _judge(self, view: _View) -> list[str]:
        complaints = view.complaints()
        if complaints:
            self._well_since, self._flaws = None, complaints
        elif self._well_since is None:
            self._well_since = time.monotonic()
        return complaints


class _View:
    def __init__(self, client: Client, inbox: Inbox, record: Record, checks: Sequence[Check]) -> None:
        self._client, self._inbox, self._record = client, inbox, record
        self._debts = [Debt.from_json(debt) for debt in record.debts]
        self._nodes = Mirror(client, inbox, NODES, Node.from_api)
        namespaces = {*record.baseline["namespaces"], *(debt.lineage.namespace for debt in self._debts)}
        self._pods = mirror_pods(client, inbox, namespaces)
        self._checks = [(check, check.observe(client, inbox)) for check in checks]
        self._workloads: dict[tuple[str, ...], Mirror[Workload]] = {}

    def follow(self) -> None:
        mirrors: list[Mirror[Any]] = [self._nodes, *self._pods, *self._workloads.values()]
        for mirror in mirrors:
            mirror.follow()
        for _check, verdicts in self._checks:
            verdicts.follow()

    def on_setback(self, look: Callable[[], object]) -> None:
        """A flap may be over by the end of a burst of events, so each event that may be one is judged at once."""
        self._nodes.on_change = lambda node: None if node and node.ready and not node.ills else look()
        for pods in self._pods:
            pods.on_change = lambda pod: None if pod and pod.serving else look()
        for _check, verdicts in self._checks:
            if isinstance(verdicts, Mirror):
                verdicts.on_change = lambda verdict: None if verdict == ("",) else look()

    def unchecked(self) -> list[Node]:
        return [node for node in self._nodes if node.name in self._record.unchecked]

    def settled(self) -> list[str]:
        """Of the nodes that the record waits on, those whose work is over. The others may yet add to their debts."""
        in_flight = {node.name for node in self._nodes if phase_of(node) in IN_FLIGHT}
        return sorted({*self._record.unchecked, *(name for debt in self._debts for name in debt.nodes)} - in_flight)

    def complaints(self) -> list[str]:
        record, now = self._record, self._client.server_time
        pods = [pod for mirror in self._pods for pod in mirror]
        by_node, by_lineage = defaultdict(list), defaultdict(list)
        for pod in pods:
            by_node[pod.node].append(pod)
            for lineage in _lineages(pod):
                by_lineage[lineage].append(pod)
        found = list(health.cluster_complaints(list(self._nodes), pods, record.baseline, record.newest_node))
        for node in self.unchecked():
            if not node.cordoned and not node.is_being_removed and node.name not in record.baseline["nodes"]:
                found += health.node_complaints(node, by_node[node.name], record.unchecked[node.name])
        for debt in self._debts:
            family = by_lineage[debt.lineage]
            if health.debt_complaints(debt, family, None, now):
                found += health.debt_complaints(debt, family, self._wanted(debt.lineage), now)
        for check, verdicts in self._checks:
            found += check.complaints(list(verdicts))
        return list(dict.fromkeys(found))

    def _wanted(self, lineage: Lineage) -> int | None:
        kind, key = REPLICATED.get(lineage[:2]), lineage[:3]
        if not kind:
            return None
        if key not in self._workloads:
            parse = functools.partial(_parse_workload, lineage)
            self._workloads[key] = Mirror(self._client, self._inbox, kind.where(lineage.namespace), parse)
        return next((each.replicas for each in self._workloads[key] if each.lineage == lineage), 0)


def mirror_pods(client: Client, inbox: Inbox, namespaces: Collection[str]) -> list[Mirror[Pod]]:
    scopes = sorted(namespaces) if len(namespaces) <= _MOST_NAMESPACES else [""]
    return [Mirror(client, inbox, PODS.where(namespace), Pod.from_api) for namespace in scopes]


def _lineages(pod: Pod) -> set[Lineage]:
    return {each for each in (pod.lineage, pod.parent) if each}


def _appraise(client: Client, leaving: Iterable[Pod]) -> list[Debt]:
    owed = [pod for pod in leaving if pod.serving and not pod.runs_to_completion and not pod.is_daemon]
    debts = list(_count_available(client, (pod.lineage for pod in owed if pod.lineage)))
    # A ReplicaSet that was orphaned or adopted may be named after a Deployment that has gone.
    found = {debt.lineage for debt in debts}
    misnamed = (pod.parent for pod in owed if pod.parent and pod.parent != pod.lineage and pod.lineage not in found)
    return [*debts, *_count_available(client, misnamed)]


def _count_available(client: Client, lineages: Iterable[Lineage]) -> Iterator[Debt]:
    """One list serves all the workloads of a kind in a namespace."""
    groups: dict[tuple[str, ...], dict[Lineage, None]] = defaultdict(dict)
    for lineage in lineages:
        groups[lineage[:3]][lineage] = None
    for first, *others in groups.values():
        if kind := REPLICATED.get(first[:2]):
            workloads = (_parse_workload(first, item) for item in client.items(kind.where(first.namespace)))
            wanted = {first, *others}
            yield from (
                Debt(each.lineage, each.available, each.min_ready_seconds)
                for each in workloads
                if each.lineage in wanted
            )
        else:
            serving = Counter(
                pod.lineage for pod in map(Pod.from_api, client.items(PODS.where(first.namespace))) if pod.serving
            )
            yield from (Debt(lineage, serving[lineage]) for lineage in (first, *others))


def _parse_workload(sample: Lineage, item: Json) -> Workload:
    # The items of a list do not say what they are.
    return Workload.from_api({**item, "apiVersion": sample.api_version, "kind": sample.kind})
