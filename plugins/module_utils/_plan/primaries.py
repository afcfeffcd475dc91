"""Orders nodes so that databases fail over as seldom as they can.

An operator promotes whichever replica it likes. So each replica whose node goes after the primary's may cost one more
failover, and an order is as good as it has few of those.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from .._operators.operator import Managed

# Of nodes tried. That is enough to find the best order of 12 nodes with primaries, and of any where none need lose.
_MOST_TRIALS = 200_000

# By the node of a primary, how many of its databases' replicas each other node has.
Replicas = Mapping[str, Counter[str]]


def replicas_by_primary(managed: Iterable[Managed], nodes: Collection[str]) -> Replicas:
    """Among these nodes, which are still to go."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for each in managed:
        if (primary := each.primary) and primary.node in nodes:
            for home in {member.node for member in each.members if member.node in nodes} - {primary.node}:
                found[primary.node][home] += 1
    return dict(found)


def order_primaries(nodes: Sequence[str], replicas: Replicas) -> list[str]:
    """Those of the nodes that have a primary, in the order in which to go after the others."""
    names = [name for name in nodes if name in replicas]
    width = max(1, _MOST_TRIALS // max(1, len(names)) ** 2)
    # What is left to order costs the same however those before it went, so only the best way to each set is kept.
    best: list[tuple[int, tuple[int, ...]]] = [(0, ())]
    for _place in names:
        by_set: dict[frozenset[int], tuple[int, tuple[int, ...]]] = {}
        for cost, order in best:
            left = {name: at for at, name in enumerate(names)}
            for at in order:
                del left[names[at]]
            longer = ((cost + _count(replicas[name], left), (*order, at)) for name, at in left.items())
            for each in heapq.nsmallest(width, longer):
                key = frozenset(each[1])
                by_set[key] = min(by_set.get(key, each), each)
        best = heapq.nsmallest(width, by_set.values())
    return [names[at] for at in best[0][1]]


def is_better_last(node: str, replicas: Replicas) -> bool:
    """Than next."""
    return sum(replicas.get(node, Counter()).values()) > sum(each[node] for each in replicas.values())


def _count(replicas: Counter[str], nodes: Collection[str]) -> int:
    return sum(count for name, count in replicas.items() if name in nodes)
