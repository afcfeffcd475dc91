"""What the role os_patch learns from a host. Ansible's own modules do the installing and the rebooting."""

import json
import os
import time
from typing import Any

from .apt import Apt
from .dnf import Dnf
from .system import BOOT_ID, SCRATCH, HostError, Update, find_manager, read, require_unlocked

_DOWNLOADED = SCRATCH / "downloaded"
_INSTALLED = SCRATCH / "installed.json"
_FRESH_SECONDS = 3600


def take_step(step: str, updates: str, exclude: "list[str]", controller: str) -> "dict[str, Any]":
    """`controller` is the boot ID of the machine that runs Ansible."""
    found: dict[str, Any] = {"boot_id": read(BOOT_ID), "kernel": read("/proc/sys/kernel/osrelease")}
    if found["boot_id"] == controller:
        raise HostError("is the machine that runs this playbook, and is not patched or rebooted from itself")
    if os.geteuid():
        raise HostError("is not reached as root. Allow `become`, or log in as root")
    if step == "identify":
        return found
    found["manager"] = find_manager()
    manager = (Apt if found["manager"] == "apt" else Dnf)(updates == "security", exclude)
    if step == "review":
        found["packages"] = _as_result(compare(json.loads(read(_INSTALLED)), manager.installed()))
    elif updates != "none":
        found.update(_survey(step, manager))
    return {**found, "reboot_required": manager.needs_reboot()}


def _survey(step: str, manager: "Apt | Dnf") -> "dict[str, Any]":
    require_unlocked(manager.locks)
    SCRATCH.mkdir(exist_ok=True)
    # A node that is out installs what it downloaded, whatever has become of the mirror since.
    if step != "begin" or not _DOWNLOADED.exists() or time.time() - _DOWNLOADED.stat().st_mtime > _FRESH_SECONDS:
        manager.refresh()
    installed = manager.installed()
    is_interrupted = manager.is_interrupted()
    pending, offered = manager.survey(installed)
    if step == "download" and pending and not is_interrupted:
        manager.download()
        _DOWNLOADED.touch()
    if step == "begin":
        _INSTALLED.write_text(json.dumps(installed))
        if _DOWNLOADED.exists():
            _DOWNLOADED.unlink()
    return {
        "pending": _as_result(pending),
        "held_back": sorted(set(offered) - {update.name for update in pending}),
        "is_interrupted": is_interrupted,
        "environment": manager.environment,
    }


def compare(before: "dict[str, str]", after: "dict[str, str]") -> "list[Update]":
    updates = (Update(name, before.get(name, ""), after.get(name, "")) for name in {*before, *after})
    return [update for update in updates if update.before != update.after]


def _as_result(updates: "list[Update]") -> "list[dict[str, str]]":
    return [dict(update._asdict()) for update in sorted(set(updates))]
