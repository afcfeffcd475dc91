"""A node returns only when it is well, and the next goes only when the cluster is."""

import json
import uuid

import pytest

from tests.conda import ROOT
from tests.operators.storage import Ceph
from tests.sandbox import manifests
from tests.sandbox.kubelet import START
from tests.sandbox.waiting import wait_until

from .scenes import (
    CONTROL_PLANE,
    FIRST,
    LEAST,
    LOG,
    SECOND,
    THIRD,
    Latch,
    crowd_first_node,
    grant,
    marked,
    own_play,
    place,
    record,
)

OLD_BOOT, NEW_BOOT = (str(uuid.UUID(int=number)) for number in (1, 2))
CRITICAL = {"priorityClassName": "system-cluster-critical"}


def start_to_the_gate(ansible, *arguments, **variables):
    latch = Latch(ansible, FIRST)
    run = ansible.start_roll(*arguments, exec=latch.command, **variables)
    latch.wait_for_arrival()
    return run, latch


@pytest.mark.simulated
def test_a_node_stays_cordoned_while_it_has_pressure_or_a_daemon_pod_is_not_ready(ansible, cluster):
    nodes = cluster.add_nodes(2)
    cluster.deploy(manifests.daemon_set("agent"))
    (agent,) = cluster.pod_names("agent", FIRST)
    run, latch = start_to_the_gate(ansible)
    cluster.set_condition(FIRST, "NetworkUnavailable", "True")
    latch.open()

    run.wait_for("node node-01 has NetworkUnavailable")
    cluster.set_pod_ready(agent, "False")
    cluster.set_condition(FIRST, "NetworkUnavailable", "False")
    run.wait_for(f"to be Ready: pod {cluster.namespace}/{agent} runs but is not Ready")
    assert cluster.cordoned() == [FIRST]
    cluster.set_pod_ready(agent, "True")

    assert (run.wait().status, ansible.lines()) == (0, nodes)


@pytest.mark.parametrize("host", ["answers", "is still down"])
def test_after_a_reboot_a_stale_ready_does_not_count(ansible, cluster, host):
    cluster.add_nodes(2)
    cluster.deploy(manifests.daemon_set("agent"))
    cluster.set_boot_id(FIRST, OLD_BOOT)
    ansible.write(f"{FIRST}.boot", f"{OLD_BOOT}\r\n")
    ansible.write("reboot.yml", [{"ansible.builtin.raw": "true"}])
    run, latch = start_to_the_gate(ansible, *ansible.inventory([FIRST]), remediation="reboot.yml")
    ansible.write(f"{FIRST}.boot" if host == "answers" else f"{FIRST}.down", NEW_BOOT)
    latch.open()

    run.wait_for("the Node does not show a new boot ID")
    cluster.set_boot_id(FIRST, NEW_BOOT)
    run.wait_for("agent has yet to show a new pod")
    assert cluster.cordoned() == [FIRST]
    cluster.api.delete("pods", cluster.pod_names("agent", FIRST)[0], cluster.namespace)

    assert (run.wait().status, cluster.labelled("noderoll/done")) == (0, [FIRST])


@pytest.mark.simulated
def test_a_node_that_is_unwell_stops_the_roll_and_a_second_attempt_does_not_excuse_it(ansible, cluster):
    nodes = cluster.add_nodes(3)
    run, latch = start_to_the_gate(ansible, max_fail="100%", health_timeout=3)
    cluster.set_condition(FIRST, "DiskPressure", "True")
    latch.open()

    for each in (run.wait(), ansible.roll(exec=latch.command, max_fail="100%", health_timeout=3)):
        assert (each.status, cluster.cordoned(), "has DiskPressure" in each.last_failure) == (2, [FIRST], True)

    assert ansible.roll(exec=latch.command, accept_damage=True).status == 0
    assert cluster.labelled("noderoll/done") == nodes


@pytest.mark.simulated
@pytest.mark.parametrize("where", ["playbook", "own play"])
def test_a_workload_that_does_not_recover_stops_the_roll_until_the_damage_is_accepted(ansible, cluster, where):
    crowd_first_node(cluster, manifests.deployment("web", 1), spare_nodes=2)
    cluster.kubelets.crashing = {SECOND, THIRD}

    def roll(**more):
        settings = {"exec": LOG, "max_fail": "100%", "health_timeout": 3, **more}
        hosts = ansible.inventory([FIRST, SECOND])
        return (
            ansible.roll(*hosts, **settings) if where == "playbook" else ansible.play(own_play(1, **settings), *hosts)
        )

    for _ in range(2):
        run = roll()
        assert (run.status, ansible.lines(), marked(cluster), record(cluster)["status"]) == (2, [FIRST], [], "stopped")
        assert f"Deployment {cluster.namespace}/web has 0 available pods and had 1" in run.last_failure
        assert "is crashing" in run.last_failure
        assert "accept_damage" in run.last_failure

    assert (roll(accept_damage=True).status, ansible.lines()) == (0, [FIRST, SECOND])


