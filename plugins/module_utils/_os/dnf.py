"""Asks dnf what an upgrade would do."""

import re
from collections import defaultdict

from .system import HostError, Update, failure, run

# Fedora passes over a repository that is down, and would then find nothing to do.
_STRICT = ("--setopt=skip_if_unavailable=False", "--setopt=*.skip_if_unavailable=False")


class Dnf:
    locks = (
        "/var/cache/dnf/metadata_lock.pid",
        "/var/cache/dnf/download_lock.pid",
        "/var/lib/dnf/rpmdb_lock.pid",
        "/var/lib/rpm/.rpm.lock",
    )

    def __init__(self, only_security: bool, exclude: "list[str]") -> None:
        self._kind = ["--security"] if only_security else []
        self._upgrade = ["dnf", "upgrade", "--nobest", *self._kind, *(f"--exclude={pattern}" for pattern in exclude)]
        self.environment: dict[str, str] = {}

    def refresh(self) -> None:
        run("dnf", "makecache", "--refresh", "--assumeyes", *_STRICT)

    def installed(self) -> "dict[str, str]":
        versions = defaultdict(set)  # There may be several kernels.
        for line in run("rpm", "--query", "--all", "--queryformat=%{NAME} %{EVR}\n").stdout.splitlines():
            name, version = line.split()
            versions[name].add(version)
        return {name: " ".join(sorted(each)) for name, each in versions.items() if name != "gpg-pubkey"}

    def survey(self, installed: "dict[str, str]") -> "tuple[list[Update], list[str]]":
        """Return what would be installed, and the names of all that have an update of the wanted kind."""
        done = run(*self._upgrade, "--assumeno", may_exit=(0, 1))
        pending = [Update(name, installed.get(name, ""), version) for name, version in parse_transaction(done.stdout)]
        if done.returncode and not pending:
            raise failure(done)
        return pending, run("dnf", "repoquery", "-q", "--upgrades", *self._kind, "--qf=%{name}\n").stdout.split()

    def download(self) -> None:
        run(*self._upgrade, "--assumeyes", "--downloadonly")

    def is_interrupted(self) -> bool:
        return False

    def needs_reboot(self) -> bool:
        done = run("dnf", "needs-restarting", "-r", may_exit=(0, 1, 2))
        # It exits with 1 too if it is not installed.
        if done.returncode and "Reboot is required" not in done.stdout:
            raise HostError(f"{failure(done)}. It tells if a reboot is due, and comes with dnf-plugins-core")
        return bool(done.returncode)


def parse_transaction(text: str) -> "list[tuple[str, str]]":
    """Each package that would be installed, with its version. A long row takes two lines."""
    sections = re.findall(r"^(?:Upgrading|Installing).*:\n((?: .*\n)+)", text, re.MULTILINE)
    return re.findall(r"^ (\S+)\s+\S+\s+(?:0:)?(\S+)\s+\S+\s+[\d.]+ ", "".join(sections), re.MULTILINE)
