"""What the plan finds before anything is changed."""

import pytest

from tests.sandbox import manifests

from .scenes import (
    EMPTY_DIR,
    FIRST,
    FOURTH,
    LEAST,
    LOG,
    ROLE,
    SECOND,
    THIRD,
    block_with_budget,
    bound_claim,
    findings,
    grant,
    marked,
    own_play,
    place,
    record,
)

OPERATOR = {"apiVersion": "db.example.com/v1", "kind": "Database", "name": "main", "uid": "1", "controller": True}


@pytest.fixture
def troubled(cluster):
    cluster.add_nodes(6)
    place(cluster, manifests.deployment("stuck", 2), FIRST)
    place(cluster, manifests.deployment("twice", 2), SECOND)
    place(cluster, manifests.deployment("cache", 2, volumes=EMPTY_DIR), FOURTH)
    cluster.deploy(manifests.pod("bare", THIRD))
    cluster.protect("stuck", minAvailable=2)
    for name in ("one", "other"):
        cluster.protect("twice", name, minAvailable=0)


def test_a_play_that_picks_its_hosts_as_it_goes_hears_of_later_blockers_at_the_start(ansible, cluster):
    nodes = cluster.add_nodes(2)
    cluster.deploy(manifests.pod("bare", SECOND))
    task = {"ansible.builtin.import_role": {"name": ROLE}, "when": "inventory_hostname is string"}

    run = ansible.play({"hosts": "all", "serial": 1, "tasks": [task]}, *ansible.inventory(nodes))

    assert (run.status, "Blocker:" in run.text.partition("Draining")[0]) == (2, True)


@pytest.mark.parametrize("arguments", [(), ("--check",)], ids=["run", "check"])
def test_all_blockers_are_found_at_once_and_nothing_is_written(ansible, cluster, troubled, arguments):
    rules = [rule for rule in LEAST if rule[1] != "pods/eviction"]

    run = ansible.roll(*arguments, exec=LOG, report="report.json", kubeconfig=grant(cluster, *rules))

    assert (run.status, cluster.writes(), ansible.lines()) == (2, [], [])
    causes = {
        ("", "permission"),
        (FIRST, "budget"),
        (SECOND, "overlapping_budgets"),
        (THIRD, "unmanaged"),
        (FOURTH, "emptydir"),
    }
    assert set(findings(ansible, "blockers")) == causes
    assert [node["outcome"] for node in ansible.report()["nodes"].values()] == ["blocked"] * 4 + ["pending"] * 2
    for way_out in (
        "Add a replica",
        "Narrow their selectors",
        "force=true",
        "delete_emptydir_data=true",
        "create pods/eviction",
        "on_blocked=skip",
    ):
        assert way_out in run.last_failure


@pytest.mark.simulated
def test_skip_sets_the_blocked_nodes_aside_and_fails_at_the_end(ansible, cluster, troubled):
    run = ansible.roll(exec=LOG, on_blocked="skip", delete_emptydir_data=True)

    assert (run.status, ansible.lines(), marked(cluster)) == (2, [FOURTH, "node-05", "node-06"], [])
    assert ("Blocked: node-01, node-02, node-03" in run.text, record(cluster)["status"]) == (True, "finished")

    cluster.patch("poddisruptionbudgets", "stuck", {"spec": {"minAvailable": 1}})
    again = ansible.roll(exec=LOG, on_blocked="skip", delete_emptydir_data=True, roll_id=record(cluster)["roll_id"])
    assert (again.status, ansible.lines()[3:]) == (2, [FIRST])


@pytest.mark.simulated
def test_a_play_of_ones_own_meets_the_blockers_of_later_batches_first(ansible, cluster):
    nodes = cluster.add_nodes(3)
    cluster.deploy(manifests.pod("bare", THIRD))

    assert (ansible.play(own_play(1), *ansible.inventory(nodes)).status, cluster.writes()) == (2, [])


def test_a_permission_that_the_plan_itself_needs_is_listed_with_the_others(ansible, cluster):
    cluster.add_nodes(1)

    run = ansible.roll(
        kubeconfig=grant(cluster, *(rule for rule in LEAST if rule[1] not in ("leases", "volumeattachments")))
    )

    assert (run.status, cluster.writes()) == (2, [])
    assert "get, patch leases.coordination.k8s.io in kube-system" in run.last_failure
    assert "list, watch volumeattachments" in run.last_failure


