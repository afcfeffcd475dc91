"""A roll that was stopped, and the run that comes next."""

import os
import signal

import pytest

from tests.sandbox.waiting import wait_until

from .runner import ROLL, family, has_ended
from .scenes import FIRST, FOURTH, LOG, SECOND, THIRD, Latch, block_with_budget, marked, note, own_play, record, tainted


@pytest.mark.parametrize("how", ["ctrl_c", "kill_the_parent_alone"])
def test_exec_ends_with_the_playbook_and_the_same_command_finishes(ansible, cluster, how):
    nodes = cluster.add_nodes(2)
    latch = Latch(ansible, FIRST)
    upgrade = "kubectl label node $KUBE_NODE_NAME upgraded=yes"  # So the cut-off node is no longer selected.
    variables = {"selector": "!upgraded", "exec": f"{upgrade}; {latch.command}"}
    run = ansible.start_roll(**variables)
    (pid,) = latch.wait_for_arrival()

    run.interrupt() if how == "ctrl_c" else os.kill(run.process.pid, signal.SIGKILL)

    wait_until(lambda: has_ended(pid), "exec to end")
    assert (run.wait().status != 0, cluster.cordoned()) == (True, [FIRST])
    latch.open()
    assert (ansible.roll(**variables).status, ansible.lines()) == (0, [FIRST, FIRST, SECOND])
    assert (cluster.labelled(f"noderoll/done={record(cluster)['roll_id']}"), marked(cluster)) == (nodes, [])


def test_a_drain_does_not_outlive_its_playbook(ansible, cluster):
    block_with_budget(cluster)
    run = ansible.start_roll(on_blocked="try")
    run.wait_for("waits on PDB")
    workers = list(family(run.process.pid))

    os.kill(run.process.pid, signal.SIGKILL)

    wait_until(lambda: all(map(has_ended, workers)), "the workers to end")


@pytest.mark.simulated
def test_a_users_play_gets_past_the_hosts_that_a_held_node_leaves_no_room_for(ansible, cluster):
    *others, held = nodes = cluster.add_nodes(4)
    ansible.write("broken", "")
    settings = {
        "roll_id": "r",
        "max_unavailable": 1,
        "health_timeout": 60,
        "exec": f"{LOG}; [ ! -e broken ] || exit 11",
    }
    assert ansible.play(own_play(1, **settings), *ansible.inventory(nodes[::-1])).status == 2
    (ansible.folder / "broken").unlink()
    play, began = own_play(1, **settings, retry_failed=True), cluster.now()

    retry = ansible.play(play, *ansible.inventory(nodes))

    assert (ansible.lines(), cluster.cordoned(), record(cluster)["status"]) == ([held, held], [], "unfinished")
    assert f"Left for the next run, because an earlier one left {held} out: {THIRD}" in retry.text
    assert cluster.now() < began + 2 * 60, "only the first waits for room"
    assert (ansible.play(play, *ansible.inventory(nodes)).status, ansible.lines()[2:]) == (0, others)


@pytest.mark.simulated
def test_nodes_in_flight_go_first_and_count_against_the_batch(ansible, cluster):
    nodes = cluster.add_nodes(6)
    latch = Latch(ansible, "node-05", "node-06")
    latch.cut_off(*ansible.inventory(nodes[::-1]), batch=2)
    referee, hosts = cluster.referee(), ansible.inventory(nodes)

    blocked = ansible.roll(*hosts, "--limit", FIRST, batch=2, exec=latch.command)
    assert (blocked.status, ansible.lines(), tainted(cluster)) == (2, [], [])
    assert "is taken up by node-05, node-06, which an earlier run left out of service" in blocked.last_failure

    narrowed = ansible.roll(*hosts, "--limit", f"{FIRST},{SECOND},node-06", batch=2, exec=latch.command)
    assert (narrowed.status, ansible.lines(), record(cluster)["status"]) == (
        0,
        ["node-06", FIRST, SECOND],
        "unfinished",
    )

    assert (ansible.roll(*hosts, exec=latch.command).status, ansible.lines()[3:]) == (0, ["node-05", THIRD, FOURTH])
    assert (referee.catch_up().most_out, record(cluster)["status"], marked(cluster)) == (2, "finished", [])


@pytest.mark.simulated
def test_a_roll_that_began_with_a_limit_is_finished_within_it(ansible, cluster):
    hosts = ansible.inventory(cluster.add_nodes(2))

    assert (ansible.roll(*hosts, "--limit", FIRST, roll_id="r").status, record(cluster)["status"]) == (0, "finished")
    referee = cluster.referee()
    assert (ansible.roll(*hosts, roll_id="r").status, referee.catch_up().taken) == (0, [SECOND])