@pytest.mark.simulated
def test_a_kill_does_not_lose_what_the_roll_owes_even_after_the_last_batch(ansible, cluster):
    crowd_first_node(cluster, manifests.stateful_set("db", 1))
    cluster.kubelets.crashing = {SECOND}
    latch = Latch(ansible, FIRST)
    latch.cut_off(target=FIRST)
    run = ansible.start_roll(target=FIRST, exec=latch.command)
    run.wait_for("has 0 available pods and had 1")
    run.kill()

    run = ansible.start_roll(target=FIRST, exec=latch.command)
    run.wait_for("has 0 available pods and had 1")
    cluster.patch("statefulsets", "db", {"spec": {"replicas": 0}})

    assert (run.wait().status, ansible.lines(), record(cluster)["status"]) == (0, [FIRST], "finished")


@pytest.mark.simulated
def test_a_play_of_ones_own_gets_past_finished_batches_to_the_node_that_the_cluster_needs(ansible, cluster):
    nodes = cluster.add_nodes(2)
    cluster.deploy(manifests.stateful_set("db", 1, nodeSelector={"kubernetes.io/hostname": SECOND}))
    play = own_play(1, exec=f"test $KUBE_NODE_NAME = {FIRST} -o -e mended || exit 21", max_attempts=1)
    assert ansible.play(play, *ansible.inventory(nodes)).status == 2
    ansible.write("mended", "")

    assert (ansible.play(play, *ansible.inventory(nodes)).status, cluster.labelled("noderoll/done")) == (0, nodes)


def test_the_pods_of_a_replica_set_that_has_outlived_its_deployment_must_come_back(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 1))
    cluster.api.delete("deployments", "web", cluster.namespace, propagationPolicy="Orphan")
    wait_until(lambda: not cluster.api.list("deployments", cluster.namespace), "the Deployment to go")
    cluster.kubelets.crashing = {SECOND}

    run = ansible.roll(health_timeout=2)

    assert (run.status, cluster.labelled("noderoll/done")) == (2, [FIRST])
    assert "has 0 available pods and had 1" in run.last_failure


def test_min_ready_seconds_count(ansible, cluster):
    crowd_first_node(cluster, manifests.deployment("web", 1))
    wait_until(
        lambda: cluster.api.get("deployments", "web", cluster.namespace)["status"].get("availableReplicas"), "web"
    )
    with cluster.plane.controllers_paused():  # Or they would take the pod for unavailable already.
        cluster.patch("deployments", "web", {"spec": {"minReadySeconds": 500}})
        run = ansible.start_roll(exec=LOG)
        run.wait_for("Draining")
        wait_until(lambda: record(cluster)["debts"], "the debt to be recorded")

    run.wait_for("until minReadySeconds have passed")
    assert ansible.lines() == [FIRST]


@pytest.mark.simulated
def test_the_pods_of_a_custom_controller_must_come_back_and_those_of_a_job_need_not(ansible, cluster):
    cluster.add_nodes(2)
    owner = {"apiVersion": "db.example.com/v1", "kind": "Database", "name": "main", "uid": "1", "controller": True}
    cluster.deploy(manifests.pod("db", FIRST, {"ownerReferences": [owner]}))
    cluster.deploy(
        manifests.pod("backup", FIRST, {"ownerReferences": [{**owner, "name": "job"}]}, restartPolicy="Never")
    )
    run = ansible.start_roll(target=FIRST)

    run.wait_for(f"Database {cluster.namespace}/main has 0 available pods")
    cluster.deploy(manifests.pod("db", SECOND, {"ownerReferences": [owner]}))

    assert run.wait().status == 0


@pytest.mark.simulated
def test_another_node_or_a_critical_pod_that_breaks_holds_the_next_batch(ansible, cluster):
    cluster.add_nodes(4)
    place(cluster, manifests.deployment("dns", 1, **CRITICAL), "node-04")
    (dns,) = cluster.pod_names("dns")
    run, latch = start_to_the_gate(ansible, target=f"{FIRST},{SECOND}")
    cluster.set_ready(THIRD, "False")
    latch.open()

    run.wait_for("Waiting for the cluster: node node-03 is not Ready")
    cluster.set_pod_ready(dns, "False")
    cluster.set_ready(THIRD, "True")
    run.wait_for(f"Waiting for the cluster: system-critical pod {cluster.namespace}/{dns}")
    assert ansible.lines() == [FIRST]
    cluster.set_pod_ready(dns, "True")

    assert (run.wait().status, ansible.lines()) == (0, [FIRST, SECOND])


