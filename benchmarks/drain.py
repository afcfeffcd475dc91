"""`make bench`: k8s_node_drain beside kubectl and kubernetes.core, over the far link."""

import argparse
import contextlib
import json
import os
import statistics
import sys
from dataclasses import dataclass, replace

from tests.sandbox import manifests
from tests.sandbox.cluster import running_cluster
from tests.sandbox.link import Link

from .measuring import environment_with_peers, median_and_range, print_heading, print_row, run_against

NODE = "node-01"
MOST_OF_KUBECTLS_TIME = 0.30


@dataclass(frozen=True)
class Case:
    title: str
    pods: int
    one_at_a_time: bool = False
    pods_elsewhere: int = 0
    most_requests: int = 0  # Where there is a target, the peers run too.


CASES = [
    Case("10 pods, one-at-a-time budget", 10, one_at_a_time=True, most_requests=40),
    Case("110 pods, no budget", 110, most_requests=130),
    Case("10 pods, none on other nodes", 10),
    Case("10 pods, 2,000 on other nodes", 10, pods_elsewhere=2000),
]


def commands(folder):
    def playbook(module, **options):
        file = folder / f"{module}.json"
        play = {"hosts": "localhost", "gather_facts": False, "tasks": [{module: {"name": NODE, **options}}]}
        file.write_text(json.dumps([play]))
        return ["ansible-playbook", file]

    return {
        "noderoll": playbook("noderoll.core.k8s_node_drain"),
        "kubectl": ["kubectl", "drain", NODE, "--ignore-daemonsets", "--timeout=300s"],
        "kubernetes.core": playbook("kubernetes.core.k8s_drain", delete_options={"wait_timeout": 300, "wait_sleep": 1}),
    }


def arrange(cluster, case):
    cluster.reset()
    cluster.kubelets.delay = 0
    cluster.add_nodes(1)
    cluster.deploy(manifests.deployment("web", case.pods))
    cluster.add_nodes(10, role="spare")
    if case.one_at_a_time:
        cluster.protect("web", maxUnavailable=1)
    if case.pods_elsewhere:
        cluster.deploy(manifests.deployment("crowd", case.pods_elsewhere, nodeSelector={"role": "spare"}))
    cluster.kubelets.delay = 1


def measure(cluster, case, command, environment):
    arrange(cluster, case)
    run = run_against(cluster, command, environment)
    return replace(run, succeeded=run.succeeded and not cluster.pods(node=NODE))


def run_case(cluster, case, tools, environment, repeats):
    """Print a row for each tool, and return whether the targets hold."""
    times, requests = {}, {}
    for tool in tools if case.most_requests else ["noderoll"]:
        runs = [measure(cluster, case, tools[tool], environment) for _ in range(repeats)]
        if not all(run.succeeded for run in runs):
            print_row(case.title, tool, "did not drain", "", "")
            continue
        seconds = [run.seconds for run in runs]
        times[tool], requests[tool] = statistics.median(seconds), max(run.requests for run in runs)
        print_row(
            case.title, tool, median_and_range(seconds), requests[tool], round(max(run.megabytes for run in runs))
        )
    if not case.most_requests or not times.keys() >= {"noderoll", "kubectl"}:
        return not case.most_requests and "noderoll" in times
    ratio = times["noderoll"] / times["kubectl"]
    met = ratio <= MOST_OF_KUBECTLS_TIME and requests["noderoll"] <= case.most_requests
    target = f"target {'met' if met else 'MISSED'} | {ratio:.2f} of kubectl's, at most {MOST_OF_KUBECTLS_TIME:.2f}"
    print_row(case.title, target, f"at most {case.most_requests}", "")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with running_cluster(pod_delay=1) as cluster, contextlib.closing(Link(cluster.plane)) as link:
        environment = {**environment_with_peers(cluster), "KUBECONFIG": str(link.kubeconfig)}
        tools = commands(cluster.plane.folder)
        print(
            f"{os.cpu_count()} cores. Of {repeats} runs: the median time and its range, the most requests and memory."
        )
        print_heading("case", "tool", "seconds", "requests", "peak MB")
        results = [run_case(cluster, case, tools, environment, repeats) for case in CASES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
