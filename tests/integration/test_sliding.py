"""With `sliding=true` a slow node holds up no other, and all that holds for batches still holds."""

import pytest

from tests.hosts.repository import debs
from tests.operators.stand_in import only_on
from tests.sandbox import manifests
from tests.sandbox.kubelet import START
from tests.sandbox.waiting import wait_until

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

SLIDING = {"sliding": True, "batch": 2}


def done(cluster):
    return cluster.labelled("noderoll/done")


def test_the_others_pass_a_slow_node_one_at_a_time_with_their_hooks_and_retries(ansible, cluster):
    nodes = cluster.add_nodes(4)
    cluster.deploy(manifests.deployment("web", 4))
    cluster.protect("web", minAvailable=3)
    hooks = {hook: str(ansible.write(f"{hook}.yml", [note(hook)])) for hook in ("before_drain", "after_return")}
    ansible.write("check.yml", [{"ansible.builtin.debug": {}}])
    latch, referee = Latch(ansible, FIRST), cluster.referee()
    command = f"{latch.command}; [ $KUBE_NODE_NAME$NODEROLL_ATTEMPT != {THIRD}1 ] || exit 20"

    run = ansible.start_roll(**SLIDING, **hooks, exec=command, health_tasks="check.yml", report="report.json")
    wait_until(lambda: done(cluster) == nodes[1:], "the others to finish")
    assert cluster.cordoned() == [FIRST]
    latch.open()

    assert (run.wait().status, done(cluster), marked(cluster), "WARNING" in run.output) == (0, nodes, [], False)
    assert (referee.catch_up().most_out, referee.fewest_ready["web"]) == (2, 3)
    assert [line for line in ansible.lines() if FIRST in line] == [
        f"before_drain {FIRST}",
        FIRST,
        f"after_return {FIRST}",
    ]
    report = ansible.report()
    assert report["batches"] == [[FIRST], [SECOND], [THIRD], [THIRD], [FOURTH]]
    assert (report["status"], report["done"], record(cluster)["debts"]) == ("finished", 4, [])


@pytest.mark.simulated
def test_the_window_does_not_span_the_control_plane_a_pool_or_a_canary(ansible, cluster):
    first, second = cluster.add_nodes(3, pool="a"), cluster.add_nodes(2, pool="b")
    masters = cluster.add_nodes(2, **CONTROL_PLANE)
    command = "echo $KUBE_NODE_NAME $(kubectl get nodes -o name --field-selector spec.unschedulable=true) >> log"

    run = ansible.roll(sliding=True, batch="1,3", pool_label="pool", pools={"a": None, "b": {"batch": 3}}, exec=command)

    out_with = {name: {each.removeprefix("node/") for each in out} for name, *out in map(str.split, ansible.lines())}
    assert (run.status, list(out_with)[:3]) == (0, [*masters, FIRST])
    for together in (masters[:1], masters[1:], first[:1], first[1:], second):
        assert all(out_with[name] <= set(together) for name in together), out_with


@pytest.mark.simulated
def test_past_max_fail_no_node_starts_and_those_that_are_out_finish(ansible, cluster):
    cluster.add_nodes(5)
    ansible.write("failed.yml", [note("failed")])
    latch = Latch(ansible, FIRST)
    command = f"{latch.command}; [ $KUBE_NODE_NAME = {FIRST} ] || exit 10"

    run = ansible.start_roll(**SLIDING, exec=command, max_fail=1, on_node_failure="failed.yml")
    run.wait_for(f"{THIRD} failed.")
    latch.open()

    assert (run.wait().status, done(cluster), cluster.labelled("noderoll/failed")) == (2, [FIRST], [SECOND, THIRD])
    assert sorted(ansible.lines()) == [f"failed {SECOND}", f"failed {THIRD}", FIRST, SECOND, THIRD]
    assert (marked(cluster), record(cluster)["status"]) == ([], "stopped")


