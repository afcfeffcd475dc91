"""Clusters as people run them: with network operators, emptyDir volumes, Jobs and topology spread."""

import json
import re

from tests.sandbox import manifests, realistic
from tests.sandbox.realistic import EVERY_TAINT, HARD_TAINTS
from tests.sandbox.waiting import wait_until

from .scenes import EMPTY_DIR, FIRST, FOURTH, LEAST, SECOND, THIRD, appearance, findings, grant, place

HOSTNAME = "kubernetes.io/hostname"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def advised_rules(text):
    return [json.loads(rule) for rule in re.findall(r"rules in drain_options: (\{.*?\})", text)]


def test_the_headline_command_rolls_the_realistic_cluster(ansible, cluster):
    realistic.build(cluster)
    before, referee = appearance(cluster), cluster.referee()

    run = ansible.roll(batch="20%")

    referee.catch_up()
    assert (run.status, "WARNING" in run.output, appearance(cluster)) == (0, False, before)
    assert sorted(referee.taken) == cluster.labelled("noderoll/done") == list(before)
    assert (referee.taken[:3], referee.most_out) == (["control-1", "control-2", "control-3"], 2)
    assert referee.fewest_ready["web"] >= 10
    assert referee.fewest_ready["db"] == referee.fewest_ready["calico-typha"] == 2
    assert [each.failovers for each in cluster.stand_ins[1:]] == [1, 1]
    assert not re.search("Add a replica|relax the budget|these go later", run.text)


def test_a_pod_that_tolerates_the_cordon_leaves_even_for_a_crowded_node_that_waits(ansible, cluster):
    cluster.add_nodes(2)
    own_node = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [FIRST]}]}
    preference = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": own_node}]}
    operator = manifests.deployment("operator", 1, tolerations=HARD_TAINTS, affinity={"nodeAffinity": preference})
    cluster.deploy(operator)
    crowd = manifests.deployment("crowd", 1, containers=manifests.asking(cpu="8", memory="32Gi"))
    place(cluster, crowd, SECOND)
    referee = cluster.referee()

    run = ansible.roll(drain_timeout=20)

    assert run.status == 0
    assert sum(name.startswith("operator") for name in referee.catch_up().departed) == 2


def test_a_pod_that_would_come_back_for_ever_is_a_blocker_and_its_rule_lifts_it(ansible, cluster):
    nodes = cluster.add_nodes(3)
    cluster.deploy(
        manifests.deployment("tied", 1, tolerations=HARD_TAINTS, nodeSelector={HOSTNAME: FIRST}),
        manifests.stateful_set("pinned", 1, nodeName=SECOND),
        manifests.deployment("typha", 3, tolerations=HARD_TAINTS, containers=manifests.listening(5473)),
    )
    pods = cluster.pod_names()

    refused = ansible.roll(report="report.json")

    assert (refused.status, cluster.writes()) == (2, [])
    assert findings(ansible, "blockers") == [(name, "returning") for name in (FIRST, FIRST, SECOND, SECOND, THIRD)]
    assert f"Deployment {cluster.namespace}/typha (3 pods) ignores the cordon" in refused.last_failure

    run = ansible.roll(batch=2, drain_options={"rules": advised_rules(refused.last_failure)})
    assert (run.status, cluster.labelled("noderoll/done"), cluster.pod_names()) == (0, nodes, pods)


def test_emptydir_data_is_refused_by_workload_with_a_command_that_works(ansible, cluster):
    nodes = cluster.add_nodes(2)
    two = [*EMPTY_DIR, {"name": "data", "emptyDir": {}}]
    cluster.deploy(
        manifests.deployment("memory", 1, volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}]),
        manifests.deployment("safe", 1, volumes=two, annotations={SAFE_TO_EVICT: "true"}),
        manifests.deployment("listed", 1, volumes=two, annotations={realistic.GIVES_UP_VOLUMES: "scratch,data"}),
        manifests.deployment("half", 1, volumes=two, annotations={realistic.GIVES_UP_VOLUMES: "scratch"}),
        manifests.deployment("cache", 6, volumes=EMPTY_DIR),
    )

    refused = ansible.roll(batch=1, accept_damage=True)

    assert (refused.status, cluster.writes()) == (2, [])
    _heading, cause, _skip, command = refused.last_failure.splitlines()
    workloads = f"Deployment {cluster.namespace}/cache (6 pods), Deployment {cluster.namespace}/half (1 pod)"
    assert cause.startswith(f"- each of {workloads} has emptyDir data")
    assert command.endswith("roll-nodes.yml -e batch=1 -e accept_damage=true -e delete_emptydir_data=true")
    assert ansible.start(*refused.command_after("To accept the loss, run:")).wait().status == 0
    assert cluster.labelled("noderoll/done") == nodes


def test_work_that_an_eviction_destroys_is_named_goes_last_and_can_be_waited_for(ansible, cluster):
    cluster.add_nodes(5)

    def on(node):
        return {"nodeSelector": {HOSTNAME: node}}

    cluster.deploy(
        manifests.job("migration", on(FIRST), backoffLimit=0),
        manifests.job("retried", on(FOURTH)),
        manifests.deployment("trainer", 2, annotations={"karpenter.sh/do-not-disrupt": "true"}, **on(SECOND)),
        manifests.stateful_set("queue", 2, annotations={SAFE_TO_EVICT: "false"}, **on(THIRD)),
    )

    plan = ansible.roll("--check", report="report.json")

    assert ansible.report()["batches"] == [[FOURTH], ["node-05"], [FIRST], [SECOND], [THIRD]]
    for warning in (
        "Job {}/migration (1 pod) will fail for good when it is evicted: its backoffLimit of 0",
        "Deployment {}/trainer (2 pods) is marked karpenter.sh/do-not-disrupt",
        f"StatefulSet {{}}/queue (2 pods) is marked {SAFE_TO_EVICT}=false",
    ):
        assert f"Warning: {warning.format(cluster.namespace)}" in plan.text
    rules = advised_rules(plan.text)
    assert [rule["action"] for rule in rules] == ["wait"] * 3

    run = ansible.start_roll(target=FIRST, drain_options={"rules": rules})
    run.wait_for("is left to complete by rule 1")
    cluster.patch("pods", f"{cluster.pod_names('migration')[0]}/status", {"status": {"phase": "Succeeded"}})
    assert (run.wait().status, "fail for good" in run.text) == (0, False)
    wait_until(lambda: cluster.api.get("jobs", "migration", cluster.namespace)["status"].get("succeeded"), "the Job")


def test_the_plan_warns_of_what_it_cannot_rule_out(ansible, cluster):
    cluster.add_nodes(2)
    cluster.deploy(manifests.job("unknown"), manifests.deployment("anywhere", 2, tolerations=EVERY_TAINT))

    run = ansible.roll("--check", kubeconfig=grant(cluster, *LEAST))

    assert run.status == 0
    assert "unknown (1 pod) may fail for good when it is evicted: the account may not list jobs" in run.text
    assert "anywhere (2 pods) tolerates every taint, so it may keep coming back" in run.text


def test_with_topology_spread_each_node_is_cordoned_once(ansible, cluster):
    nodes = cluster.add_nodes(4)
    cluster.deploy(manifests.deployment("web", 4, topologySpreadConstraints=manifests.spread("web", HOSTNAME)))
    cluster.protect("web", maxUnavailable=1)
    referee = cluster.referee()

    run = ansible.roll(batch=2)

    assert (run.status, sorted(referee.catch_up().taken), "these go later" in run.text) == (0, nodes, False)