def test_the_permissions_that_the_plan_asks_for_are_enough(ansible, cluster):
    nodes = cluster.add_nodes(2)
    for workload in (manifests.deployment("web", 2), manifests.stateful_set("db", 2), manifests.daemon_set("agent")):
        cluster.deploy(workload)

    assert (ansible.roll(kubeconfig=grant(cluster, *LEAST)).status, cluster.labelled("noderoll/done")) == (0, nodes)


@pytest.mark.parametrize("owned", ["budget", "pod"])
@pytest.mark.simulated
def test_a_zero_budget_that_an_operator_manages_is_only_a_warning(ansible, cluster, owned):
    cluster.add_nodes(2)
    cluster.deploy(manifests.pod("db", FIRST, {"ownerReferences": [OPERATOR]} if owned == "pod" else None))
    cluster.protect("db", minAvailable=1)
    if owned == "budget":
        cluster.patch("poddisruptionbudgets", "db", {"metadata": {"ownerReferences": [OPERATOR]}})

    run = ansible.roll("--check", force=True, report="report.json")

    assert (run.status, findings(ansible, "blockers"), (FIRST, "budget") in findings(ansible, "warnings")) == (
        0,
        [],
        True,
    )


@pytest.mark.simulated
def test_handover_lifts_the_blocker_of_a_single_replica(ansible, cluster):
    block_with_budget(cluster)

    assert "or set handover in drain_options" in ansible.roll("--check").last_failure
    assert ansible.roll("--check", drain_options={"handover": True}, report="report.json").status == 0
    assert findings(ansible, "warnings") == []


def test_check_mode_shows_and_reports_the_pods_and_the_warnings(ansible, cluster):
    cluster.add_nodes(2)
    cluster.add_nodes(1, gpu="yes")
    volume, volumes = bound_claim(cluster, "data")
    tie = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [SECOND]}]}
    cluster.api.patch(
        "persistentvolumes", volume, {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [tie]}}}}
    )
    place(cluster, manifests.deployment("single", 1), FIRST)
    cluster.deploy(manifests.stateful_set("db", 2, volumes=volumes))
    cluster.deploy(manifests.deployment("trainer", 2, nodeSelector={"gpu": "yes"}))

    run = ansible.roll("--check", exec=LOG, report="report.json")

    report = ansible.report()
    assert (run.status, cluster.writes(), ansible.lines(), report["status"]) == (0, [], [], "planned")
    assert findings(ansible, "warnings") == [
        (FIRST, "single_replica"),
        *[(SECOND, "local_volume")] * 2,
        *[(THIRD, "no_fit")] * 2,
    ]
    assert report["batches"] == [[FIRST], [SECOND], [THIRD]]
    assert report["nodes"][SECOND]["pods"] == [f"{cluster.namespace}/db-{number}" for number in (0, 1)]
    assert f"Batch 2: node-02 - 2 pods will move: 2 of StatefulSet {cluster.namespace}/db" in run.text
    assert "by an estimate" in run.text


def test_a_batch_whose_pods_would_not_fit_is_shrunk(ansible, cluster):
    cluster.add_nodes(4)
    cluster.deploy(manifests.deployment("big", 3, containers=manifests.asking(cpu="40000m")))
    referee = cluster.referee()

    run = ansible.roll(batch=3)

    assert (run.status, referee.catch_up().fewest_ready["big"] >= 1) == (0, True)
    assert "shrunk so that its pods can be scheduled" in run.text


@pytest.mark.simulated
def test_the_command_after_a_check_keeps_what_is_given_to_one_run_only(ansible, cluster):
    cluster.add_nodes(1)

    assert "retry_failed=true" in ansible.roll("--check", retry_failed=True).command_after("To roll:")


@pytest.mark.simulated
def test_a_check_of_a_users_play_tells_of_a_host_whose_only_if_goes_wrong(ansible, cluster):
    nodes = cluster.add_nodes(2)

    run = ansible.play(own_play(1, exec="true", only_if="exit 3"), *ansible.inventory(nodes), "--check")

    assert (run.status, "ended only_if with status 3" in run.text) == (0, True)
