"""What a drain does with each kind of pod, and what it returns."""

import re

import pytest

from tests.sandbox import manifests
from tests.sandbox.kubelet import STOP
from tests.sandbox.waiting import wait_until

from .runner import drain
from .scenes import EMPTY_DIR, FIRST, SECOND, THIRD, block_with_budget, crowd_first_node, reasons

TOLERATE_ALL = [{"operator": "Exists"}]


def test_drain_repeat_and_uncordon(ansible, cluster, real_module):
    crowd_first_node(cluster, manifests.deployment("web", 3), manifests.daemon_set("agent"))
    cluster.protect("web", maxUnavailable=1)
    pods = [f"{cluster.namespace}/{name}" for name in cluster.pod_names("web")]
    referee = cluster.referee()

    first, again = ansible.tasks(drain(FIRST), drain(FIRST), real_module=real_module, arguments=["--diff"]).results

    assert (first["status"], first["changed"], first["drained"], first["blockers"]) == ("ok", True, True, [])
    assert sorted(each["pod"] for each in first["evicted"]) == pods
    assert reasons(first["skipped_pods"]) == reasons(first["nodes"][FIRST]["skipped"]) == {"agent": "daemonset"}
    assert first["diff"][0]["before"] == {"unschedulable": False, "pods": pods}
    assert (again["changed"], again["drained"]) == (False, True)
    assert (cluster.pods("web", FIRST), cluster.cordoned()) == ([], [FIRST])
    assert referee.catch_up().fewest_ready["web"] == 2
    assert set(cluster.writes()) == {"patch nodes", "create pods/eviction"}

    states = [drain(FIRST, state="uncordon"), drain(FIRST, state="uncordon"), drain(SECOND, state="cordon")]
    assert [each["changed"] for each in ansible.tasks(*states, real_module=real_module).results] == [True, False, True]
    assert cluster.cordoned() == [SECOND]


@pytest.fixture
def each_class_of_pod(cluster):
    crowd_first_node(
        cluster,
        manifests.deployment("web", 1),
        manifests.daemon_set("agent"),
        manifests.deployment("cache", 1, volumes=EMPTY_DIR),
        manifests.pod("bare", FIRST),
        manifests.pod("static", FIRST, annotations={"kubernetes.io/config.mirror": "1"}),
        manifests.pod("finished", FIRST, volumes=EMPTY_DIR),
        manifests.pod("leaving", FIRST, annotations={STOP: "never"}),
    )
    cluster.patch("pods", "finished/status", {"status": {"phase": "Succeeded"}})
    cluster.api.delete("pods", "leaving", cluster.namespace)
    with cluster.plane.controllers_paused():  # Or the garbage collector would take the orphan.
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "gone", "uid": "1", "controller": True}
        cluster.deploy(manifests.pod("orphan", FIRST, {"ownerReferences": [owner]}))
        yield


def test_refusals_come_together_before_any_change_and_are_kubectls(ansible, cluster, each_class_of_pod):
    result = ansible.task(drain([FIRST, SECOND], ignore_daemonsets=False))

    assert (result["status"], result["changed"], cluster.writes()) == ("failed", False, [])
    refused = {
        "agent": "daemonset",
        "cache": "emptydir",
        "bare": "unmanaged",
        "orphan": "orphaned",
        "leaving": "unmanaged",
    }
    assert reasons(result["blockers"]) == refused
    for option in ("ignore_daemonsets", "delete_emptydir_data", "force"):
        assert f"{option}=true" in result["msg"]
    kubectl = ansible.start("kubectl", "drain", FIRST, "--dry-run=client").wait()
    assert set(re.findall(rf"{cluster.namespace}/([a-z]+)", kubectl.output)) | {"orphan"} == set(refused)
    assert 'daemonsets.apps "gone" not found' in kubectl.output


def test_with_the_overrides_each_class_gets_its_verdict(ansible, cluster, each_class_of_pod):
    run = ansible.start_tasks(drain(FIRST, force=True, delete_emptydir_data=True))
    run.wait_for("1 left")
    cluster.api.delete("pods", "leaving", cluster.namespace, gracePeriodSeconds=0)

    result = run.wait().result

    assert result["drained"]
    assert set(reasons(result["evicted"])) == {"web", "cache", "bare", "orphan", "finished"}
    assert reasons(result["skipped_pods"]) == {"agent": "daemonset", "static": "mirror"}