@pytest.mark.simulated
def test_no_node_starts_while_the_cluster_waits_for_one_that_is_out_and_that_is_no_failure(ansible, cluster):
    nodes = cluster.add_nodes(3)
    cluster.deploy(manifests.stateful_set("db", 1, affinity=only_on(FIRST)))
    latch = Latch(ansible, FIRST)

    run = ansible.start_roll(**SLIDING, exec=latch.command, health_timeout=3)
    wait_until(lambda: run.output.count(f"It may need {FIRST} back") >= 2, "the third node's gate to give up too")
    assert sorted(ansible.lines()) == [FIRST, SECOND]
    latch.open()

    assert (run.wait().status, done(cluster)) == (0, nodes)


@pytest.mark.simulated
def test_a_workload_that_does_not_recover_stops_the_roll(ansible, cluster):
    nodes = cluster.add_nodes(4)
    place(cluster, manifests.deployment("web", 1), SECOND)
    cluster.kubelets.crashing = set(nodes)
    latch = Latch(ansible, FIRST)

    run = ansible.start_roll(**SLIDING, exec=latch.command, health_timeout=3, max_fail="100%")
    run.wait_for(f"It may need {FIRST} back")
    latch.open()

    assert (run.wait().status, sorted(ansible.lines()), marked(cluster)) == (2, [FIRST, SECOND], [])
    assert "has 0 available pods and had 1" in run.last_failure


@pytest.mark.simulated
def test_one_nodes_gate_does_not_forgive_what_a_later_drain_owes(ansible, cluster):
    nodes = cluster.add_nodes(4)
    place(cluster, manifests.deployment("web", 1), SECOND)
    cluster.kubelets.crashing = set(nodes)
    # The second node is drained between the first one's look at the cluster and the end of its gate.
    wait = 'until {}; do sleep 0.1; done; cd "$TEST_FOLDER"'.format
    check = f"[ ! -s log ] || {{ touch looked; {wait(f'grep -q {SECOND} log')}; }}"
    hold = f"[ {{{{ kube_node_name }}}} != {SECOND} ] || {{ touch claimed; {wait('[ -e looked ]')}; }}"
    for name, command in {"check.yml": check, "hold.yml": hold}.items():
        ansible.write(name, [{"ansible.builtin.raw": f'cd "$TEST_FOLDER"; {command}', "delegate_to": "localhost"}])
    latch = Latch(ansible, SECOND)

    run = ansible.start_roll(
        **SLIDING,
        exec=f"until [ -e claimed ]; do sleep 0.1; done; {latch.command}",
        health_tasks="check.yml",
        before_drain="hold.yml",
        target=f"{FIRST},{SECOND}",
    )
    run.wait_for(f"{FIRST} finished.")
    latch.open()

    run.wait_for("has 0 available pods and had 1")


@pytest.mark.simulated
def test_drains_that_share_a_workload_with_no_budget_take_turns(ansible, cluster):
    nodes = cluster.add_nodes(4)
    web = manifests.deployment("web", 2, affinity=manifests.apart("web"), annotations={START: "1"})
    place(cluster, web, FIRST, SECOND)
    # The first drain may go on only once the second has begun, and could evict its own pod.
    cluster.deploy(manifests.pod("job", FIRST, labels={"cluster.x-k8s.io/drain": "wait-completed"}))
    order = {"rules": [{"selector": "app=web", "order": 1}]}
    referee = cluster.referee()

    run = ansible.start_roll(**SLIDING, drain_options=order, oldest_first=True, target=f"{FIRST},{SECOND}")
    run.wait_for(f"Draining {SECOND}: 0 evicted, 1 left; {cluster.namespace}/web")
    assert referee.catch_up().departed == []
    cluster.api.delete("pods", "job", cluster.namespace)

    assert (run.wait().status, done(cluster), referee.catch_up().fewest_ready["web"]) == (0, nodes[:2], 1)


