"""The commands that the operator should type next."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import constants, context
from ansible.parsing.splitter import parse_kv
from ansible.parsing.utils.yaml import from_yaml

from ...module_utils._settings.declared import COMMANDS, DEFAULTS, LONG_ONLY, PREFIX
from .._in_process import plain
from .._remediations import patch_policy as policy
from .._role.notes import Run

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
    "forks": "--forks",
    "connection": "--connection",
    "timeout": "--timeout",
    "become_user": "--become-user",
    "become_method": "--become-method",
    "become_password_file": "--become-password-file",
    "connection_password_file": "--connection-password-file",
}
_IMPLIED = {
    "tags": "all",
    "forks": constants.DEFAULT_FORKS,
    "connection": constants.DEFAULT_TRANSPORT,
    "timeout": constants.DEFAULT_TIMEOUT,
    "become_method": constants.DEFAULT_BECOME_METHOD,
}
_PRIVATE_OPTIONS = {"ssh_common_args": "--ssh-common-args", "ssh_extra_args": "--ssh-extra-args"}


def flag(run: Run, name: str, value: Any) -> str:
    # An empty short name would leave a long one in force.
    is_short = run.from_playbook and name not in LONG_ONLY and value != ""
    return _extra_var(name if is_short else PREFIX + name, value)


def same_command(run: Run, limit: str | None = None, **changes: Any) -> str:
    return _command(run, limit, changes, _SWITCHES)


def refused_command(run: Run, **changes: Any) -> str:
    """For a run that did not begin, and so still needs what is given to one run only."""
    unspent = {name: run.given[name] for name in _ONCE_ONLY if name in run.given}
    return same_command(run, **unspent, **changes)


def unchecked_command(run: Run) -> str:
    if run.awx_job:
        return _launch("this job with the type Run", [])
    return _command(run, None, {}, {name: switch for name, switch in _SWITCHES.items() if name != "check"})


def _command(run: Run, limit: str | None, changes: Mapping[str, Any], switches: Mapping[str, str]) -> str:
    flags = [flag(run, name, value) for name, value in changes.items() if value is not None]
    if run.awx_job:
        return _launch("this job again", flags)
    words = ["ansible-playbook", *map(shlex.quote, context.CLIARGS.get("args", ())), *_inventory()]
    if limit := context.CLIARGS.get("subset") if limit is None else limit:
        words.append(f"--limit {shlex.quote(limit)}")
    for name, option in _OPTIONS.items():
        given = context.CLIARGS.get(name) or ()
        values = [given] if isinstance(given, (str, int)) else given
        words += [f"{option} {shlex.quote(str(each))}" for each in values if each != _IMPLIED.get(name)]
    words += [f"{option}={YOURS}" for name, option in _PRIVATE_OPTIONS.items() if context.CLIARGS.get(name)]
    words += [switch for name, switch in switches.items() if context.CLIARGS.get(name)]
    words += _extra_vars(without={*changes, *_ONCE_ONLY})
    return " ".join([*words, *flags])


def abort_command(run: Run, release: str = "") -> str:
    flags = [flag(run, name, value) for name, value in run.location.items()]
    flags += [_extra_var("release", release)] * bool(release)
    if run.awx_job:
        return _launch("a job of the playbook noderoll.core.roll_abort", flags)
    inventory = _inventory() if "api_host" in run.given else []
    return " ".join(["ansible-playbook noderoll.core.roll_abort", *inventory, *flags])


def _launch(job: str, flags: list[str]) -> str:
    variables = ", ".join(each.removeprefix("-e ") for each in flags)
    return f"launch {job}" + f", with the variables {variables}" * bool(flags)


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
                is_harmless = (setting in DEFAULTS and setting not in COMMANDS) or name.startswith(policy.PREFIX)
                yield _extra_var(name, value if is_harmless else YOURS)


def _extra_var(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    survives_splitting = not isinstance(value, (dict, list, type(None))) and not any(
        each in text for each in " \t\n'\"\\"
    )
    return "-e " + shlex.quote(f"{name}={text}" if survives_splitting else json.dumps({name: value}))
