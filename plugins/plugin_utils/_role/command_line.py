"""Which playbooks ansible-playbook was given, and which of their tasks its tags leave out."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ansible import context

from ...module_utils._errors import InputError
from ...module_utils._values import parse_list

_IMPORTS = ("import_playbook", "ansible.builtin.import_playbook")
_ONLY_LISTS = ("listhosts", "listtags", "listtasks", "syntax")


@dataclass
class Playbooks:
    """What the user has written around our playbooks."""

    entries: list[Any] = field(default_factory=list)  # Each play and each import.
    has_own_plays: bool = False
    tags_of_ours: list[set[str]] = field(default_factory=list)  # What each of our playbooks inherits.


def read_playbooks(loader: Any) -> Playbooks:
    found = Playbooks()

    def visit(name: str, folder: Path, tags: set[str]) -> None:
        path = Path(os.path.abspath(folder / name))
        if name.startswith("noderoll.core.") or _is_ours(path):
            found.tags_of_ours.append(tags)
        elif not path.is_file():  # It is another collection's, or its name is a template.
            found.has_own_plays = True
        else:
            for entry in loader.load_from_file(str(path)):
                found.entries.append(entry)
                if imported := next((entry[key] for key in _IMPORTS if key in entry), None):
                    visit(str(imported), path.parent, {*tags, *map(str, parse_list(entry.get("tags")))})
                else:
                    found.has_own_plays = True

    for playbook in context.CLIARGS.get("args", ()):
        visit(playbook, Path.cwd(), set())
    return found


def vet_command_line(loader: Any) -> str:
    """Return a warning, if one of our playbooks may be left out. With no play of the user's, that is refused."""
    if not (start_at_task() or tag_options()) or any(map(context.CLIARGS.get, _ONLY_LISTS)):
        return ""
    playbooks = read_playbooks(loader)
    if playbooks.tags_of_ours and not any(map(is_selected, playbooks.tags_of_ours)):
        cause = f"With {tag_options()}, no task of noderoll's playbook runs."
        if playbooks.has_own_plays:
            return cause
        raise InputError(f"{cause} Remove that. To choose nodes, use -e target=NAME or -e selector=LABEL.")
    if start_at_task() and not playbooks.has_own_plays:
        raise InputError("--start-at-task would skip safety steps. Remove it: the same command continues a roll.")
    return "With --start-at-task, noderoll's playbook runs only if it comes after that task." if start_at_task() else ""


def start_at_task() -> str:
    return context.CLIARGS.get("start_at_task") or ""


def tag_options() -> str:
    """As they might have been typed. Empty if there are none."""
    chosen = {"--tags": only_tags() - {"all"}, "--skip-tags": _skipped_tags()}
    return " ".join(f"{option} {','.join(sorted(tags))}" for option, tags in chosen.items() if tags)


def only_tags() -> set[str]:
    return set(context.CLIARGS.get("tags") or ["all"])


def is_selected(tags: Iterable[str]) -> bool:
    """Whether Ansible runs a task that has these tags, its own and those it inherits."""
    own = set(tags)
    kind = "tagged" if own else "untagged"
    skipped = _skipped_tags()
    if "all" in skipped:
        is_skipped = "always" not in own or "always" in skipped
    else:
        is_skipped = not skipped.isdisjoint({*own, kind})
    answers_to = own if "never" in own else {*own, kind, "all"}
    return not is_skipped and ("always" in own or not only_tags().isdisjoint(answers_to))


def _skipped_tags() -> set[str]:
    return set(context.CLIARGS.get("skip_tags") or ())


def _is_ours(path: Path) -> bool:
    """In any copy of the collection."""
    return path.parent.name == "playbooks" and (path.parents[1] / "plugins/action/_roll_step.py").is_file()
