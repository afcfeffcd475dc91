"""Turns each node's moves into the spans of time that it spent out."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...module_utils._roll.journal import DONE, FAILED, RELEASED, Move


class Span(NamedTuple):
    node: str
    phase: str
    start: float
    end: float


def spans(moves: Iterable[Move], now: float) -> Iterator[Span]:
    """A phase that no move has ended lasts until `now`."""
    current: dict[str, Move] = {}
    for move in moves:
        if last := current.pop(move.node, None):
            yield Span(*last, max(last.at, move.at))
        if move.phase not in (DONE, FAILED, RELEASED):
            current[move.node] = move
    yield from (Span(*last, max(last.at, now)) for last in current.values())


def seconds_out(moves: Iterable[Move], now: float | None = None) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for span in spans(moves, now or time.time()):
        totals[span.node] += span.end - span.start
    return dict(totals)
