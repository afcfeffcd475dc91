"""Who has a slot in the sliding window, and who gets the next.

A host with a slot has a lane: a batch of its one node, which goes through the same steps as any other. In the
cluster, the slot is the mark on that node, so a later run counts the slots of one that was killed.
"""

from __future__ import annotations

from collections.abc import Container

from ...module_utils._plan.plan import Plan
from .state import SHARED, Batch, Tally

EVERYONE = "*"


def next_up(tally: Tally, plan: Plan) -> str:
    """The host that may claim its node now, if any. Claims go one at a time, so that each sees the last."""
    if tally.ending:
        return EVERYONE
    if tally.turn:
        return ""
    lanes = {host: batch for host, batch in tally.lanes.items() if host != SHARED}
    is_quiet = all(batch.wants_turn for batch in lanes.values())
    for host, batch in lanes.items():
        if batch.wants_turn and (is_quiet or not batch.width):
            return host
    if any(batch.width for batch in lanes.values()):  # It could not go beside its peers, and goes alone.
        return ""
    known = {*tally.seen, *lanes}
    head = next((host for name in plan.batch_of if (host := plan.host_of[name]) not in known), "")
    return head if head and _may_join([plan.node_of[host] for host in (head, *lanes)], plan) else ""


def _may_join(window: list[str], plan: Plan) -> bool:
    batches = [plan.batch_of[name] for name in window]
    strays = len(set(plan.in_flight) & set(plan.left_out))
    width = max(1, min(batch.width for batch in batches) - strays)
    return len(window) <= width and len({batch.stretch for batch in batches}) == 1


def is_over(tally: Tally) -> bool:
    return bool(tally.ending) and tally.lanes.keys() == {SHARED}


def take_turn(tally: Tally) -> None:
    """Its host takes over what lost hosts have left, and settles that before it claims."""
    shared = tally.lanes[SHARED]
    batch = tally.lanes.setdefault(tally.lane, Batch(is_verified=True))
    _hand_on(shared, batch)
    tally.lanes[SHARED] = Batch(is_verified=shared.is_verified)
    tally.turn, batch.wants_turn = tally.lane, False


def leave(tally: Tally, host: str) -> None:
    _hand_on(tally.lanes.pop(host), tally.lanes[SHARED])
    tally.turn = "" if tally.turn == host else tally.turn


def _hand_on(batch: Batch, heir: Batch) -> None:
    heir.is_verified &= batch.is_verified
    if batch.drained or batch.returning or batch.calls:
        heir.hosts += batch.hosts
        heir.drained += batch.drained
        heir.returning += batch.returning
        heir.calls += batch.calls
        heir.portraits.update(batch.portraits)


def dismiss_all_but(tally: Tally, present: Container[str]) -> None:
    """A host that is unreachable, or that its tasks have ended, comes to no further step."""
    for host in [host for host in tally.lanes if host != SHARED and host not in present]:
        leave(tally, host)
