"""What is the same on every Linux host: its identity, its commands and their locks."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

BOOT_ID = "/proc/sys/kernel/random/boot_id"
# The first of these that exists tells how a host of its family is patched.
MARKERS = ("/run/ostree-booted", "/usr/bin/dnf5", "/usr/bin/dnf", "/usr/bin/apt-get")
# Gone at the next boot, and read by nothing unless a task points to it.
SCRATCH = Path("/run/noderoll-os-patch")
_FAMILIES = {"debian": ("apt-get",), "ubuntu": ("apt-get",), "fedora": ("dnf5", "dnf"), "rhel": ("dnf5", "dnf")}
_MANAGERS = {"apt-get": "apt", "dnf": "dnf4", "dnf5": "dnf5"}
_MOST_ERROR_LINES = 5
_ROUNDING_SECONDS = 2  # The kernel rounds both of its figures down.


class HostError(Exception):
    """Its text continues a sentence that begins with the host."""


class Locked(Exception):
    """Its text is the lock's path."""


class Update(NamedTuple):
    name: str
    before: str  # Empty for a package that is new.
    after: str


def choose_manager(os_release: str, markers: "list[str]") -> str:
    fields = {key: value.strip("\"'\r ") for key, value in re.findall(r"^(\w+)=(.*)$", os_release, re.MULTILINE)}
    kin = [fields.get("ID", ""), *fields.get("ID_LIKE", "").split()]
    programs = [program for name in kin for program in _FAMILIES.get(name, ()) if "/usr/bin/" + program in markers]
    if not programs or MARKERS[0] in markers:
        name = fields.get("PRETTY_NAME") or fields.get("ID") or "an unknown OS"
        raise HostError(f"runs {name}, which os_patch cannot serve: it needs apt or dnf. Use tasks of your own there")
    return _MANAGERS[programs[0]]


def find_manager() -> str:
    return choose_manager(read("/etc/os-release"), [path for path in MARKERS if os.path.exists(path)])


def read(path: "str | Path") -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except FileNotFoundError:
        return ""


def booted_at() -> float:
    """Just after the first process began, which holds for a system container too."""
    kernel_start = next(line.split()[1] for line in read("/proc/stat").splitlines() if line.startswith("btime"))
    ticks = read("/proc/1/stat").rpartition(")")[2].split()[19]
    return int(kernel_start) + int(ticks) / os.sysconf("SC_CLK_TCK") + _ROUNDING_SECONDS


def run(*command: str, may_exit: "tuple[int, ...]" = (0,), **environment: str) -> "subprocess.CompletedProcess[str]":
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    variables = {**os.environ, "LC_ALL": "C", "LANGUAGE": "C", **environment}
    done = subprocess.run(command, env=variables, encoding="utf-8", errors="replace", check=False, **streams)
    if done.returncode not in may_exit:
        raise failure(done)
    return done


def failure(done: "subprocess.CompletedProcess[str]") -> Exception:
    # Another process may take a lock between our look and our command.
    taken = re.search(r"Could not get lock (\S+?)\.?\s", done.stderr)
    if taken:
        return Locked(taken.group(1))
    words = " ".join((done.stderr or done.stdout).strip().splitlines()[-_MOST_ERROR_LINES:])
    words = re.sub(r"(?<=://)[^/\s]+@", "", words)  # A repository's login.
    return HostError(f"could not run {' '.join(done.args[:2])}: {words.rstrip('.')}")


def require_unlocked(paths: "tuple[str, ...]") -> None:
    for path in filter(os.path.exists, paths):
        if _is_held(path):
            raise Locked(path)


def _is_held(path: str) -> bool:
    if path.endswith(".pid"):
        return read(path).isdigit() and os.path.exists("/proc/" + read(path))
    with open(path, "rb") as file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return True
    return False
