"""Who has a slot in the sliding window, and who gets the next.

A host with a slot has a lane: a batch of its one node, which goes through the same steps as any other. In the
cluster, the slot is the mark on that node, so a later run counts the slots of one that was killed.
"""

from __future__ import annotations

from collections.abc import Container

from ...module_utils._roll.plan import Plan
from .tally import SHARED, Batch, Tally

EVERYONE = "*"


def next_up(tally: Tally, plan: Plan) -> str:
    """The host that may claim its node now, if any. Claims go one at a time, so that each sees the last."""
    if tally.ending:
        return EVERYONE
    if tally.turn:
        return ""
    lanes = {host: batch for host, batch in tally.lanes.items() if host != SHARED}
    is_anyone_at_work = any(batch.at_work for batch in lanes.values())
    for host, batch in lanes.items():
        if batch.wants_turn and not (batch.width and is_anyone_at_work):
            return host
    if any(batch.width for batch in lanes.values()):  # It found no room beside its peers, and goes alone.
        return ""
    known = {*tally.seen, *lanes}
    head = next((host for name in plan.batch_of if (host := plan.host_of[name]) not in known), "")
    return head if head and _may_join([plan.node_of[host] for host in (head, *lanes)], plan) else ""


def _may_join(window: list[str], plan: Plan) -> bool:
    batches = [plan.batch_of[name] for name in window]
    strays = len(set(plan.in_flight) & set(plan.left_out))
    width = max(1, min(batch.width for batch in batches) - strays)
    return len(window) <= width and len({batch.stretch for batch in batches}) == 1


def enter(tally: Tally) -> None:
    """The newcomer takes over what lost hosts have left, and settles that before it claims."""
    left = tally.lanes[SHARED]
    tally.lanes.update({tally.lane: left, SHARED: Batch(is_verified=left.is_verified)})


def leave(tally: Tally, host: str) -> None:
    batch, shared = tally.lanes.pop(host), tally.lanes[SHARED]
    tally.turn = "" if tally.turn == host else tally.turn
    shared.is_verified &= batch.is_verified
    if batch.drained or batch.returning or batch.calls:
        shared.hosts += batch.hosts
        shared.drained += batch.drained
        shared.returning += batch.returning
        shared.calls += batch.calls
        shared.portraits.update(batch.portraits)


def dismiss_all_but(tally: Tally, present: Container[str]) -> None:
    """A host that is unreachable, or that its tasks have ended, comes to no further step."""
    for host in [host for host in tally.lanes if host != SHARED and host not in present]:
        leave(tally, host)
