"""remediation=replace, on groups whose instances join and leave the sandbox as Nodes."""

import pytest

from tests.cloud.group import Refusal
from tests.cloud.moto_server import REGION
from tests.sandbox import manifests

from .scenes import (
    CONTROL_PLANE,
    EXCLUDED,
    LOG,
    SHIELDS,
    UNUSABLE,
    Latch,
    bound_claim,
    marked,
    nodes_of,
    note,
    own_play,
    record,
)

TERMINATE = "TerminateInstanceInAutoScalingGroup"


def add_pods(cluster, replicas=4):
    cluster.deploy(manifests.daemon_set("agent"))
    cluster.deploy(manifests.deployment("web", replicas))
    cluster.protect("web", minAvailable=replicas - 1)


def assert_replaced(cluster, group, before):
    assert (set(group.versions), group.settings) == ({group.version}, before)
    assert cluster.labelled(f"group={group.name}") == sorted(nodes_of(group.live))
    assert (marked(cluster), cluster.cordoned(), record(cluster)["groups"]) == ([], [], [])


@pytest.mark.simulated
def test_groups_are_replaced_in_turn_with_the_control_plane_first_and_a_canary_in_each(ansible, cluster, aws):
    current = aws.add_group("current", 1)
    workers, masters = aws.add_group("workers", 3).publish(), aws.add_group("masters", 2, **CONTROL_PLANE).publish()
    add_pods(cluster)
    ansible.write("hook.yml", [note("hook")])
    before, referee, story = {group: group.settings for group in (workers, masters)}, cluster.referee(), []
    sizes = ("UpdateAutoScalingGroup", TERMINATE)
    aws.on_write = lambda action, _: (
        action in sizes and story.append((workers.desired, len(workers.terminated), len(masters.terminated)))
    )
    roll = {"remediation": "replace", "batch": 2, "exec": LOG, "before_drain": "hook.yml", "report": "report.json"}

    check = ansible.roll("--check", **roll)

    assert (check.status, aws.writes, cluster.writes()) == (0, [], [])
    assert f"Group {REGION}/workers: 3 of 3 to replace, with a surge of one batch." in check.output
    assert f"Group {REGION}/masters: 2 of 2 to replace, with no surge." in check.output

    run = ansible.roll(**roll)

    old = nodes_of([*masters.originals, *workers.originals])
    assert (run.status, current.terminated) == (0, [])
    assert list(dict.fromkeys(story))[:4] == [(3, 0, 1), (3, 0, 2), (4, 0, 2), (5, 0, 2)]
    assert (masters.most_desired, masters.fewest_nodes, workers.most_desired, workers.fewest_nodes) == (2, 1, 5, 3)
    assert (len(workers.launched), referee.catch_up().fewest_ready["web"]) == (3, 3)
    assert sorted(ansible.lines()) == sorted([*old, *(f"hook {name}" for name in old)])
    assert [ansible.report()["nodes"][name]["outcome"] for name in old] == ["success"] * 5
    assert "5 of 6 done, 1 with nothing to do" in run.output
    for group, settings in before.items():
        assert_replaced(cluster, group, settings)

    aws.writes.clear()

    assert (ansible.roll(**roll).status, aws.writes) == (0, [])


@pytest.mark.simulated
def test_all_groups_double_and_are_shielded_until_the_next_run_approves(ansible, cluster, aws):
    groups = [aws.add_group(name, 2).publish() for name in ("red", "blue")]
    add_pods(cluster)
    before, referee = [group.settings for group in groups], cluster.referee()
    roll = {"remediation": "replace", "surge": "100%", "surge_all_groups": True, "approval": "surge", "batch": "100%"}

    paused = ansible.roll(**roll)

    new = [cluster.node(name) for group in groups for name in nodes_of(group.launched)]
    assert (paused.status, record(cluster)["status"], referee.catch_up().departed) == (0, "paused", [])
    assert ([group.versions for group in groups], cluster.cordoned()) == ([[1, 1, 2, 2]] * 2, [])
    assert [(each["metadata"]["annotations"][SHIELDS[0]], EXCLUDED in each["metadata"]["labels"]) for each in new] == [
        ("true", False)
    ] * 4
    assert f"Groups that have our changes: {REGION}/blue, {REGION}/red" in ansible.status().output

    assert ansible.start(*paused.command_after("To continue:")).wait().status == 0

    assert len([name for name in referee.catch_up().departed if name.startswith("web")]) == 4
    for group, settings in zip(groups, before):
        assert (len(group.launched), group.fewest_nodes) == (2, 2)
        assert_replaced(cluster, group, settings)


