"""Makes nodes ours, as many of them as may start.

Rolls under other locks share no lock with this one. So a claim looks at theirs, writes its marks, and looks again. Of
two that overlap, at least one then sees the other, and takes its marks back.
"""

from __future__ import annotations

import contextlib
import itertools
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .._errors import listing
from .._gates.operator_view import OperatorView
from .._kube.parallel import meanwhile
from .._kube.resources import NODES, PODS
from .._kube.watch import Inbox, Mirror, load
from .._messages import Claimed, ClaimNodes, Report, Rest
from .._model.marks import EXCLUDED_FROM_LOAD_BALANCERS, Mark, is_out, mark_of, phase_of, unmarked
from .._model.objects import Node
from .._model.outcomes import Outcome, Verdict
from .._model.phases import EMPTYING, Phase
from .._model.pods import Pod
from .._model.record import Record
from .._operators.operator import Managed
from .._plan import etcd
from .._plan.admission import Admission, Limits, Stateful, admit, reason_to_pause
from .._plan.domains import FailureDomains
from .._plan.operators import primaries_of, problem_sizes
from .._plan.primaries import is_better_last, replicas_by_primary
from .._plan.roster import DELETED, reason_to_pass_over
from .._service import Deadline
from .._values import format_duration
from .cluster import Cluster, on_each_node

# How soon a wait notices a pause.
_LOOK_SECONDS = 2
_LONGEST_BACKOFF_SECONDS = 2
_ETCD_PODS = PODS.where(etcd.NAMESPACE, etcd.LABEL)


def rest(cluster: Cluster, request: Rest) -> str:
    seconds = cluster.settings.pacing.batch_pause
    deadline = Deadline(seconds)
    while not (pause := cluster.reason_to_pause()) and deadline.left:
        cluster.progress.status = f"Waiting {format_duration(seconds)} between batches"
        time.sleep(min(_LOOK_SECONDS, deadline.left))
    return pause


def claim_nodes(cluster: Cluster, request: ClaimNodes) -> Claimed:
    deadline = Deadline(cluster.settings.health_timeout if request.waits else 0)
    backoff = random.Random(f"{cluster.run} {request.number}")
    while not (claimed := _Claim(cluster, request, deadline).attempt()):
        if deadline.has_passed:
            return Claimed(obstacle=_overtaken(request.nodes))
        time.sleep(backoff.uniform(0, _LONGEST_BACKOFF_SECONDS))
    return claimed


def _overtaken(nodes: Sequence[str]) -> str:
    return (
        f"The roll could not start {listing(nodes)}, because rolls under other locks kept taking nodes at the same "
        "moment. Run the same command again."
    )


