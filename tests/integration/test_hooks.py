"""The user's tasks around a roll and around each node."""

import os

import pytest

from tests.conda import ROOT

from .scenes import FIRST, LOG, SECOND, marked, note, own_play, record, simulated, tainted

HOOKS = ("before_roll", "before_drain", "after_return", "on_node_failure", "after_roll")
BREAK = {"name": "Break", "ansible.builtin.fail": {}}


def logging_hooks(ansible):
    """Each logs its name, its node and outcome or the roll's status, and the cordoned nodes."""
    about = (
        "{{ kube_node_name }} "
        "{{ rolling_node_update_hook.outcome | default(rolling_node_update_hook.status) | default('') }}"
    )
    cordoned = "$(kubectl get nodes -o name --field-selector spec.unschedulable=true)"
    for hook in HOOKS:
        line = {"ansible.builtin.raw": f'echo {hook} {about} {cordoned} >> "$TEST_FOLDER/log"'}
        ansible.write(f"hooks/{hook}.yml", [{"ansible.builtin.import_tasks": f"{hook}-body.yml"}])
        ansible.write(f"hooks/{hook}-body.yml", [line])
    return {hook: f"hooks/{hook}.yml" for hook in HOOKS}


def test_each_hook_runs_in_its_place(ansible, cluster):
    hosts = ansible.inventory(cluster.add_nodes(3)[:2])

    run = ansible.roll(*hosts, exec=f"[ $KUBE_NODE_NAME = {FIRST} ]", **logging_hooks(ansible))

    assert (run.status, cluster.labelled("noderoll/done")) == (2, [FIRST])
    assert ansible.lines() == [
        "before_roll",
        f"before_drain {FIRST} pending",
        f"after_return {FIRST} success",
        f"before_drain {SECOND} pending",
        f"on_node_failure {SECOND} fail_hold node/{SECOND}",
        f"after_roll stopped node/{SECOND}",
    ]
    assert [line.split()[0] for line in run.remote_commands.splitlines()] == [FIRST, FIRST, SECOND, SECOND]


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("hook", "remediated"),
    [("before_roll", 0), ("before_drain", 0), ("after_return", 1), ("on_node_failure", 1), ("after_roll", 2)],
)
def test_a_failing_hook_stops_the_roll_and_the_next_run_finishes_it(ansible, cluster, hook, remediated):
    nodes = cluster.add_nodes(2)
    ansible.write("hook.yml", [BREAK])
    fails = hook == "on_node_failure"
    variables = {"exec": f"echo $KUBE_NODE_NAME >> log; exit {10 * fails}", "max_fail": 2, hook: "hook.yml"}

    run = ansible.roll(**variables)

    assert (run.status, ansible.lines(), cluster.cordoned(), tainted(cluster)) == (2, nodes[:remediated], [], [])
    assert (record(cluster)["status"], f"The hook {hook} failed" in run.last_failure) == ("stopped", True)

    ansible.write("hook.yml", [note("hook")])
    assert (ansible.roll(**variables).status, record(cluster)["status"], marked(cluster)) == (2 * fails, "finished", [])
    assert [line for line in ansible.lines() if not line.startswith("hook")] == nodes
    assert ansible.lines().count(f"hook {FIRST}") == (hook in ("before_drain", "after_return"))
    assert any(line.startswith("hook") for line in ansible.lines())


def test_an_ignorable_hook_does_not_stop_the_roll(ansible, cluster):
    nodes = cluster.add_nodes(1)
    ansible.write("hook.yml", [BREAK])

    run = ansible.roll(ignorable_hooks=",".join(HOOKS), **dict.fromkeys(HOOKS, "hook.yml"))

    assert (run.status, cluster.labelled("noderoll/done"), marked(cluster)) == (0, nodes, [])


@pytest.mark.simulated
def test_one_failing_before_drain_drains_no_node_of_the_batch_and_each_is_put_back(ansible, cluster):
    cluster.add_nodes(3)
    ansible.write("out.yml", [{**BREAK, "when": f"kube_node_name == '{SECOND}'"}])
    ansible.write("in.yml", [note("in")])
    referee = cluster.referee()

    run = ansible.roll(batch=2, before_drain="out.yml", after_return="in.yml")

    assert (run.status, referee.catch_up().taken, marked(cluster)) == (2, [], [])
    assert (sorted(ansible.lines()), cluster.labelled("noderoll/done")) == ([f"in {FIRST}", f"in {SECOND}"], [])


