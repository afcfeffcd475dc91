"""What the operator reads last: a table of the nodes, and the next command to type."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

from ...module_utils._errors import listing
from ...module_utils._model.marks import Phase
from ...module_utils._model.outcomes import Outcome
from ...module_utils._model.record import Status
from ...module_utils._values import format_duration
from .._engine.advice import abort_command, same_command, unchecked_command
from .._role.notes import Run
from .narration import describe_count
from .page import NO_CONCERN
from .report import page_path, summarise
from .timeline import seconds_out

_ENDINGS = {
    Status.FINISHED: "is finished",
    Status.PAUSED: "is paused",
    Status.STOPPED: "has stopped",
    Status.UNFINISHED: "is unfinished",
}
_MOST_ROWS, _NOTE_WIDTH = 30, 100


def describe_check(run: Run) -> str:
    to_roll = [f"To roll: {unchecked_command(run)}"] * bool(run.plan.todo)
    return "\n  ".join(["That was the plan. No node was touched.", *_where_to_read(run), *to_roll])


def describe_ending(run: Run, status: Status, phases: Mapping[str, str]) -> str:
    """`phases` are those of the nodes that still have our mark."""
    tally, plan, limit = run.tally, run.plan, run.record.limit if run.record else ""
    lines = [f"Roll {run.roll_id} {_ENDINGS[status]}. {describe_count(run)}.", *tally.why.splitlines(), *_table(run)]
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
        "Groups that still have our changes": (open_groups := run.record.groups if run.record else []),
    }
    lines += [f"{kind}: {listing(names)}" for kind, names in groups.items() if names]
    lines += _where_to_read(run)
    if labelled or (plan.blocked and status is Status.FINISHED):
        again = same_command(run, roll_id=run.roll_id, retry_failed=bool(labelled) or None)
        lines.append(f"To retry the {'failed' if labelled else 'blocked'} nodes: {again}")
    if status is not Status.FINISHED and not (labelled and status is Status.STOPPED and not tally.is_fault):
        lines.append(f"To continue: {same_command(run, limit if run.is_narrowed and not tally.ending else None)}")
    if out:
        lines.append(f"To end the roll and put those nodes back as they are: {abort_command(run, 'all')}")
    elif open_groups:
        lines.append(f"To end the roll and restore its groups: {abort_command(run)}")
    elif status is Status.FINISHED and not (labelled or plan.blocked):
        columns = (
            "--output wide" if run.settings.terms.replaces else f"--label-columns {run.settings.success_label.key}"
        )
        lines.append(f"To see the nodes: kubectl get nodes {columns}")
    return "\n" + "\n  ".join(lines)


def _table(run: Run) -> Iterator[str]:
    out_for = seconds_out(run.tally.moves)
    rows = [
        (
            name,
            node["outcome"],
            format_duration(out_for[name]) if name in out_for else "-",
            textwrap.shorten(node["reason"] or node["patching"], _NOTE_WIDTH, placeholder=" ..."),
        )
        for name, node in summarise(run).items()
    ]
    hidden = len(rows) - _MOST_ROWS
    if hidden > 0:  # Those that need the operator stay.
        rows = sorted(rows, key=lambda row: row[1] in NO_CONCERN)[:_MOST_ROWS]
    rows = [("NODE", "OUTCOME", "OUT FOR", "NOTE"), *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*rows)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if hidden > 0:
        yield f"and {hidden} more"


def _where_to_read(run: Run) -> list[str]:
    return [f"Report: {path}"] if (path := page_path(run)) else []
