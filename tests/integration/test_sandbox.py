"""The other tests lean on these."""

import sys

from tests.conda import ROOT
from tests.sandbox import manifests
from tests.sandbox.waiting import wait_until

from .runner import family, has_ended


def test_the_referee_sees_the_worst_moment(cluster):
    nodes = cluster.add_nodes(3)
    cluster.deploy(manifests.deployment("web", 3))
    referee = cluster.referee()

    for cordoned in (True, False):
        for name in nodes[:2]:
            cluster.cordon(name, cordoned)
    cluster.kubelets.delay = "never"
    for name in cluster.pod_names()[:2]:
        cluster.api.delete("pods", name, cluster.namespace)

    assert (referee.catch_up().most_out, referee.fewest_ready) == (2, {"web": 1})


def test_a_sandbox_that_is_killed_leaves_no_process(ansible, tmp_path):
    environment = {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    run = ansible.start(sys.executable, "-m", "tests.sandbox", "serve", environment=environment)
    run.wait_for("Ctrl-C stops the sandbox")
    processes = list(family(run.process.pid))

    run.process.kill()

    assert len(processes) == 5
    wait_until(lambda: all(map(has_ended, processes)), "the control plane to end")
