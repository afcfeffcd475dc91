"""Runs `exec` on the controller."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

from ...module_utils._operation import Result
from ...module_utils._values import format_duration

_OUTPUT_BYTES = 64 * 1024
_TERMINATION_SECONDS = 5


def run_command(command: str, environment: Mapping[str, str], timeout: float) -> Result:
    # Files, because a pipe would stay open for as long as a child that the command left running.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            ["/bin/sh", "-c", command],
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            with _passing_on_signals(process):
                status = process.wait(timeout)
            problem = f"exec exited with status {status}." if status else ""
        except subprocess.TimeoutExpired:
            _end(process)
            problem = f"exec was ended after its timeout of {format_duration(timeout)}."
        result = {"changed": True, "rc": process.returncode, "stdout": _tail(stdout), "stderr": _tail(stderr)}
    return {**result, "failed": True, "msg": problem} if problem else result


@contextlib.contextmanager
def _passing_on_signals(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """The command has a process group of its own, which Ctrl-C would not reach."""

    def pass_on(number: int, _frame: Any) -> None:
        _signal_group(process, number)
        signal.signal(number, before[number])
        signal.raise_signal(number)

    before: dict[int, Any] = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _end(process: subprocess.Popen[bytes]) -> None:
    _signal_group(process, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_TERMINATION_SECONDS)
    _signal_group(process, signal.SIGKILL)
    process.wait()


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
    return output.read().decode(errors="replace").rstrip("\n")
