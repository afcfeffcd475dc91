"""Plays the sliding window in any order that hosts may finish in, or be lost."""

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._messages import Answer
from ansible_collections.noderoll.core.plugins.module_utils._settings.settings import parse_settings
from ansible_collections.noderoll.core.plugins.plugin_utils._engine import window
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.decide import Event, begin, decide
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.job import Job, Policy
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.questions import AwaitTurn, HearWork
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.state import SHARED, Batch, Lock, Run
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.step import Play

from ..plan.test_batching import CONTROL_PLANE, node, plan


def sliding_run(nodes, **settings):
    job = Job("key", settings, parse_settings({"roll_id": "r", **settings}), policy=Policy(opens_slots_alone=True))
    return Run(job, plan(nodes, [], **settings), lock=Lock.HELD, token="run")


def step_of(run, name, host, lost=()):
    return begin(name, host, Play(host, [host], present=set(run.plan.node_of) - set(lost)))


def start(run, host):
    """It takes its turn, and claims its node."""
    step = step_of(run, "await_turn", host)
    assert (decide(run, step, Event(0)).query, step.result.has_slot) == (None, True)
    run.seen.add(host)
    run.turn = ""
    run.batches[host] = Batch([host], claimed=[host], owes_gate=True)
    run.node(host).attempts = 1


@given(
    kinds=st.lists(st.sampled_from(["a", "b", "master"]), min_size=1, max_size=14),
    ramp=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    data=st.data(),
)
def test_each_node_starts_in_order_as_soon_as_its_kind_has_room(kinds, ramp, data):
    labels = {"a": {"pool": "a"}, "b": {"pool": "b"}, "master": {CONTROL_PLANE: ""}}
    nodes = [node(number, **labels[kind]) for number, kind in enumerate(kinds)]
    kind_of = {each.name: kinds[at] for at, each in enumerate(nodes)}
    run = sliding_run(nodes, batch=ramp, pool_label="pool")
    started, out = [], []

    def fits(together):
        alike = len({kind_of[name] for name in together}) == 1
        return alike and all(len(together) <= run.plan.batch_of[name].limit for name in together)

    while out or len(started) < len(nodes):
        while host := window.next_up(run):
            start(run, host)
            started.append(host)
            out.append(host)
            assert fits(out)
        assert not any(fits([*out, name]) for name in run.plan.todo[len(started) :][:1]), "a slot stands empty"
        out.remove(done := data.draw(st.sampled_from(out)))
        del run.batches[done]

    assert started == run.plan.todo


def test_a_node_that_found_no_room_waits_for_an_empty_window_and_keeps_it():
    run = sliding_run([node(number) for number in range(5)], batch=3)
    for host in ("n0", "n1"):
        start(run, host)
    run.batches["n1"] = Batch(["n1"], most_together=1, wants_turn=True)
    assert window.next_up(run) == ""

    run.batches["n0"].claimed = []  # It is back, and its gate has yet to pass.
    assert window.next_up(run) == ""

    del run.batches["n0"]
    assert window.next_up(run) == "n1"

    run.batches["n1"].wants_turn = False
    assert window.next_up(run) == ""


def test_claims_go_one_at_a_time_and_a_lost_host_gives_up_its_turn_and_its_work():
    run = sliding_run([node(number) for number in range(5)], batch=3)
    start(run, "n0")
    run.turn = "n0"
    run.batches["n0"] = Batch(["n0"], drained=["n0"], owes_gate=True)
    waiting = step_of(run, "await_turn", "n1")
    assert decide(run, waiting, Event(0)).query == AwaitTurn()
    assert (decide(run, waiting, Event(5, Answer(False))).query, waiting.result.again) == (None, True)

    decide(run, step_of(run, "await_turn", "n1", lost=["n0"]), Event(5))

    assert (run.turn, run.batches.keys(), run.is_verified(run.batches["n1"])) == ("n1", {SHARED, "n1"}, False)
    assert decide(run, step_of(run, "drain", "n1", lost=["n0"]), Event(5)).query == HearWork(["n0"])


def test_a_window_takes_one_planned_batch_for_each_approval():
    run = sliding_run([node(number) for number in range(5)], batch=2, approval="each")
    start(run, "n0")
    del run.batches["n0"]
    start(run, "n1")
    assert window.next_up(run) == ""

    del run.batches["n1"]
    decide(run, step := step_of(run, "await_turn", "n2"), Event(0))

    assert (step.result.has_slot, step.result.closes, "waits for approval" in run.why) == (False, True, True)
