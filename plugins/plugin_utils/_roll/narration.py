"""What the operator reads before, during and after a roll."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._errors import counted, listing
from ...module_utils._roll.outcomes import Outcome, Verdict
from ...module_utils._roll.plan import Plan
from ...module_utils._roll.record import Status, pause_command
from .advice import abort_command, same_command
from .scratch import Run

_MOST_BATCHES = 20
_DRAIN_RISKS = ("force", "delete_emptydir_data", "disable_eviction", "allow_unreachable")
_ENDINGS = {
    Status.FINISHED: "is finished",
    Status.PAUSED: "is paused",
    Status.STOPPED: "has stopped",
    Status.UNFINISHED: "is unfinished",
}


def describe_plan(run: Run, plan: Plan, cluster: str, is_resumed: bool) -> str:
    settings, work = run.settings, run.work.names + ["exec"] * ("exec" in run.given)
    lines = [
        f"{'Continuing roll' if is_resumed else 'Roll'} {run.roll_id} on {cluster}: "
        f"{counted(len(plan.todo), 'node')} to roll, of {plan.size} selected.",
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
            lines.append(f"Batch {number}: {listing(batch)}")
        if len(plan.batches) > _MOST_BATCHES:
            lines.append(f"and {len(plan.batches) - _MOST_BATCHES} more")
        if later := plan.todo[sum(map(len, plan.batches)) :]:
            lines.append(f"Left for a later run, by max_nodes: {listing(later)}")
    lines += describe_passed_over(plan.passed_over)
    if plan.unmatched_hosts:
        lines.append(f"Hosts that match no Node, and are left alone: {listing(plan.unmatched_hosts, 50)}")
    if plan.unmatched_nodes:
        lines.append(f"Nodes that match no host in this run, and are left alone: {listing(plan.unmatched_nodes, 50)}")
    if len(plan.todo) > 1:
        lines.append(f"To pause it from outside: {pause_command(settings.home)}")
    return "\n  ".join(lines)


def describe_passed_over(reasons: dict[str, str]) -> list[str]:
    return [
        f"Passed over ({why}): {listing((name for name in reasons if reasons[name] == why), 50)}"
        for why in dict.fromkeys(reasons.values())
    ]


def plan_warnings(run: Run, plan: Plan) -> list[str]:
    warnings = []
    if plan.left_out:
        warnings.append(f"An earlier run left {listing(plan.left_out)} out, and this run does not take them.")
    if run.work.may_end_early and not run.from_playbook:
        warnings.append(
            "The remediation can end its host early. If each host of the last batch does, the role cannot settle "
            "or fail them, and their nodes stay out until the next run. Use `when` instead."
        )
    if not plan.node_of:
        warnings.append(
            f"The selection ({_selection(run) or 'these hosts'}) matches no Node, so there is nothing to roll."
        )
    return warnings


def describe_return(run: Run, verdicts: Mapping[str, Verdict]) -> list[str]:
    back = [name for name, verdict in verdicts.items() if not verdict.outcome.holds and not verdict.retired]
    kinds = {
        "Back in service": back,
        "Retired": [name for name, verdict in verdicts.items() if verdict.retired],
        "Held": [name for name, verdict in verdicts.items() if verdict.outcome.holds],
    }
    parts = [f"{kind}: {listing(names)}." for kind, names in kinds.items() if names]
    return [" ".join([*parts, _progress(run)])] if parts else []


def describe_failure(run: Run, name: str) -> str:
    outcome = Outcome(run.tally.outcomes.get(name) or run.plan.earlier[name])
    where = "It stays out of service" if outcome.holds else "It is in service"
    label = "unlabelled" if outcome.retries else f"with the label {run.settings.fail_label}"
    why = run.tally.reasons.get(name, "That was in an earlier run.")
    return f"Node {name} failed ({outcome.value}). {why}\n{where}, {label}."


def describe_ending(run: Run, status: Status, out: Sequence[str]) -> str:
    tally, plan = run.tally, run.plan
    lines = [f"Roll {run.roll_id} {_ENDINGS[status]}. {_progress(run)}", *tally.why.splitlines()]
    outcomes = {**plan.earlier, **tally.outcomes}
    labelled = [name for name in tally.all_failed(plan) if not Outcome(outcomes[name]).retries]
    groups = {
        "Failed": labelled,
        "To be tried again": tally.awaiting_retry(),
        "Not rolled yet": [*tally.pending(plan), *plan.beyond] if status is not Status.FINISHED else [],
        "Out of service": out,
    }
    lines += [f"{kind}: {listing(names)}" for kind, names in groups.items() if names]
    if labelled:
        lines.append(f"To retry the failed nodes: {same_command(run, roll_id=run.roll_id, retry_failed=True)}")
    if status is not Status.FINISHED and not (labelled and status is Status.STOPPED):
        lines.append(
            f"To continue: {'run it without --limit' if plan.beyond and not tally.ending else same_command(run)}"
        )
    if out:
        lines.append(f"To end the roll and put those nodes back as they are: {abort_command(run, 'all')}")
    return "\n  ".join(lines)


def _progress(run: Run) -> str:
    done = {name for name, outcome in run.plan.earlier.items() if outcome == Outcome.SUCCESS}
    before = max(run.plan.finished, len(done.intersection(run.plan.node_of.values())))
    return f"{before + len(set(run.tally.succeeded) - done)} of {run.plan.size} done."


def _selection(run: Run) -> str:
    return ", ".join(f"{name}={run.given[name]}" for name in ("target", "selector", "node_filter") if name in run.given)
