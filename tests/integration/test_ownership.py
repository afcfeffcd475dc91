"""What a roll puts on Nodes, what it takes off again, and whose nodes it leaves alone."""

import pytest

from tests.sandbox import manifests

from .scenes import EXCLUDED, FIRST, FOURTH, SECOND, SHIELDS, THIRD, Latch, appearance, marked, tainted

DOOMED = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}


@pytest.mark.simulated
def test_marks_are_on_while_a_node_is_ours_and_earlier_values_come_back(ansible, cluster):
    cluster.add_nodes(3)
    theirs = {"labels": {EXCLUDED: ""}, "annotations": {SHIELDS[0]: "false", SHIELDS[1]: "true"}}
    taints = [{"key": "gpu", "effect": "PreferNoSchedule"}]
    cluster.api.patch("nodes", SECOND, {"metadata": theirs, "spec": {"taints": taints}})
    before, latch = appearance(cluster), Latch(ansible, SECOND)
    run = ansible.start_roll(exec=latch.command)
    latch.wait_for_arrival()

    metadata = cluster.node(SECOND)["metadata"]
    assert [metadata["labels"][EXCLUDED], *(metadata["annotations"][key] for key in SHIELDS)] == ["true"] * 3
    assert (cluster.cordoned(), tainted(cluster), marked(cluster)) == ([SECOND], [THIRD], [SECOND, THIRD])
    cluster.api.patch("nodes", SECOND, {"metadata": {"labels": {EXCLUDED: "changed-since"}}})
    before[SECOND][0][EXCLUDED] = "changed-since"
    latch.open()

    assert (run.wait().status, appearance(cluster)) == (0, before)


def test_a_cordon_that_someone_sets_during_the_remediation_stays(ansible, cluster):
    cluster.add_nodes(1)

    run = ansible.roll(exec="kubectl uncordon $KUBE_NODE_NAME && kubectl cordon $KUBE_NODE_NAME")

    assert (run.status, cluster.cordoned(), marked(cluster)) == (0, [FIRST], [])


@pytest.mark.simulated
def test_unavailable_nodes_are_listed_and_an_option_rolls_them(ansible, cluster):
    nodes = cluster.add_nodes(5)
    cluster.cordon(SECOND)
    cluster.set_ready(THIRD, "False")
    cluster.api.patch("nodes", FOURTH, {"spec": {"taints": [DOOMED]}})
    ready = """'{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}'"""
    command = f"kubectl patch node $KUBE_NODE_NAME --subresource=status -p {ready}; kubectl cordon node-05"

    run = ansible.roll(roll_id="r", exec=command, report="report.json")

    assert (run.status, cluster.labelled("noderoll/done"), marked(cluster)) == (0, [FIRST], [])
    for line in ("else): node-02", "(is not Ready): node-03", "(is being removed): node-04", "else): node-05"):
        assert line in run.text
    assert [node["outcome"] for node in ansible.report()["nodes"].values()] == ["success", *["skipped"] * 4]

    assert ansible.roll(roll_id="r", exec=command, take_unavailable=True).status == 0
    assert (cluster.labelled("noderoll/done"), cluster.cordoned(), marked(cluster)) == (nodes, [SECOND, "node-05"], [])


def test_pods_move_once_because_waiting_nodes_are_tainted(ansible, cluster):
    cluster.add_nodes(3)
    cluster.deploy(manifests.deployment("web", 6))
    cluster.add_node("spare")
    referee = cluster.referee()

    assert ansible.roll(target="node-*").status == 0
    assert len(referee.catch_up().departed) == 6


@pytest.mark.simulated
@pytest.mark.parametrize(("choice", "cordoned"), [("cordon", [FIRST, SECOND, THIRD]), ("leave", [FIRST])])
def test_waiting_nodes_can_be_cordoned_or_left_and_a_pause_restores_them(ansible, cluster, choice, cordoned):
    cluster.add_nodes(4)
    cluster.cordon(FOURTH)
    before, latch = appearance(cluster), Latch(ansible, FIRST)
    run = ansible.start_roll(exec=latch.command, waiting_nodes=choice, max_nodes=2)
    latch.wait_for_arrival()

    assert (cluster.cordoned(), tainted(cluster)) == ([*cordoned, FOURTH], [])
    latch.open()
    assert (run.wait().status, ansible.lines(), appearance(cluster)) == (0, [FIRST, SECOND], before)


@pytest.mark.simulated
def test_the_drain_waits_for_load_balancers_to_let_go(ansible, cluster):
    cluster.add_nodes(1)
    run = ansible.start_roll(load_balancer_delay="1h")

    run.wait_for("Waiting 1h for connections to node-01 to close")

    assert (cluster.labelled(EXCLUDED), cluster.cordoned()) == ([FIRST], [])


@pytest.mark.simulated
def test_the_next_run_takes_our_marks_off_a_held_node_that_was_uncordoned_by_hand(ansible, cluster):
    cluster.add_nodes(1)
    assert ansible.roll(roll_id="r", exec="false", max_fail=1).status == 2
    cluster.cordon(FIRST, False)

    ansible.roll(roll_id="r", exec="false", max_fail=1)

    assert (marked(cluster), cluster.cordoned(), cluster.labelled("noderoll/failed")) == ([], [], [FIRST])