@pytest.mark.simulated
@pytest.mark.parametrize("guard", ["a budget", "keep_one"])
def test_a_node_whose_pod_must_wait_for_a_peers_return_goes_back_and_then_alone(ansible, cluster, guard):
    nodes = cluster.add_nodes(4)
    place(cluster, manifests.deployment("db", 2, containers=manifests.listening(80)), FIRST, SECOND)
    # The plan does not ask whom the pods that stay shun, and so takes both nodes to have somewhere to send theirs.
    cluster.deploy(manifests.deployment("other", 2, containers=manifests.listening(81), affinity=manifests.apart("db")))
    if guard == "a budget":
        cluster.protect("db", minAvailable=1)
    latch, referee = Latch(ansible, FIRST, SECOND), cluster.referee()

    run = ansible.start_roll(**SLIDING, exec=latch.command, target=f"{FIRST},{SECOND}")
    run.wait_for("these go later")
    assert len(cluster.cordoned()) == 1
    latch.open()

    assert (run.wait().status, done(cluster), referee.catch_up().fewest_ready["db"]) == (0, nodes[:2], 1)


@pytest.mark.parametrize("how", ["is unreachable", simulated("ends early")])
def test_hosts_that_are_lost_with_every_slot_are_failed_by_the_next(ansible, cluster, how):
    nodes = cluster.add_nodes(3)
    lost = {"ansible_host": "lost", "is_lost": True}
    hosts = ansible.inventory({FIRST: lost, SECOND: lost, THIRD: None})
    loss = {"ansible.builtin.raw": "true"} if how == "is unreachable" else {"ansible.builtin.meta": "end_host"}
    ansible.write("work.yml", [{**loss, "when": "is_lost is defined"}, note("worked")])
    referee = cluster.referee()

    run = ansible.roll(*hosts, **SLIDING, remediation="work.yml", max_fail=2, on_failure="fail_return")

    assert (run.status != 0, cluster.labelled("noderoll/failed"), done(cluster)) == (True, nodes[:2], nodes[2:])
    assert (sorted(ansible.lines()), marked(cluster)) == ([f"worked {name}" for name in nodes[2:]], [])
    assert (referee.catch_up().most_out, record(cluster)["status"]) == (2, "finished")


@pytest.mark.simulated
def test_a_lost_host_counts_before_a_peer_takes_its_node_out_again(ansible, cluster):
    nodes = cluster.add_nodes(3)
    hosts = ansible.inventory({FIRST: {"ansible_host": "lost"}, SECOND: None})
    ansible.write("work.yml", [{"ansible.builtin.raw": "true"}])
    latch = Latch(ansible, SECOND)

    run = ansible.start_roll(*hosts, **SLIDING, remediation="work.yml", exec=f"{latch.command}; exit 20")
    run.wait_for("UNREACHABLE")
    latch.open()

    assert (run.wait().status != 0, ansible.lines(), cluster.cordoned()) == (True, [SECOND], nodes[:1])


@pytest.mark.simulated
def test_the_slots_of_a_killed_run_still_count(ansible, cluster):
    nodes = cluster.add_nodes(6)
    Latch(ansible, FIRST, SECOND, THIRD).cut_off(sliding=True, batch=3)
    referee = cluster.referee()
    hosts = ansible.inventory(nodes)

    assert ansible.roll(*hosts, "--limit", f"!{FIRST}", exec=Latch(ansible).command, sliding=True, batch=3).status == 0

    assert (done(cluster), cluster.cordoned(), referee.catch_up().most_out) == (nodes[1:], [FIRST], 3)


@pytest.mark.simulated
def test_max_nodes_and_max_unavailable_hold(ansible, cluster):
    nodes = cluster.add_nodes(7)
    cluster.cordon(nodes[-1])
    referee = cluster.referee()

    run = ansible.roll(sliding=True, batch=4, max_unavailable=3, max_nodes=5, exec=LOG)

    assert (run.status, done(cluster), record(cluster)["status"]) == (0, nodes[:5], "paused")
    assert (referee.catch_up().most_out <= 3, marked(cluster)) == (True, [])


def test_hosts_are_patched_and_rebooted(ansible, cluster, fleet):
    *outdated, _current = hosts = fleet.add(3)
    fleet.repository.install(outdated, "library")
    fleet.repository.publish("library", 2)
    referee = cluster.referee()

    run = ansible.roll(**SLIDING, remediation="patch", os_patch_reboot="always", only_if="dpkg -s library")

    assert (run.status, done(cluster), referee.catch_up().most_out) == (0, [FIRST, SECOND], 2)
    assert ([debs(host)["library"] for host in outdated], [host.boots for host in hosts]) == (["2"] * 2, [2, 2, 1])


