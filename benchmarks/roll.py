"""`make bench`: whole rolls, with every safety feature at its default."""

import argparse
import contextlib
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from tests.cloud.front import Aws
from tests.cloud.moto_server import running_moto
from tests.conda import ROOT
from tests.sandbox import manifests
from tests.sandbox.cluster import running_cluster
from tests.sandbox.waiting import wait_until

from . import peers
from .measuring import environment_with_peers, median_and_range, print_heading, print_row, run_measured

PODS_A_NODE, REPLICAS = 5, 10
# Every fourth node takes ten times as long, so each batch of four has one.
UNEVEN_WORK = "case $((1${KUBE_NODE_NAME#node-} % 4)) in 0) sleep 30;; *) sleep 3;; esac"


@dataclass(frozen=True)
class Figures:
    """Medians."""

    seconds: float
    cpu_a_node: float
    requests_a_node: float
    evictions_a_pod: float
    megabytes: float


def noderoll(*arguments, **settings):
    return ["ansible-playbook", ROOT / "roll-nodes.yml", *arguments, "-e", json.dumps(settings)]


def names(count):
    return [f"node-{number:04}" for number in range(1, count + 1)]


class Bench:
    def __init__(self, cluster, repeats):
        self.cluster, self.repeats = cluster, repeats
        self._environment = environment_with_peers(cluster)

    def measure(self, title, command, nodes, repeats=None, in_a_group=False):
        runs, evictions = zip(*(self._run(command, nodes, in_a_group) for _ in range(repeats or self.repeats)))
        if not all(run.succeeded for run in runs):
            sys.exit(f"{title}: the roll failed. Its output is in .tools/bench.log.")
        figures = Figures(
            statistics.median(run.seconds for run in runs),
            statistics.median(run.cpu_seconds for run in runs) / nodes,
            statistics.median(run.requests for run in runs) / nodes,
            statistics.median(evictions) / (nodes * PODS_A_NODE),
            max(run.all_megabytes for run in runs),
        )
        print_row(
            title,
            median_and_range([run.seconds for run in runs]),
            f"{figures.cpu_a_node:.2f}",
            f"{figures.requests_a_node:.0f}",
            f"{figures.evictions_a_pod:.2f}",
            f"{figures.megabytes:.0f}",
        )
        return figures

    def _run(self, command, nodes, in_a_group):
        cluster, environment = self.cluster, self._environment
        cluster.reset()
        with contextlib.ExitStack() as stack:
            if in_a_group:
                aws = stack.enter_context(contextlib.closing(Aws(stack.enter_context(running_moto()), cluster)))
                aws.add_group("workers", nodes).publish()
                environment = {**environment, **aws.environment}
            else:
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(cluster.add_node, names(nodes)))
            self._deploy(nodes * PODS_A_NODE // REPLICAS)
            referee = cluster.referee()
            run = run_measured(cluster, command, environment)
            # Each node was out once, and is back or has been replaced.
            is_whole = len(set(referee.catch_up().taken)) >= nodes and not cluster.cordoned()
        return replace(run, succeeded=run.succeeded and is_whole), len(referee.departed)

    def _deploy(self, workloads):
        cluster = self.cluster
        for number in range(workloads):
            cluster.create("deployments", manifests.deployment(f"app-{number}", REPLICAS))

        def are_available():
            deployments = cluster.api.list("deployments", cluster.namespace)
            return all(each["status"].get("availableReplicas") == REPLICAS for each in deployments)

        wait_until(are_available, "the pods to start", timeout=900, interval=1)


def against_peers(bench):
    ours = bench.measure("20 nodes, `batch=20%`", noderoll(batch="20%"), 20)
    loop = bench.measure("the same by a kubectl loop", peers.shell_loop(4), 20)
    play = peers.kubernetes_core_play(bench.cluster.plane.folder, names(20), 4)
    theirs = bench.measure("the same by a kubernetes.core play", play, 20)
    yield "time, of the kubernetes.core play's", ours.seconds / theirs.seconds, 0.25
    yield "time, of the kubectl loop's", ours.seconds / loop.seconds, 1.25
    yield "evictions a pod", ours.evictions_a_pod, 1.22


def with_surge(bench):
    command = noderoll(batch="20%", remediation="replace")
    replaced = bench.measure("20 nodes replaced, with a surge of one batch", command, 20, repeats=1, in_a_group=True)
    yield "evictions a pod, with a surge", replaced.evictions_a_pod, 1.0


def growth(bench):
    few = bench.measure("20 nodes, `batch=4`", noderoll(batch=4), 20)
    many = bench.measure("200 nodes, `batch=4`", noderoll(batch=4), 200, repeats=1)
    yield "CPU a node, 200 against 20", many.cpu_a_node / few.cpu_a_node, 1.3
    yield "requests a node, 200 against 20", many.requests_a_node / few.requests_a_node, 1.3


def sliding(bench):
    fixed = bench.measure("20 nodes, `batch=4`, uneven work", noderoll(batch=4, exec=UNEVEN_WORK), 20, repeats=1)
    slid = bench.measure("the same, `sliding=true`", noderoll(batch=4, exec=UNEVEN_WORK, sliding=True), 20, repeats=1)
    yield "time of the sliding window, of fixed batches'", slid.seconds / fixed.seconds, 0.6


def largest(bench):
    roll = bench.measure("1,000 nodes, `batch=10%`", noderoll(batch="10%"), 1000, repeats=1)
    yield "minutes for 1,000 nodes", roll.seconds / 60, 15
    yield "GB for 1,000 nodes", roll.megabytes / 1024, 2


CASES = {"peers": against_peers, "surge": with_surge, "growth": growth, "sliding": sliding, "largest": largest}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of the short cases")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments, targets = parser.parse_args(), []
    print_heading("roll", "seconds", "CPU seconds a node", "requests a node", "evictions a pod", "peak MB")
    for name in arguments.only:
        with running_cluster(pod_delay=1) as cluster:
            targets += CASES[name](Bench(cluster, arguments.repeats))
    print_heading("target", "measured", "at most", "")
    for title, measured, most in targets:
        print_row(title, f"{measured:.2f}", most, "met" if measured <= most else "MISSED")
    return 0 if all(measured <= most for _, measured, most in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
