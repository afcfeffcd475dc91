"""What the operator reads during and after a roll."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._drain.findings import failure_message
from ...module_utils._errors import listing
from ...module_utils._roll.marks import Phase
from ...module_utils._roll.outcomes import Outcome, Verdict
from ...module_utils._roll.record import Status
from .advice import abort_command, same_command
from .scratch import Run

_ENDINGS = {
    Status.FINISHED: "is finished",
    Status.PAUSED: "is paused",
    Status.STOPPED: "has stopped",
    Status.UNFINISHED: "is unfinished",
}


def describe_passed_over(reasons: dict[str, str]) -> list[str]:
    return [
        f"Passed over ({why}): {listing((name for name in reasons if reasons[name] == why), 50)}"
        for why in dict.fromkeys(reasons.values())
    ]


def describe_return(run: Run, verdicts: Mapping[str, Verdict]) -> list[str]:
    back = [name for name, verdict in verdicts.items() if not verdict.outcome.holds and not verdict.retired]
    kinds = {
        "Back in service": back,
        "Retired": [name for name, verdict in verdicts.items() if verdict.retired],
        "Held": [name for name, verdict in verdicts.items() if verdict.outcome.holds],
    }
    parts = [f"{kind}: {listing(names)}." for kind, names in kinds.items() if names]
    return [" ".join([*parts, f"{count_done(run)} of {run.plan.size} done."])] if parts else []


def describe_failures(run: Run, nodes: Sequence[str]) -> dict[str, str]:
    """By host."""
    host_of = run.plan.host_of
    return {host_of[name]: _describe_failure(run, name) for name in nodes if name in host_of}


def _describe_failure(run: Run, name: str) -> str:
    if name in run.plan.blocked:
        return failure_message(f"Node {name} was set aside:", (each for each in run.plan.blockers if each.node == name))
    if name in run.plan.bastions:
        return f"The bastion {name} failed. {run.tally.reasons[name]}"
    outcome = Outcome(run.tally.outcomes.get(name) or run.plan.earlier[name])
    where = "It stays out of service" if outcome.holds else "It is in service"
    label = "unlabelled" if outcome.retries else f"with the label {run.settings.fail_label}"
    why = run.tally.reasons.get(name, "That was in an earlier run.")
    return f"Node {name} failed ({outcome.value}). {why}\n{where}, {label}."


def describe_ending(run: Run, status: Status, phases: Mapping[str, str]) -> str:
    """`phases` are those of the nodes that still have our mark."""
    tally, plan, limit = run.tally, run.plan, run.record.limit if run.record else ""
    lines = [f"Roll {run.roll_id} {_ENDINGS[status]}. {count_done(run)} of {plan.size} done.", *tally.why.splitlines()]
    outcomes = {**plan.earlier, **tally.outcomes}
    labelled = [name for name in tally.all_failed(plan) if not Outcome(outcomes[name]).retries]
    out = [name for name, phase in phases.items() if phase != Phase.RETURNING]
    groups = {
        "Failed": labelled,
        "Blocked": plan.blocked,
        "To be tried again": tally.awaiting_retry(),
        "Not rolled yet": [*tally.pending(plan), *([] if limit else plan.beyond)] * (status is not Status.FINISHED),
        "Still to have the hook after_return": [name for name in phases if name not in out],
        "Out of service": out,
    }
    lines += [f"{kind}: {listing(names)}" for kind, names in groups.items() if names]
    if labelled or (plan.blocked and status is Status.FINISHED):
        again = same_command(run, roll_id=run.roll_id, retry_failed=bool(labelled) or None)
        lines.append(f"To retry the {'failed' if labelled else 'blocked'} nodes: {again}")
    if status is not Status.FINISHED and not (labelled and status is Status.STOPPED and not tally.is_fault):
        lines.append(f"To continue: {same_command(run, limit if run.is_narrowed and not tally.ending else None)}")
    if out:
        lines.append(f"To end the roll and put those nodes back as they are: {abort_command(run, 'all')}")
    return "\n  ".join(lines)


def count_done(run: Run) -> int:
    done_now = set(run.tally.succeeded) - set(run.plan.bastions) - run.plan.earlier.keys()
    return run.plan.finished + len(done_now)
