"""Runs a command against the sandbox, and measures it."""

import subprocess
import sys
import time
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small parent stands between.
REPORT_PEAK = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as file:
    file.write(str(usage.ru_maxrss))
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Measure:
    seconds: float
    requests: int
    megabytes: float
    succeeded: bool


def run_measured(cluster, command, environment):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    peak = cluster.plane.folder / "peak"
    cluster.forget_requests()
    started = time.monotonic()
    done = subprocess.run([sys.executable, "-S", "-c", REPORT_PEAK, peak, *command], env=environment, **quiet)
    seconds = time.monotonic() - started
    return Measure(seconds, len(cluster.requests()), int(peak.read_text()) / 1024, done.returncode == 0)
