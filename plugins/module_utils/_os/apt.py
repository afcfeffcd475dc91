"""Asks apt what an upgrade would do.

Packages are held back by pins in a file that only our own calls read. A hold by apt-mark would outlast a killed run.
"""

import fnmatch
import glob
import os
import re
from typing import NamedTuple

from .system import SCRATCH, HostError, Update, booted_at, failure, read, run

_CONFIG = SCRATCH / "apt.conf"
_PINS = SCRATCH / "preferences"
_UPGRADE = ("apt-get", "upgrade", "--with-new-pkgs", "--yes")  # As the apt module's `safe`, which removes nothing.
_ABOVE_ANY_OTHER_PIN = 10000


class Offer(NamedTuple):
    installed: str
    security: str  # The newest version from a security suite that apt may install, if there is one.


class Apt:
    locks = (
        "/var/lib/dpkg/lock-frontend",
        "/var/lib/dpkg/lock",
        "/var/lib/apt/lists/lock",
        "/var/cache/apt/archives/lock",
    )

    def __init__(self, only_security: bool, exclude: "list[str]") -> None:
        self._only_security = only_security
        self._exclude = exclude
        self.environment = {"APT_CONFIG": str(_CONFIG)}

    def refresh(self) -> None:
        # apt takes a mirror that is down for a mere warning, and would then find nothing to do.
        done = run("apt-get", "update", "--quiet")
        if "Failed to fetch" in done.stderr:
            raise failure(done)

    def installed(self) -> "dict[str, str]":
        native = ":" + run("dpkg", "--print-architecture").stdout.strip()
        listed = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${binary:Package} ${Version}\n").stdout
        rows = (line.split() for line in listed.splitlines() if not line.startswith(("not-installed", "config-files")))
        return {name.replace(native, ""): version for _status, name, version in rows}

    def survey(self, installed: "dict[str, str]") -> "tuple[list[Update], list[str]]":
        """Return what would be installed, and the names of all that have an update of the wanted kind."""
        offers = parse_policy(run("apt-cache", "policy", *installed).stdout)
        pins = [(pattern, "*", -1) for pattern in self._exclude]
        if self._only_security:
            pins += [(name, each.security or each.installed, _ABOVE_ANY_OTHER_PIN) for name, each in offers.items()]
        stanzas = "".join("Package: {}\nPin: version {}\nPin-Priority: {}\n\n".format(*pin) for pin in pins)
        _PINS.write_text(stanzas + read("/etc/apt/preferences") + "\n", encoding="utf-8")
        _CONFIG.write_text(f'Dir::Etc::Preferences "{_PINS}";\n')

        pending = parse_simulation(run(*_UPGRADE, "--simulate", APT_CONFIG=str(_CONFIG)).stdout)
        for update in pending:
            if any(fnmatch.fnmatchcase(update.name.partition(":")[0], pattern) for pattern in self._exclude):
                raise HostError(f"would upgrade {update.name} despite our pin. Hold it with apt-mark")
        return pending, [name for name, each in offers.items() if each.security or not self._only_security]

    def download(self) -> None:
        run(*_UPGRADE, "--download-only", APT_CONFIG=str(_CONFIG))

    def is_interrupted(self) -> bool:
        states = run("dpkg-query", "--show", "--showformat=${db:Status-Status}\n").stdout.split()
        unconfigured = {"unpacked", "half-configured", "triggers-awaited", "triggers-pending"}
        return bool(glob.glob("/var/lib/dpkg/updates/[0-9]*") or unconfigured.intersection(states))

    def needs_reboot(self) -> bool:
        # Debian itself leaves the file only where unattended-upgrades is installed.
        has_new_kernel = any(os.lstat(image).st_ctime > booted_at() for image in glob.glob("/boot/vmlinu[xz]-*"))
        return has_new_kernel or os.path.exists("/run/reboot-required")


def parse_policy(text: str) -> "dict[str, Offer]":
    """The packages that have an update."""
    offers = {}
    heading = r"^(\S+):\n  Installed: (\S+)\n  Candidate: (\S+)\n"
    for name, installed, candidate, table in re.findall(heading + r"((?: .*\n)*)", text, re.MULTILINE):
        # Newest first, each with its priority and its sources.
        rows = re.findall(r"^ [ *]{3} (\S+) (-?\d+).*\n((?: {6}.*\n)*)", table, re.MULTILINE)
        versions = [row[0] for row in rows]
        if candidate != installed and {candidate, installed} <= set(versions):
            newer = rows[versions.index(candidate) : versions.index(installed)]
            secure = (row[0] for row in newer if int(row[1]) > 0 and re.search(r" \S+(-security|/updates)/", row[2]))
            offers[name] = Offer(installed, next(secure, ""))
    return offers


def parse_simulation(text: str) -> "list[Update]":
    return [Update(*fields) for fields in re.findall(r"^Inst (\S+) (?:\[(\S+)\] )?\((\S+)", text, re.MULTILINE)]
