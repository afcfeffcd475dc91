"""remediation=replace, on groups whose instances join and leave the sandbox as Nodes."""

import pytest

from tests.cloud.moto_server import REGION
from tests.sandbox import manifests

from .replacing import TERMINATE, add_pods, assert_replaced
from .scenes import (
    CONTROL_PLANE,
    EXCLUDED,
    LOG,
    SHIELDS,
    UNUSABLE,
    bound_claim,
    nodes_of,
    note,
    own_play,
    record,
)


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


@pytest.mark.simulated
def test_in_a_users_play_a_batch_never_outruns_the_surge_or_mixes_groups(ansible, cluster, aws):
    groups = [aws.add_group(name, size).publish() for name, size in (("red", 2), ("blue", 1))]
    before = [group.settings for group in groups]

    run = ansible.play(own_play(3, remediation="replace", surge=1), *ansible.inventory(cluster.nodes()))

    assert (run.status, [group.fewest_nodes for group in groups]) == (0, [2, 1])
    for group, settings in zip(groups, before):
        assert_replaced(cluster, group, settings)


def test_a_users_play_replaces_with_the_keys_in_its_module_defaults_and_contacts_no_host(ansible, cluster, aws):
    group = aws.add_group("workers", 2).publish()
    before = group.settings
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        del ansible.environment[name]
    defaults = {"module_defaults": {"group/noderoll.core.aws": {"aws_access_key": "own", "secret_key": "own-secret"}}}

    run = ansible.play(
        own_play(2, defaults, remediation="replace", surge=1), *ansible.inventory(cluster.nodes()), "-vvv"
    )

    assert (run.status, group.fewest_nodes, "own-secret" in run.output, run.remote_commands) == (0, 2, False, "")
    assert_replaced(cluster, group, before)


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
