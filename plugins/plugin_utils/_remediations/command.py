"""Runs `exec` on the controller."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

_OUTPUT_BYTES = 64 * 1024
_TERMINATION_SECONDS = 5
# The command has a process group of its own, which neither Ctrl-C nor kill -9 would reach. This ends the group when
# its input closes without a line, as it does however the worker dies.
_WATCHER = f'read -r _ || {{ kill -s TERM -- "-$1" && sleep {_TERMINATION_SECONDS} && kill -s KILL -- "-$1"; }}'


@dataclass(frozen=True)
class Completed:
    rc: int | None  # None if it ran out of time.
    stdout: str
    stderr: str


def run_command(command: str, environment: Mapping[str, str], timeout: float) -> Completed:
    # Files, because a pipe would stay open for as long as a child that the command left running.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = _shell(command, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        watcher = _shell(_WATCHER, "sh", str(process.pid), stdin=subprocess.PIPE, stdout=stdout, stderr=stdout)
        try:
            status: int | None = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
            _end(process)
        watcher.communicate(b"\n")
        return Completed(status, _tail(stdout), _tail(stderr))


def _shell(*arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(["/bin/sh", "-c", *arguments], start_new_session=True, **options)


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
