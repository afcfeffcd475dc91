"""Puts os_patch's result into words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import counted, listing


def describe_pending(result: Mapping[str, Any], most: int = 10) -> str:
    names = [update["name"] for update in result["pending"]]
    parts = [
        f"{counted(len(names), 'update')} ({listing(names, most)})" * bool(names),
        "needs a reboot" * result["reboot_required"],
    ]
    held_back = f"; held back: {listing(result['held_back'], most)}" * bool(result["held_back"])
    return (", ".join(filter(None, parts)) or "nothing pending") + held_back


def describe_done(result: Mapping[str, Any]) -> str:
    before, after = result["kernel_before"], result["kernel_after"]
    parts = [
        f"{counted(len(result['packages']), 'package')} changed" * bool(result["packages"]),
        "rebooted" if result["rebooted"] else "needs a reboot" * result["reboot_required"],
        f"kernel {before}" + f" -> {after}" * (after != before),
    ]
    return ", ".join(filter(None, parts))
