"""A node returns only on a sign of life that is newer than its remediation."""

import pytest

from tests.sandbox import heartbeats
from tests.sandbox.api import is_ready
from tests.sandbox.waiting import wait_until

from .scenes import FIRST, LEAST, LOG, SECOND, Latch, grant, simulated

SILENT = "the kubelet of node {} has not renewed its Lease since the remediation ended"
WARNING = "cannot tell whether a kubelet has died"


@pytest.mark.parametrize("sliding", [False, simulated(True)], ids=["batches", "sliding"])
def test_a_node_whose_kubelet_died_is_held_though_it_says_ready(ansible, cluster, sliding):
    nodes = cluster.add_nodes(3)
    if not sliding:  # By our clock, each renewal would pass for a new one.
        cluster.kubelets.heartbeats.clock_error = 3600
    latch = Latch(ansible, *nodes)
    run = ansible.start_roll(exec=latch.command, batch=2, sliding=sliding, target=nodes[:2], health_timeout=3)
    wait_until(lambda: len(ansible.lines()) == 2, "both commands")
    cluster.set_boot_id(FIRST, "rebooted before the kubelet was stopped")
    cluster.kubelets.kill(FIRST)
    latch.open()

    assert (run.wait().status, cluster.cordoned(), cluster.labelled("noderoll/done")) == (2, [FIRST], [SECOND])
    assert is_ready(cluster.node(FIRST))
    assert f"{SILENT.format(FIRST)}, though its Node still says Ready" in run.text
    assert "The kubelet has probably stopped" in run.text
    assert WARNING not in run.text


def test_a_renewal_by_any_clock_or_a_new_boot_id_lets_the_roll_go_on(ansible, cluster):
    nodes = cluster.add_nodes(3)
    for name in (FIRST, SECOND):
        cluster.kubelets.kill(name)
    run = ansible.start_roll(exec=LOG)

    run.wait_for(SILENT.format(FIRST))
    assert (cluster.cordoned(), ansible.lines()) == ([FIRST], [FIRST])
    cluster.kubelets.heartbeats.clock_error = -3600
    cluster.kubelets.start(FIRST)
    run.wait_for(SILENT.format(SECOND))
    cluster.set_boot_id(SECOND, "new")

    assert (run.wait().status, cluster.labelled("noderoll/done")) == (0, nodes)


@pytest.mark.parametrize("lacking", ["lease", "permission", simulated("remediation")])
def test_a_roll_that_cannot_or_need_not_see_a_renewal_trusts_ready(ansible, cluster, lacking):
    nodes = cluster.add_nodes(1)
    for name in nodes:
        cluster.kubelets.kill(name)
    settings = {} if lacking == "remediation" else {"exec": LOG}
    if lacking == "lease":
        cluster.api.delete("leases", namespace=heartbeats.NAMESPACE)
    if lacking == "permission":
        settings["kubeconfig"] = grant(cluster, *LEAST)

    run = ansible.roll(health_timeout=20, **settings)

    assert (run.status, cluster.labelled("noderoll/done")) == (0, nodes)
    assert run.text.count(WARNING) == (0 if lacking == "remediation" else 1)
    assert ("no Lease in kube-node-lease: node-01." in run.text) == (lacking == "lease")
    assert ("may not list and watch leases" in run.text) == (lacking == "permission")


@pytest.mark.simulated
def test_after_a_fault_a_returning_node_still_rides_out_an_outage_of_health_timeout(ansible, world, cluster):
    """Other requests then give up after a minute."""
    cluster.add_nodes(3)
    latch = Latch(ansible, SECOND)
    ansible.write("hook.yml", [{"ansible.builtin.fail": {}}])
    run = ansible.start_roll(
        batch=2, sliding=True, exec=f"sleep 5; {latch.command}", after_return="hook.yml", health_timeout=300
    )
    latch.wait_for_arrival()
    wait_until(lambda: cluster.cordoned() == [SECOND], "the first node to return")
    world.clock.sleep(5)

    cluster.down_until = world.clock.now + 200
    latch.open()

    assert (run.wait().status, cluster.cordoned(), sorted(ansible.lines())) == (2, [], [FIRST, SECOND])
