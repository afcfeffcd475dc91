"""Whether a run continues the stored roll, starts another, or is refused."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._errors import listing
from ...module_utils._model.record import Record, Status
from ...module_utils._model.selectors import parse_selector
from ...module_utils._settings.declared import REPLACE
from ...module_utils._values import parse_list
from .._role.notes import Run
from .advice import YOURS, abort_command, same_command

_SLOW_HASH_ROUNDS = 50_000


def describe_wish(run: Run, commands: Sequence[str], limit: str, play_hosts: str) -> Record:
    """The record of the roll that this run asks for, were it a new one."""
    given, settings = run.given, run.settings
    # The command may hold a secret, so only a slow and short digest of it is stored.
    fingerprint = hashlib.pbkdf2_hmac("sha256", "\0".join(commands).encode(), b"noderoll", _SLOW_HASH_ROUNDS, 4).hex()
    target = ",".join(map(str, parse_list(given.get("target"))))
    selection = {
        "target": "" if target == "all" else target,
        "selector": str(given["selector"]).strip()
        if isinstance(given.get("selector"), str)
        else str(settings.selector),
        "node_filter": str(given.get("node_filter", "")).strip(),
        "replace_all": "true" * settings.replace_all,
        **{name: str(getattr(settings, name)) if name in given else "" for name in ("success_label", "fail_label")},
    }
    names = [*run.work.names, *[REPLACE] * settings.terms.replaces]
    work = {"remediation": ",".join(names), "exec": fingerprint if "exec" in given else ""}
    return Record(run.roll_id, work, selection, limit, play_hosts)


def differences(stored: Record, wish: Record) -> dict[str, Any]:
    """What the stored roll has, of the settings in which the two differ."""
    theirs, ours = {**stored.work, **stored.selection}, {**wish.work, **wish.selection}
    return {
        name: theirs.get(name, "")
        for name in ours
        if _meaning(name, theirs.get(name, "")) != _meaning(name, ours[name])
    }


def _meaning(name: str, value: str) -> Any:
    return set(parse_selector(value).requirements) if name == "selector" else value


def continues(stored: Record, wish: Record, is_named: bool, retry_failed: bool) -> bool:
    if differences(stored, wish):
        return False
    if is_named:
        return stored.roll_id == wish.roll_id
    return not stored.is_closed or (retry_failed and stored.status == Status.FINISHED and bool(stored.troubled))


def is_narrowed(stored: Record, wish: Record) -> bool:
    return not stored.is_closed and (wish.limit not in ("", stored.limit) or wish.play_hosts != stored.play_hosts)


def resumed(stored: Record, wish: Record) -> Record:
    scope = stored if is_narrowed(stored, wish) else wish
    return replace(stored, limit=scope.limit, play_hosts=scope.play_hosts, status=Status.RUNNING.value, reason="")


def refusal(run: Run, stored: Record, wish: Record, is_widened: bool) -> str:
    """Why a run that does not continue the stored roll may not start another."""
    changes = differences(stored, wish)
    if stored.is_closed:
        if stored.roll_id != wish.roll_id or not changes.keys() & wish.work.keys():
            return ""
        return (
            f"The roll_id {stored.roll_id} belongs to the last roll, which had another remediation "
            f"({describe_work(stored)}). Its finished nodes would be passed over. Choose another roll_id."
        )
    if "roll_id" in run.given and stored.roll_id != wish.roll_id:
        changes["roll_id"] = stored.roll_id
    typed = {name: YOURS if name == "exec" and value else value for name, value in changes.items()}
    return (
        f"The roll {stored.roll_id} ({describe_work(stored)}), begun at {stored.started}, is unfinished, "
        f"and this run differs from it in {listing([*changes, *['--limit'] * is_widened])}.\n"
        f"To continue it: {same_command(run, stored.limit if is_widened else None, **typed)}\n"
        f"To end it: {abort_command(run)}"
    )


def describe_work(record: Record) -> str:
    parts = (record.work.get("remediation"), "exec" if record.work.get("exec") else "")
    return ",".join(filter(None, parts)) or "a rehearsal"
