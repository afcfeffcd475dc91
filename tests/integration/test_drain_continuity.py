"""keep_one and handover."""

import copy

import pytest

from tests.sandbox import manifests
from tests.sandbox.kubelet import STOP
from tests.sandbox.waiting import wait_until

from .runner import drain
from .scenes import FIRST, SECOND, block_with_budget, bound_claim, crowd_first_node, reasons


@pytest.mark.parametrize(("keep_one", "fewest"), [(True, 1), (False, 0)])
def test_keep_one_across_the_nodes_of_a_list(ansible, cluster, keep_one, fewest):
    cluster.add_nodes(2)
    cluster.deploy(manifests.deployment("web", 4))
    cluster.deploy(manifests.stateful_set("db", 2))
    cluster.deploy(manifests.deployment("solo", 1))
    (spare,) = cluster.add_nodes(1)
    if not keep_one:
        cluster.kubelets.kill(spare)
    referee = cluster.referee()

    assert ansible.task(drain([FIRST, SECOND], keep_one=keep_one))["drained"]
    assert referee.catch_up().fewest_ready == {"web": fewest, "db": fewest, "solo": 0}


def test_keep_one_holds_the_last_pod_while_its_replacement_crashes(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 2))
    # It has the Deployment's labels and is Ready, but is no replica of it.
    cluster.create("pods", manifests.pod("web", SECOND))
    cluster.wait_ready("web", 3)
    cluster.kubelets.crashing.add(SECOND)

    result = ansible.task(drain(FIRST, keep_one=True, timeout=6))

    assert (result["status"], reasons(result["blockers"])) == ("failed", {"web": "keep_one"})
    assert "is crashing" in result["msg"]
    assert len(cluster.pods("web", FIRST)) == 1


def test_keep_one_goes_on_with_a_warning_when_nothing_can_be_scheduled(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 3), manifests.stateful_set("db", 2), spare_nodes=0)

    run = ansible.tasks(drain(FIRST, keep_one=True))

    assert run.result["drained"]
    for workload in (f"Deployment {cluster.namespace}/web", f"StatefulSet {cluster.namespace}/db"):
        assert f"{workload} loses its last Ready pod" in run.text


@pytest.mark.parametrize("turns_ready", [True, False])
def test_keep_one_spares_a_pod_that_turns_ready_while_its_eviction_is_on_the_way(ansible, cluster, proxy, turns_ready):
    """The drain of another node may take that for its cue to evict the other pod."""
    cluster.add_nodes(2)
    cluster.deploy(manifests.deployment("web", 2, affinity=manifests.apart("web")))
    (ours,), (other,) = (cluster.pod_names("web", node) for node in (FIRST, SECOND))
    cluster.set_pod_ready(ours, "False")

    def meanwhile(method, path):
        if turns_ready and path.endswith("/eviction"):
            cluster.set_pod_ready(ours, "True")
            cluster.set_pod_ready(other, "False")

    proxy.fault = meanwhile

    result = ansible.task(drain(FIRST, keep_one=True, timeout=2 if turns_ready else 60, **proxy.options))

    assert (result["drained"], cluster.pod_names("web", FIRST)) == ((False, [ours]) if turns_ready else (True, []))


def test_keep_one_gives_up_in_single_passes_too(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 2), spare_nodes=0)
    task = {
        **drain(FIRST, keep_one=True, wait=False),
        "register": "last",
        "until": "last.drained",
        "retries": 30,
        "delay": 1,
    }

    assert ansible.task(task)["drained"]


def test_keep_one_waits_while_the_scheduler_makes_room(ansible, cluster):
    def asking(cpu):
        return [{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}]

    web = manifests.deployment("web", 2, containers=asking(1), priorityClassName="system-cluster-critical")
    crowd_first_node(cluster, web)
    cluster.deploy(manifests.pod("filler", SECOND, containers=asking(64), annotations={STOP: "7"}))
    referee = cluster.referee()

    assert ansible.task(drain(FIRST, keep_one=True))["drained"]
    assert referee.catch_up().fewest_ready["web"] == 1


def adopt(cluster, deployment, replica_set):
    """Deploy it over a ReplicaSet of another name, which it takes as its own."""
    spec = copy.deepcopy(deployment["spec"])
    del spec["strategy"]
    spec["selector"]["matchLabels"]["pod-template-hash"] = "old"
    spec["template"]["metadata"]["labels"]["pod-template-hash"] = "old"
    cluster.create("replicasets", {"metadata": {"name": replica_set, "labels": {"app": "web"}}, "spec": spec})
    cluster.deploy(deployment)
    wait_until(
        lambda: cluster.api.get("replicasets", replica_set, cluster.namespace)["metadata"].get("ownerReferences"),
        "the adoption",
    )


