"""roll_status, roll_abort, and rolling back."""

import re

import pytest

from .scenes import FIRST, FOURTH, SECOND, THIRD, Latch, block_with_budget, lease, marked, note, own_play, record


@pytest.mark.simulated
def test_status_shows_each_nodes_phase_and_writes_nothing(ansible, cluster):
    cluster.add_nodes(6)
    cluster.cordon("node-06")
    assert "There is no roll" in ansible.status().text
    latch = Latch(ansible, FOURTH)
    command = f"{latch.command}; case $KUBE_NODE_NAME in {SECOND}) exit 10;; {THIRD}) exit 11;; esac"
    run = ansible.start_roll(roll_id="r", exec=command, max_fail=2, rolling_node_update_lock_duration="1h")
    latch.wait_for_arrival()
    cluster.forget_requests()

    status = ansible.status()

    phases = ["done", "failed", "held", "remediating", "waiting", "passed over (was cordoned by someone else)"]
    assert (status.status, cluster.writes(), re.findall(r"  node-0\d  (.*)", status.output)) == (0, [], phases)
    assert re.search(r"Roll r on .*: running.* is held by", status.text)
    run.kill()
    assert re.search("Roll r on .*: interrupted.* is free", ansible.status().text)


@pytest.mark.simulated
def test_abort_removes_our_marks_and_keeps_unsafe_nodes_out_until_they_are_released(ansible, cluster):
    cluster.add_nodes(6)
    latch = Latch(ansible, THIRD, FOURTH)
    latch.command += f"; [ $KUBE_NODE_NAME != {SECOND} ]"
    latch.cut_off(batch=2, max_fail=1, waiting_nodes="cordon")
    cluster.forget_requests()
    assert (ansible.abort("--check").status, ansible.abort(release="node-2").status, cluster.writes()) == (0, 2, [])

    run = ansible.abort()

    assert (run.status, record(cluster)["status"], lease(cluster).get("holderIdentity")) == (0, "aborted", None)
    assert cluster.cordoned() == marked(cluster) == [SECOND, THIRD, FOURTH]
    assert "still out of service: node-02, node-03, node-04" in run.text

    assert (ansible.abort(release=THIRD).status, cluster.cordoned()) == (0, [SECOND, FOURTH])
    assert ansible.start(*run.command_after("name them or say all:")).wait().status == 0
    assert (cluster.cordoned(), marked(cluster), cluster.labelled("noderoll/done")) == ([], [], [FIRST])


@pytest.mark.simulated
def test_abort_returns_a_node_that_was_cut_off_in_its_drain(ansible, cluster):
    block_with_budget(cluster)
    run = ansible.start_roll(on_blocked="try", lock_name="pool-a")
    run.wait_for("waits on budget")
    run.kill()

    assert (ansible.abort().status, cluster.cordoned()) == (0, [FIRST]), "that is another lock's node"
    assert (ansible.abort(lock_name="pool-a").status, cluster.cordoned(), marked(cluster)) == (0, [], [])


@pytest.mark.simulated
def test_rolling_back_takes_the_nodes_that_a_roll_finished(ansible, cluster):
    cluster.add_nodes(4)
    ansible.write("upgrade.yml", [note("upgrade")])
    ansible.write("undo.yml", [note("undo")])
    assert ansible.roll(roll_id="upgrade", remediation="upgrade.yml", max_nodes=2).status == 0
    assert ansible.abort().status == 0
    back = {"selector": "noderoll/done=upgrade", "remediation": "undo.yml", "max_nodes": 1}

    assert [ansible.roll(**back).status for _ in range(2)] == [0, 0]
    assert ansible.lines() == [f"{word} {name}" for word in ("upgrade", "undo") for name in (FIRST, SECOND)]
    assert (cluster.labelled("noderoll/done=upgrade"), record(cluster)["status"]) == ([], "finished")


def test_the_advised_abort_finds_the_plays_cluster_whatever_else_the_inventory_says(ansible, cluster):
    cluster.add_nodes(1)
    defaults = {"module_defaults": {"group/noderoll.core.k8s": {"kubeconfig": ansible.environment.pop("KUBECONFIG")}}}
    run = ansible.play(own_play(1, defaults, exec="false"), *ansible.inventory([FIRST]))
    broken = ansible.inventory(
        {FIRST: {"rolling_node_update_batch": 1}, SECOND: {"rolling_node_update_batch": 2}},
        rolling_node_update_remediation="gone.yml",
    )

    assert (ansible.start(*run.command_after("back as they are:"), *broken).wait().status, cluster.cordoned()) == (
        0,
        [],
    )
