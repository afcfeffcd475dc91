"""`make bench`: whole rolls, with every safety feature at its default."""

import argparse
import contextlib
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass

from tests.cloud.front import Aws
from tests.cloud.moto_server import running_moto
from tests.conda import ROOT
from tests.sandbox import manifests
from tests.sandbox.cluster import running_cluster
from tests.sandbox.link import Link
from tests.sandbox.waiting import wait_until

from . import peers
from .measuring import environment_with_peers, median_and_range, print_heading, print_row, run_against

PODS_A_NODE, REPLICAS = 5, 10
WORKLOADS_A_NAMESPACE = 100  # The controllers' work for each pod grows with its namespace.
FAR, NEAR = {}, {"round_trip": 0, "login": 0}
REPORT = ROOT / ".tools/bench.json"
# Every fourth node takes ten times as long, so each batch of four has one.
UNEVEN_WORK = "case $((1${KUBE_NODE_NAME#node-} % 4)) in 0) sleep 30;; *) sleep 3;; esac"
EVEN_WORK = "sleep 3"


@dataclass(frozen=True)
class Figures:
    """Of one run, or the medians of several. They are the table's columns."""

    seconds: float
    kubelet_wait: float
    cpu_a_node: float
    requests_a_node: float
    kilobytes_a_node: float
    connections_a_node: float
    logins: float
    evictions_a_pod: float
    megabytes: float


HEADINGS = (
    *("roll", "seconds", "of which for kubelets", "CPU seconds a node", "requests a node", "KB a node"),
    *("connections a node", "logins", "evictions a pod", "peak MB"),
)
DIGITS = (1, 1, 2, 0, 0, 1, 0, 2, 0)


def noderoll(*arguments, **settings):
    return ["ansible-playbook", ROOT / "roll-nodes.yml", *arguments, "-e", json.dumps(settings)]


def names(count):
    return [f"node-{number:04}" for number in range(1, count + 1)]


