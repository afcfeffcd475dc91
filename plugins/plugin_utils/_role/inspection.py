"""The work of roll_status and roll_abort."""

from __future__ import annotations

import contextlib

from ...module_utils._actions.lock import Tenure
from ...module_utils._errors import InputError, NoderollError, counted, listing, reading, suggestion
from ...module_utils._model.marks import UNSAFE, Phase
from ...module_utils._model.record import Record, Status, pause_command
from ...module_utils._model.syntax import parse_node_names
from ...module_utils._operation import Result
from ...module_utils._settings.declared import REPLACE
from .._engine.advice import abort_command
from .._engine.resume import describe_work
from . import locking
from .inputs import Inputs
from .notes import Run
from .process import has_left
from .task_context import Stage


def status(stage: Stage, run: Run) -> Result:
    view, record, found = _look(stage, run)
    tenure = Tenure.from_json(view["tenure"]) if view["tenure"] else None
    holder = str(tenure) if tenure and not has_left(tenure.holder) else ""
    home, state = run.settings.home, record.status if record else "none"
    if state == Status.RUNNING and not holder:
        state = "interrupted"
    lines = [f"There is no roll under the lock {home} on {view['cluster']}."]
    if record:
        lines = [f"Roll {record.roll_id} on {view['cluster']}: {state}.", *record.reason.splitlines()]
        lines.append(f"Begun at {record.started}. Remediation: {describe_work(record)}")
        lines += [
            f"{name}: {value}"
            for name, value in {**record.selection, "hosts": record.play_hosts, "--limit": record.limit}.items()
            if value
        ]
    if record and record.groups:
        lines.append(f"Groups that have our changes: {listing(record.groups, 50)}")
    lines.append(f"The lock {home} is {f'held by {holder}' if holder else 'free'}.")
    if view["is_paused"]:
        lines.append(f"An operator has asked for a pause. To lift that: {pause_command(home, lift=True)}")
    width = max(map(len, found["phases"]), default=0)
    stage.say("\n  ".join([*lines, *(f"{name:{width}}  {phase}" for name, phase in found["phases"].items())]))
    run.warnings += run.doubts
    return {"roll": {"roll_id": record and record.roll_id, "status": state, "holder": holder, "nodes": found["phases"]}}


def abort(stage: Stage, run: Run) -> Result:
    view, record, found = _look(stage, run)
    if locked := locking.size_up_holder(run, view["tenure"]):
        raise NoderollError(f"{locked}\nOr pause it first: {pause_command(run.settings.home)}")
    unsafe = [name for name, phase in found["phases"].items() if phase in UNSAFE]
    release = _to_release(Inputs(stage, from_playbook=True).release(), unsafe, list(found["phases"]))
    is_open = bool(record and not record.is_closed)
    freed = [name for name in found["marked"] if name in release or name not in unsafe]
    groups = record.groups if record else []
    changed, notes = is_open or bool(freed or groups), [f"Groups to restore: {listing(groups, 50)}"] * bool(groups)
    if changed and not stage.task.check_mode:
        notes = _end_roll(stage, run, release, groups)
        unsafe = [name for name, phase in _look(stage, run)[2]["phases"].items() if phase in UNSAFE]
    verb = "would be" if stage.task.check_mode else "is"
    lines = [f"Roll {run.roll_id} {verb} aborted." if is_open else f"No roll is unfinished on {view['cluster']}."]
    lines += notes
    if record and record.done and REPLACE in record.work.get("remediation", "").split(",") and is_open:
        lines.append(
            f"It has replaced {counted(record.done, 'node')}, which an abort cannot undo. "
            "To roll back, give the group its earlier version, and roll again."
        )
    if freed:
        lines.append(f"Cleared of our marks: {listing(freed, 50)}")
    if unhooked := [
        name for name in freed if found["phases"].get(name) in (Phase.LEAVING, Phase.DRAINING, Phase.RETURNING)
    ]:
        lines.append(
            f"No hook was run. If yours takes a node out of something, put these back: {listing(unhooked, 50)}"
        )
    if view["is_paused"]:
        lines.append(
            f"A pause still holds for the next roll. To lift it: {pause_command(run.settings.home, lift=True)}"
        )
    if staying := [name for name in unsafe if name not in release]:
        lines.append(f"Held or cut off in mid-remediation, and still out of service: {listing(staying, 1000)}")
        lines.append(f"To put them back as they are, name them or say all: {abort_command(run, 'all')}")
    stage.say("\n  ".join(lines))
    return {"changed": changed, "warnings": run.doubts}


def _end_roll(stage: Stage, run: Run, release: list[str], groups: list[str]) -> list[str]:
    """Return what became of the groups."""
    notes, errors = [], []
    locking.acquire(stage, run)
    try:
        if groups:
            with contextlib.suppress(NoderollError):  # The nodes must be freed even so. `undo` will tell of it.
                stage.ask_cluster(run, "finish_retiring", terminates=False)
        stage.ask_cluster(run, "abort", release=release)
        for name in groups:
            try:
                notes += _undo(stage, run, name)
            except NoderollError as error:
                errors.append(str(error))
    finally:
        stage.ask_cluster(run, "release")
    if errors:
        raise NoderollError("\n".join([*notes, *errors]))
    return notes


def _undo(stage: Stage, run: Run, group: str) -> list[str]:
    reply = stage.ask_cluster(run, "undo", name=group)
    notes = [*reply["notes"], *reply.get("cautions", ())]
    if not reply.get("is_closed"):
        notes.append("It is restored by an abort that releases its nodes.")
    if reply["lost"]:
        notes.append(f"These machines of group {group} are gone for good: {listing(reply['lost'], 50)}")
    return notes


def _look(stage: Stage, run: Run) -> tuple[Result, Record | None, Result]:
    """From here on, the run's settings are those of the stored roll."""
    view = stage.ask_cluster(run, "look")
    record = Record(**view["record"]) if view["record"] else None
    if record:
        others = {name: value for name, value in run.given.items() if name not in record.selection}
        run.given, run.roll_id = {**others, **record.settings, "exec": True}, record.roll_id
    newest_node = record.newest_node if record and not record.is_closed else 0
    return view, record, stage.ask_cluster(run, "phases", newest_node=newest_node)


def _to_release(value: object, unsafe: list[str], known: list[str]) -> list[str]:
    with reading("release"):
        names = parse_node_names(value)
        for name in names:
            # One that is known but not out has been released already.
            if name != "all" and name not in known:
                raise InputError(
                    f"{name} is not held. These are: {listing(unsafe) or '(none)'}.{suggestion(name, unsafe)}"
                )
    return unsafe if "all" in names else names
