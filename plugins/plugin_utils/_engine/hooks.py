"""Says which host runs which hook, and learns how each call ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._operation import Result
from .._role.notes import Note, Run
from .._role.own_play import can_catch_loss
from .._role.task_context import Stage

NO_CALLS: Result = {"calls": {}}
_LOST = "A host that it needs is unreachable, or it ended early."


def call_for_roll(stage: Stage, run: Run, hook: str, **details: str) -> Result:
    if hook not in run.work.hooks:
        return NO_CALLS
    run.tally.batch.calls.append((hook, ""))
    call = {**_call(run, hook, catches_loss=False), "host": "localhost"}
    return {"calls": {stage.host: [call]}, "about": {"localhost": _about(run, details)}}


def call_for_nodes(stage: Stage, run: Run, present: Sequence[str], due: Sequence[tuple[str, str]]) -> Result:
    """Each host runs its own node's hooks. For one that has left the play, a peer does, delegating to it."""
    calls: dict[str, list[dict[str, Any]]] = {}
    about, tally, host_of = {}, run.tally, run.plan.host_of
    for hook, name in due:
        if hook in run.work.hooks:
            host = host_of[name]
            # Equal calls run side by side, so a host's own does not name it.
            call = {**_call(run, hook, can_catch_loss(stage, run, hook)), **({} if host in present else {"host": host})}
            calls.setdefault(host if host in present else present[0], []).append(call)
            outcome, reason = tally.outcomes.get(name, "pending"), tally.reasons.get(name, "")
            about[host] = _about(run, {"host": host, "node": name, "outcome": outcome, "reason": reason})
            tally.batch.calls.append((hook, name))
    return {"calls": calls, "about": about}


def _call(run: Run, hook: str, catches_loss: bool) -> dict[str, Any]:
    # A node may have failed because its host is lost, and the tasks that tell someone must still run.
    ignores_loss = hook == "on_node_failure" or hook in run.settings.ignorable_hooks
    catches_loss = catches_loss and not ignores_loss
    return {"hook": hook, "tasks": run.work.hooks[hook], "ignores_loss": ignores_loss, "catches_loss": catches_loss}


def _about(run: Run, details: dict[str, str]) -> dict[str, str]:
    return {"roll_id": run.roll_id, **details}


def record(stage: Stage, run: Run) -> Result:
    request: dict[str, Any] = stage.task.args["request"]
    error = (stage.failed_task or _LOST) if request["failed"] else ""
    _note(run, request["hook"], request["node"]).write(error)
    return {}


def take_error(run: Run, hook: str, name: str = "") -> str:
    run.tally.batch.calls.remove((hook, name))
    error = _note(run, hook, name).pop()
    return _LOST if error is None else str(error)


def _note(run: Run, hook: str, name: str) -> Note:
    return Note("hook", run.key, hook, name or run.tally.lane)


def collect(stage: Stage, run: Run) -> list[tuple[str, str]]:
    """Stop the roll for each call that failed, unless its hook is ignorable, and return those calls."""
    failed = []
    for hook, name in list(run.tally.batch.calls):
        if not (error := take_error(run, hook, name)):
            continue
        message = f"The hook {hook} failed{f' for node {name}' if name else ''}. {error}"
        if hook in run.settings.ignorable_hooks:
            stage.say(f"{message} It is ignorable.")
        else:
            run.tally.stop(message)
            failed.append((hook, name))
    return failed
