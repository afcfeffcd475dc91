"""Says which host runs which hook, and learns how each call ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._operation import Result
from .scratch import Note, Run
from .stage import Stage

NO_CALLS: Result = {"calls": {}}
_LOST = "Its host became unreachable, or ended early."


def call_for_roll(run: Run, hook: str, **details: str) -> Result:
    if hook not in run.work.hooks:
        return NO_CALLS
    run.calls.append((hook, ""))
    call = {"hook": hook, "tasks": run.work.hooks[hook], "host": "localhost"}
    return {"calls": {"localhost": [call]}, "about": {"localhost": _about(run, details)}}


def call_for_nodes(run: Run, present: Sequence[str], due: Sequence[tuple[str, str]]) -> Result:
    """Each host runs its own node's hooks. For one that has left the play, a peer does, delegating to it."""
    calls: dict[str, list[dict[str, str]]] = {}
    about, tally, host_of = {}, run.tally, run.plan.host_of
    for hook, name in due:
        if hook in run.work.hooks:
            host = host_of[name]
            # Equal calls run side by side, so a host's own does not name it.
            call = {"hook": hook, "tasks": run.work.hooks[hook], **({} if host in present else {"host": host})}
            calls.setdefault(host if host in present else present[0], []).append(call)
            outcome, reason = tally.outcomes.get(name, "pending"), tally.reasons.get(name, "")
            about[host] = _about(run, {"host": host, "node": name, "outcome": outcome, "reason": reason})
            run.calls.append((hook, name))
    return {"calls": calls, "about": about}


def _about(run: Run, details: dict[str, str]) -> dict[str, str]:
    return {"roll_id": run.roll_id, **details}


def record(stage: Stage, run: Run) -> Result:
    request: dict[str, Any] = stage.task.args["request"]
    error = (stage.failed_task or _LOST) if request["failed"] else ""
    Note("hook", run.key, request["hook"], request["node"]).write(error)
    return {}


def collect(stage: Stage, run: Run) -> list[tuple[str, str]]:
    """Stop the roll for each call that failed, unless its hook is ignorable, and return those calls."""
    failed = []
    for hook, name in run.calls:
        error = Note("hook", run.key, hook, name).pop()
        if error == "":
            continue
        message = f"The hook {hook} failed{f' for node {name}' if name else ''}. {error or _LOST}"
        if hook in run.settings.ignorable_hooks:
            stage.say(f"{message} It is ignorable.")
        else:
            run.tally.stop(message)
            failed.append((hook, name))
    run.calls = []
    return failed
