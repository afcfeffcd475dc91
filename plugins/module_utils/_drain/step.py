"""One pass over the pods: which to evict now, and what each of the others waits on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._model.objects import Node
from .._model.pods import Pod, by_node
from .._operators.registry import lifted_when, meaning_of
from . import budgets
from .continuity import care_for
from .findings import Finding
from .ledger import Ledger
from .options import DrainOptions
from .replies import Kind
from .snapshot import Snapshot
from .verdicts import Action, Verdict, judge

# How long after a grace period a healthy kubelet may take to report that the pod has stopped.
_KUBELET_SECONDS = 10


@dataclass
class Step:
    evict: list[Pod] = field(default_factory=list)
    may_go: set[str] = field(default_factory=set)  # The UIDs of all that nothing keeps, whether or not a try is due.
    hand_over: list[Pod] = field(default_factory=list)
    blockers: list[Finding] = field(default_factory=list)  # Each pod that has to go has one.
    skipped: list[Finding] = field(default_factory=list)
    unconfirmed: list[Finding] = field(default_factory=list)
    stranded: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def refusals(snapshot: Snapshot, options: DrainOptions) -> list[Finding]:
    """Every reason not to begin."""
    nodes = {node.name: node for node in snapshot.nodes}
    found = []
    for pod in snapshot.pods:
        verdict = judge(pod, options, snapshot.missing_daemon_sets)
        found += _objections(pod, verdict)
        if verdict.action is not Action.SKIP and nodes[pod.node].unreachable and not options.allow_unreachable:
            found.append(_unreachable(pod))
    return found


def next_step(
    snapshot: Snapshot, options: DrainOptions, ledger: Ledger, stranded_since: Mapping[str, float], now: float
) -> Step:
    planner = _Planner(snapshot, options, ledger, stranded_since, now)
    pods = by_node(snapshot.pods)
    for node in snapshot.nodes:
        planner.plan_node(node, pods[node.name])
    return planner.step


class _Planner:
    def __init__(
        self, snapshot: Snapshot, options: DrainOptions, ledger: Ledger, stranded_since: Mapping[str, float], now: float
    ) -> None:
        self.step = Step()
        self._snapshot = snapshot
        self._options = options
        self._ledger = ledger
        self._now = now
        self._stranded_since = stranded_since
        kin = (pod for family in snapshot.families.values() for pod in family.pods)
        self._leaving = ledger.leaving() | {pod.uid for pod in kin if pod.node in snapshot.ahead}
        # These go at once, though a family that was read later may show them Ready.
        self._leaving |= {pod.uid for pod in snapshot.pods if not pod.serving}
        self._busy_budgets = ledger.busy_budgets(now)

    def plan_node(self, node: Node, pods: list[Pod]) -> None:
        going: list[tuple[Pod, Verdict]] = []
        for pod in pods:
            verdict = judge(pod, self._options, self._snapshot.missing_daemon_sets)
            if verdict.action is Action.SKIP:
                self.step.skipped.append(Finding.on(pod, verdict.reason, verdict.message))
            elif node.unreachable and not self._options.allow_unreachable:
                self.step.blockers.append(_unreachable(pod))
            elif node.unreachable and (self._is_on_its_way(pod) or verdict.action is Action.WAIT):
                self.step.unconfirmed.append(Finding.on(pod, "unreachable", "may still be running"))
            elif verdict.action is Action.REFUSE and not self._is_on_its_way(pod):
                self.step.blockers += _objections(pod, verdict)
            else:
                going.append((pod, verdict))
        wave = min((verdict.wave for _pod, verdict in going), default=None)
        self.step.blockers += [self._plan_pod(pod, verdict, node, verdict.wave == wave) for pod, verdict in going]

    def _is_on_its_way(self, pod: Pod) -> bool:
        return pod.terminating or pod.uid in self._ledger.evicted

    def _plan_pod(self, pod: Pod, verdict: Verdict, node: Node, in_wave: bool) -> Finding:
        if self._is_on_its_way(pod):
            if verdict.action is Action.EVICT and self._has_too_much_grace(pod):
                self._try(pod)
            return _departure(pod, node, self._now)
        if verdict.action is Action.WAIT:
            return Finding.on(pod, verdict.reason, verdict.message)
        if not in_wave:
            return Finding.on(pod, "order", "waits for the pods that go before it")
        if self._ledger.keeps_returning(pod):
            return _returning(pod)

        stranded_for = self._now - self._stranded_since.get(pod.uid, self._now)
        care = care_for(pod, self._snapshot, self._options, self._leaving, stranded_for, self._now)
        if care.warning:
            self.step.warnings.append(care.warning)
        if care.stranded:
            self.step.stranded.add(pod.uid)
        if care.hand_over and pod.uid not in self._ledger.handed_over:
            self.step.hand_over.append(pod)
        if care.hold:
            return care.hold
        self._try(pod)
        return self._refusal(pod)

    def _has_too_much_grace(self, pod: Pod) -> bool:
        wanted = self._options.grace_period
        return wanted is not None and pod.uid not in self._ledger.evicted and wanted < (pod.deletion_grace or 0)

    def _try(self, pod: Pod) -> None:
        self.step.may_go.add(pod.uid)
        covering = self._snapshot.budgets_of(pod)
        names = {budget.full_name for budget in covering}
        if self._ledger.is_due(pod, covering, self._now) and self._busy_budgets.isdisjoint(names):
            self.step.evict.append(pod)
            self._leaving.add(pod.uid)
            self._busy_budgets |= names

    def _refusal(self, pod: Pod) -> Finding:
        reply = self._ledger.last_reply(pod)
        covering = self._snapshot.budgets_of(pod)
        if not reply:
            return Finding.on(pod, "due", "is next to be evicted")
        if reply.kind in (Kind.BUDGET, Kind.OVERLAP) and covering:
            # Rook lifts a budget that seems to wait for a node's return, so that is no reason to give up.
            is_lifted = lifted_when(covering[0], pod, self._options.operators)
            return budgets.explain(
                pod, covering, () if is_lifted else self._snapshot.unready.get(covering[0].full_name, ())
            )
        if reply.kind is Kind.LEAVING:
            return Finding.on(pod, reply.kind.value, "will go with its namespace, which is being deleted")
        if meaning := meaning_of(reply.text):
            return Finding.on(pod, meaning.reason, meaning.message, final=meaning.is_final)
        return Finding.on(pod, reply.kind.value, f"was not evicted: {reply.text.rstrip('.')}")


def _objections(pod: Pod, verdict: Verdict) -> list[Finding]:
    return [each.against(pod, final=True) for each in verdict.objections]


def _unreachable(pod: Pod) -> Finding:
    message = f"is on the unreachable node {pod.node}, where no kubelet can confirm that it has stopped"
    return Finding.on(pod, "unreachable", message, option="allow_unreachable", final=True)


def _returning(pod: Pod) -> Finding:
    source = f"{pod.controller.kind} {pod.namespace}/{pod.controller.name}" if pod.controller else "something"
    message = (
        f"is one of the pods that {source} keeps putting back despite the cordon. Skip them with a rule, or move them"
    )
    return Finding.on(pod, "returning", message, final=True)


def _departure(pod: Pod, node: Node, now: float) -> Finding:
    overdue = pod.deletion_due is not None and now > pod.deletion_due + _KUBELET_SECONDS
    # The kubelet sets the grace period to 0 once it has stopped the pod.
    if pod.finalizers and pod.deletion_grace == 0:
        return Finding.on(pod, "finalizer", f"is held by the finalizer {', '.join(pod.finalizers)}")
    if overdue or not node.ready:
        state = "the grace period is over" if node.ready else "the node is NotReady"
        return Finding.on(
            pod, "kubelet", f"waits for the kubelet on {node.name} to confirm that it has stopped; {state}"
        )
    return Finding.on(pod, "terminating", "is shutting down")
