"""The commands that the operator should type next."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import context
from ansible.parsing.splitter import parse_kv
from ansible.parsing.utils.yaml import from_yaml

from ...module_utils._roll.settings import DEFAULTS, LONG_ONLY, PREFIX
from .._in_process import plain
from .scratch import Run

YOURS = "..."  # Stands for a value that may hold a secret.
_ONCE_ONLY = ("take_over", "retry_failed", "accept_damage")
_SWITCHES = {
    "check": "--check",
    "diff": "--diff",
    "become": "--become",
    "become_ask_pass": "-K",
    "ask_pass": "-k",
    "ask_vault_pass": "--ask-vault-pass",
}
_OPTIONS = {
    "remote_user": "-u",
    "private_key_file": "--private-key",
    "vault_password_files": "--vault-password-file",
    "vault_ids": "--vault-id",
    "tags": "--tags",
    "skip_tags": "--skip-tags",
}


def flag(run: Run, name: str, value: Any) -> str:
    # An empty short name would leave a long one in force.
    is_short = run.from_playbook and name not in LONG_ONLY and value != ""
    return _extra_var(name if is_short else PREFIX + name, value)


def same_command(run: Run, limit: str | None = None, **changes: Any) -> str:
    words = ["ansible-playbook", *map(shlex.quote, context.CLIARGS.get("args", ())), *_inventory()]
    if limit := context.CLIARGS.get("subset") if limit is None else limit:
        words.append(f"--limit {shlex.quote(limit)}")
    for name, option in _OPTIONS.items():
        given = context.CLIARGS.get(name) or ()
        words += [
            f"{option} {shlex.quote(each)}" for each in ([given] if isinstance(given, str) else given) if each != "all"
        ]
    words += [switch for name, switch in _SWITCHES.items() if context.CLIARGS.get(name)]
    words += _extra_vars(without={*changes, *_ONCE_ONLY})
    return " ".join([*words, *(flag(run, name, value) for name, value in changes.items() if value is not None)])


def abort_command(run: Run, release: str = "") -> str:
    words = ["ansible-playbook noderoll.core.roll_abort", *(_inventory() if "api_host" in run.given else ())]
    words += [flag(run, name, value) for name, value in run.location.items()]
    return " ".join([*words, *[_extra_var("release", release)] * bool(release)])


def _inventory() -> list[str]:
    was_typed = any(word.startswith(("-i", "--inventory")) for word in sys.argv)
    return [f"-i {shlex.quote(source)}" for source in context.CLIARGS.get("inventory") or () if was_typed]


def _extra_vars(without: set[str]) -> Iterator[str]:
    for text in context.CLIARGS.get("extra_vars", ()):
        if text.startswith("@"):
            yield f"-e {shlex.quote(text)}"
            continue
        typed: Mapping[str, Any] = plain(from_yaml(text) if text.startswith("{") else parse_kv(text))
        for name, value in typed.items():
            setting = name.removeprefix(PREFIX)
            if setting not in without:
                yield _extra_var(name, value if setting in DEFAULTS and setting != "exec" else YOURS)


def _extra_var(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    survives_splitting = not isinstance(value, (dict, list, type(None))) and not any(
        each in text for each in " \t\n'\"\\"
    )
    return "-e " + shlex.quote(f"{name}={text}" if survives_splitting else json.dumps({name: value}))