@pytest.mark.parametrize("replica_set", ["legacy", "renamed-old"])
def test_the_pod_of_an_adopted_replica_set_is_handed_over(ansible, cluster, replica_set):
    cluster.add_nodes(1)
    adopt(cluster, manifests.deployment("web", 1), replica_set)
    cluster.add_nodes(1)
    cluster.protect("web", minAvailable=1)
    referee = cluster.referee()

    run = ansible.roll(target=FIRST, drain_options={"handover": True}, drain_timeout=15)

    assert (run.status, referee.catch_up().fewest_ready["web"], cluster.pods(node=FIRST)) == (0, 1, [])


def test_keep_one_counts_the_pods_of_each_replica_set_of_a_deployment(ansible, cluster):
    cluster.add_nodes(1)
    adopt(cluster, manifests.deployment("web", 2, strategy={"rollingUpdate": {"maxSurge": 2}}), "legacy")
    cluster.add_nodes(1)
    # A rollout that waits: the new pods are Ready on the second node, and not yet available.
    template = {"spec": {"nodeSelector": {"kubernetes.io/hostname": SECOND}}}
    cluster.patch("deployments", "web", {"spec": {"template": template, "minReadySeconds": 500}})
    cluster.wait_ready("web", 4)
    cluster.kubelets.crashing.add(SECOND)

    assert ansible.task(drain(FIRST, keep_one=True, timeout=10))["drained"]


def deployment_of(cluster):
    item = cluster.api.get("deployments", "web", cluster.namespace)
    return item["spec"], item["metadata"]["generation"]


def only_pod(cluster):
    wait_until(lambda: len(cluster.pods("web")) == 1, "one pod to be left")
    cluster.wait_ready("web", 1)
    return cluster.pods("web")[0]


def test_handover_moves_one_replica_behind_a_budget_and_never_writes_the_deployment(ansible, cluster):
    block_with_budget(cluster)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 1}
    cluster.create("horizontalpodautoscalers", {"metadata": {"name": "web"}, "spec": spec})
    before, referee = deployment_of(cluster), cluster.referee()

    predicted = ansible.task(drain(FIRST, handover=True), arguments=["--check"])
    assert (reasons(predicted["blockers"]), cluster.writes()) == ({"web": "handover"}, [])

    assert ansible.task(drain(FIRST, handover=True))["drained"]
    assert referee.catch_up().fewest_ready["web"] == 1
    assert only_pod(cluster)["spec"]["nodeName"] == SECOND
    assert deployment_of(cluster) == before
    assert set(cluster.writes()) == {"patch nodes", "patch pods", "create pods/eviction"}


@pytest.mark.parametrize("then", ["drain", "uncordon", "timeout"])
def test_a_handover_that_is_cut_off_ends_with_one_replica(ansible, cluster, then):
    crowd_first_node(cluster, manifests.deployment("web", 1), spare_nodes=0)
    before, original, referee = deployment_of(cluster), only_pod(cluster)["metadata"], cluster.referee()
    run = ansible.start_tasks(drain(FIRST, handover=True))
    run.wait_for("is unschedulable")
    run.kill()
    assert (len(cluster.pods("web")), deployment_of(cluster)) == (2, before)

    if then == "drain":
        cluster.add_nodes(1)
        assert ansible.task(drain(FIRST))["drained"]
        assert only_pod(cluster)["spec"]["nodeName"] == SECOND
    else:
        cluster.kubelets.kill(FIRST)  # So that the replacement cannot become the readier of the two.
        result = ansible.task(drain(FIRST, state="uncordon") if then == "uncordon" else drain(FIRST, timeout=1))
        assert result["status"] == ("ok" if then == "uncordon" else "failed")
        kept = cluster.api.get("pods", original["name"], cluster.namespace)["metadata"]
        assert all(kept.get(part) == original.get(part) for part in ("labels", "annotations", "ownerReferences"))
        wait_until(lambda: sum("deletionTimestamp" not in pod["metadata"] for pod in cluster.pods()) == 1, "one pod")

    assert (referee.catch_up().fewest_ready["web"], deployment_of(cluster)) == (1, before)


def test_handover_declines_where_two_copies_would_be_wrong(ansible, cluster):
    crowd_first_node(
        cluster,
        manifests.deployment("recreate", 1, strategy={"type": "Recreate"}),
        manifests.deployment("writer", 1, volumes=bound_claim(cluster, "data")[1]),
    )

    run = ansible.tasks(drain(FIRST, handover=True, wait_for_volumes=False))

    assert run.result["drained"]
    assert "/recreate: it has the Recreate strategy" in run.text
    assert "/writer: its volume claim data allows a single writer" in run.text
    assert "patch pods" not in cluster.writes()
