"""Runs a command against the sandbox, and measures it."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from tests.conda import ROOT
from tests.integration.runner import family
from tests.sandbox.environment import isolated_environment

# A child's peak memory starts at its parent's, so a small parent stands between.
REPORT_USAGE = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as file:
    print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=file)
sys.exit(status != 0)
"""
_SAMPLE_SECONDS = 1


@dataclass(frozen=True)
class Measure:
    seconds: float
    cpu_seconds: float
    megabytes: float  # Of the largest process.
    all_megabytes: float  # Of all its processes together, which share most of their pages.
    succeeded: bool
    requests: int = 0


def environment_with_peers(cluster):
    folder = cluster.plane.folder
    (folder / "venv").symlink_to(sys.prefix)  # Ansible cannot run a module with a Python whose path has a space.
    return {
        **isolated_environment(folder, cluster.plane.kubeconfig()),
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(ROOT / "collections"), str(ROOT / ".tools/peers")]),
        "ANSIBLE_PYTHON_INTERPRETER": str(folder / "venv/bin/python"),
    }


def run_against(cluster, command, environment):
    cluster.forget_requests()
    return replace(run_measured(command, environment), requests=len(cluster.requests()))


def run_measured(command, environment):
    """The command's output is kept in .tools/bench.log, until the next one."""
    usage, kilobytes = ROOT / ".tools" / "bench.usage", 0
    started = time.monotonic()
    with open(ROOT / ".tools" / "bench.log", "w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", REPORT_USAGE, usage, *command], env=environment, **streams
        )
    while process.returncode is None:
        try:
            process.wait(_SAMPLE_SECONDS)
        except subprocess.TimeoutExpired:
            kilobytes = max(kilobytes, sum(map(_proportional_kilobytes, family(process.pid))))
    seconds = time.monotonic() - started
    peak, cpu = map(float, usage.read_text().split())
    return Measure(seconds, cpu, peak / 1024, kilobytes / 1024, process.returncode == 0)


def _proportional_kilobytes(pid):
    with contextlib.suppress(OSError, TypeError):
        return int(re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)[1])
    return 0


def median_and_range(values):
    return f"{statistics.median(values):.1f} ({min(values):.1f}-{max(values):.1f})"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