@pytest.mark.simulated
def test_a_replacement_that_never_joins_stops_the_roll_with_nothing_drained_and_abort_undoes_it(ansible, cluster, aws):
    group = aws.add_group("workers", 3).publish(joins=False)
    add_pods(cluster)
    before, referee = group.settings, cluster.referee()

    run = ansible.roll(remediation="replace", batch=3, health_timeout=2)

    (dud,) = group.launched
    assert (run.status, referee.catch_up().taken, group.terminated) == (2, [], [])
    assert f"{dud.id} has not become a Node" in run.last_failure

    assert ansible.start(*run.command_after("To end the roll and restore its groups:")).wait().status == 0

    assert (group.settings, group.terminated, marked(cluster)) == (before, [dud], [])
    assert (referee.catch_up().taken, record(cluster)["groups"]) == ([], [])


@pytest.mark.simulated
def test_without_surge_one_node_proves_the_version_and_a_rerun_takes_no_second(ansible, cluster, aws):
    group = aws.add_group("workers", 4).publish(joins=False)
    before, roll = group.settings, {"remediation": "replace", "surge": 0, "batch": 2}

    runs = [ansible.roll(**roll, health_timeout=2), ansible.roll(**roll, health_timeout=2)]
    aborted, again = ansible.abort(), ansible.roll(**roll, health_timeout=2, report="report.json")

    (first,), (dud,) = group.terminated, group.launched
    assert [run.status for run in (*runs, aborted, again)] == [2, 2, 0, 2]
    assert f"gone for good: {first.id}" in aborted.output
    assert "It has replaced 1 node, which an abort cannot undo" in aborted.output
    assert f"never became Nodes, and are left alone: {dud.id}" in again.text
    assert ansible.report()["groups"][f"{REGION}/workers"]["strangers"] == [dud.id]
    assert f"<p>{dud.id}</p>" in "".join(ansible.lines("report.html"))

    assert ansible.abort().status == 0
    group.publish()

    assert ansible.roll(**roll).status == 0

    assert (group.most_desired, group.settings, group.versions) == (4, before, [2, 3, 3, 3])


@pytest.mark.simulated
def test_the_earlier_version_rolls_a_replacement_back(ansible, cluster, aws):
    group = aws.add_group("workers", 2).publish()
    before = group.settings
    assert (ansible.roll(remediation="replace", max_nodes=1).status, ansible.abort().status) == (0, 0)
    group.pin(1)

    assert (ansible.roll(remediation="replace").status, len(group.terminated), group.version) == (0, 2, 1)

    assert_replaced(cluster, group, before)


@pytest.mark.simulated
def test_a_broken_version_that_is_published_while_the_canary_boots_costs_no_capacity(ansible, aws):
    group = aws.add_group("workers", 3).publish()

    def publish_once_launched(_action):
        with aws.lock:
            if group.launched and group.version == 2:
                group.publish(joins=False)

    aws.fault = publish_once_launched

    run = ansible.roll(remediation="replace", batch=3, surge=3, health_timeout=6)

    assert (run.status, len(group.terminated), group.fewest_nodes) == (2, 1, 3)


@pytest.mark.simulated
def test_abort_forgets_a_group_that_has_been_deleted_and_restores_the_others(ansible, cluster, aws):
    other, _ = (aws.add_group(name, 1).publish() for name in ("system", "workers"))
    before = other.settings
    assert ansible.roll(remediation="replace", approval="surge", surge_all_groups=True).status == 0
    with aws.lock:
        aws.groups.pop("workers").delete()

    run = ansible.abort()

    assert (run.status, record(cluster)["groups"], marked(cluster), other.settings) == (0, [], [], before)
    assert "has no Auto Scaling group 'workers'" in run.output


@pytest.mark.simulated
def test_abort_goes_on_past_a_group_that_it_cannot_restore(ansible, cluster, aws):
    _, second = (aws.add_group(name, 1).publish() for name in ("blue", "red"))
    before = second.settings
    assert ansible.roll(remediation="replace", approval="surge", surge_all_groups=True).status == 0
    aws.fail_first(TERMINATE, Refusal("AccessDenied", "No"))

    assert (ansible.abort().status, record(cluster)["groups"], second.settings) == (2, [f"{REGION}/blue"], before)
    assert (ansible.abort(release="all").status, record(cluster)["groups"], marked(cluster)) == (0, [], [])


@pytest.mark.simulated
def test_a_launch_that_fails_is_told_and_abort_cancels_it(ansible, cluster, aws):
    group = aws.add_group("workers", 2).publish()
    before, group.launch_error = group.settings, "You have requested more vCPU capacity than your limit allows"

    run = ansible.roll(remediation="replace")

    assert (run.status, cluster.cordoned(), group.launch_error in run.last_failure) == (2, [], True)
    assert (ansible.abort().status, group.settings, group.terminated) == (0, before, [])


