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
_LOCATION = ("kubeconfig", "context", "lock_name", "state_namespace", "api_host", "api_python", "api_become")
_ONCE_ONLY = ("take_over", "retry_failed")


def flag(run: Run, name: str, value: Any) -> str:
    # An empty short name would leave a long one in force.
    is_short = run.from_playbook and name not in LONG_ONLY and value != ""
    return _extra_var(name if is_short else PREFIX + name, value)


def same_command(run: Run, **changes: Any) -> str:
    words = ["ansible-playbook", *map(shlex.quote, context.CLIARGS.get("args", ())), *_inventory()]
    for name, option in (("subset", "--limit"), ("remote_user", "-u")):
        if value := context.CLIARGS.get(name):
            words += [option, shlex.quote(value)]
    words += ["--become"] * bool(context.CLIARGS.get("become"))
    words += _extra_vars(without={*changes, *_ONCE_ONLY})
    return " ".join([*words, *(flag(run, name, value) for name, value in changes.items() if value is not None)])


def abort_command(run: Run, release: str = "") -> str:
    words = ["ansible-playbook noderoll.core.roll_abort", *(_inventory() if "api_host" in run.given else ())]
    words += [flag(run, name, run.given[name]) for name in _LOCATION if name in run.given]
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
