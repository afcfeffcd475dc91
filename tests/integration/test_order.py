"""Which nodes go when, and how many at once."""

import pytest

from tests.sandbox import manifests

from .scenes import (
    CONTROL_PLANE,
    FIRST,
    FOURTH,
    LOG,
    SECOND,
    THIRD,
    Latch,
    marked,
    note,
    own_play,
    place,
    record,
    simulated,
)


@pytest.mark.simulated
def test_control_plane_nodes_go_first_and_never_while_another_is_out_or_missing(ansible, cluster):
    cluster.add_nodes(2)
    masters = cluster.add_nodes(2, **CONTROL_PLANE) + cluster.add_nodes(1, **{"node-role.kubernetes.io/etcd": "true"})
    cluster.cordon(masters[2])
    run = ansible.start_roll(batch=5, max_nodes=1, exec=LOG)
    run.wait_for("control-plane node node-05 was cordoned by someone else")
    assert ansible.lines() == []
    cluster.cordon(masters[2], False)
    assert (run.wait().status, ansible.lines()) == (0, masters[:1])

    cluster.api.delete("nodes", masters[2])
    stopped = ansible.roll(exec=LOG, health_timeout=2)
    assert (stopped.status, ansible.lines(), "node-05 is missing" in stopped.last_failure) == (2, masters[:1], True)

    assert ansible.roll(exec=LOG, accept_damage=True).status == 0
    assert ansible.lines() == [*masters[:2], FIRST, SECOND]


@pytest.mark.simulated
def test_after_a_wait_for_room_the_gate_is_asked_again(ansible, cluster):
    cluster.add_nodes(2, **CONTROL_PLANE)
    cluster.add_nodes(1)
    cluster.cordon(SECOND)
    run = ansible.start_roll(target=FIRST, exec=LOG)
    run.wait_for("Waiting for room")
    cluster.set_ready(THIRD, "False")
    cluster.cordon(SECOND, False)

    run.wait_for("Waiting for the cluster: node node-03 is not Ready")
    assert ansible.lines() == []
    cluster.set_ready(THIRD, "True")
    assert (run.wait().status, ansible.lines()) == (0, [FIRST])


@pytest.mark.simulated
def test_a_held_control_plane_node_keeps_the_next_one_in_service(ansible, cluster):
    cluster.add_nodes(3, **CONTROL_PLANE)

    run = ansible.roll(exec="false", max_fail="100%", health_timeout=3)

    assert (run.status, cluster.cordoned(), "node-01 is out for a roll" in run.text) == (2, [FIRST], True)


@pytest.mark.simulated
def test_a_play_of_ones_own_may_not_take_two_of_the_control_plane(ansible, cluster):
    nodes = cluster.add_nodes(3, **CONTROL_PLANE) + cluster.add_nodes(1)

    run = ansible.play(own_play(2), *ansible.inventory(nodes))

    assert (run.status, cluster.writes(), "`serial: 1`" in run.last_failure) == (2, [], True)


@pytest.mark.simulated
def test_bastions_go_first_one_at_a_time_and_are_not_done_twice(ansible, cluster):
    nodes = cluster.add_nodes(1) + cluster.add_nodes(1, **CONTROL_PLANE)
    ansible.write("patch.yml", [note("start"), {"fail": {}, "when": "inventory_hostname == broken"}, note("end")])
    hosts = ansible.inventory([*nodes, "jump-a", "jump-b"])
    variables = {"bastions": "jump-*", "remediation": "patch.yml", "batch": 4, "max_fail": 4}
    referee = cluster.referee()

    assert (ansible.roll(*hosts, broken="jump-b", **variables).status, referee.catch_up().taken) == (2, [])
    assert (ansible.roll(*hosts, broken="", **variables).status, record(cluster)["status"]) == (0, "finished")
    rest = [f"{word} {name}" for name in ("jump-b", SECOND, FIRST) for word in ("start", "end")]
    assert ansible.lines() == ["start jump-a", "end jump-a", "start jump-b", *rest]

    assert "must not be worked on undrained" in ansible.roll(*hosts, bastions=FIRST, exec=LOG).last_failure
    assert "no host or group 'jmp'" in ansible.roll(*hosts, bastions="jmp", exec=LOG).last_failure


