"""Plays the sliding window in any order that hosts may finish in, or be lost."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._settings.settings import parse_settings
from ansible_collections.noderoll.core.plugins.plugin_utils._engine import slots
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.state import SHARED, Batch, Tally

from ..plan.test_batching import CONTROL_PLANE, node, plan


def start(tally, host):
    tally.lane = host
    slots.take_turn(tally)
    tally.seen.append(host)
    tally.turn = ""
    tally.lanes[host] = Batch([host], at_work=[host])


@given(
    kinds=st.lists(st.sampled_from(["a", "b", "master"]), min_size=1, max_size=14),
    ramp=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    data=st.data(),
)
def test_each_node_starts_in_order_as_soon_as_its_kind_has_room(kinds, ramp, data):
    labels = {"a": {"pool": "a"}, "b": {"pool": "b"}, "master": {CONTROL_PLANE: ""}}
    nodes = [node(number, **labels[kind]) for number, kind in enumerate(kinds)]
    made, kind_of = (
        plan(nodes, [], batch=ramp, pool_label="pool"),
        {each.name: kinds[at] for at, each in enumerate(nodes)},
    )
    tally, out = Tally(), []

    def fits(window):
        alike = len({kind_of[name] for name in window}) == 1
        return alike and all(len(window) <= made.batch_of[name].limit for name in window)

    while out or tally.seen != made.todo:
        while host := slots.next_up(tally, made):
            start(tally, host)
            out.append(host)
            assert fits(out)
        assert not any(fits([*out, name]) for name in made.todo[len(tally.seen) :][:1]), "a slot stands empty"
        out.remove(data.draw(st.sampled_from(out)))
        slots.dismiss_all_but(tally, out)

    assert tally.lanes.keys() == {SHARED}


def test_a_node_that_found_no_room_waits_for_an_empty_window_and_keeps_it():
    made, tally = plan([node(number) for number in range(5)], [], batch=3), Tally()
    for host in ("n0", "n1"):
        start(tally, host)
    tally.lanes["n1"] = Batch(["n1"], width=1, wants_turn=True)
    assert slots.next_up(tally, made) == ""

    tally.lanes["n0"].at_work = []  # It is back, and its gate has yet to pass.
    assert slots.next_up(tally, made) == ""

    slots.leave(tally, "n0")
    assert slots.next_up(tally, made) == "n1"

    tally.lanes["n1"].wants_turn = False
    assert slots.next_up(tally, made) == ""


def test_claims_go_one_at_a_time_and_a_lost_host_gives_up_its_turn_and_its_work():
    made, tally = plan([node(number) for number in range(5)], [], batch=3), Tally()
    tally.batch.is_verified = True
    start(tally, "n0")
    tally.turn, tally.batch.drained = "n0", ["n0"]
    assert slots.next_up(tally, made) == ""

    slots.dismiss_all_but(tally, [])
    assert slots.next_up(tally, made) == "n1"

    tally.lane = "n1"
    slots.take_turn(tally)
    assert (tally.batch.drained, tally.batch.is_verified, tally.lanes[SHARED].drained) == (["n0"], False, [])


@pytest.mark.parametrize(
    ("name", "value"), [("batch_pause", "1m"), ("approval", "first"), ("surge", 1), ("remediation", "replace")]
)
def test_settings_that_need_a_batch_boundary_are_refused(name, value):
    with pytest.raises(InputError, match=f"sliding: .* which {name}"):
        parse_settings({"roll_id": "r", "sliding": "yes", name: value})
