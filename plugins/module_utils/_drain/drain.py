"""The loop of a drain: look, decide, act, wait. The caller cordons."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .._errors import NoderollError, counted, listing
from .._kube.client import Client
from .._kube.watch import Inbox
from .._model.objects import Node, Workload
from .._model.pods import Pod, by_node
from .._progress import Progress, with_details
from .._service import Deadline
from .assessor import Assessor
from .evictor import Evictor
from .findings import Finding, progress_line, waits_by_node
from .handover import hand_over, is_handed_over, take_back
from .ledger import FRESH_SECONDS, Ledger
from .options import DrainOptions
from .outcome import NodeOutcome, Outcome
from .replies import Reply
from .snapshot import NO_PEERS, Peers, Snapshot
from .step import Step, refusals
from .verdicts import Action, judge
from .view import View

# Only retries and the deadline need the tick. It makes no request.
_TICK_SECONDS = 0.25
# Events come in bursts, and one pass serves a whole burst. The longer a pass takes, the longer they gather.
_GATHER_SECONDS = 0.01
_GATHER_SECONDS_A_POD = 0.0005
# Explanations cost requests, so a drain that is moving does without.
_STALLED_SECONDS = 5
_TIDY_SECONDS = 30


class Drain:
    """Call `refuse`, cordon the other nodes, and then call `run` or `predict`."""

    def __init__(
        self,
        client: Client,
        progress: Progress,
        names: Sequence[str],
        options: DrainOptions,
        peers: Peers = NO_PEERS,
    ) -> None:
        self._deadline = Deadline(options.timeout)
        self.outcome = Outcome({name: NodeOutcome() for name in names}, options.timeout)
        self._client = client
        self._progress = progress
        self._options = options
        self._peers = peers
        self._inbox = Inbox()
        self._outages = client.outages
        with client.within(self._deadline):
            self._view = View(client, self._inbox, names, options, peers)
        self._active = list(names)
        self._versions_before_cordon = {node.name: node.version for node in map(self.node, names) if node}
        self._ledger = Ledger(self._view.snapshot(names).pods)
        self._assessor = Assessor(self._view, self._ledger, options)
        self._evictor = Evictor(client, self._inbox, self._ledger, options)

    def node(self, name: str) -> Node | None:
        return self._view.node(name)

    def pods_to_evict(self) -> list[Pod]:
        snapshot = self._view.snapshot(self._active)
        return [
            pod
            for pod in snapshot.pods
            if judge(pod, self._options, snapshot.missing_daemon_sets).action is Action.EVICT
        ]

    def pods(self, name: str) -> list[Pod]:
        return self._view.pods(name)

    def expect(self, workloads: Iterable[Workload]) -> None:
        """The caller has just read these, which saves the drain a request for each."""
        self._view.expect(workloads)

    def refuse(self) -> list[str]:
        """Set aside the nodes that cannot be drained as they are, and return their names."""
        for finding in refusals(self._view.snapshot(self._active), self._options):
            self.outcome.nodes[finding.node].blockers.append(finding)
        refused = [name for name in self._active if self.outcome.nodes[name].blockers]
        self.set_aside(refused)
        return refused

    def set_aside(self, names: Sequence[str]) -> None:
        self._active = [name for name in self._active if name not in names]

    def run(self, wait: bool = True, yields: bool = False) -> None:
        """Empty the nodes, or make one pass over them. Whatever stops that is recorded in the outcome.

        A caller that `yields` will take fewer nodes at a time if they keep each other from draining.
        """
        started = list(self._active)
        try:
            with self._client.within(self._deadline):
                with contextlib.closing(self._evictor):
                    if wait:
                        self._until_drained(yields)
                    else:
                        self._one_pass()
                if not self.outcome.total(self._active).drained:
                    self._conclude(last_look=True)
        except NoderollError as error:
            self.outcome.error = str(error)
        finally:
            self._inbox.close()
        self._record_evictions()
        nodes = self.outcome.nodes
        self._undo_handovers(
            [name for name in started if not nodes[name].drained and (wait or nodes[name].is_hopeless)]
        )

    def predict(self) -> None:
        """Play the evictions against the budgets as they stand. The server's dry runs would not add up."""
        snapshot = self._view.snapshot(self._active)
        now = time.time()
        while True:
            remaining = [pod for pod in snapshot.pods if pod.uid not in self._ledger.evicted]
            _snapshot, step = self._assessor.assess_pods(replace(snapshot, pods=remaining), explain=True, now=now)
            if not step.evict:
                break
            for pod in step.evict:
                budgets = snapshot.budgets_of(pod)
                self._ledger.record_sent(pod, budgets, now)
                self._ledger.record_reply(pod, Reply(self._ledger.expected_reply(pod, budgets)), math.inf)
        self._record(step)
        self._record_evictions()
        for node in self.outcome.nodes.values():
            node.drained = not node.blockers and not node.evicted

    def _until_drained(self, yields: bool) -> None:
        evicted = 0
        started_at = moved_at = time.monotonic()
        while True:
            looked_at = time.monotonic()
            is_stalled = looked_at > moved_at + _STALLED_SECONDS
            blockers = self._advance(explain=is_stalled)
            if (not blockers and self._conclude(last_look=False)) or self._deadline.has_passed:
                return
            if yields and (stuck := self._deadlocked(blockers)):
                self.outcome.deadlocked = stuck
                return
            if evicted != len(self._ledger.evicted):
                evicted = len(self._ledger.evicted)
                moved_at = time.monotonic()
            left = self.outcome.total(self._active).blockers
            self._progress.status = with_details(
                progress_line(left, evicted), waits_by_node(left) if is_stalled else {}
            )
            # A watch misses nothing by starting late, and its handshake would hold up the first evictions.
            if not self._ledger.is_awaiting_replies or looked_at > started_at + _TICK_SECONDS:
                self._view.follow(self._active)
            took = min(time.monotonic() - looked_at, _TICK_SECONDS)
            time.sleep(max(_GATHER_SECONDS, took, _GATHER_SECONDS_A_POD * len(blockers)))
            self._inbox.process(min(_TICK_SECONDS, self._deadline.left))
            self._charge_budgets(blockers, time.monotonic() - looked_at)

    def _deadlocked(self, blockers: Sequence[Finding]) -> list[str]:
        """The nodes, if each waits for a pod that the return of another could make room for."""
        stuck = {each.node for each in blockers if each.needs_a_node}
        has_company = self._peers.will_return or len(self._active) > 1
        return sorted(stuck) if has_company and stuck == {each.node for each in blockers} else []

    def _charge_budgets(self, blockers: Sequence[Finding], seconds: float) -> None:
        waits = self.outcome.budget_waits
        for name in {budget.full_name for each in blockers for budget in each.budgets}:
            waits[name] = waits.get(name, 0) + seconds

    def _one_pass(self) -> None:
        self._advance(retry=False)
        while (self._ledger.is_awaiting_replies or self._assessor.awaits_scheduler) and self._deadline.left:
            if self._assessor.awaits_scheduler:  # The next pass would only begin that short wait again.
                self._view.follow(self._active)
            self._inbox.process(_TICK_SECONDS)
            self._advance(retry=False)

    def _advance(self, explain: bool = False, retry: bool = True) -> list[Finding]:
        snapshot, step = self._client.between_outages(lambda: self._decide(explain))
        blockers = self._record(step)
        may_go = {pod.uid for pod in snapshot.pods if pod.uid in step.may_go and pod.node in self._active}
        self._evictor.allow(may_go, FRESH_SECONDS + _GATHER_SECONDS_A_POD * len(blockers))
        for pod in step.evict:
            if pod.uid in may_go and (retry or pod.uid not in self._ledger.attempts):
                self._ledger.record_sent(pod, snapshot.budgets_of(pod), time.time())
                self._evictor.send(pod)
        for pod in step.hand_over:
            if pod.node in self._active and (family := snapshot.family_of(pod)):
                self._ledger.handed_over.add(pod.uid)
                hand_over(self._client, pod, family.workload)
        return blockers

    def _decide(self, explain: bool) -> tuple[Snapshot, Step]:
        if self._outages != self._client.outages:  # A watch may take much longer to notice one.
            self._outages = self._client.outages
            self._view.refresh(self._active, everything=True)
        uncordoned = self._find_uncordoned()
        snapshot, step = self._assessor.assess(self._active, explain, time.time())
        step.blockers += map(_uncordoned, uncordoned)
        return snapshot, step

    def _find_uncordoned(self) -> list[str]:
        """The watch may not have come to the caller's cordon yet, so a new list decides."""
        nodes = filter(None, map(self.node, self._active))
        changed = (node for node in nodes if node.version != self._versions_before_cordon.get(node.name))
        suspects = [node.name for node in changed if not node.cordoned]
        self._view.refresh(suspects)
        return [node.name for node in map(self.node, suspects) if node and not node.cordoned]

    def _conclude(self, last_look: bool) -> bool:
        """Judge by a new list. No node counts as drained but here, and none before the others are decided."""
        self._view.refresh(self._active, everything=last_look)
        snapshot, step = self._assessor.assess(self._active, last_look, time.time())
        step.blockers += (_uncordoned(node.name) for node in snapshot.nodes if not node.cordoned)
        if self._record(step) and not last_look:
            return False
        for name in self._active:
            self.outcome.nodes[name].drained = not self.outcome.nodes[name].blockers
        return True

    def _record(self, step: Step) -> list[Finding]:
        """Return the blockers of the nodes that still have hope."""
        blockers, skipped, unconfirmed = map(by_node, (step.blockers, step.skipped, step.unconfirmed))
        for name in self._active:
            node = self.outcome.nodes[name]
            node.blockers = blockers[name]
            node.skipped = skipped[name]
            node.unconfirmed = unconfirmed[name]
        self.outcome.warnings = list(dict.fromkeys([*self.outcome.warnings, *step.warnings]))
        self.set_aside([blocker.node for blocker in step.blockers if blocker.final])
        return self.outcome.total(self._active).blockers

    def _record_evictions(self) -> None:
        reason = "deleted" if self._options.disable_eviction else "evicted"
        for name, node in self.outcome.nodes.items():
            node.evicted = [Finding.on(pod, reason, f"was {reason}") for pod in self._ledger.evicted_from(name)]
            if pods := [each.pod for each in node.unconfirmed]:
                self.outcome.warnings.append(
                    f"Node {name} is unreachable, so {counted(len(pods), 'pod')} may still be running: {listing(pods)}."
                )

    def _undo_handovers(self, names: Sequence[str]) -> None:
        """Leave no second copy of a pod behind."""
        try:
            for name in names:
                if any(is_handed_over(pod) or pod.uid in self._ledger.handed_over for pod in self._view.pods(name)):
                    with self._client.within(Deadline(_TIDY_SECONDS)):
                        take_back(self._client, name)
        except NoderollError as error:
            self.outcome.warnings.append(
                f"A handover on {listing(names)} could not be undone, so a pod may run twice. {error} "
                "k8s_node_drain with state=uncordon undoes it."
            )


def _uncordoned(name: str) -> Finding:
    message = "was uncordoned by someone else, so its evictions have stopped. The API server's audit log says who"
    return Finding(name, "", "uncordoned", message, final=True)