def test_rules_labels_and_the_order_of_pods(ansible, cluster):
    crowd_first_node(
        cluster,
        manifests.deployment("critical", 1, priorityClassName="system-cluster-critical"),
        manifests.deployment("web", 1),
        manifests.deployment("early", 1),
        manifests.deployment("late", 1),
        manifests.pod("kept", FIRST, volumes=EMPTY_DIR),
        manifests.pod("job", FIRST),
        manifests.pod("capi", FIRST, labels={"cluster.x-k8s.io/drain": "skip"}),
        manifests.pod("capijob", FIRST, labels={"cluster.x-k8s.io/drain": "wait-completed"}),
        manifests.pod("other", FIRST, labels={"team": "other"}),
    )
    rules = [
        {"namespaces": ["elsewhere"], "action": "skip"},
        {"selector": "app=early", "order": -1},
        {"selector": {"app": "late"}, "order": 5},
        {"namespaces": [cluster.namespace], "selector": "app in (kept)", "action": "skip"},
        {"selector": "app=job", "action": "wait"},
    ]
    referee = cluster.referee()
    run = ansible.start_tasks(drain(FIRST, rules=rules, pod_selectors=["team!=other"]))
    run.wait_for("2 evicted, 4 left")
    assert len(referee.catch_up().departed) == 2
    for name in ("job", "capijob"):
        cluster.patch("pods", f"{name}/status", {"status": {"phase": "Succeeded"}})

    result = run.wait().result

    assert result["drained"]
    assert [name.partition("-")[0] for name in referee.catch_up().departed] == ["early", "web", "late", "critical"]
    staying = {"kept": "rule", "capi": "rule", "job": "completed", "capijob": "completed", "other": "not_selected"}
    assert reasons(result["skipped_pods"]) == staying


def test_a_pod_bound_after_the_cordon_is_evicted_too(ansible, cluster):
    crowd_first_node(cluster, manifests.pod("slow", FIRST, annotations={STOP: "never"}))
    run = ansible.start_tasks(drain(FIRST, force=True))
    run.wait_for("is shutting down")
    cluster.create("pods", manifests.pod("late", FIRST))
    cluster.api.delete("pods", "slow", cluster.namespace, gracePeriodSeconds=0)

    assert set(reasons(run.wait().result["evicted"])) == {"slow", "late"}
    assert cluster.pods(node=FIRST) == []


@pytest.mark.parametrize(
    "workload",
    [
        manifests.deployment("sticky", 1, tolerations=TOLERATE_ALL),
        manifests.stateful_set("sticky", 1, tolerations=TOLERATE_ALL),
        manifests.stateful_set("sticky", 1, nodeName=FIRST),
    ],
    ids=["deployment", "statefulset", "pinned"],
)
def test_a_workload_that_keeps_coming_back_is_named(ansible, cluster, workload):
    crowd_first_node(cluster, workload, spare_nodes=0)

    result = ansible.task(drain(FIRST))

    assert (result["status"], result["drained"], len(result["evicted"])) == ("failed", False, 4)
    assert re.search(rf"Set {cluster.namespace}/sticky\S* keeps putting back", result["msg"])


def test_a_pod_whose_return_cannot_be_ruled_out_gets_a_warning(ansible, cluster):
    owner = {"apiVersion": "example.com/v1", "kind": "Custom", "name": "it", "uid": "1", "controller": True}
    crowd_first_node(cluster, manifests.pod("sticky", FIRST, {"ownerReferences": [owner]}, tolerations=TOLERATE_ALL))

    assert "sticky ignores the cordon, so its replacement may yet come to node-01" in ansible.tasks(drain(FIRST)).text


def test_a_list_is_cordoned_first_and_has_a_result_for_each_node(ansible, cluster):
    cluster.add_nodes(2)
    cluster.deploy(manifests.deployment("web", 6))
    cluster.deploy(manifests.pod("stuck", SECOND, {"finalizers": ["example.com/hold"]}))
    cluster.add_nodes(1)

    result = ansible.task(drain([FIRST, SECOND], force=True, timeout=5))

    assert (result["status"], result["drained"]) == ("failed", False)
    assert {name: node["drained"] for name, node in result["nodes"].items()} == {FIRST: True, SECOND: False}
    assert "The drain of node-02 did not finish in 5s" in result["msg"]
    assert "stuck is held by the finalizer example.com/hold" in result["msg"]
    assert cluster.writes() == ["patch nodes"] * 2 + ["create pods/eviction"] * 7
    assert (len(cluster.pods("web", THIRD)), cluster.cordoned()) == (6, [FIRST, SECOND])


def test_a_node_that_someone_uncordons_is_not_drained(ansible, cluster):
    crowd_first_node(cluster, manifests.pod("slow", FIRST, annotations={STOP: "never"}))
    run = ansible.start_tasks(drain(FIRST, force=True))
    run.wait_for("is shutting down")
    cluster.cordon(FIRST, False)
    cluster.api.delete("pods", "slow", cluster.namespace, gracePeriodSeconds=0)

    assert "node-01 was uncordoned by someone else" in run.wait().result["msg"]
    assert not run.result["drained"]


