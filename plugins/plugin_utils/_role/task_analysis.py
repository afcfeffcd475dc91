"""What can be told of the user's tasks before they run. A dynamic include may hold anything."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .command_line import is_selected
from .mistakes import ANY_NAME, names_read_by

_DYNAMIC = ("include_tasks", "include_role")
_READ_OTHER_FILES = (*_DYNAMIC, "include_vars", "template")
_ERROR_KEYWORDS = {"rescue", "ignore_errors", "ignore_unreachable", "any_errors_fatal"}
# Under host_pinned, `throttle` hands the forks of hosts that are at work to those that wait.
_LOCKSTEP_KEYWORDS = ("run_once", "any_errors_fatal", "throttle")
_ESCALATION = ("become", "become_user", "become_method")
_PATCH_OR_REBOOT = ("_os_patch", "apt", "dnf", "dnf5", "package", "reboot", "yum", "zypper")
_ON_THE_CONTROLLER = {
    "",
    "add_host",
    "assert",
    "debug",
    "fail",
    "group_by",
    "include_vars",
    "meta",
    "pause",
    "set_fact",
    "set_stats",
    "validate_argument_spec",
}


def is_empty(blocks: Iterable[Any]) -> bool:
    return not any(_tasks(blocks))


def left_out_by_tags(blocks: Iterable[Any], inherited: Iterable[str]) -> tuple[list[str], bool]:
    """The names of the tasks that would run but for the command line's tags, and whether any other is left."""
    selected = {each: is_selected([*each.tags, *inherited]) for each in _tasks(blocks)}
    left_out = [each.get_name() for each, runs in selected.items() if not runs and "never" not in each.tags]
    return left_out, any(selected.values())


def names_read(blocks: Iterable[Any]) -> Iterator[str]:
    for each in _walk(blocks):
        if each._role or _action(each) in _READ_OTHER_FILES or "template" in getattr(each, "args", ()):
            yield ANY_NAME
        # What imports a task may give it variables and conditions.
        yield from names_read_by([each.get_ds(), each.get_vars(), {"when": each.when}])


def may_end_early(blocks: Iterable[Any]) -> bool:
    endings = ("end_host", "end_batch", "end_play")
    return any(_action(each) == "meta" and each.args.get("_raw_params") in endings for each in _walk(blocks))


def needs_lockstep(blocks: Iterable[Any]) -> str:
    """What in them works only where all hosts take each task together, if anything."""
    for each in _walk(blocks):
        if _action(each) in ("pause", "add_host"):
            return _action(each)
        if _action(each) == "meta" and each.args.get("_raw_params") in ("end_batch", "end_play"):
            return f"meta: {each.args['_raw_params']}"
        for name in _LOCKSTEP_KEYWORDS:
            if name in _keywords(each) and getattr(each, name):
                return name
    return ""


def may_swallow_errors(blocks: Iterable[Any]) -> bool:
    return any(_action(each) in _DYNAMIC or _ERROR_KEYWORDS & _keywords(each) for each in _walk(blocks))


def patches_or_reboots(blocks: Iterable[Any]) -> bool:
    return any(_action(each) in _PATCH_OR_REBOOT for each in _on_hosts(blocks))


def logins(blocks: Iterable[Any]) -> list[dict[str, Any]]:
    """The keywords for privilege escalation of each task that may run on the host, as far as they are plain."""
    keywords = ({name: getattr(each, name) for name in _ESCALATION if each.become} for each in _on_hosts(blocks))
    return [{} if "{{" in str(each) else {name: each[name] for name in each if each[name]} for each in keywords]


def _tasks(blocks: Iterable[Any]) -> Iterator[Any]:
    """Without those that Ansible adds to a role."""
    return (each for each in _walk(blocks) if _action(each) not in ("", "validate_argument_spec") and not each.implicit)


def _on_hosts(blocks: Iterable[Any]) -> Iterator[Any]:
    for each in _walk(blocks):
        if _action(each) not in _ON_THE_CONTROLLER and not each.delegate_to and each.connection != "local":
            yield each


def _walk(blocks: Iterable[Any]) -> Iterator[Any]:
    for each in blocks:
        yield each
        for part in ("block", "rescue", "always"):
            yield from _walk(getattr(each, part, None) or ())


def _keywords(each: Any) -> set[str]:
    """As written, on it or on what imports it. Its attributes would not tell `false` from unset."""
    written = each.get_ds()
    return {*(written if isinstance(written, dict) else ()), *(_keywords(each._parent) if each._parent else ())}


def _action(each: Any) -> str:
    return str(getattr(each, "action", "")).rpartition(".")[2]
