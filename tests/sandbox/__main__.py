"""`make demo` and `make sandbox`."""

import argparse
import contextlib
import shlex
import signal
import subprocess
import sys

from . import manifests
from .binaries import BIN, ROOT
from .cluster import running_cluster
from .environment import isolated_environment

COMMAND = ["ansible-playbook", "roll-nodes.yml", "-e", "batch=20%", "-e", "remediation=examples/pretend-to-patch.yml"]


def populate(cluster):
    cluster.add_nodes(10)
    cluster.deploy(manifests.daemon_set("agent"))
    cluster.deploy(manifests.stateful_set("db", 3))
    cluster.deploy(manifests.deployment("web", 20))
    cluster.protect("web", minAvailable=18)
    print(
        "10 nodes run Deployment web (20 pods, behind a budget that wants 18), "
        "StatefulSet db (3 pods, no budget) and DaemonSet agent.",
        flush=True,
    )


def demo(cluster):
    environment = isolated_environment(cluster.plane.folder, cluster.plane.kubeconfig())

    def show(*command):
        print(f"\n$ {shlex.join(command)}", flush=True)
        return subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL).returncode

    referee = cluster.referee()
    report = ROOT / ".tools" / "demo.json"
    status = show(*COMMAND, "-e", f"report={report.relative_to(ROOT)}")
    referee.catch_up()
    show("kubectl", "get", "nodes", "--label-columns", "noderoll/done")
    print(f"\nMost nodes out at once: {referee.most_out} of 10")
    print(f"Fewest Ready pods: web {referee.fewest_ready['web']} of 20, db {referee.fewest_ready['db']} of 3")
    print(f"\nOpen the report in a browser: {report.with_suffix('.html')}")
    return status


def serve(cluster):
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
    commands = {"demo": demo, "serve": serve}
    parser = argparse.ArgumentParser(prog="python -m tests.sandbox")
    parser.add_argument("command", choices=commands)
    command = commands[parser.parse_args().command]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting a Kubernetes control plane on loopback.", flush=True)
    with running_cluster(pod_delay=1) as cluster:
        populate(cluster)
        return command(cluster)


if __name__ == "__main__":
    sys.exit(main())