@pytest.mark.simulated
def test_groups_are_protected_until_their_last_node_is_back(ansible, cluster, aws):
    group = aws.add_group("workers", 3)
    before, latch = group.settings, Latch(ansible, group.originals[0].node)

    run = ansible.start_roll(**SLIDING, exec=latch.command)
    run.wait_for(f"{group.originals[2].node} finished.")
    assert "ReplaceUnhealthy" in group.suspended
    latch.open()

    assert (run.wait().status, group.settings) == (0, before)


@pytest.mark.parametrize(
    ("setting", "task", "named"),
    [
        ("remediation", {"ansible.builtin.pause": {"seconds": 1}}, "`pause`"),
        ("remediation", {"block": [{"debug": {}}], "run_once": True}, "`run_once`"),
        ("after_return", {"debug": {}, "run_once": True}, "`run_once`"),
        ("remediation", {"debug": {}, "throttle": 1}, "`throttle`"),
        ("before_drain", {"meta": "end_batch"}, "`meta: end_batch`"),
    ],
)
def test_tasks_that_need_a_batch_are_refused(ansible, cluster, setting, task, named):
    cluster.add_nodes(3)
    ansible.write("work.yml", [task])

    run = ansible.roll(**SLIDING, **{setting: "work.yml"})

    assert (run.status, cluster.writes(), f"work.yml uses {named}" in run.last_failure) == (2, [], True)


@pytest.mark.simulated
def test_a_play_of_ones_own_cannot_slide(ansible, cluster):
    run = ansible.play(own_play(2, sliding=True), *ansible.inventory(cluster.add_nodes(3)))

    assert (run.status, cluster.writes(), "noderoll.core.roll_nodes" in run.last_failure) == (2, [], True)


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("arguments", "settings", "is_held_back"),
    [
        ((), {"exec": LOG}, True),
        ((), {"sliding": True}, True),
        (("--forks", "7"), {"exec": LOG}, False),
        ((), {}, False),
    ],
)
def test_the_plan_names_the_forks_that_the_work_needs(ansible, cluster, arguments, settings, is_held_back):
    cluster.add_nodes(9)

    run = ansible.roll("--check", *arguments, batch=7, **settings)

    assert (run.status, "Add --forks 7" in run.text) == (0, is_held_back)


@pytest.mark.simulated
@pytest.mark.parametrize("work", [{"remediation": "replace"}, {"surge": 2}], ids=["replace", "borrow"])
def test_a_window_takes_a_surge_and_keeps_the_groups_capacity(ansible, cluster, aws, work):
    group = aws.add_group("workers", 6).publish()
    before = group.settings
    cluster.deploy(manifests.deployment("web", 6))
    script = "case $KUBE_NODE_NAME in *1) sleep 60;; esac; echo $KUBE_NODE_NAME >> log"

    run = ansible.roll(sliding=True, batch=2, exec=script, **work)

    assert (run.status, group.settings, group.fewest_nodes, group.most_desired, marked(cluster)) == (
        0,
        before,
        6,
        8,
        [],
    )
    assert (len(ansible.lines()), ansible.lines()[-1][-1]) == (6, "1"), "the others did not pass the slow node"


@pytest.mark.simulated
def test_a_window_takes_one_planned_batch_for_each_approval(ansible, cluster):
    nodes = cluster.add_nodes(5)

    for done in (1, 3, 5):
        assert ansible.roll(sliding=True, batch="1,2", approval="each", exec="true").status == 0
        assert cluster.labelled("noderoll/done") == nodes[:done]


@pytest.mark.simulated
def test_each_slot_of_a_window_rests_for_batch_pause(ansible, world, cluster):
    cluster.add_nodes(4)
    run = ansible.start_roll(sliding=True, batch=2, batch_pause=600, exec="true")

    world.clock.sleep(590)
    assert cluster.labelled("noderoll/done") == [FIRST, SECOND]
    world.clock.sleep(60)
    assert run.status == 0
