"""The mark that says a Node is out for a roll, and the patches that move it along.

The mark and the cordon are written together and removed together, so a cordon with no mark is someone else's.
"""

from __future__ import annotations

import enum

from .._kube.objects import Json, Node
from .._stored import dump_stored, load_stored
from .settings import Settings

MARK = "noderoll/state"
FIELD_MANAGER = "noderoll-roll"


class Phase(enum.Enum):
    DRAINING = "draining"
    REMEDIATING = "remediating"
    HELD = "held"


def phase_of(node: Node) -> Phase | None:
    """None if the node is not out for a roll."""
    mark = _read_mark(node)
    return next((each for each in Phase if each.value == mark["phase"]), Phase.HELD) if mark else None


def roll_of(node: Node) -> str | None:
    return _read_mark(node).get("roll_id")


def _read_mark(node: Node) -> Json:
    # Uncordoning by hand releases a node but leaves its mark, which must not claim the next person's cordon.
    if MARK not in node.annotations or not node.cordoned or node.cordoned_by not in ("", FIELD_MANAGER):
        return {}
    where = f"The annotation {MARK} on node {node.name}"
    way_out = f"Remove it: kubectl annotate node {node.name} {MARK}-"
    return load_stored(node.annotations[MARK], {"phase": str, "roll_id": str}, where, way_out)


def enter(phase: Phase, settings: Settings) -> Json:
    mark = dump_stored(roll_id=settings.roll_id, phase=phase.value)
    return {"metadata": {"annotations": {MARK: mark}}, "spec": {"unschedulable": True}}


def release() -> Json:
    return {"metadata": {"annotations": {MARK: None}}, "spec": {"unschedulable": None}}


def succeed(settings: Settings) -> Json:
    patch, label = release(), settings.success_label
    patch["metadata"]["labels"] = {settings.fail_label.key: None, label.key: label.value}
    return patch


def hold(settings: Settings) -> Json:
    patch = enter(Phase.HELD, settings)
    patch["metadata"]["labels"] = {settings.fail_label.key: settings.fail_label.value}
    return patch
