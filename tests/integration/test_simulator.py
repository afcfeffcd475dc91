"""Keeps the simulator honest: the same commands make the same writes there as on the real control plane."""

import os
from collections import defaultdict

import pytest

from tests.sandbox import manifests
from tests.simulator.server import parse_url
from tests.simulator.stand_in import SimulatedAnsible, SimulatedProxy, simulating

from .scenes import FIRST, SECOND, kind_of_write, note, place


def with_a_budget_and_hooks(ansible, cluster, environment):
    cluster.add_nodes(4)
    cluster.deploy(manifests.daemon_set("agent"))
    # Where its pods go next is the scheduler's choice, so only these two nodes are rolled.
    place(cluster, manifests.deployment("web", 2, affinity=manifests.apart("web")), FIRST, SECOND)
    cluster.protect("web", maxUnavailable=1)
    ansible.write("hook.yml", [note("hook")])
    hooks = {"before_drain": "hook.yml", "after_return": "hook.yml"}
    yield ansible.roll(target=f"{FIRST},{SECOND}", batch=2, exec="true", **hooks, environment=environment)


def with_a_retry_a_failure_and_an_abort(ansible, cluster, environment):
    cluster.add_nodes(3)
    script = f"case $KUBE_NODE_NAME/$NODEROLL_ATTEMPT in {FIRST}/1) exit 21;; {SECOND}/*) exit 11;; esac"
    yield ansible.roll(exec=script, environment=environment)
    yield ansible.abort(release="all", environment=environment)


def play(scenario, ansible, cluster, proxy):
    """The exit statuses, and the writes to each object in order."""
    writes = defaultdict(list)

    def on_write(method, path, body):
        kind, ref = kind_of_write(method, path, body), parse_url(path)
        if kind != "renew lease":
            writes[ref.name if ref.plural == "nodes" else ref.plural].append(kind)

    proxy.on_write = on_write
    return [run.status for run in scenario(ansible, cluster, proxy.environment)], dict(writes)


@pytest.mark.parametrize("scenario", [with_a_budget_and_hooks, with_a_retry_a_failure_and_an_abort])
def test_the_writes_are_those_of_the_real_control_plane(scenario, ansible, cluster, proxy, tmp_path):
    real = play(scenario, ansible, cluster, proxy)

    os.mkdir(folder := tmp_path / "simulated")
    with simulating(folder) as world:
        simulated = play(scenario, SimulatedAnsible(world), world.cluster, SimulatedProxy(world))

    assert simulated == real
    assert {"configmaps", "leases", "events", FIRST, SECOND} <= real[1].keys()