@pytest.mark.simulated
def test_what_was_broken_before_is_reported_and_does_not_block_but_for_the_control_plane(ansible, cluster):
    cluster.add_nodes(3)
    never = {"annotations": {START: "never"}}
    dns = manifests.deployment("dns", 1, **never, **CRITICAL, nodeSelector={"kubernetes.io/hostname": FIRST})
    for workload in (manifests.daemon_set("agent", **never), dns):
        cluster.create(f"{workload['kind'].lower()}s", workload)
    wait_until(lambda: len(cluster.pods()) == 4, "the pods that never start")
    cluster.set_condition(FIRST, "PIDPressure", "True")
    cluster.set_ready(THIRD, "False")

    run = ansible.roll(exec=LOG, health_timeout=20)

    assert (run.status, ansible.lines()) == (0, [FIRST, SECOND])
    for line in ("node node-03 is not Ready", f"Deployment {cluster.namespace}/dns", "node node-01 has PIDPressure"):
        assert line in run.text.partition("Broken before the roll")[2]

    cluster.api.patch("nodes", THIRD, {"metadata": {"labels": CONTROL_PLANE}})
    run = ansible.roll(exec=LOG, health_timeout=2)
    assert (run.status, ansible.lines(), marked(cluster)) == (2, [FIRST, SECOND], [])
    assert "control-plane node node-03 is not Ready" in run.last_failure


@pytest.mark.simulated
def test_a_flap_starts_the_soak_again(ansible, cluster):
    cluster.add_nodes(3)
    run = ansible.start_roll(exec=LOG, soak="1h", health_timeout=2)
    run.wait_for("Soaking")
    assert ansible.lines() == [FIRST]

    def flap():
        for status in ("False", "True"):
            cluster.set_ready(THIRD, status)
        return run.has_ended

    # Past health_timeout, a soak that begins again can no longer end in time.
    wait_until(flap, "the roll to stop")
    assert (run.wait().status, ansible.lines(), "node-03 is not Ready" in run.last_failure) == (2, [FIRST], True)
    assert (ansible.roll(exec=LOG, soak=1).status, len(ansible.lines())) == (0, 3)


def test_a_stop_at_ones_own_check_does_not_suggest_accept_damage(ansible, cluster):
    cluster.add_nodes(1)

    run = ansible.roll(health_checks={"kind": "Node", "test": "metadata.labels.checked"}, health_timeout=1)

    assert "fails the test metadata.labels.checked Mend that and continue." in run.text
    assert "accept_damage" not in run.text


def test_the_storage_example_wants_a_status_from_after_the_nodes_return(ansible, cluster):
    cluster.add_nodes(2)
    example = ("-e", f"@{ROOT / 'examples/health/storage.yml'}")
    refused = ansible.roll(health_checks=[{"kind": "Deploymnt", "api_version": "apps/v1", "test": "status"}])
    assert ("Did you mean 'Deployment'" in refused.last_failure, cluster.writes()) == (True, [])
    assert (
        "no kind Thing in no.example.com/v1"
        in ansible.roll(health_checks={"kind": "Thing", "api_version": "no.example.com/v1", "test": "a"}).last_failure
    )
    with cluster.in_namespace("rook-ceph"):
        ceph = Ceph(cluster, [])

    def report(health, second):
        ceph.edit("cephclusters", ceph.name, status={"ceph": {"health": health, "lastChecked": str(second)}})

    latch = Latch(ansible, FIRST)
    run = ansible.start_roll(*example, exec=latch.command, target=FIRST)
    run.wait_for("CephCluster rook-ceph/ceph fails the test")
    report("HEALTH_OK", 0)
    latch.wait_for_arrival()
    latch.open()

    run.wait_for("has not changed its status.ceph.lastChecked since the nodes were back")
    report("HEALTH_WARN", 60)
    wait_until(lambda: run.output.rpartition("were back")[2].count("fails the test"), "the new status to be judged")
    report("HEALTH_OK", 120)
    assert run.wait().status == 0


def test_check_mode_says_which_checks_fail_and_a_kind_that_cannot_be_watched_is_polled(ansible, cluster, proxy):
    nodes = cluster.add_nodes(1)
    healthy = "conditions[?type == 'Healthy' && status == 'True']"
    checks = [
        {"kind": "ComponentStatus", "name": "etcd-0", "test": healthy},
        {"kind": "Node", "test": "metadata.labels.checked"},
    ]
    kubeconfig = grant(cluster, *LEAST, ("", "componentstatuses", "list"))

    plan = ansible.roll("--check", health_checks=checks, report="report.json", kubeconfig=kubeconfig)

    failing = f"Node {FIRST} fails the test metadata.labels.checked"
    assert (plan.status, ansible.report()["failing_checks"], cluster.writes()) == (0, [failing], [])
    assert f"These health_checks fail now, and no node goes until they pass: - {failing}" in plan.text

    sick = {"kind": "ComponentStatusList", "metadata": {}, "items": [{"metadata": {"name": "etcd-0"}}]}
    proxy.fault = lambda method, path: (200, json.dumps(sick)) if "/componentstatuses" in path else None
    run = ansible.start_roll(health_checks=checks[0], environment=proxy.environment)
    run.wait_for("Waiting for the cluster: ComponentStatus etcd-0 fails the test")
    proxy.fault = lambda method, path: None
    assert (run.wait().status, cluster.labelled("noderoll/done")) == (0, nodes)
