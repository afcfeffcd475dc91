"""People, scripts, other rolls and Ansible itself get in a roll's way."""

import os
import signal

import pytest

from tests.sandbox import manifests
from tests.sandbox.waiting import wait_until

from .runner import family, has_ended
from .scenes import (
    CONTROL_PLANE,
    FIRST,
    FOURTH,
    LOG,
    SECOND,
    THIRD,
    Latch,
    block_with_budget,
    lift_budget,
    marked,
    place,
    record,
    simulated,
)


def on_the_host(command):
    return [{"ansible.builtin.raw": f'KUBE_NODE_NAME={{{{ kube_node_name }}}}; cd "$TEST_FOLDER"; {command}'}]


@pytest.mark.simulated
def test_a_cordon_that_the_remediation_sets_again_is_left_counted_and_reported(ansible, cluster):
    cluster.add_nodes(3)
    referee = cluster.referee()
    script = f"{LOG}; [ -e mended ] || {{ kubectl uncordon $KUBE_NODE_NAME; kubectl cordon $KUBE_NODE_NAME; }}"

    run = ansible.roll(exec=script, batch=1)

    assert (run.status, ansible.lines(), cluster.cordoned(), referee.catch_up().most_out) == (2, [FIRST], [FIRST], 1)
    assert f"run: kubectl uncordon {FIRST}" in run.text

    ansible.write("mended", "")
    cluster.cordon(FIRST, False)

    assert (ansible.roll(exec=script, batch=1).status, ansible.lines()) == (0, [FIRST, SECOND, THIRD])


@pytest.mark.simulated
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_cordon_on_a_node_that_has_registered_again_counts_too(ansible, cluster, is_killed):
    cluster.add_nodes(3)
    latch = Latch(ansible, FIRST)
    run = ansible.start_roll(exec=latch.command)
    latch.wait_for_arrival()
    cluster.register_again(FIRST)
    cluster.cordon(FIRST)
    if is_killed:
        run.kill()
    latch.open()
    run.wait()

    again = ansible.roll(exec=latch.command)

    assert (again.status, ansible.lines(), cluster.cordoned()) == (2, [FIRST], [FIRST])
    assert f"run: kubectl uncordon {FIRST}" in again.text


@pytest.mark.simulated
@pytest.mark.parametrize(("labels", "limit"), [(CONTROL_PLANE, {}), ({}, {"max_unavailable": 1})])
def test_limits_hold_across_locks(ansible, cluster, labels, limit):
    cluster.add_nodes(3, **labels)
    cluster.add_nodes(1)
    referee = cluster.referee()

    runs = [ansible.start_roll(target=name, lock_name=name, exec="sleep 2", **limit) for name in (FIRST, SECOND)]

    assert ([run.wait().status for run in runs], referee.catch_up().most_out) == ([0, 0], 1)


@pytest.mark.simulated
def test_keep_one_holds_across_locks(ansible, cluster):
    cluster.add_nodes(3)
    place(cluster, manifests.deployment("web", 2, affinity=manifests.apart("web")), FIRST, SECOND)
    referee = cluster.referee()

    runs = [ansible.start_roll(target=name, lock_name=name, exec="sleep 2") for name in (FIRST, SECOND)]

    assert ([run.wait().status for run in runs], referee.catch_up().fewest_ready["web"]) == ([0, 0], 1)


@pytest.mark.parametrize("other_run", ["finishes", simulated("aborts")])
def test_a_run_that_wakes_without_its_lock_changes_nothing_and_starts_nothing(ansible, cluster, other_run):
    """The first run sleeps with one node in its remediation, and one that waits for a fork."""
    cluster.add_nodes(3)
    latch = Latch(ansible, FIRST)
    roll = {"roll_id": "r", "batch": 2, "max_fail": 1, "exec": f"[ -e fail ] && exit 10; {latch.command}"}
    sleeper = ansible.start_roll("--forks", 1, **roll, report="report.json")
    latch.wait_for_arrival()
    sleeper.suspend()
    fail = ansible.write("fail", "")
    if other_run == "finishes":
        ansible.roll(**{**roll, "max_fail": 3}, take_over=True, report="report.json")
    else:
        ansible.abort(take_over=True, release="all")
    fail.unlink()
    failed, report = cluster.labelled("noderoll/failed"), ansible.report()
    cluster.forget_requests()

    latch.open()
    sleeper.resume()

    assert (sleeper.wait().status, ansible.lines(), cluster.writes(), cluster.cordoned()) == (2, [FIRST], [], [])
    assert (cluster.labelled("noderoll/failed"), cluster.labelled("noderoll/done")) == (failed, [])
    assert (ansible.report(), "has lost the lock" in sleeper.text) == (report, True)
    assert ("noderoll.core.roll_status" in sleeper.text, "To continue" in sleeper.text) == (True, False)


