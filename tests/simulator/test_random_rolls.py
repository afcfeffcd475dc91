"""Seeded random rolls keep the five promises. Each runs in a process of its own kind, which fixes the order of sets."""

import os
import subprocess
import sys

import pytest

from tests.conda import ROOT

ROLLS, PARTS = 2000, 4

# One worker plays them all, on the CPU that the others leave while they wait for the sandbox.
pytestmark = pytest.mark.xdist_group("random")


def simulate(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tests.simulator", "--jobs", "1", *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": "collections", "PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("first_seed", range(0, ROLLS, ROLLS // PARTS))
def test_no_roll_breaks_a_promise(first_seed):
    done = simulate("--seed", first_seed, "--rolls", ROLLS // PARTS)

    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("guard", "fault", "finding"),
    [
        ("count a second cordon", "cordons again", "are out, and batch is"),
        ("look at other locks", "other lock", "of the control plane are out together"),
        ("look at other locks", "other lock", "above max_unavailable"),
        ("look at other locks", "other lock", "despite keep_one"),
        ("confirm the lock", "sleep", "without the lock"),
        ("confirm an empty node", "sees a peer uncordoned", "is remediated while it is in service"),
        ("watch the cordon", "uncordon in a drain", "is evicted from a node that is in service"),
        ("notice an outage", "uncordon in an outage", "is evicted from a node that is in service"),
        ("look again", "uncordon in an outage", "is remediated while it is in service"),
        ("keep own deadlines", "task timeout", "task timeout cut the step"),
        ("remember deleted Nodes", "deletes the Node and fails", "exceed max_fail"),
        ("know a Node again", "registers again and is killed", "cut off"),
        ("await a sign of life", "kills the kubelet", "returned with no sign of life"),
    ],
)
def test_without_its_guard_each_fault_is_found(guard, fault, finding):
    done = simulate("--without", guard, "--faults", fault, "--rolls", 300, "--until", finding)

    assert (done.returncode, finding in done.stdout) == (1, True), done.stdout + done.stderr