class _Claim:
    def __init__(self, cluster: Cluster, request: ClaimNodes, deadline: Deadline) -> None:
        self._cluster = cluster
        self._settings = cluster.settings
        self._request = request
        self._deadline = deadline
        self._report = Report()
        self._has_waited = False
        self._managed: list[Managed] = []
        self._put_off: list[str] = []

    def attempt(self) -> Claimed | None:
        """None if another roll claimed at the same moment."""
        stored = meanwhile(self._cluster.records.read)
        marks_of_others = meanwhile(self._marks_of_others)
        # The plan may be hours old.
        found = {node.name: node for node in self._cluster.nodes_named(self._request.nodes)}
        record, is_paused = stored()
        others = marks_of_others()
        if pause := reason_to_pause(self._settings, is_paused, time.time()):
            return Claimed(pause=pause)
        admission, pause = self._admit(found, record or self._cluster.records.require())
        if pause:
            return Claimed(pause=pause)
        if not admission.nodes:
            return Claimed(self._report, obstacle=self._explain(admission), put_off=self._put_off)
        if self._has_waited:
            return Claimed(has_waited=True)

        self._mark(admission.nodes, found)
        if _claims(self._marks_of_others()).items() - _claims(others).items():
            self._retract(found)
            return None
        self._note_touched()
        emptying = {name: mark for name, mark in others.items() if mark.phase in EMPTYING}
        facts = {
            name: {"address": node.address, "zone": node.zone, "provider_id": node.provider_id}
            for name, node in found.items()
        }
        return Claimed(
            self._report,
            facts=facts,
            ahead=_claims(emptying),
            put_off=self._put_off,
            primaries=primaries_of(self._managed),
        )

    def _marks_of_others(self) -> dict[str, Mark]:
        """Of the nodes that rolls are working on, which all have the label. Not those of a dead run under our lock."""
        items = self._cluster.client.items(NODES.where(labels=EXCLUDED_FROM_LOAD_BALANCERS))
        found = {node.name: mark_of(node) for node in map(Node.from_api, items) if node.name not in self._request.nodes}
        return {
            name: mark
            for name, mark in found.items()
            if mark and (mark.lock != str(self._settings.home) or mark.run == self._cluster.run)
        }

    def _admit(self, found: Mapping[str, Node], record: Record) -> tuple[Admission, str]:
        """The second is a reason to pause."""
        left = self._cluster.nodes_named(record.left_cordoned)
        cordoned = [node.name for node in left if node.cordoned and not is_out(node)]
        limits = replace(self._request.limits, left_cordoned=cordoned)
        has_voters = any(node.is_control_plane for node in found.values())
        if self._request.any_held or limits.unavailable or has_voters or self._cluster.operators:
            return self._wait_for_room(limits, record, has_voters)
        return admit(self._candidates(found.values()), limits, (), {}, self._settings, Stateful()), ""

    def _wait_for_room(self, limits: Limits, record: Record, has_voters: bool) -> tuple[Admission, str]:
        client = self._cluster.client
        with contextlib.closing(Inbox()) as inbox:
            nodes = Mirror(client, inbox, NODES, Node.from_api)
            operators = OperatorView(client, inbox, self._cluster.operators, self._settings, self._request.are_spares)
            etcd_pods = [Mirror(client, inbox, _ETCD_PODS, Pod.from_api)] if has_voters else []
            mirrors: list[Mirror[Any]] = [nodes, *etcd_pods, *operators.mirrors]
            load(mirrors)
            next_look = Deadline(_LOOK_SECONDS)
            while True:
                self._managed = operators.managed()
                stateful = Stateful(list(itertools.chain(*etcd_pods)), FailureDomains(self._managed), record.touched)
                candidates = self._candidates(nodes)
                admission = admit(candidates, limits, list(nodes), record.baseline, self._settings, stateful)
                is_over = admission.nodes or not admission.may_clear or self._deadline.has_passed
                self._cluster.nodes.journal.waiting.note("room", [] if is_over else [admission.obstacle], time.time())
                if is_over:
                    return admission, self._cluster.reason_to_pause()
                if next_look.has_passed:
                    if pause := self._cluster.reason_to_pause():
                        return admission, pause
                    next_look = Deadline(_LOOK_SECONDS)
                self._has_waited = True
                self._cluster.progress.status = f"Waiting for room. {admission.obstacle}"
                for mirror in mirrors:
                    mirror.follow()
                inbox.process(min(_LOOK_SECONDS, self._deadline.left))

    def _note_touched(self) -> None:
        """Before any eviction, which may move the members, so that a later run knows what to wait for."""
        domains = FailureDomains(self._managed)
        pairs = [(each.name, node) for node in self._report.advanced for each in domains.on(node)]
        sizes = problem_sizes(self._managed)

        def change(record: Record) -> Record:
            touched = dict(record.touched)
            for name, node in pairs:
                touched[name] = sorted({*touched.get(name, ()), node})
            # What has healed since the roll began is no longer excused.
            excused = {key: min(size, sizes[key]) for key, size in record.baseline["operators"].items() if key in sizes}
            return replace(record, touched=touched, baseline={**record.baseline, "operators": excused})

        if pairs:
            self._cluster.records.update(change)

    def _explain(self, admission: Admission) -> str:
        if not admission.may_clear:
            return admission.obstacle
        return f"{admission.obstacle} That did not change in {format_duration(self._settings.health_timeout)}."

    def _candidates(self, nodes: Iterable[Node]) -> list[Node]:
        by_name = {node.name: node for node in nodes}
        names = self._request.nodes
        self._report.passed_over = {name: DELETED for name in names if name not in by_name}
        present = (by_name[name] for name in names if name in by_name)
        due = [node for node in present if not self._passes_over(node, self._report)]
        replicas = replicas_by_primary(self._managed, set(self._request.to_come))
        self._put_off = [node.name for node in due if not is_out(node) and is_better_last(node.name, replicas)]
        return [node for node in due if node.name not in self._put_off]

    def _passes_over(self, node: Node, report: Report) -> bool:
        if not self._request.are_spares and (why := reason_to_pass_over(node, self._settings)):
            report.passed_over[node.name] = why
            return True
        return False

    def _mark(self, names: Sequence[str], found: Mapping[str, Node]) -> None:
        def mark(name: str, report: Report) -> None:
            if not self._cluster.nodes.edit(name, partial(self._claimed, report=report), found.get(name)):
                report.passed_over[name] = DELETED
            if name not in report.passed_over:
                (report.returning if name in report.verdicts else report.advanced).append(name)

        self._report.add(on_each_node(mark, names))

    def _claimed(self, node: Node, report: Report) -> Node:
        if self._passes_over(node, report):
            return node
        mark = mark_of(node)
        move = partial(self._cluster.nodes.in_phase, node, claim=self._request.number)
        if self._request.are_spares:
            return move(Phase.SPARE)
        if not mark or not is_out(node):
            return move(Phase.LEAVING)
        if mark.phase is not Phase.RETURNING:
            # It keeps its phase, so that a failed drain does not put back a node that is unsafe.
            return move(mark.phase, mark.outcome)
        if mark.roll_id != self._settings.roll_id or mark.outcome not in (Outcome.SUCCESS, Outcome.FAIL_RETURN):
            return move(Phase.LEAVING)
        report.verdicts[node.name] = Verdict.of(mark.outcome, "It failed in an earlier run.")
        return move(Phase.RETURNING, mark.outcome)

    def _retract(self, found: Mapping[str, Node]) -> None:
        writer = self._cluster.nodes
        for name in self._report.advanced:
            if name in found and not is_out(found[name]):
                earlier = phase_of(found[name])
                writer.edit_ours(name, partial(writer.in_phase, phase=earlier) if earlier else unmarked)


def _claims(marks: Mapping[str, Mark]) -> dict[str, str]:
    return {name: mark.claim_id for name, mark in marks.items()}
