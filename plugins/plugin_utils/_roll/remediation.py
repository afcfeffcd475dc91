"""Finds the user's tasks files and roles, and proves that they load before any node is touched."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.playbook.helpers import load_list_of_blocks

from ...module_utils._errors import InputError, listing, reading, suggestion
from ...module_utils._values import parse_list

_ROLE = "role:"


def resolve_remediation(value: Any, folders: Sequence[Path], task: Any) -> list[dict[str, str]]:
    """Return a `{"tasks": path}` or a `{"role": name}` for each item."""
    steps = []
    with reading("remediation"):
        for item in parse_list(value):
            if isinstance(item, dict) and list(item) == ["role"]:  # YAML's reading of `- role: name`.
                item = f"{_ROLE}{item['role']}"
            if not isinstance(item, str):
                raise InputError(f"{item!r} is neither the path of a tasks file nor role:NAME.")
            if item.startswith(_ROLE):
                steps.append(_role(item.removeprefix(_ROLE).strip(), folders, task))
            else:
                steps.append(_tasks_file(item, folders, task))
    return steps


def _role(name: str, folders: Sequence[Path], task: Any) -> dict[str, str]:
    # From a collection's playbook, Ansible would not look in the user's own roles folder.
    places = (
        place / os.path.expanduser(name)
        for folder in folders
        for place in (folder / "roles", folder)[: 1 + ("/" in name)]
    )
    found = next((str(place.resolve()) for place in places if name and place.is_dir()), name)
    _load({"ansible.builtin.import_role": {"name": found}}, f"role {name!r}", task)
    return {"role": found}


def _tasks_file(typed: str, folders: Sequence[Path], task: Any) -> dict[str, str]:
    places = [folder / os.path.expanduser(typed) for folder in folders]
    path = next((place for place in places if place.is_file()), None)
    if not path:
        neighbours = (str(Path(typed).with_name(each.name)) for place in places for each in place.parent.glob("*.y*ml"))
        raise InputError(
            f"there is no tasks file {typed!r} in {listing(map(str, folders))}."
            f"{suggestion(typed, neighbours) or ' For a role, write role:NAME.'}"
        )
    found = os.path.abspath(path)
    _load({"ansible.builtin.import_tasks": found}, typed, task)
    return {"tasks": found}


def _load(importer: dict[str, Any], what: str, task: Any) -> None:
    """A misspelt module in an included file ends the playbook past any rescue, with the batch still cordoned.

    This runs in a worker's copy of the play, so the play itself gains no task, role or handler.
    """
    try:
        load_list_of_blocks(
            [importer], play=task.get_play(), variable_manager=task.get_variable_manager(), loader=task.get_loader()
        )
    except AnsibleError as error:
        raise InputError(f"{what} cannot be loaded: {error}") from None
