"""The step at which a host waits for its turn in the sliding window."""

from __future__ import annotations

import time

from ...module_utils._operation import Result
from .._engine import returning as arrivals
from .._engine import slots
from .driver import letting_go, who_is_next
from .notes import Note, Run
from .process import ending_with_the_playbook
from .task_context import Stage

_PULSE_SECONDS = 0.05
# Only a new task learns that a host was lost. Each is one more nested include, so they grow further apart.
_FIRST_LOOK_SECONDS, _LOOK_SHARE = 5, 1 / 3


def await_turn(stage: Stage, run: Run) -> Result:
    tally, plan, host = run.tally, run.plan, stage.host
    if host in tally.lanes:
        if tally.is_out(plan.node_of[host], plan) and not tally.batch.width:  # To claim it takes out nothing more.
            return _reply(run)
        tally.batch.wants_turn = True
    lost = {plan.host_of[name] for name in plan.batch_of} - stage.hosts_in_play
    tally.seen += lost - set(tally.seen)  # Nobody is to wait behind them.
    began = Note("waiting", run.key, host)
    began.write(since := began.read() or time.monotonic())
    until = time.monotonic() + max(_FIRST_LOOK_SECONDS, (time.monotonic() - since) * _LOOK_SHARE)
    while slots.next_up(tally, plan) not in (host, slots.EVERYONE):
        if time.monotonic() >= until:
            return _reply(run, again=True)
        with letting_go(run), ending_with_the_playbook():
            while who_is_next(run.key) not in (host, slots.EVERYONE) and time.monotonic() < until:
                time.sleep(_PULSE_SECONDS)
    began.pop()
    arrivals.count_failures(stage, run)  # A peer may have failed meanwhile, and be busy with its hooks.
    if not tally.ending:
        slots.take_turn(tally)
    return _reply(run)


def _reply(run: Run, again: bool = False) -> Result:
    return {"again": again, "has_slot": run.tally.lane in run.tally.lanes, "closes": slots.is_over(run.tally)}
