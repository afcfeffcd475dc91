"""Puts os_patch's result into words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import counted, listing


def describe_pending(result: Mapping[str, Any], most: int = 10) -> str:
    names = [update["name"] for update in result["pending"]]
    parts = [
        f"{counted(len(names), 'update')} ({listing(names, most)})" if names else "",
        _reboot_due(result),
    ]
    held_back = f"; held back: {listing(result['held_back'], most)}" if result["held_back"] else ""
    return (", ".join(filter(None, parts)) or "nothing pending") + held_back


def describe_done(result: Mapping[str, Any]) -> str:
    before = result["kernel_before"]
    after = result["kernel_after"]
    parts = [
        f"{counted(len(result['packages']), 'package')} changed" if result["packages"] else "",
        "rebooted" if result["rebooted"] else _reboot_due(result),
        f"kernel {before}" if after == before else f"kernel {before} -> {after}",
    ]
    return ", ".join(filter(None, parts))


def _reboot_due(result: Mapping[str, Any]) -> str:
    return "needs a reboot" if result["reboot_required"] else ""