@pytest.mark.simulated
def test_another_remediation_or_selection_is_refused_with_the_commands_to_continue_or_abort(ansible, cluster):
    nodes = cluster.add_nodes(3, pool="web")
    for name in ("patch.yml", "other.yml"):
        ansible.write(name, [note(name)])
    variables = {"remediation": "patch.yml", "selector": "pool = web"}
    assert ansible.roll(**variables, max_nodes=1).status == 0
    cluster.forget_requests()

    for name, value in {"selector": "", "exec": "true", "roll_id": "new", "remediation": "other.yml"}.items():
        refused = ansible.roll(**{**variables, name: value}, max_nodes=1, my_password="hunter2")
        assert (refused.status, cluster.writes()) == (2, [])
        assert f"differs from it in {name}." in refused.last_failure
        assert "hunter2" not in refused.output

    ansible.write("patch.yml", [note("edited")])
    assert ansible.start(*refused.command_after("To continue it:")).wait().status == 0
    assert ansible.start(*refused.command_after("To end it:")).wait().status == 0
    assert ansible.roll(remediation="other.yml").status == 0
    assert ansible.lines() == [f"patch.yml {FIRST}", f"edited {SECOND}", *(f"other.yml {name}" for name in nodes)]


@pytest.mark.simulated
def test_a_finished_rolls_id_cannot_serve_another_remediation_and_no_id_starts_a_new_roll(ansible, cluster):
    cluster.add_nodes(1)
    command = "echo $NODEROLL_ROLL_ID >> log"
    assert ansible.roll(roll_id="r", exec=command).status == 0

    assert "Choose another roll_id" in ansible.roll(roll_id="r", exec="true").last_failure
    assert ansible.roll(exec=command).status == 0
    assert len(set(ansible.lines())) == 2


@pytest.mark.simulated
def test_nodes_that_joined_later_are_not_in_the_roll(ansible, cluster):
    nodes = cluster.add_nodes(2)
    assert ansible.roll(max_nodes=1).status == 0
    cluster.add_node("a-newcomer")

    run = ansible.roll()

    assert (run.status, cluster.labelled("noderoll/done"), record(cluster)["status"]) == (0, nodes, "finished")
    assert "(joined after the roll began): a-newcomer" in run.text


def test_a_playbook_with_two_rolls_resumes_the_second(ansible, cluster):
    cluster.add_nodes(1, pool="a")
    cluster.add_nodes(2, pool="b")
    rolls = [{"selector": f"pool={pool}", "roll_id": pool, "max_nodes": 1} for pool in "ab"]
    site = ansible.write("site.yml", [{"import_playbook": str(ROLL), "vars": roll} for roll in rolls])
    referee = cluster.referee()

    assert [ansible.start("ansible-playbook", site).wait().status for _ in range(2)] == [0, 0]
    assert (referee.catch_up().taken, cluster.labelled("noderoll/done=b")) == ([FIRST, SECOND, THIRD], [SECOND, THIRD])


@pytest.mark.simulated
def test_after_a_whole_batch_was_unreachable_the_next_run_tidies_up(ansible, cluster):
    nodes = cluster.add_nodes(4)
    ansible.write("patch.yml", [{"ansible.builtin.raw": "true"}])
    lost = ansible.inventory({name: {"ansible_host": f"lost-{name}"} for name in nodes})
    assert ansible.roll(*lost, remediation="patch.yml", batch=2).status == 4
    assert (cluster.cordoned(), cluster.labelled("noderoll/done")) == ([FIRST, SECOND], [])
    cluster.api.patch("nodes", FIRST, {"metadata": {"labels": {"noderoll/failed": record(cluster)["roll_id"]}}})

    run = ansible.roll(*ansible.inventory(nodes), remediation="patch.yml", max_fail=1)

    assert (run.status, cluster.labelled("noderoll/done"), marked(cluster)) == (2, nodes[1:], [FIRST])


@pytest.mark.simulated
@pytest.mark.parametrize(("text", "advice"), [("{", "delete configmap"), ('{"format": 2}', "from a newer noderoll")])
def test_a_record_that_cannot_be_read_is_refused(ansible, cluster, text, advice):
    cluster.add_nodes(1)
    cluster.api.create(
        "configmaps", {"metadata": {"name": "noderoll-default"}, "data": {"record": text}}, "kube-system"
    )

    run = ansible.roll()

    assert (run.status, cluster.writes()) == (2, [])
    assert advice in run.last_failure


@pytest.mark.simulated
def test_a_run_may_not_widen_the_limit_that_the_roll_began_with(ansible, cluster):
    hosts = ansible.inventory(cluster.add_nodes(4))
    assert ansible.roll(*hosts, "--limit", f"{FIRST},{SECOND},{THIRD}", max_nodes=1).status == 0
    assert ansible.roll(*hosts, "--limit", SECOND).status == 0

    refused = ansible.roll(*hosts)

    assert (refused.status, ansible.start(*refused.command_after("To continue it:")).wait().status) == (2, 0)
    assert (cluster.labelled("noderoll/done"), record(cluster)["status"]) == ([FIRST, SECOND, THIRD], "finished")


@pytest.mark.simulated
def test_deleted_nodes_still_count_as_done(ansible, cluster):
    cluster.add_nodes(4)
    variables = {"exec": "kubectl delete node $KUBE_NODE_NAME", "exit_codes": "0=retired", "approval": "first"}

    runs = [ansible.roll(target="all:!node-04", **variables) for _ in range(2)]

    assert ([run.status for run in runs], "is finished. 3 of 3 done" in runs[1].text) == ([0, 0], True)
