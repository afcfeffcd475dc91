import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._model.marks import Mark, marked
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Node
from ansible_collections.noderoll.core.plugins.module_utils._model.phases import Phase
from ansible_collections.noderoll.core.plugins.module_utils._model.record import Record
from ansible_collections.noderoll.core.plugins.module_utils._options import read_settings
from ansible_collections.noderoll.core.plugins.module_utils._plan.admission import Limits, Stateful, admit
from ansible_collections.noderoll.core.plugins.module_utils._plan.matching import Host
from ansible_collections.noderoll.core.plugins.module_utils._plan.plan import make_plan
from ansible_collections.noderoll.core.plugins.module_utils._plan.roster import Sight
from ansible_collections.noderoll.core.plugins.module_utils._plan.snapshot import Snapshot
from ansible_collections.noderoll.core.plugins.module_utils._settings.expression import parse_node_filter

SETTINGS = {"roll_id": "r", "exec": True}


def ours(phase, lock="kube-system/noderoll-default"):
    return vars(marked(Node(""), Mark(phase, "r", lock, "run"), "taint"))


STATES = {
    "idle": {},
    "done": {"labels": {"noderoll/done": "r"}},
    "done in another roll": {"labels": {"noderoll/done": "q"}},
    "failed": {"labels": {"noderoll/failed": "r"}},
    "theirs": {"cordoned": True},
    "cut off": ours(Phase.REMEDIATING),
    "held": {**ours(Phase.HELD), "ready_status": "False"},
    "waiting": ours(Phase.WAITING),
    "in another roll": ours(Phase.WAITING, lock="other"),
    "sick": {"ready_status": "False"},
    "doomed": {"taints": ({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"},)},
    "control plane": {"labels": {"node-role.kubernetes.io/control-plane": ""}},
}
PASSED_OVER = ("done", "failed", "theirs", "sick", "doomed", "in another roll")


def plan(states, batch, past=None, selected=slice(None), **settings):
    nodes = [Node(**{**STATES[state], "name": f"n{number}"}) for number, state in enumerate(states)]
    names = [node.name for node in nodes]
    settings = read_settings({**SETTINGS, "batch": batch, **settings})
    made = make_plan(Snapshot(nodes, set(names[selected])), Sight([Host(name) for name in names]), settings, past)
    return [[states[int(name[1:])] for name in batch.nodes] for batch in made.batches], made


@pytest.mark.parametrize(
    ("states", "batch", "sizes"),
    [
        (["idle"] * 20, "20%", [4] * 5),
        (["idle"] * 3, "20%", [1] * 3),
        (["done"] * 15 + ["idle"] * 5, "20%", [4, 1]),
        (["idle"] * 20, "1,10%,25%", [1, 2, 5, 5, 5, 2]),
        (["done"] * 10 + ["idle"] * 10, "1,10%,25%", [1, 2, 5, 2]),
    ],
)
def test_batch_sizes(states, batch, sizes):
    assert list(map(len, plan(states, batch)[0])) == sizes


@pytest.mark.parametrize(("done", "sizes"), [(0, [1, 2, 5, 5, 5, 2]), (1, [2, 5, 5, 5, 2]), (8, [5, 5, 2])])
@pytest.mark.parametrize("still_selected", [True, False])
def test_a_resumed_roll_keeps_its_size_and_its_place_on_the_ramp(done, sizes, still_selected):
    states, selected = ["done"] * done + ["idle"] * (20 - done), slice(0 if still_selected else done, None)

    assert list(map(len, plan(states, "1,10%,25%", Record("r", {}, {}, total=20), selected)[0])) == sizes


@given(st.lists(st.sampled_from(list(STATES)), max_size=30), st.integers(1, 8), st.none() | st.integers(1, 30))
def test_the_rules_of_any_plan(states, batch, max_nodes):
    batches, made = plan(states, batch, max_nodes=max_nodes)

    todo = [states[int(name[1:])] for name in made.todo]
    assert sorted(todo) == sorted(state for state in states if state not in PASSED_OVER)
    assert len(todo) + len(made.passed_over) == len(states)
    assert [state for each in batches for state in each] == todo[:max_nodes]
    assert all(len(each) <= (1 if "control plane" in each else batch) for each in batches)
    first = ["cut off"] * states.count("cut off") + ["held"] * states.count("held")
    assert todo[: len(first)] == first


@given(
    st.lists(st.sampled_from(["idle", "cut off", "held"]), max_size=12),
    st.integers(1, 6),
    st.integers(0, 12),
    st.integers(0, 6),
)
def test_admission_never_goes_over_the_batch_or_the_cap_or_takes_the_last_worker(states, limit, split, cap):
    nodes = [Node(**{**STATES[state], "name": f"{state}{number}"}) for number, state in enumerate(states)]
    elsewhere = [node.name for node in nodes[split:] if node.name.startswith("cut off")]

    admitted = admit(nodes[:split], Limits(limit, elsewhere, cap), nodes, {}, read_settings(SETTINGS), Stateful()).nodes

    fresh = [name for name in admitted if name.startswith("idle")]
    assert not fresh or len(admitted) + len(elsewhere) <= limit
    assert not fresh or not cap or len(fresh) + len(states) - states.count("idle") <= cap
    assert not fresh or "held" not in states or len(fresh) < states.count("idle")
    assert len(admitted) - len(fresh) == sum(state != "idle" for state in states[:split])


@pytest.mark.parametrize("phase", [Phase.DRAINING, Phase.REMEDIATING, Phase.HELD])
@pytest.mark.parametrize(
    ("own", "peers", "goes"), [("True", "True", True), ("True", "False", False), ("False", "False", True)]
)
def test_a_control_plane_node_that_is_out_but_ready_still_holds_up_the_quorum(phase, own, peers, goes):
    node = marked(Node("out", **STATES["control plane"], ready_status=own), Mark(phase, "r", "lock", "run"), "taint")
    peer = Node("peer", **STATES["control plane"], ready_status=peers)

    admission = admit(
        [node], Limits(1), [node, peer], {"control_plane": [], "static_pods": {}}, read_settings(SETTINGS), Stateful()
    )

    assert admission.nodes == ["out"] * goes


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

    assert parse_node_filter(text).holds_for(node) == matches


@pytest.mark.parametrize(
    ("given_", "message"),
    [
        ({"roll_id": "a b"}, "roll_id: 'a b' is not a valid value"),
        ({"success_label": "a"}, "success_label: 'a' is not one label"),
        ({"success_label": "a=b", "fail_label": "a=b"}, "Make them differ"),
        ({"on_failure": "success"}, "on_failure: 'success' is not one of fail_return"),
        ({"max_attempts": 0}, "max_attempts: 0 is not a whole number from 1 to 10"),
        ({"exit_codes": "3=retry_hold"}, "Add 0=success"),
        ({"exit_codes": {0: "sucess"}}, "Did you mean 'success'"),
        ({"max_nodes": "0"}, "would roll no node"),
        ({"ignorable_hooks": "after_drain"}, "is not one of before_roll"),
        ({"lock_name": "Pool A"}, "lock_name: 'Pool A' is not a valid name"),
        ({"lock_duration": 1}, "Use 3s or more"),
        ({"max_unavailable": 0}, "would roll no node"),
        ({"pools": "a,b"}, "set pool_label too"),
        ({"pool_label": "pool", "pools": {"a": 2}}, "pools: a: a pool's settings are batch and surge"),
        ({"health_checks": "ceph"}, "check 1: it must be a mapping"),
        ({"health_checks": [{"kind": "Pod", "test": "a", "namespce": "b"}]}, "Did you mean 'namespace'"),
        ({"health_checks": [{"kind": "Pod", "test": 'status.phase != "Failed"'}]}, "single quotes"),
        ({"health_checks": [{"kind": "Pod", "test": "a", "api_version": "../v1"}]}, "is not an api_version"),
        ({"force": "maybe"}, "force: 'maybe' is not a boolean"),
        ({"drain_options": {"handovr": True}}, "Did you mean 'handover'"),
        ({"drain_options": "force"}, "must be a mapping"),
        ({"node_filter": "spec.unschedulable == true"}, "backticks"),
    ],
)
def test_bad_settings(given_, message):
    with pytest.raises(InputError, match=message):
        read_settings({"roll_id": "r", **given_})


def test_drain_options_go_over_the_roles_defaults():
    default = read_settings({"roll_id": "r", "drain_timeout": "2m"}).drain
    changed = read_settings({"roll_id": "r", "force": "yes", "drain_options": {"keep_one": "no", "timeout": 5}}).drain

    assert (default.keep_one, default.force, default.timeout) == (True, False, 120)
    assert (changed.keep_one, changed.force, changed.timeout) == (False, True, 5)