class Bench:
    def __init__(self, cluster, repeats):
        self.cluster, self.repeats = cluster, repeats
        self._environment = environment_with_peers(cluster)

    def measure(self, title, command, nodes, repeats=None, **how):
        runs = [self._run(title, command, nodes, **how) for _ in range(repeats or self.repeats)]
        medians = list(map(statistics.median, zip(*map(astuple, runs))))
        cells = [f"{value:.{digits}f}" if value else "" for value, digits in zip(medians, DIGITS)]
        print_row(title, median_and_range([run.seconds for run in runs]) if len(runs) > 1 else cells[0], *cells[1:])
        return Figures(*medians)

    def _run(self, title, command, nodes, link=None, in_a_group=False):
        """`link` has the arguments of a Link. Without one, nothing counts bytes and connections."""
        cluster, environment = self.cluster, self._environment
        cluster.reset()
        REPORT.unlink(missing_ok=True)
        with contextlib.ExitStack() as stack:
            relay = stack.enter_context(contextlib.closing(Link(cluster.plane, **link or {})))
            if link is not None:
                environment = {**environment, "KUBECONFIG": str(relay.kubeconfig)}
            if in_a_group:
                aws = stack.enter_context(contextlib.closing(Aws(stack.enter_context(running_moto()), cluster)))
                aws.add_group("workers", nodes).publish()
                environment = {**environment, **aws.environment}
            else:
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(cluster.add_node, names(nodes)))
            self._deploy(nodes * PODS_A_NODE // REPLICAS)
            referee = cluster.referee()
            run = run_against(cluster, command, environment)
            # Each node was out once, and is back or has been replaced.
            if not run.succeeded or len(set(referee.catch_up().taken)) < nodes or cluster.cordoned():
                sys.exit(f"{title}: the roll failed. Its output is in .tools/bench.log.")
        return Figures(
            seconds=run.seconds,
            kubelet_wait=json.loads(REPORT.read_text())["kubelet_wait"] if REPORT.exists() else 0,
            cpu_a_node=run.cpu_seconds / nodes,
            requests_a_node=run.requests / nodes,
            kilobytes_a_node=relay.bytes / 1000 / nodes,
            connections_a_node=relay.connections / nodes,
            logins=relay.logins,
            evictions_a_pod=len(referee.departed) / (nodes * PODS_A_NODE),
            megabytes=run.all_megabytes,
        )

    def _deploy(self, workloads):
        cluster = self.cluster
        for number in range(workloads):
            with cluster.in_namespace(f"{cluster.namespace}-{number // WORKLOADS_A_NAMESPACE}"):
                cluster.create("deployments", manifests.deployment(f"app-{number}", REPLICAS))

        def are_available():
            deployments = cluster.api.list("deployments")
            return all(each["status"].get("availableReplicas") == REPLICAS for each in deployments)

        wait_until(are_available, "the pods to start", timeout=900, interval=1)


def far(bench):
    ours = bench.measure("Far: 20 nodes, `batch=20%`", noderoll(batch="20%"), 20, link=FAR)
    loop = bench.measure("the same by a kubectl loop", peers.shell_loop(4), 20, link=FAR)
    yield "time on the far link, of the kubectl loop's", ours.seconds / loop.seconds, 0.65
    yield "logins", ours.logins, 1


def loopback(bench):
    ours = bench.measure("Loopback: 20 nodes, `batch=20%`", noderoll(batch="20%"), 20)
    loop = bench.measure("the same by a kubectl loop", peers.shell_loop(4), 20)
    yield "time on loopback, of the kubectl loop's", ours.seconds / loop.seconds, 0.75
    yield "evictions a pod", ours.evictions_a_pod, 1.22


def kubernetes_core(bench):
    play = peers.kubernetes_core_play(bench.cluster.plane.folder, names(20), 4)
    bench.measure("Loopback: 20 nodes by a kubernetes.core play, `serial: 4`", play, 20, repeats=1)
    return ()


def with_surge(bench):
    command = noderoll(batch="20%", remediation="replace")
    replaced = bench.measure(
        "Loopback: 20 nodes replaced, with a surge of one batch", command, 20, repeats=1, in_a_group=True
    )
    yield "evictions a pod, with a surge", replaced.evictions_a_pod, 1.0


def _window_against_batches(bench, title, work, link):
    roll = {"batch": 4, "exec": work, "report": str(REPORT)}
    fixed = bench.measure(title, noderoll(**roll), 20, repeats=1, link=link)
    slid = bench.measure("the same, `sliding=true`", noderoll(**roll, sliding=True), 20, repeats=1, link=link)
    return slid.seconds / fixed.seconds


def even_window(bench):
    ratio = _window_against_batches(bench, "Far: 20 nodes, `batch=4`, even work", EVEN_WORK, FAR)
    yield "time of the window with even work, of batches'", ratio, 1.15


def uneven_window(bench):
    """A window waits for each node's kubelet, and a batch only for its slowest. The limit counts that wait apart."""
    _window_against_batches(bench, "Loopback: 20 nodes, `batch=4`, uneven work", UNEVEN_WORK, None)
    bench.cluster.kubelets.heartbeats.seconds = 0.4
    ratio = _window_against_batches(bench, "The same, with kubelets that renew at once", UNEVEN_WORK, None)
    yield "time of the window with uneven work, of batches', with kubelets that renew at once", ratio, 0.6


def waiting(bench):
    """Four hosts are in their exec and four wait for a slot, for 20 s more in one roll than in the other."""
    slow = "case $KUBE_NODE_NAME in *[1-4]) sleep {};; esac".format
    short, long = (
        bench.measure(
            f"Loopback: 8 nodes, `batch=4`, `sliding=true`, the first four take {seconds} s",
            noderoll("--forks", "8", batch=4, sliding=True, exec=slow(seconds)),
            8,
            repeats=1,
        )
        for seconds in (5, 25)
    )
    yield "share of a core while hosts wait", (long.cpu_a_node - short.cpu_a_node) * 8 / 20, 0.1


def growth(bench):
    # A rehearsal reads no Lease, and 200 renewals a second would take a core from the control plane.
    bench.cluster.kubelets.heartbeats.seconds = 3600
    few, many = (
        bench.measure(f"Loopback: {nodes:,} nodes, `batch=10%`", noderoll(batch="10%"), nodes, repeats=1, link=NEAR)
        for nodes in (200, 2000)
    )
    yield "time a node, 2,000 against 200", many.seconds / 10 / few.seconds, 1.3
    yield "requests a node, 2,000 against 200", many.requests_a_node / few.requests_a_node, 1.3
    yield "bytes a node, 2,000 against 200", many.kilobytes_a_node / few.kilobytes_a_node, 1.3


CASES = {
    each.__name__: each
    for each in (far, even_window, uneven_window, waiting, loopback, kubernetes_core, with_surge, growth)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of the short cases")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments, targets = parser.parse_args(), []
    print_heading(*HEADINGS)
    for name in arguments.only:
        with running_cluster(pod_delay=1) as cluster:
            targets += CASES[name](Bench(cluster, arguments.repeats))
    print_heading("target", "measured", "at most", "")
    for title, measured, most in targets:
        print_row(title, f"{measured:.2f}", most, "met" if measured <= most else "MISSED")
    return 0 if all(measured <= most for _, measured, most in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
