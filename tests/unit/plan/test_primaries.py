import itertools
import random

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._operators.operator import Managed, Member
from ansible_collections.noderoll.core.plugins.module_utils._plan.primaries import (
    is_better_last,
    order_primaries,
    replicas_by_primary,
)


def order_for(nodes, databases):
    """Each database is the nodes of its instances, the primary's first."""
    managed = [Managed("", [Member(node, True, is_primary=node == each[0]) for node in each], {}) for each in databases]
    last = order_primaries(nodes, replicas_by_primary(managed, nodes))
    return [node for node in nodes if node not in last] + last, managed


def failovers(order, databases):
    """Where each operator promotes the replica that goes soonest."""
    return sum(sum(order.index(node) >= order.index(each[0]) for node in each) for each in databases)


@pytest.mark.parametrize("seed", range(30))
def test_no_order_has_fewer_failovers_and_no_node_of_it_is_put_off(seed):
    pick, nodes = random.Random(seed), list("abcdef")
    databases = [pick.sample(nodes, pick.choice([2, 3])) for _ in range(pick.randint(1, 8))]

    order, managed = order_for(nodes, databases)

    assert failovers(order, databases) == min(failovers(each, databases) for each in itertools.permutations(nodes))
    assert not any(is_better_last(node, replicas_by_primary(managed, order[at:])) for at, node in enumerate(order))


def test_among_hundreds_each_fails_over_once_if_that_can_be():
    pick, nodes = random.Random(0), [f"n{number:03}" for number in range(300)]
    databases = [sorted(pick.sample(nodes, 3)) for _ in range(500)]

    assert failovers(order_for(nodes, databases)[0], databases) == len(databases)
