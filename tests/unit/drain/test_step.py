from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._drain.findings import Finding, failure_message
from ansible_collections.noderoll.core.plugins.module_utils._drain.ledger import Ledger
from ansible_collections.noderoll.core.plugins.module_utils._drain.options import DrainOptions
from ansible_collections.noderoll.core.plugins.module_utils._drain.replies import Kind, Reply
from ansible_collections.noderoll.core.plugins.module_utils._drain.snapshot import Family, Snapshot
from ansible_collections.noderoll.core.plugins.module_utils._drain.step import next_step
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Claim, Node
from tests.unit.factories import DAEMON_SET, REPLICA_SET, budget, pod, workload

NOW = 1000
NODES = [Node("a"), Node("b")]
UNSCHEDULABLE = pod("new", "", ready=False, phase="Pending", unschedulable=True)


def step(pods, family=None, ledger=None, stranded_since=None, snapshot=None, **options):
    families = {REPLICA_SET.uid: Family(family, tuple(pods))} if family else {}
    here = [each for each in pods if each.node in ("a", "b")]
    view = Snapshot(NODES, here, families=families, **(snapshot or {}))
    return next_step(view, DrainOptions(**options), ledger or Ledger(here), stranded_since or {}, NOW)


def pods_with(**fields):
    states = st.lists(
        st.fixed_dictionaries({"node": st.sampled_from("abc"), "ready": st.booleans(), **fields}), max_size=8
    )
    return states.map(lambda each: [pod(f"p{number}", **state) for number, state in enumerate(each)])


@given(
    pods_with(
        controller=st.sampled_from([None, REPLICA_SET, DAEMON_SET]),
        critical=st.booleans(),
        emptydirs=st.sampled_from([(), ("data",)]),
        deletion_due=st.sampled_from([None, 0, 2 * NOW]),
    )
)
def test_each_pod_blocks_or_is_skipped_and_only_the_harmless_are_evicted(pods):
    made = step(pods)

    assert {each.pod for each in made.blockers + made.skipped} == {each.full_name for each in pods if each.node != "c"}
    assert all(each.controller == REPLICA_SET and not each.emptydirs and not each.terminating for each in made.evict)


@given(
    pods_with(), st.lists(st.sampled_from([None, Kind.ACCEPTED, Kind.UNKNOWN, Kind.THROTTLED]), min_size=8, max_size=8)
)
def test_keep_one_leaves_a_ready_pod_whatever_the_replies_and_however_stale_the_view(pods, replies):
    ledger, at_risk = Ledger(pods), set()
    for kind in replies:
        for chosen in step(pods, workload(2), ledger, keep_one=True).evict:
            ledger.record_sent(chosen, [], 0)
            if kind:
                ledger.record_reply(chosen, Reply(kind), 0)
            if kind is not Kind.THROTTLED:
                at_risk.add(chosen.uid)

    ready = {each.uid for each in pods if each.ready}
    assert not ready or ready - at_risk


@pytest.mark.parametrize(
    ("others", "since", "goes"),
    [
        ([UNSCHEDULABLE], NOW - 5, True),
        ([UNSCHEDULABLE], NOW - 1, False),
        ([UNSCHEDULABLE, pod("old", "c", deletion_due=NOW + 9)], NOW - 5, False),
        ([UNSCHEDULABLE, pod("stuck", "c", deletion_due=NOW - 9)], NOW - 5, True),
        ([UNSCHEDULABLE, pod("starting", "c", ready=False)], NOW - 5, False),
        ([], NOW - 5, False),
    ],
)
def test_keep_one_gives_up_only_when_the_scheduler_has(others, since, goes):
    made = step([pod(), *others], workload(3), stranded_since={"web": since}, keep_one=True)

    assert (bool(made.evict), bool(made.warnings)) == (goes, goes)


def test_keep_one_leaves_a_workload_with_a_budget_to_its_budget():
    assert step([pod()], workload(2), snapshot={"budgets": {"ns": [budget()]}}, keep_one=True).evict


@pytest.mark.parametrize(
    ("fields", "surge", "snapshot", "warning"),
    [
        ({"claims": ("data",)}, "", {"claims": {("ns", "data"): Claim("data", "pv", shareable=True)}}, None),
        ({"ephemeral_claims": ("data",)}, "", {"claims": {("ns", "data"): Claim("data", "pv", shareable=False)}}, None),
        ({}, "maxSurge 0", {}, "maxSurge 0"),
        ({"has_inline_disk": True}, "", {}, "single writer"),
        ({"tolerates_cordon": True}, "", {}, "ignore the cordon"),
        ({}, "", {"budgets": {"ns": [budget(forbids_all=True)]}}, "forbids every eviction"),
    ],
)
def test_handover_goes_ahead_or_says_why_not(fields, surge, snapshot, warning):
    only = pod(labels={"pod-template-hash": "1"}, **fields)

    made = step([only], workload(1, forbids_surge=surge), snapshot=snapshot, handover=True)

    assert (made.hand_over, made.evict) == (([], [only]) if warning else ([only], []))
    assert [warning in each for each in made.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"finalizers": ("x",), "deletion_grace": 30}, "terminating"),
        ({"finalizers": ("x",), "deletion_grace": 0}, "finalizer"),
        ({"deletion_due": NOW - 60}, "kubelet"),
    ],
)
def test_why_a_terminating_pod_stays(fields, reason):
    assert [each.reason for each in step([replace(pod(deletion_due=NOW), **fields)]).blockers] == [reason]


def test_the_message_is_capped_and_leads_with_what_needs_the_operator():
    waiting = [Finding("a", f"ns/p{number}", "budget", f"waits on {number % 20}") for number in range(500)]

    lines = failure_message(
        "Stuck:", [*waiting, Finding("a", "ns/bare", "unmanaged", "is bare", "force", final=True)]
    ).splitlines()

    assert lines[1:3] == [
        "- ns/bare is bare (override with force=true)",
        "- each of ns/p0, ns/p20, ns/p40 and 22 more waits on 0",
    ]
    assert (len(lines), lines[-1]) == (12, "- and 11 more causes")
