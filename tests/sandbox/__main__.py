"""`make demo`, `make demo-aws` and `make sandbox`."""

import argparse
import contextlib
import shlex
import signal
import subprocess
import sys

from tests.cloud.front import Aws
from tests.cloud.moto_server import running_moto
from tests.conda import ROOT

from . import manifests, realistic
from .binaries import BIN
from .cluster import running_cluster
from .environment import isolated_environment

COMMAND = ["ansible-playbook", "roll-nodes.yml", "-e", "batch=20%"]


def populate(cluster):
    cluster.deploy(manifests.daemon_set("agent"))
    cluster.deploy(manifests.stateful_set("db", 3))
    cluster.deploy(manifests.deployment("web", 20))
    cluster.protect("web", minAvailable=18)
    print(
        f"{len(cluster.nodes())} nodes run Deployment web (20 pods, behind a budget that wants 18), "
        "StatefulSet db (3 pods, no budget) and DaemonSet agent.",
        flush=True,
    )


def show_roll(cluster, command, column, findings, **variables):
    """`findings` is given the referee, and returns what else to say."""
    environment = {**isolated_environment(cluster.plane.folder, cluster.plane.kubeconfig()), **variables}

    def show(*command):
        print(f"\n$ {shlex.join(command)}", flush=True)
        return subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL).returncode

    referee = cluster.referee()
    report = ROOT / ".tools" / "demo.json"
    status = show(*command, "-e", f"report={report.relative_to(ROOT)}")
    referee.catch_up()
    show("kubectl", "get", "nodes", "--label-columns", column)
    print(f"\n{findings(referee)}")
    fewest = (f"{app} {referee.fewest_ready[app]} of {len(cluster.pods(app))}" for app in ("web", "db"))
    print(f"Fewest Ready pods: {', '.join(fewest)}")
    print(f"\nOpen the report in a browser: {report.with_suffix('.html')}")
    return status


def build_realistic(cluster):
    realistic.build(cluster)
    print(
        f"3 control-plane nodes and {realistic.WORKERS} workers, in 3 zones, run Calico, CoreDNS and a metrics server. "
        "Deployment web and StatefulSet db are spread over the zones, and have budgets. "
        "Stand-ins for Rook and CloudNativePG run Ceph and two databases.",
        flush=True,
    )


def demo(cluster):
    build_realistic(cluster)
    return show_roll(
        cluster, COMMAND, "noderoll/done", lambda referee: f"Most nodes out at once: {referee.most_out} of 10"
    )


def demo_aws(cluster):
    with running_moto() as moto, contextlib.closing(Aws(moto, cluster)) as aws:
        group = aws.add_group("workers", 6, zones="abc").publish()
        print("A simulated Auto Scaling group has 6 instances in 3 zones, and a new version of its launch template.")
        populate(cluster)

        def findings(_referee):
            sizes, suspended, tags = group.settings
            return (
                f"Template versions: {group.versions}. Instances at most: {group.most_desired}. "
                f"Nodes at least: {group.fewest_nodes}.\n"
                f"Min, desired and max: {sizes}. Processes suspended: {len(suspended)}. Tags: {len(tags)}.\n"
                f"Terminations with pods, or of AWS's own choice: {len(aws.fouls())}"
            )

        command = [*COMMAND[:2], "-e", "batch=2", "-e", "remediation=replace"]
        return show_roll(cluster, command, "topology.kubernetes.io/zone", findings, **aws.environment)


def serve(cluster):
    build_realistic(cluster)
    tools = shlex.quote(f"{ROOT / '.tools/venv/bin'}:{BIN}")
    print(
        "\nIn another terminal, in this folder:\n\n"
        f'  export KUBECONFIG={shlex.quote(str(cluster.plane.kubeconfig()))} PATH={tools}:"$PATH"\n'
        f"  {shlex.join(COMMAND)}\n\n"
        "Ctrl-C stops the sandbox.",
        flush=True,
    )
    with contextlib.suppress(KeyboardInterrupt):
        signal.pause()
    return 0


def main():
    commands = {"demo": demo, "demo-aws": demo_aws, "serve": serve}
    parser = argparse.ArgumentParser(prog="python -m tests.sandbox")
    parser.add_argument("command", choices=commands)
    command = commands[parser.parse_args().command]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting a Kubernetes control plane on loopback.", flush=True)
    with running_cluster(pod_delay=1) as cluster:
        return command(cluster)


if __name__ == "__main__":
    sys.exit(main())
