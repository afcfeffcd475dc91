"""What the operator reads before a roll."""

from __future__ import annotations

from ...module_utils._errors import counted, listing
from ...module_utils._roll.plan import Plan
from ...module_utils._roll.settings import Settings
from .scratch import Run

_MOST_BATCHES = 20
_DRAIN_RISKS = ("force", "delete_emptydir_data", "disable_eviction", "allow_unreachable")


def describe_plan(run: Run, plan: Plan, settings: Settings, cluster: str) -> str:
    work = [step.get("tasks") or f"role:{step['role']}" for step in run.remediation] + ["exec"] * ("exec" in run.given)
    todo = sum(map(len, plan.batches))
    lines = [
        f"Roll {settings.roll_id} on {cluster}: {counted(todo, 'node')} to roll, of {len(plan.node_of)} selected.",
        f"Remediation: {', '.join(work)}"
        if work
        else "This is a rehearsal: with no remediation and no exec, each node is only drained, put back "
        f"and labelled {settings.success_label}.",
    ]
    if selection := _selection(run):
        lines.append(f"Selection: {selection}")
    if risks := [name for name in _DRAIN_RISKS if getattr(settings.drain, name)]:
        lines.append(f"The drain runs with: {', '.join(risks)}")
    if run.from_playbook:
        for number, batch in enumerate(plan.batches[:_MOST_BATCHES], 1):
            lines.append(f"Batch {number}: {listing(plan.node_of[host] for host in batch)}")
        if len(plan.batches) > _MOST_BATCHES:
            lines.append(f"and {len(plan.batches) - _MOST_BATCHES} more")
    lines += describe_passed_over(plan.passed_over)
    if plan.unmatched_hosts:
        lines.append(f"Hosts that match no Node, and are left alone: {listing(plan.unmatched_hosts, 50)}")
    if plan.unmatched_nodes:
        lines.append(f"Nodes that match no host in this run, and are left alone: {listing(plan.unmatched_nodes, 50)}")
    return "\n  ".join(lines)


def describe_passed_over(reasons: dict[str, str]) -> list[str]:
    return [
        f"Passed over ({why}): {listing((name for name in reasons if reasons[name] == why), 50)}"
        for why in dict.fromkeys(reasons.values())
    ]


def plan_warnings(run: Run, plan: Plan) -> list[str]:
    warnings = []
    if plan.left_out:
        warnings.append(f"An earlier run left {listing(plan.left_out)} cordoned, and this run will not put that right.")
    if not plan.node_of:
        warnings.append(
            f"The selection ({_selection(run) or 'these hosts'}) matches no Node, so there is nothing to roll."
        )
    return warnings


def _selection(run: Run) -> str:
    return ", ".join(f"{name}={run.given[name]}" for name in ("target", "selector", "node_filter") if name in run.given)