@pytest.mark.simulated
def test_a_new_node_must_be_well_before_an_old_one_is_drained(ansible, cluster, aws):
    group = aws.add_group("workers", 1).publish()
    add_pods(cluster, 2)
    cluster.kubelets.crashing = type("AllNew", (), {"__contains__": lambda _, name: name != group.originals[0].node})()

    run = ansible.start_roll(remediation="replace")
    run.wait_for("CrashLoopBackOff")

    assert cluster.cordoned() == []

    cluster.kubelets.crashing = set()
    cluster.set_pod_ready(*cluster.pod_names("agent", group.launched[0].node), "True")

    assert (run.wait().status, group.versions) == (0, [2])


@pytest.mark.simulated
def test_abort_drains_the_new_nodes_that_have_pods(ansible, cluster, aws):
    group = aws.add_group("workers", 2).publish()
    before = group.settings
    assert ansible.roll(remediation="replace", surge=2, approval="surge").status == 0
    add_pods(cluster, 8)
    referee = cluster.referee()

    assert ansible.abort().status == 0

    assert (group.versions, group.settings, referee.catch_up().fewest_ready["web"]) == ([1, 1], before, 7)
    assert (sorted(cluster.nodes()), marked(cluster)) == (nodes_of(group.originals), [])


@pytest.mark.simulated
def test_zones_are_evened_out_before_rebalancing_resumes(ansible, cluster, aws):
    group = aws.add_group("workers", 2, zones="ab").publish()
    group.zone_order = group.zones[::-1]  # So that both replacements land in the second zone.
    cluster.deploy(manifests.deployment("web", 2))
    before = group.settings

    run = ansible.roll(remediation="replace", selector=f"topology.kubernetes.io/zone={REGION}a")

    assert (run.status, f"too many machines in {REGION}b" in run.output) == (0, True)
    assert (list(group.by_zone.values()), group.settings, group.fewest_nodes) == ([1, 1], before, 2)


@pytest.mark.simulated
def test_rebalancing_stays_suspended_where_a_zone_has_no_capacity(ansible, cluster, aws):
    group = aws.add_group("workers", 2, zones="ab").publish()
    group.full_zones = {f"{REGION}a"}

    run = ansible.roll(remediation="replace")

    assert (run.status, group.versions, group.settings) == (0, [2, 2], ((1, 2, 2), ["AZRebalance"], {}))
    assert "keeps AZRebalance suspended, because its zones are uneven" in run.text


@pytest.mark.simulated
def test_a_node_whose_exec_fails_is_not_terminated_and_keeps_its_stand_in(ansible, cluster, aws):
    group = aws.add_group("workers", 3).publish()
    before, bad = group.settings, group.originals[0]
    roll = {"remediation": "replace", "exec": f"[ -e mended -o $KUBE_NODE_NAME != {bad.node} ]", "max_fail": 1}

    run = ansible.roll(**roll)

    assert (run.status, group.versions, cluster.cordoned(), group.most_desired) == (2, [1, 2, 2, 2], [bad.node], 5)

    ansible.write("mended", "")

    assert (ansible.roll(**roll, retry_failed=True).status, len(group.launched)) == (0, 3)
    assert_replaced(cluster, group, before)


@pytest.mark.simulated
def test_a_node_that_is_uncordoned_or_gets_a_pod_during_exec_is_not_terminated(ansible, cluster, aws):
    group = aws.add_group("workers", 2).publish()
    released, occupied = nodes_of(group.originals)
    latch = Latch(ansible, released, occupied)
    run = ansible.start_roll(remediation="replace", batch=2, exec=latch.command)
    latch.wait_for_arrival()
    cluster.cordon(released, False)
    cluster.deploy(manifests.pod("bare", occupied))
    latch.open()

    assert (run.wait().status, group.terminated, cluster.cordoned()) == (2, [], [occupied])
    assert f"Someone uncordoned node {released}" in run.last_failure
    assert f"Node {occupied} was not terminated" in run.last_failure


@pytest.mark.simulated
def test_replace_all_takes_current_instances_and_a_paused_roll_leaves_no_trace(ansible, cluster, aws):
    group = aws.add_group("workers", 3)
    before, roll = group.settings, {"remediation": "replace", "replace_all": True, "surge": "100%", "roll_id": "r"}

    assert ansible.roll(**roll, max_nodes=2).status == 0

    assert (len(group.terminated), group.most_desired, record(cluster)["status"]) == (2, 5, "paused")
    assert_replaced(cluster, group, before)

    finished = ansible.roll(**roll)

    assert (finished.status, ansible.roll(**roll).status, group.terminated) == (0, 0, group.originals)
    assert "3 of 3 done" in finished.output
    assert_replaced(cluster, group, before)


