"""The last step of a round, which decides what comes next."""

from __future__ import annotations

from ...module_utils._operation import Result
from .._engine import groups, hooks, slots
from .._engine.gating import verify
from .._engine.returning import settle, tell_of_batch
from .._output.narration import describe_failures
from . import own_play
from .notes import Run
from .task_context import Stage


def conclude(stage: Stage, run: Run) -> Result:
    settled: Result = {}
    if not run.returns_with_hooks:  # Then these need no tasks of their own.
        settled = settle(stage, run)
        verify(stage, run)
    hooks.collect(stage, run)
    groups.restore(stage, run)
    tally, plan = run.tally, run.plan
    startable = tally.startable(plan, run.settings)
    if not startable and not tally.peers:
        tally.pace(plan, run.settings)
    again = bool(run.token and startable and not tally.ending)
    if not again:
        tell_of_batch(stage, run)
    failed = [name for name in tally.failed if plan.host_of[name] in tally.batch.hosts]
    if not again and stage.host in tally.lanes:
        slots.leave(tally, stage.host)
    is_last = not run.from_playbook and (run.closes_each_batch or own_play.is_last_batch(stage, run))
    return {
        **settled,
        "again": again,
        "closes": not (again or run.has_ended or stage.slides) and (is_last or bool(tally.ending)),
        "failures": describe_failures(run, failed),
        "error": "",
    }
