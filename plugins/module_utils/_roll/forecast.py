"""What the drain of each node will meet, judged by the drain's own rules."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._drain import budgets
from .._drain import snapshot as drain
from .._drain.continuity import handover_obstacle
from .._drain.findings import Finding
from .._drain.verdicts import Action, daemon_set_of, judge
from .._kube.objects import Budget, Pod
from .settings import Settings
from .snapshot import Snapshot


@dataclass
class Forecast:
    moving: list[Pod] = field(default_factory=list)
    blockers: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def forecast(node: str, snapshot: Snapshot, settings: Settings) -> Forecast:
    found, options, is_replaced = Forecast(), settings.drain, settings.terms.replaces
    for pod in snapshot.pods_on(node):
        verdict = judge(pod, options, snapshot.missing_daemon_sets)
        if pod.terminating or pod.finished:
            continue
        if is_replaced and verdict.reason in ("not_selected", "rule") and not daemon_set_of(pod):
            message = f"{verdict.message}, so it will still be running when its machine is terminated"
            found.warnings.append(Finding.on(pod, "left_behind", message))
        if verdict.action not in (Action.EVICT, Action.REFUSE):
            continue
        found.moving.append(pod)
        found.blockers += [
            Finding.on(pod, each.reason, each.message, option=each.option) for each in verdict.objections
        ]
        is_handed_over = options.handover and _can_be_handed_over(pod, snapshot)
        _judge_budgets(pod, snapshot, is_handed_over, found)
        is_alone = pod.lineage and len(snapshot.pods_of(pod.lineage)) == 1
        if is_alone and pod.serving and not pod.runs_to_completion and not is_handed_over:
            message = "is an only replica, and will be down while it moves"
            found.warnings.append(Finding.on(pod, "single_replica", message))
        is_tied = any(volume.is_local for volume in snapshot.volumes_of(pod))
        if is_tied and is_replaced:
            message = "has a local volume, whose data would go with its machine. Move the data first"
            found.blockers.append(Finding.on(pod, "local_volume", message))
        elif is_tied:
            message = "is tied to its node by a local volume, and will be down until the node is back"
            found.warnings.append(Finding.on(pod, "local_volume", message))
    return found


def _judge_budgets(pod: Pod, snapshot: Snapshot, is_handed_over: bool, found: Forecast) -> None:
    covering = snapshot.budgets_of(pod)
    if len(covering) > 1 and not budgets.bypasses_budgets(pod):
        found.blockers.append(budgets.explain(pod, covering, ()))
    elif covering and budgets.needs_room(pod, budget := covering[0]) and not budget.allowed and not is_handed_over:
        under = f"is under budget {budget.full_name}, which"
        if budget.room or (budget.stale and not budget.forbids_all):
            message = f"{under} has no room now. The drain will wait for its other pods to be healthy"
            found.warnings.append(Finding.on(pod, "budget", message, budgets=(budget,)))
        elif _is_managed(budget, pod, snapshot):
            message = f"{under} allows no eviction. An operator manages it, and may lift it once the node is cordoned"
            found.warnings.append(Finding.on(pod, "budget", message, budgets=(budget,)))
        else:
            way_out = "Relax the budget" if budget.forbids_all else "Add a replica or relax the budget"
            message = f"{under} can never allow an eviction. {way_out}"
            hint = ", or set handover in drain_options" if _can_be_handed_over(pod, snapshot) else ""
            found.blockers.append(Finding.on(pod, "budget", message + hint, budgets=(budget,)))


def _is_managed(budget: Budget, pod: Pod, snapshot: Snapshot) -> bool:
    workload = snapshot.workloads.get(pod.lineage) if pod.lineage else None
    return budget.has_owner or bool(pod.lineage and pod.lineage.is_custom) or bool(workload and workload.controller)


def _can_be_handed_over(pod: Pod, snapshot: Snapshot) -> bool:
    workload = snapshot.workloads.get(pod.lineage) if pod.lineage else None
    if not workload or workload.owner.kind != "Deployment" or workload.replicas != 1:
        return False
    view = drain.Snapshot((), (), {pod.namespace: snapshot.budgets_of(pod)}, claims=snapshot.claims)
    return not handover_obstacle(pod, drain.Family(workload, ()), view)
