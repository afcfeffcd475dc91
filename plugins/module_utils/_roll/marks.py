"""The mark that says a Node is out for a roll, and the patches that move it along.

The mark and the cordon are written together and removed together, so a cordon with no mark is someone else's.
"""

from __future__ import annotations

import enum

from .._kube.objects import Json, Node
from .._stored import dump_stored, load_stored
from .settings import Settings

MARK = "noderoll/state"


class Phase(enum.Enum):
    DRAINING = "draining"
    REMEDIATING = "remediating"
    HELD = "held"


def phase_of(node: Node) -> Phase | None:
    """None if the node is not out for a roll. Uncordoning it by hand releases it."""
    if MARK not in node.annotations or not node.cordoned:
        return None
    where = f"The annotation {MARK} on node {node.name}"
    way_out = f"Remove it: kubectl annotate node {node.name} {MARK}-"
    phase = load_stored(node.annotations[MARK], {"phase": str}, where, way_out)["phase"]
    return next((each for each in Phase if each.value == phase), Phase.HELD)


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
