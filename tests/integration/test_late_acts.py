"""An eviction, a remediation or a termination that has had to wait goes ahead only if it is still right."""

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._providers.registry import (
    AutoScaling,
    ClusterApi,
    Karpenter,
)
from tests.sandbox import manifests
from tests.simulator.playbook import OK
from tests.simulator.providers import PROVIDERS

from .scenes import FIRST, LOG, SECOND, block_with_budget, crowd_first_node, kind_of_write, lift_budget, place, record

pytestmark = pytest.mark.simulated
LOCK = "/leases/noderoll-default"


@pytest.fixture(autouse=True)
def only_simulated(world):
    if not world:
        pytest.skip("Only the simulator can stop at a given read.")


def at_next_read(world, words, action, once=lambda: True):
    """Of a URL that has these words."""

    def before_read(url):
        if words in url and once():
            del world.before_read
            action()

    world.before_read = before_read


def cut_off(world, meanwhile):
    """The run loses the cluster for a while. Others do not."""
    world.cluster.down_until = world.clock.now + 20
    world.clock.after(5, meanwhile)


def answer_slowly(world, meanwhile):
    world.clock.after(5, meanwhile)
    world.clock.sleep(20)


def has_written(cluster, phase):
    return any(kind_of_write(*each) == f"node: {phase}" for each in cluster.sent)


@pytest.mark.parametrize("delay", [cut_off, answer_slowly])
@pytest.mark.parametrize("is_uncordoned", [True, False])
def test_an_eviction_that_waited_for_the_lock_needs_the_cordon(ansible, cluster, world, delay, is_uncordoned):
    block_with_budget(cluster)
    referee = cluster.referee()
    run = ansible.start_roll(target=FIRST, on_blocked="try", exec=LOG)
    run.wait_for("waits on PDB")
    world.clock.sleep(2)  # Until the last look at the lock is old.

    at_next_read(world, LOCK, lambda: delay(world, lambda: is_uncordoned and cluster.cordon(FIRST, False)))
    lift_budget(cluster)

    assert (run.wait().status, len(referee.catch_up().departed)) == ((2, 0) if is_uncordoned else (0, 1))


def test_a_decision_that_an_outage_cut_in_two_evicts_nothing(ansible, cluster, world):
    crowd_first_node(cluster, manifests.deployment("web", 2))
    referee = cluster.referee()
    at_next_read(
        world, "labelSelector=app", lambda: cut_off(world, lambda: cluster.cordon(FIRST, False)), cluster.cordoned
    )

    run = ansible.roll(target=FIRST, exec=LOG)

    assert (run.status, referee.catch_up().departed, "was uncordoned" in run.text) == (2, [], True)


@pytest.mark.parametrize("delay", [cut_off, answer_slowly])
def test_an_eviction_that_waited_spares_a_pod_that_has_become_the_last(ansible, cluster, world, delay):
    cluster.add_nodes(3)
    place(cluster, manifests.deployment("web", 2, affinity=manifests.apart("web")), FIRST, SECOND)
    (ours,), (other,) = (cluster.pod_names("web", node) for node in (FIRST, SECOND))
    cluster.set_pod_ready(other, "False")
    run = ansible.start_roll(target=FIRST, drain_timeout=60, exec=LOG)
    run.wait_for("is the last Ready pod")
    world.clock.sleep(2)

    at_next_read(world, LOCK, lambda: delay(world, lambda: cluster.set_pod_ready(other, "False")))
    cluster.set_pod_ready(other, "True")

    assert (run.wait().status, cluster.pod_names("web", FIRST)) == (2, [ours])


def test_a_server_that_is_always_slow_still_drains(ansible, cluster, world):
    crowd_first_node(cluster, manifests.deployment("web", 40))
    world.latency = 3

    assert (ansible.roll(target=FIRST, exec=LOG).status, ansible.lines()) == (0, [FIRST])


def test_a_look_that_an_outage_cut_in_two_starts_no_remediation(ansible, cluster, world):
    cluster.add_nodes(2)
    cordons = []
    world.execute = lambda *_: cordons.append(cluster.cordoned()) or 0

    def after_the_node_is_read():
        world.clock.sleep(0.1)
        cut_off(world, lambda: cluster.cordon(FIRST, False))

    at_next_read(world, "/pods", after_the_node_is_read, lambda: has_written(cluster, "remediating"))

    run = ansible.roll(target=FIRST, exec=LOG)

    assert (run.status, cordons, "Someone uncordoned it" in run.text) == (0, [[FIRST]], True)


@pytest.mark.parametrize("delay", [cut_off, answer_slowly])
def test_a_node_that_waited_for_the_look_at_its_peer_is_looked_at_again(ansible, cluster, world, delay):
    nodes = cluster.add_nodes(3)
    was_cordoned = []
    world.remediate = lambda _run, _tasks, _host, node: was_cordoned.append(node in cluster.cordoned()) or OK

    def after_the_first_node_is_read():
        world.clock.sleep(0.5)
        delay(world, lambda: cluster.cordon(FIRST, False))

    at_next_read(
        world, f"nodeName%3D{SECOND}", after_the_first_node_is_read, lambda: has_written(cluster, "remediating")
    )

    run = ansible.roll(*ansible.inventory(nodes), batch=2, remediation="work.yml")

    assert (run.status, was_cordoned) == (0, [True] * 3)
    assert f"{FIRST} will be tried again. Someone uncordoned it" in run.text


@pytest.mark.parametrize(
    ("provider", "retiring"),
    [("auto_scaling", AutoScaling), ("cluster_api", ClusterApi), ("karpenter", Karpenter)],
)
def test_an_uncordon_stops_a_termination_up_to_its_last_call(ansible, cluster, world, monkeypatch, provider, retiring):
    group = PROVIDERS[provider](world, 1, lambda choices: choices[0], lambda _action: None).publish()
    before, (old,) = group.settings, group.originals
    retire = retiring.retire

    def retire_late(*arguments):
        cluster.cordon(old.node, False)
        retire(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(retiring, "retire", retire_late)
        run = ansible.roll(remediation="replace")

    assert (run.status, group.terminated, record(cluster)["retiring"]) == (2, [], {})
    assert f"Someone uncordoned node {old.node}, so it was not terminated" in run.text
    assert (ansible.roll(remediation="replace").status, group.terminated, group.settings) == (0, [old], before)
