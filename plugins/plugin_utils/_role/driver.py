"""Lets the steps of a sliding window, each in a process of its own, share one run.

A step has the run to itself, except while it waits. So between two waits it reads and writes as if it were alone.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
from collections.abc import Iterator

from ...module_utils._errors import NoderollError
from .._engine.slots import next_up
from .._engine.state import SHARED
from .notes import Note, Run


def load(key: str, lane: str) -> Run:
    if not (run := Run.load(key, lane)):
        raise NoderollError("The roll was not set up in this run. Run the role from its beginning.")
    return run


@contextlib.contextmanager
def holding(key: str, lane: str) -> Iterator[Run]:
    fcntl.flock(_latch(), fcntl.LOCK_EX)
    try:
        run = load(key, lane)
        yield run
        _save(run)
    finally:
        fcntl.flock(_latch(), fcntl.LOCK_UN)


@contextlib.contextmanager
def letting_go(run: Run) -> Iterator[None]:
    """Afterwards `run` and its tally have what the others wrote. The step's own batch and warnings are as they were."""
    tally = run.tally
    if tally.lane == SHARED:
        yield
        return
    warnings, run.warnings = run.warnings, []
    _save(run)
    fcntl.flock(_latch(), fcntl.LOCK_UN)
    try:
        yield
    finally:
        fcntl.flock(_latch(), fcntl.LOCK_EX)
        fresh = load(run.key, tally.lane)
        if tally.lane in fresh.tally.lanes:
            fresh.tally.lanes[tally.lane] = tally.batch
        vars(tally).update(vars(fresh.tally))
        vars(run).update(vars(fresh), tally=tally, warnings=warnings)


def who_is_next(key: str) -> str:
    """As `next_up` said of the last save. To load the run for each look would cost a large roll dearly."""
    return str(Note("next", key).read())


def _save(run: Run) -> None:
    run.save()
    if run.tally.lane != SHARED:
        Note("next", run.key).write(next_up(run.tally, run.plan))


@functools.cache
def _latch() -> int:
    return os.open(Note("latch").path, os.O_CREAT | os.O_RDWR, 0o600)