def test_an_unreachable_node(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 2))
    cluster.lose_node(FIRST)

    refused = ansible.task(drain(FIRST))
    assert (refused["status"], reasons(refused["blockers"]), cluster.writes()) == ("failed", {"web": "unreachable"}, [])
    assert "allow_unreachable=true" in refused["msg"]

    run = ansible.tasks(drain(FIRST, allow_unreachable=True))
    assert (run.result["status"], len(run.result["unconfirmed"])) == ("ok", 2)
    assert "2 pods may still be running" in run.text
    assert [pod["metadata"]["deletionGracePeriodSeconds"] for pod in cluster.pods("web", FIRST)] == [30, 30]


def test_a_node_lost_in_mid_drain_fails_without_waiting(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 1, annotations={STOP: "never"}))
    run = ansible.start_tasks(drain(FIRST))
    run.wait_for("is shutting down")
    cluster.set_ready(FIRST, "False")
    run.wait_for("waits for the kubelet on node-01")
    cluster.lose_node(FIRST)

    assert reasons(run.wait().result["blockers"]) == {"web": "unreachable"}


def test_grace_periods_and_budgets_are_overridden_only_when_told(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 2, annotations={STOP: "never"}))
    cluster.protect("web", minAvailable=1)
    cluster.kubelets.kill(SECOND)

    def graces_after(**options):
        ansible.task(drain(FIRST, wait=False, **options))
        return sorted(pod["metadata"].get("deletionGracePeriodSeconds", -1) for pod in cluster.pods("web", FIRST))

    assert graces_after(force=True) == [-1, 30]
    assert graces_after(disable_eviction=True, grace_period="20s") == [20, 20]


def test_a_task_written_for_kubernetes_core(ansible, cluster):
    bare = manifests.pod("bare", FIRST, volumes=EMPTY_DIR, annotations={STOP: "never"})
    crowd_first_node(cluster, bare, manifests.daemon_set("agent"), manifests.deployment("web", 1))
    cluster.protect("bare", minAvailable=1)
    switches = dict.fromkeys(["force", "ignore_daemonsets", "delete_emptydir_data", "disable_eviction"], "yes")
    delete_options = {**switches, "terminate_grace_period": 0, "wait_timeout": 0, "wait_sleep": 5}
    # The group has to exist for the play to load. Nothing else of that collection is needed.
    ansible.write("collections/ansible_collections/kubernetes/core/meta/runtime.yml", {"action_groups": {"k8s": []}})
    defaults = {"group/kubernetes.core.k8s": {"kubeconfig": str(cluster.plane.kubeconfig()), "namespace": "other"}}

    result = ansible.task(
        drain(FIRST, state="drain", label_selectors=["app!=web"], delete_options=delete_options, verify_ssl=True),
        module_defaults=defaults,
        environment={"KUBECONFIG": "/the/wrong/cluster"},
    )

    assert (result["status"], result["result"]) == ("ok", "node-01: drained, 1 pod evicted.")
    assert (len(cluster.pods(node=FIRST)), cluster.pods("bare")) == (2, [])


def test_bad_input_changes_nothing(ansible, cluster):
    block_with_budget(cluster)
    cases = {
        "timeout: 'soon' is not a duration": drain(FIRST, timeout="soon"),
        "timeout: must be above 0": drain(FIRST, timeout=0),
        "pod_selectors: 'a in' is not": drain(FIRST, pod_selectors="a in"),
        "rule 1: it would match every pod": drain(FIRST, rules=[{"action": "skip"}]),
        "has no Node node-9": drain([FIRST, "node-9"]),
        "'a/../b' cannot be a Node's name": drain("a/../b"),
        "name: it is empty": drain([]),
    }

    results = ansible.tasks(*cases.values()).results

    assert len(results) == len(cases)
    for expected, result in zip(cases, results):
        assert expected in result["msg"]
    assert cluster.writes() == []


def test_requests_do_not_grow_with_pods_on_other_nodes(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 2))

    def reads():
        cluster.forget_requests()
        assert len(ansible.task(drain(FIRST, keep_one=True), arguments=["--check"])["evicted"]) >= 1
        return sorted(cluster.requests())

    few = reads()
    cluster.cordon(FIRST)
    cluster.patch("deployments", "web", {"spec": {"replicas": 220}})
    wait_until(lambda: len(cluster.pods("web", SECOND)) == 218, "the crowd")
    cluster.wait_ready("web", 220)

    assert reads() == few