@pytest.mark.simulated
def test_pools_roll_in_turn_each_with_its_batch_and_within_a_zone(ansible, cluster):
    for pool, zone in ["wa", "wb", "ga", "wa", "ga", "wb", "oa"]:
        cluster.add_nodes(1, **{"pool": pool, "topology.kubernetes.io/zone": zone})
    pools = {"g": {"batch": 1}, "w": {"batch": "75%"}}

    run = ansible.roll(batch=2, pool_label="pool", pools=pools, one_zone=True, report="report.json")

    batches = [[int(name[-1]) for name in batch] for batch in ansible.report()["batches"]]
    assert (run.status, batches) == (0, [[3], [5], [1, 4], [2, 6], [7]])


@pytest.mark.simulated
def test_nodes_that_share_a_tight_budget_go_in_different_batches(ansible, cluster):
    nodes = cluster.add_nodes(6)
    place(cluster, manifests.stateful_set("db", 3, affinity=manifests.apart("db")), *nodes[3:])
    cluster.protect("db", maxUnavailable=1)

    assert ansible.roll("--check", batch=2, report="report.json").status == 0
    assert [(len(batch), len(set(batch) & set(nodes[3:]))) for batch in ansible.report()["batches"]] == [(2, 1)] * 3


@pytest.mark.parametrize("where", [simulated("playbook"), simulated("own play"), "own play, two workloads"])
def test_three_replicas_that_may_not_share_a_node_finish_without_a_timeout(ansible, cluster, where):
    nodes = cluster.add_nodes(3)
    apps = ["db", "queue"] if "two" in where else ["db"]
    for app in apps:
        cluster.deploy(manifests.deployment(app, 3, affinity=manifests.apart(app)))
        cluster.protect(app, minAvailable=2)
    if "two" in where:  # Each node's first eviction takes the budget that the other node needs.
        for name, app in zip(nodes, apps):
            cluster.patch("pods", cluster.pod_names(app, name)[0], {"metadata": {"labels": {"first": "yes"}}})
    settings = {"exec": LOG, "drain_options": {"rules": [{"selector": "first", "order": -1}]}}
    referee = cluster.referee()

    run = (
        ansible.roll(batch=2, **settings)
        if where == "playbook"
        else ansible.play(own_play(2, **settings), *ansible.inventory(nodes))
    )

    assert (run.status, sorted(ansible.lines()), marked(cluster)) == (0, nodes, [])
    assert [referee.catch_up().fewest_ready[app] for app in apps] == [2] * len(apps)
    assert ("these go later" in run.text) == (where != "playbook")


@pytest.mark.simulated
def test_max_unavailable_counts_other_peoples_nodes_and_waits_when_nothing_fits(ansible, cluster):
    nodes = cluster.add_nodes(7)
    cluster.cordon("node-07")
    latch = Latch(ansible, FIRST, SECOND)
    run = ansible.start_roll(batch=4, max_unavailable=3, target=",".join(nodes[:4]), exec=latch.command)
    latch.wait_for_arrival()
    assert cluster.cordoned() == [FIRST, SECOND, "node-07"]
    for name in ("node-05", "node-06"):
        cluster.cordon(name)
    latch.open()

    run.wait_for("max_unavailable allows 3, and these are out of service: node-05, node-06, node-07")
    referee = cluster.referee()
    cluster.cordon("node-05", False)

    assert (run.wait().status, ansible.lines()[2:], referee.catch_up().most_out) == (0, [THIRD, FOURTH], 3)
