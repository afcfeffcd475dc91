"""`make bench`: the whole `--check` run on a cluster at Kubernetes' limit."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from tests.conda import ROOT
from tests.sandbox.environment import isolated_environment

from .measuring import print_heading, print_row, run_measured
from .replay import Replay

MOST_SECONDS, MOST_MEGABYTES = 90, 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    arguments, met = parser.parse_args(), True
    with Replay(arguments.nodes, arguments.pods) as server, tempfile.TemporaryDirectory() as name:
        folder, report = Path(name), Path(name, "report.json")
        login = {"K8S_AUTH_HOST": server.url, "K8S_AUTH_API_KEY": "replayed"}
        environment = {**isolated_environment(folder, folder / "none"), **login}
        command = ["ansible-playbook", ROOT / "roll-nodes.yml", "--check", "-e", json.dumps({"report": str(report)})]
        size = server.sizes["pods"] / arguments.pods / 1000
        title = f"plan of {arguments.nodes:,} nodes and {arguments.pods:,} pods of {size:.1f} KB"
        print_heading(title, "seconds", "requests", "peak MB", "target")
        for batch in ("batch=10%", "batch=4"):
            report.unlink(missing_ok=True)
            server.served = 0
            run = run_measured([*command, "-e", batch], environment)
            planned = sum(map(len, json.loads(report.read_text())["batches"])) if run.succeeded else 0
            holds = planned == arguments.nodes and run.seconds <= MOST_SECONDS and run.all_megabytes <= MOST_MEGABYTES
            cells = f"{run.seconds:.0f}", server.served, round(run.all_megabytes), "met" if holds else "MISSED"
            print_row(f"`{batch}`", *cells)
            met &= holds
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