def test_a_node_whose_after_return_failed_is_not_done_and_no_secret_of_the_task_is_kept(ansible, cluster):
    cluster.add_nodes(2)
    ansible.write("in.yml", [{**BREAK, "name": "Join with {{ secret }}", "no_log": True}])
    options = ("-f", "20", "--ssh-common-args=-oProxyJump=jump")

    run = ansible.roll(*options, after_return="in.yml", report="report.json", secret="hunter2")

    report = ansible.report()
    assert (report["done"], report["nodes"][FIRST]["outcome"], "hunter2" in str(report)) == (0, "pending", False)
    assert "its hook after_return failed" in report["nodes"][FIRST]["reason"]
    assert "--forks 20 --ssh-common-args=..." in " ".join(run.command_after("To continue:"))


def test_the_load_balancer_example(ansible, cluster):
    cluster.add_nodes(2)
    socat = ansible.write("bin/socat", '#!/bin/sh\necho "$2" "$(cat)" >> "$TEST_FOLDER/log"; echo\n')
    socat.chmod(0o755)
    example = ROOT / "examples/load-balancer"

    run = ansible.roll(
        *ansible.inventory([FIRST, "balancer"], haproxy_host="balancer"),
        before_drain=str(example / "take-out.yml"),
        after_return=str(example / "put-back.yml"),
        exec="echo patch >> log",
        environment={"PATH": f"{socat.parent}{os.pathsep}{ansible.environment['PATH']}"},
    )

    tell = f"UNIX-CONNECT:/run/haproxy/admin.sock set server nodes/{FIRST} state"
    assert (run.status, ansible.lines()) == (0, [f"{tell} drain", "patch", f"{tell} ready"])
    assert {line.split()[0] for line in run.remote_commands.splitlines()} == {"balancer"}


@pytest.mark.parametrize(
    ("hook", "ignorable", "done"),
    [("before_drain", False, []), simulated("before_roll", True, [FIRST]), ("after_roll", False, [FIRST])],
)
def test_a_hook_that_cannot_reach_its_delegate_strands_nothing(ansible, cluster, hook, ignorable, done):
    if hook == "before_drain":
        ansible.skip_unless_a_lone_host_can_be_rescued()
    hosts = ansible.inventory([*cluster.add_nodes(1), "lost"])
    ansible.write("hook.yml", [{"ansible.builtin.raw": "true", "delegate_to": "lost"}])

    run = ansible.roll(*hosts, ignorable_hooks=hook * ignorable, **{hook: "hook.yml"})

    assert (run.status == 0, cluster.labelled("noderoll/done"), marked(cluster)) == (ignorable, done, [])
    assert record(cluster)["status"] == ("finished" if ignorable else "stopped")


def test_a_fact_that_names_the_node_does_not_confuse_the_hooks(ansible, cluster):
    cluster.add_nodes(1)
    ansible.write("hook.yml", [note("hook")])
    play = own_play(
        1, {"pre_tasks": [{"set_fact": {"kube_node_name": FIRST}}]}, before_roll="hook.yml", after_return="hook.yml"
    )

    assert (ansible.play(play, *ansible.inventory(["web"])).status, ansible.lines()) == (0, ["hook", f"hook {FIRST}"])


@pytest.mark.simulated
def test_a_node_whose_host_an_ignorable_hook_has_ended_is_given_back_before_the_next_goes(ansible, cluster):
    nodes = cluster.add_nodes(2)
    ansible.write("end.yml", [{"ansible.builtin.meta": "end_host", "when": f"kube_node_name == '{FIRST}'"}])

    run = ansible.roll(*ansible.inventory(nodes), exec=LOG, before_drain="end.yml", ignorable_hooks=["before_drain"])

    assert (run.status, ansible.lines(), marked(cluster)) == (2, [], [])
    assert "Its host left the play before the drain" in run.text