@pytest.mark.parametrize("work", [simulated("exec"), "tasks"])
def test_a_node_that_is_uncordoned_while_it_waits_for_a_fork_is_drained_again_first(ansible, cluster, work):
    *batch, spare = cluster.add_nodes(5)
    latch = Latch(ansible, FIRST, SECOND)
    find = "kubectl get pods -A -o name --field-selector spec.nodeName=$KUBE_NODE_NAME >> found"
    ansible.write("work.yml", on_the_host(f"{find}; {latch.command}"))
    remediation = {"exec": f"{find}; {latch.command}"} if work == "exec" else {"remediation": "work.yml"}
    run = ansible.start_roll(*ansible.inventory(batch), "--forks", "2", batch=4, **remediation)
    latch.wait_for_arrival()

    cluster.cordon(FOURTH, False)
    cluster.cordon(spare)
    cluster.deploy(manifests.deployment("web", 4))
    cluster.cordon(spare, False)
    latch.open()

    assert (run.wait().status, sorted(ansible.lines()), ansible.lines("found")) == (0, batch, [])
    assert f"{THIRD} will be tried again" not in run.text
    assert f"{FOURTH} will be tried again. Someone uncordoned it after its drain" in run.text


def test_evictions_stop_when_someone_uncordons_the_node(ansible, cluster):
    block_with_budget(cluster, replicas=2)
    referee = cluster.referee()
    run = ansible.start_roll(target=FIRST, on_blocked="try", exec=LOG)
    run.wait_for("waits on PDB")

    assert ansible.start("kubectl", "uncordon", FIRST).wait().status == 0
    # An uncordon only removes a field, and so leaves no name behind.
    assert not [each for each in cluster.node(FIRST)["metadata"]["managedFields"] if "kubectl" in each["manager"]]
    run.wait_for("was uncordoned by someone else")
    lift_budget(cluster)

    assert (run.wait().status, ansible.lines(), referee.catch_up().departed, marked(cluster)) == (2, [], [], [])


def test_ansibles_task_timeout_cuts_neither_a_drain_nor_exec_short(ansible, cluster):
    cluster.add_nodes(2)

    run = ansible.roll(target=FIRST, load_balancer_delay=5, exec="sleep 5", environment={"ANSIBLE_TASK_TIMEOUT": "4"})

    assert (run.status, cluster.labelled("noderoll/done"), cluster.cordoned()) == (0, [FIRST], [])


def test_a_hang_up_ends_the_workers_too(ansible, cluster):
    nodes = cluster.add_nodes(2)
    latch = Latch(ansible, FIRST)
    (task,) = on_the_host(f"echo {{{{ item }}}} >> items; {latch.command}")
    ansible.write("work.yml", [{**task, "loop": ["first", "second"]}])
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the playbook would ignore it too.
    run = ansible.start_roll(*ansible.inventory(nodes), remediation="work.yml")
    signal.signal(signal.SIGHUP, inherited)
    latch.wait_for_arrival()
    processes = list(family(run.process.pid))

    os.killpg(run.process.pid, signal.SIGHUP)
    run.wait()
    latch.open()
    wait_until(lambda: all(map(has_ended, processes)), "the workers to end")

    assert ansible.lines("items") == ["first"]


@pytest.mark.simulated
def test_a_node_that_a_failed_remediation_deleted_counts_in_the_next_run(ansible, cluster):
    cluster.add_nodes(3)
    roll = {"exec": f"{LOG}; [ $KUBE_NODE_NAME != {FIRST} ] || {{ kubectl delete node {FIRST}; exit 11; }}"}
    assert ansible.roll(**roll).status == 2

    again = ansible.roll(**roll)

    assert (again.status, ansible.lines()) == (2, [FIRST])
    assert f"max_fail allows 0: {FIRST}" in again.text
    assert (ansible.roll(**roll, retry_failed=True).status, record(cluster)["status"]) == (0, "finished")


@pytest.mark.simulated
def test_a_node_that_registers_again_gets_the_remediation_that_was_cut_off(ansible, cluster):
    nodes = cluster.add_nodes(3)
    latch = Latch(ansible, FIRST)
    latch.cut_off()
    cluster.register_again(FIRST)

    assert (ansible.roll(exec=latch.command).status, ansible.lines()) == (0, nodes)
