"""Gathers what the pure decisions need from the view, and asks them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._model.objects import Node
from .._operators.registry import operator_of
from .continuity import is_placed, needs_family
from .findings import Finding
from .ledger import Ledger
from .options import DrainOptions
from .snapshot import Snapshot
from .step import Step, next_step
from .verdicts import Action, judge
from .view import View
from .volumes import lingering_volumes

# The longest wait to see where a pod that ignores the cordon comes back.
_RETURN_SECONDS = 5


class Assessor:
    def __init__(self, view: View, ledger: Ledger, options: DrainOptions) -> None:
        self._view = view
        self._ledger = ledger
        self._options = options
        self._stranded_since: dict[str, float] = {}
        self._emptied_at: dict[str, float] = {}

    @property
    def awaits_scheduler(self) -> bool:
        """Whether keep_one is about to let a pod go because its replacement cannot be scheduled."""
        return not self._stranded_since.keys() <= self._ledger.attempts.keys()

    def assess(self, names: Sequence[str], explain: bool, now: float) -> tuple[Snapshot, Step]:
        snapshot, step = self.assess_pods(self._view.snapshot(names), explain, now)
        occupied = {blocker.node for blocker in step.blockers}
        self._emptied_at = {name: self._emptied_at.get(name, now) for name in names if name not in occupied}
        for name in self._emptied_at:
            node = self._view.node(name)
            if not node:
                step.blockers.append(Finding(name, "", "node_gone", "was deleted during the drain", final=True))
            elif not (node.unreachable and self._options.allow_unreachable):
                self._await_returns(step, node, snapshot, now)
                step.blockers += self._volumes(node, snapshot)
        return snapshot, step

    def assess_pods(self, snapshot: Snapshot, explain: bool, now: float) -> tuple[Snapshot, Step]:
        options = self._options
        waiting = [
            pod
            for pod in snapshot.pods
            if not self._ledger.is_in_hand(pod, now)
            and judge(pod, options, snapshot.missing_daemon_sets).action is Action.EVICT
        ]
        guarded = [pod for pod in waiting if needs_family(pod, snapshot.budgets_of(pod), options)]
        snapshot = replace(
            snapshot,
            families=self._view.families(guarded),
            claims=self._view.claims(guarded if options.handover else ()),
            unready=self._view.unready(budget for pod in waiting if explain for budget in snapshot.budgets_of(pod)),
        )
        step = next_step(snapshot, options, self._ledger, self._stranded_since, now)
        self._stranded_since = {uid: self._stranded_since.get(uid, now) for uid in step.stranded}
        return snapshot, step

    def _await_returns(self, step: Step, node: Node, snapshot: Snapshot, now: float) -> None:
        """A StatefulSet replaces a pod only once it has gone, so the node can look empty just before its return."""
        sticky = [
            pod
            for pod in self._ledger.evicted_from(node.name)
            if pod.ignores_cordon and pod.controller and not pod.finished
            if not (pod.pinned and operator_of(pod, self._options.operators))  # Longhorn heeds the cordon itself.
        ]
        snapshot = replace(snapshot, families=self._view.families(sticky))
        unplaced = [pod for pod in sticky if not is_placed(pod, snapshot.family_of(pod))]
        if now < self._emptied_at[node.name] + _RETURN_SECONDS:
            message = "ignores the cordon, and its replacement has yet to show where it goes"
            step.blockers += [Finding.on(pod, "replacement", message) for pod in unplaced]
        else:  # A Job, for one, backs off for minutes.
            step.warnings += [
                f"{pod.full_name} ignores the cordon, so its replacement may yet come to {node.name}."
                for pod in unplaced
            ]

    def _volumes(self, node: Node, snapshot: Snapshot) -> list[Finding]:
        attachments = self._view.attachments(node.name)
        if not self._options.wait_for_volumes or not (attachments or node.volumes_attached):
            return []
        evicted = self._ledger.evicted_from(node.name)
        claims = self._view.claims([*evicted, *(pod for pod in snapshot.pods if pod.node == node.name)])
        return lingering_volumes(node, attachments, replace(snapshot, claims=claims), evicted)
