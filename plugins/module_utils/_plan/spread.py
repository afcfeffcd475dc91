"""Reorders nodes so that those whose pods compete for one budget fall in different batches."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

# Of trial swaps. It bounds the time where nearly every node competes with some other.
_MOST_TRIALS = 50_000


def spread(
    batches: Sequence[Sequence[str]],
    demands: Mapping[str, Counter[str]],
    rooms: Mapping[str, int],
    fixed: Collection[str],
) -> list[str]:
    """Swap nodes between batches while that lessens competition. Where there is none, the order stands.

    `demands` has each node's pods by budget, and `rooms` how many of them each budget lets go at once.
    """
    order = [name for batch in batches for name in batch]
    excesses = [_excess(batch, demands, rooms) for batch in batches]
    excess_at = [excess for batch, excess in zip(batches, excesses) for _name in batch]
    trials = itertools.count()

    def swap_away(here: int) -> bool:
        ours = demands[order[here]]
        excess = excess_at[here]
        if not any(excess[budget] > max(0, count - rooms[budget]) for budget, count in ours.items()):
            return False
        for there in itertools.chain(range(here + 1, len(order)), reversed(range(here))):
            theirs = demands[order[there]]
            other = excess_at[there]
            if other is excess or order[there] in fixed:
                continue
            if next(trials) > _MOST_TRIALS:
                break
            moved = {budget: ours.get(budget, 0) - theirs.get(budget, 0) for budget in (*ours, *theirs)}
            if _gain(excess, other, moved) > 0:
                for budget, count in moved.items():
                    excess[budget] -= count
                    other[budget] += count
                order[here], order[there] = order[there], order[here]
                return True
        return False

    # From the back, so that of two rivals the earlier keeps its place.
    while sum(swap_away(at) for at in reversed(range(len(order))) if order[at] not in fixed):
        pass
    return order


def _excess(batch: Sequence[str], demands: Mapping[str, Counter[str]], rooms: Mapping[str, int]) -> dict[str, int]:
    """By budget, how many of the batch's evictions must wait for another. Below 0, there is room to spare."""
    total = sum((demands[name] for name in batch), Counter[str]())
    return {budget: total.get(budget, 0) - room for budget, room in rooms.items()}


def _gain(source: Mapping[str, int], target: Mapping[str, int], moved: Mapping[str, int]) -> int:
    gain = 0
    for budget, count in moved.items():
        left = source[budget]
        right = target[budget]
        gain += max(left, 0) + max(right, 0) - max(left - count, 0) - max(right + count, 0)
    return gain
