"""`make bench`: the whole `--check` run on 1,000 nodes with 5,000 pods."""

import argparse
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.conda import ROOT
from tests.sandbox import manifests
from tests.sandbox.api import is_ready
from tests.sandbox.cluster import running_cluster
from tests.sandbox.environment import isolated_environment
from tests.sandbox.waiting import wait_until

from .measuring import median_and_range, print_heading, print_row, run_measured

NODES, WORKLOADS, REPLICAS = 1000, 250, 20
MOST_SECONDS, MOST_MEGABYTES = 20, 500


def populate(cluster):
    """Every workload has requests and a budget, and every other one keeps its replicas apart."""
    names = [f"node-{number:04}" for number in range(NODES)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.add_node, names))
    for number in range(WORKLOADS):
        app = f"app-{number}"
        apart = {"affinity": manifests.apart(app)} if number % 2 else {}
        containers = manifests.asking(cpu=f"{1 + number % 8}", memory="4Gi")
        cluster.create("deployments", manifests.deployment(app, REPLICAS, containers=containers, **apart))
        budget = {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1}
        cluster.create("poddisruptionbudgets", {"metadata": {"name": app}, "spec": budget})

    def is_settled():
        budgets = cluster.api.list("poddisruptionbudgets")
        return all(each["status"]["currentHealthy"] == REPLICAS for each in budgets)

    wait_until(is_settled, "the pods to start", timeout=900, interval=2)
    assert sum(map(is_ready, cluster.pods())) == WORKLOADS * REPLICAS
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, met = parser.parse_args().repeats, True
    with running_cluster(pod_delay=0) as cluster:
        folder, names = cluster.plane.folder, populate(cluster)
        environment = isolated_environment(folder, cluster.plane.kubeconfig())
        (folder / "hosts.ini").write_text("\n".join(names))
        report = folder / "report.json"
        command = ["ansible-playbook", ROOT / "roll-nodes.yml", "--check", "-e", json.dumps({"report": str(report)})]
        cases = {
            "no inventory, batch=10%": ["-e", "batch=10%"],
            "an inventory, batch=10%": ["-e", "batch=10%", "-i", folder / "hosts.ini"],
            "no inventory, batch=4": ["-e", "batch=4"],
        }
        print_heading("plan of 1,000 nodes", "seconds", "requests", "peak MB", "target")
        for title, arguments in cases.items():
            report.unlink(missing_ok=True)
            runs = [run_measured(cluster, [*command, *arguments], environment) for _ in range(repeats)]
            seconds, megabytes = [run.seconds for run in runs], max(run.megabytes for run in runs)
            planned = (
                all(run.succeeded for run in runs) and sum(map(len, json.loads(report.read_text())["batches"])) == NODES
            )
            holds = planned and statistics.median(seconds) <= MOST_SECONDS and megabytes <= MOST_MEGABYTES
            print_row(
                title, median_and_range(seconds), runs[0].requests, round(megabytes), "met" if holds else "MISSED"
            )
            met &= holds
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
