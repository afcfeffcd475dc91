from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._model.groups import Group, Machine
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Node
from ansible_collections.noderoll.core.plugins.module_utils._plan.surge import GroupNodes
from ansible_collections.noderoll.core.plugins.module_utils._settings.settings import parse_settings


def group_nodes(machines, original_size=4, strangers=(), labels=None, largest_size=None, **given):
    group = Group("g", len(machines), original_size, machines, largest_size=largest_size)
    nodes = {each.id: Node(each.id, labels=labels or {}) for each in machines if each.id not in strangers}
    return GroupNodes(group, nodes, parse_settings({"roll_id": "r", "remediation": "replace", **given}))


OLD = [Machine(f"old-{number}", is_outdated=True) for number in range(4)]
PROVEN = [*OLD, Machine("new", is_new=True)]


@pytest.mark.parametrize(
    ("made", "size", "at_once"),
    [
        (group_nodes(OLD), 5, 0),
        (group_nodes(PROVEN), 6, 1),
        (group_nodes([*PROVEN, Machine("newer", is_new=True)]), 6, 2),
        (group_nodes(PROVEN, strangers=["new"]), 5, 1),
        (group_nodes(OLD, largest_size=4), 5, 0),
        (group_nodes(PROVEN, surge="1%"), 5, 1),
        (group_nodes(PROVEN, surge="100%"), 7, 1),
        (group_nodes(PROVEN, largest_size=5), 5, 1),
        (group_nodes(OLD, surge=0), 4, 1),
        (group_nodes(PROVEN, surge=0), 4, 2),
        (group_nodes(PROVEN, surge=3, labels={"node-role.kubernetes.io/etcd": ""}), 4, 2),
        (group_nodes(PROVEN, labels={"pool": "gpu"}, pool_label="pool", pools={"gpu": {"surge": 1}}), 5, 1),
        (group_nodes([Machine("current")], replace_all=True), 5, 0),
    ],
)
def test_the_size_for_a_batch_of_two_with_three_nodes_left(made, size, at_once):
    assert (made.size_for([], remaining=3, batch=2), made.most_at_once([], 2)) == (size, at_once)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans(), st.booleans())), st.integers(0, 8), st.integers(1, 3))
def test_spares_are_new_and_extra_and_those_that_never_joined_go_first(kinds, original_size, width):
    machines = [Machine(str(number), zone, is_new=is_new) for number, (zone, is_new, _) in enumerate(kinds)]
    new = {each.id for each in machines if each.is_new}
    strangers = {str(number) for number, kind in enumerate(kinds) if kind[2]}

    spares = group_nodes(machines, original_size, strangers).spares(width)

    assert set(spares) <= new
    assert bool(spares) == (bool(new) and len(machines) > original_size)
    assert len(machines) - len(spares) >= min(original_size, len(machines))
    assert len(set(spares) - strangers) <= width
    if set(spares) - strangers:
        assert new & strangers <= set(spares)
    if spares and not new & strangers:
        zones = Counter(each.zone for each in machines)
        assert zones[machines[int(spares[0])].zone] == max(zones[each.zone] for each in machines if each.is_new)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"remediation": "replace,patch"}, "must come last"),
        ({"remediation": "replace", "bastions": "jump"}, "cannot be replaced"),
        ({"replace_all": True}, "it needs remediation=replace"),
        ({"surge_all_groups": True}, "needs a surge above 0"),
        ({"remediation": "replace", "surge": 0, "approval": "surge"}, "needs a surge above 0"),
        ({"surge": "0.2"}, "surge: '0.2' is not a whole number"),
    ],
)
def test_settings_that_make_no_sense_together_are_refused(given, words):
    with pytest.raises(InputError, match=words):
        parse_settings({"roll_id": "r", **given})
