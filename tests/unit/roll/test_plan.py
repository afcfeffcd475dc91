import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._kube.objects import Node
from ansible_collections.noderoll.core.plugins.module_utils._roll.matching import Host
from ansible_collections.noderoll.core.plugins.module_utils._roll.node_filter import NodeFilter
from ansible_collections.noderoll.core.plugins.module_utils._roll.plan import make_plan
from ansible_collections.noderoll.core.plugins.module_utils._roll.settings import parse_settings

OURS = {"noderoll/state": '{"format":1,"roll_id":"r","phase":"held"}'}
STATES = {
    "idle": {},
    "done": {"labels": {"noderoll/done": "r"}},
    "done in another roll": {"labels": {"noderoll/done": "q"}},
    "failed": {"labels": {"noderoll/failed": "r"}},
    "theirs": {"cordoned": True},
    "ours": {"cordoned": True, "annotations": OURS, "ready_status": "False"},
    "sick": {"ready_status": "False"},
    "control plane": {"labels": {"node-role.kubernetes.io/control-plane": ""}},
}


def plan(states, batch):
    nodes = [Node(f"n{number}", **STATES[state]) for number, state in enumerate(states)]
    names = [node.name for node in nodes]
    made = make_plan(
        [Host(name) for name in names],
        nodes,
        set(names),
        parse_settings({"roll_id": "r", "batch": batch, "exec": True}),
    )
    return [[states[int(name[1:])] for name in batch] for batch in made.batches], made


@pytest.mark.parametrize(
    ("states", "batch", "sizes"),
    [
        (["idle"] * 20, "20%", [4] * 5),
        (["idle"] * 3, "20%", [1] * 3),
        (["done"] * 15 + ["idle"] * 5, "20%", [4, 1]),
        (["idle"] * 20, "1,10%,25%", [1, 2, 5, 5, 5, 2]),
    ],
)
def test_batch_sizes(states, batch, sizes):
    assert list(map(len, plan(states, batch)[0])) == sizes


@given(st.lists(st.sampled_from(list(STATES)), max_size=30), st.integers(1, 8))
def test_the_rules_of_any_plan(states, batch):
    batches, made = plan(states, batch)

    taken = [state for each in batches for state in each]
    assert sorted(taken) == sorted(state for state in states if state not in ("done", "failed", "theirs", "sick"))
    assert len(taken) + len(made.passed_over) == len(states)
    assert all(len(each) <= (1 if "control plane" in each else batch) for each in batches)
    assert taken[: states.count("ours")] == ["ours"] * states.count("ours")


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("metadata.labels.pool == 'web' && !(spec.unschedulable)", True),
        ("starts_with(metadata.name, 'b')", False),
        ("status.conditions[?type == 'Ready']", True),
        ("status.conditions[?type == 'Other']", False),
        ("length(status.conditions[:0])", True),
    ],
)
def test_node_filters(text, matches):
    node = {
        "metadata": {"name": "a", "labels": {"pool": "web"}},
        "spec": {},
        "status": {"conditions": [{"type": "Ready"}]},
    }

    assert NodeFilter(text).matches(node) == matches


@pytest.mark.parametrize(
    ("given_", "message"),
    [
        ({"roll_id": "a b"}, "roll_id: 'a b' is not a valid value"),
        ({"success_label": "a"}, "success_label: 'a' is not one label"),
        ({"success_label": "a=b", "fail_label": "a=b"}, "Make them differ"),
        ({"force": "maybe"}, "force: 'maybe' is not a boolean"),
        ({"drain_options": {"handovr": True}}, "Did you mean 'handover'"),
        ({"drain_options": "force"}, "must be a mapping"),
        ({"node_filter": "spec.unschedulable == true"}, "backticks"),
    ],
)
def test_bad_settings(given_, message):
    with pytest.raises(InputError, match=message):
        parse_settings({"roll_id": "r", **given_})


def test_drain_options_go_over_the_roles_defaults():
    default = parse_settings({"roll_id": "r", "drain_timeout": "2m"}).drain
    changed = parse_settings({"roll_id": "r", "force": "yes", "drain_options": {"keep_one": "no", "timeout": 5}}).drain

    assert (default.keep_one, default.force, default.timeout) == (True, False, 120)
    assert (changed.keep_one, changed.force, changed.timeout) == (False, True, 5)