def test_in_a_users_play_a_batch_never_outruns_the_surge_or_mixes_groups(ansible, cluster, aws):
    groups = [aws.add_group(name, size).publish() for name, size in (("red", 2), ("blue", 1))]
    before = [group.settings for group in groups]
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        del ansible.environment[name]
    defaults = {"module_defaults": {"group/noderoll.core.aws": {"aws_access_key": "own", "secret_key": "own-secret"}}}

    run = ansible.play(
        own_play(3, defaults, remediation="replace", surge=1), *ansible.inventory(cluster.nodes()), "-vvv"
    )

    assert (run.status, [group.fewest_nodes for group in groups], "own-secret" in run.output) == (0, [2, 1], False)
    assert run.remote_commands == ""
    for group, settings in zip(groups, before):
        assert_replaced(cluster, group, settings)


def test_a_bastion_can_call_both_the_cluster_and_aws_whatever_the_inventorys_become_and_python(ansible, cluster, aws):
    group = aws.add_group("workers", 1).publish()
    before, hosts = group.settings, ansible.inventory([*cluster.nodes(), "bastion"], **UNUSABLE)
    bastion = {"rolling_node_update_api_host": "bastion", "rolling_node_update_api_python": str(ansible.python)}

    run = ansible.roll(*hosts, remediation="replace", node_filter="metadata.name", **bastion)

    assert (run.status, {line.split()[0] for line in run.remote_commands.splitlines()}) == (0, {"bastion"})
    assert_replaced(cluster, group, before)


@pytest.mark.simulated
def test_the_plan_refuses_nodes_and_groups_that_cannot_be_replaced(ansible, cluster, aws):
    aws.add_group("refreshing", 1).publish().refreshes = [{"Status": "Pending"}]
    aws.add_group("full", 1).publish()
    cluster.add_node("on-premises")

    run = ansible.roll(remediation="replace", on_blocked="try", exceed_max_size=False)

    assert (run.status, aws.writes, cluster.writes()) == (2, [], [])
    for words in ("on-premises is in no group", "which has an instance refresh under way", "may not grow past 1"):
        assert words in run.last_failure


def test_the_plan_tells_what_would_go_with_a_machine(ansible, cluster, aws):
    (master,) = nodes_of(aws.add_group("masters", 1, **CONTROL_PLANE).publish().originals)
    (worker,) = nodes_of(aws.add_group("workers", 1).publish().originals)
    volume, volumes = bound_claim(cluster, "data")
    tie = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [worker]}]}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [tie]}}}
    cluster.api.patch("persistentvolumes", volume, {"spec": affinity})
    cluster.deploy(manifests.stateful_set("db", 1, volumes=volumes))
    cluster.deploy(manifests.pod("kept", worker, labels={"cluster.x-k8s.io/drain": "skip"}))

    run = ansible.roll("--check", remediation="replace", report="report.json")

    assert (run.status, "db-0 has a local volume, whose data would go" in run.last_failure) == (2, True)
    warnings = {(each["node"], each["reason"]) for each in ansible.report()["warnings"]}
    assert warnings >= {(master, "quorum"), (worker, "left_behind")}


@pytest.mark.simulated
def test_a_termination_that_is_denied_is_finished_by_the_next_run(ansible, cluster, aws):
    group = aws.add_group("workers", 1).publish()
    before = group.settings
    aws.fail_first(TERMINATE, Refusal("AccessDenied", "No"))

    denied = ansible.roll(remediation="replace", exec=LOG)

    assert (denied.status, f"Allow autoscaling:{TERMINATE} in IAM" in denied.last_failure) == (2, True)
    assert (ansible.roll(remediation="replace", exec=LOG).status, len(ansible.lines())) == (0, 1)
    assert_replaced(cluster, group, before)


# A roll of two nodes makes this many writes to AWS. The last of the cases has no kill, and checks that.
WRITES = 22


@pytest.mark.simulated
@pytest.mark.parametrize("number", range(1, WRITES + 2))
def test_a_kill_after_any_write_to_aws_is_recovered_by_the_same_command(ansible, cluster, aws, number):
    group = aws.add_group("workers", 2).publish()
    add_pods(cluster, 2)
    before, referee = group.settings, cluster.referee()
    aws.on_write = lambda *_: len(aws.writes) == number <= WRITES and ansible.runs[-1].kill()

    if ansible.roll(remediation="replace").status:
        assert ansible.roll(remediation="replace").status == 0
    else:
        assert (number, len(aws.writes)) == (WRITES + 1, WRITES)

    assert (len(group.launched), group.terminated, aws.writes.count(TERMINATE)) == (2, group.originals, 2)
    assert (group.most_desired, group.fewest_nodes, referee.catch_up().fewest_ready["web"]) == (3, 2, 1)
    assert_replaced(cluster, group, before)
