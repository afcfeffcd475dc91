"""Variables that look meant for the roll and are no setting of it. To ignore `dry_run=true` would roll for real."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Any

from ...module_utils._drain.options import ARGUMENT_SPEC as DRAIN_OPTIONS
from ...module_utils._settings.declared import DEFAULTS, LONG_ONLY, PREFIX
from .._remediations import patch_policy as policy

ANY_NAME = "*"  # Among the names that something reads, where that cannot be seen.

_NEAR = 0.8
# What other tools call it, by what to type here. {} stands for the value.
_HABITS = {
    "--check": "dry_run dry_run_mode dry check check_mode check_only noop plan plan_only preview simulate what_if",
    "-e target={}": "node nodes node_name node_names host hosts hostname limit only target_node target_host",
    "-e 'target=all:!{}'": "exclude exclude_nodes skip skip_nodes",
    "-e selector={}": "label labels label_selector node_label node_selector pool",
    "-e batch={}": "serial batch_size parallel parallelism max_parallel concurrency",
    "-e max_fail={}": "max_failures max_fail_percentage",
    "-e surge={}": "max_surge",
    "-e drain_timeout={}": "timeout",
    "-e context={}": "cluster kube_context",
    "-e exec=COMMAND": "command cmd script",
    "-e remediation=patch": "patch",
    "-e remediation=reboot": "reboot",
    "-e delete_emptydir_data=true": "delete_local_data",
}
_INSTEAD = {name: instead for instead, names in _HABITS.items() for name in names.split()}
_NOT_OURS = ("ansible_", "awx_", "tower_", policy.PREFIX)
_PLAIN_VALUE = re.compile(r"[\w.,%=/-]{1,80}")

_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
# The lookups `template` and `vars`, and the variable `vars`.
_READS_ANY_NAME = re.compile(r"""\(\s*['"](ansible\.builtin\.)?(template|vars)['"]|\bvars\s*[\[|]""")
_BARE_EXPRESSIONS = ("when", "changed_when", "failed_when", "until", "that", "var")


def what_to_type(name: str, value: Any, more_settings: Collection[str] = ()) -> str:
    """Empty for a name that is a setting, or that does not look like one. Short names are the playbooks' alone."""
    settings = {*DEFAULTS, *more_settings}
    if name.startswith(_NOT_OURS) or name in settings - LONG_ONLY:
        return ""
    if name.startswith(PREFIX) and name.removeprefix(PREFIX) in settings:
        return ""
    word = name.lower().replace("-", "_").removeprefix(PREFIX).removeprefix("noderoll_")
    shown = str(value) if _PLAIN_VALUE.fullmatch(str(value)) else "VALUE"
    nearest = _nearest(word, {*settings, *_INSTEAD, *DRAIN_OPTIONS}) or _after_a_misspelt_prefix(word, settings)
    if nearest in settings:
        is_long = nearest in LONG_ONLY or name.startswith(PREFIX)
        return f"-e {PREFIX + nearest if is_long else nearest}=VALUE"
    if nearest in _INSTEAD:
        return _INSTEAD[nearest].format(shown)
    if nearest in DRAIN_OPTIONS:
        return f"""-e '{{"drain_options": {{"{nearest}": VALUE}}}}'"""
    return "one of the settings in the reference" if name.startswith(PREFIX) else ""


def _nearest(word: str, known: Set[str]) -> str:
    # A slip seldom hits the first letter, and `port` is no `report`.
    alike = sorted(each for each in known if each[:1] == word[:1])
    swapped = [each for each in alike if sorted(each) == sorted(word)]
    return next(iter(difflib.get_close_matches(word, alike, n=1, cutoff=_NEAR) or swapped), "")


def _after_a_misspelt_prefix(word: str, settings: Set[str]) -> str:
    for setting in sorted(settings, key=len, reverse=True):
        if word.endswith(setting) and difflib.get_close_matches(word.removesuffix(setting), [PREFIX], cutoff=0.7):
            return setting
    return ""


def names_read_by(data: Any, key: str = "") -> Iterator[str]:
    """Each word in the Jinja of some tasks or variables. That is more than their variables, and never less."""
    if isinstance(data, Mapping):
        for name, item in data.items():
            yield from names_read_by(item, str(name))
    elif isinstance(data, list):
        for item in data:
            yield from names_read_by(item, key)
    elif isinstance(data, str):
        expressions = [data] if key in _BARE_EXPRESSIONS else _TEMPLATE.findall(data)
        jinja = " ".join(expressions)
        yield from re.findall(r"\w+", jinja)
        if _READS_ANY_NAME.search(jinja):
            yield ANY_NAME
