"""Readies a group in the cloud before its nodes go out, and puts it back as it was after the last."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Callable

from .._errors import counted, listing
from .._kube.resources import NODES
from .._model import marks
from .._model.groups import Cloud, NoSuchGroup
from .._model.marks import Phase
from .._model.objects import Json, Node
from .._model.record import Record, RecordStore
from .._plan.admission import reason_to_pause
from .._plan.surge import Crew
from .._progress import Progress
from .newcomers import Newcomers
from .node_writer import Marker
from .terminate import Retirement


class Capacity:
    def __init__(self, marker: Marker, progress: Progress, cloud: Cloud) -> None:
        self._marker, self._progress, self._cloud = marker, progress, cloud
        self._client, self._settings = marker.client, marker.settings
        self._store = RecordStore(self._client, self._settings.home)

    def provide(self, remaining: Mapping[str, int], going: Sequence[str], batch: int) -> Json:
        """Take the next step towards letting nodes go. `remaining` is by group, and the first is that of those `going`.

        Once no step is left, say how many may go.
        """
        if pause := self._reason_to_pause():
            return {"pause": pause}
        self._marker.confirm_lock()
        names = list(remaining)
        record = self._edit(lambda record: replace(record, groups=sorted({*record.groups, *names})))
        for name in names:
            self._cloud.open(name)
        if not self._settings.terms.resizes:
            return {"most": len(going)}
        if self._await(names):
            return {"has_waited": True}

        crews = self._crews(names)
        sizes = {crew.group.name: crew.size_for(going, remaining[crew.group.name], batch) for crew in crews}
        if grown := {crew.group.name: size for crew in crews if (size := sizes[crew.group.name]) > crew.group.size}:
            for name, size in grown.items():
                self._cloud.grow(name, size)
            self._await(list(grown))
            return {"has_waited": True, "notes": [f"Group {name} has grown to {size}." for name, size in grown.items()]}

        unapproved = [crew.group.name for crew in crews if crew.surge != 0 and crew.group.name not in record.approved]
        if unapproved and self._settings.pacing.approval == "surge":
            self._edit(lambda record: replace(record, approved=sorted({*record.approved, *unapproved})))
            return {
                "pause": f"The new nodes of {listing(unapproved)} are well. The next run approves, and drains the old."
            }
        return {"most": crews[0].most_at_once(going, batch)}

    def restore(self, name: str, width: int) -> Json:
        """Give back what was borrowed, `width` nodes at a time, and even out the zones. Then close the group."""
        notes, unevenness = list[str](), math.inf
        while self._settings.terms.resizes:
            self._await([name])
            (crew,) = self._crews([name])
            spares, evens_out = crew.spares(width), crew.can_even_out and crew.unevenness < unevenness
            if not spares and not evens_out:
                break
            if pause := self._reason_to_pause():
                return {"pause": pause, "notes": notes}
            self._marker.confirm_lock()
            if spares:
                notes.append(self._give_back(crew, spares, is_gated=True))
            else:
                notes.append(f"Group {name} has too many machines in {crew.group.crowded_zone}, so one moves.")
                unevenness = crew.unevenness
                self._cloud.grow(name, crew.group.size + 1)
        (crew,) = self._crews([name])
        closing = self._close(crew)
        return {**closing, "notes": [*notes, *closing["notes"]], "has_waited": bool(notes)}

    def undo(self, name: str) -> Json:
        """For an abort. It waits for no new machine, and for no gate."""
        notes = []
        try:
            lost = self._cloud.read(name).lost
        except NoSuchGroup as error:
            self._forget(name)
            return {"is_closed": True, "notes": [f"{error} The roll forgets it."], "lost": []}
        self._cloud.cancel_unfilled(name)
        while spares := (crew := self._crews([name])[0]).spares(1):
            self._marker.confirm_lock()
            notes.append(self._give_back(crew, spares, is_gated=False))
            self._cloud.cancel_unfilled(name)
        if crew.strangers:
            notes.append(f"These machines of group {name} are no Nodes, and stay: {listing(crew.strangers, 50)}")
        closing = self._close(crew)
        return {**closing, "notes": [*notes, *closing["notes"]], "lost": list(lost)}

    def _give_back(self, crew: Crew, spares: Sequence[str], is_gated: bool) -> str:
        Retirement(self._marker, self._progress, self._cloud).give_back(crew, spares, is_gated)
        names = (crew.nodes[each].name if each in crew.nodes else each for each in spares)
        return f"Group {crew.group.name} no longer needs {listing(names)}: terminated."

    def _close(self, crew: Crew) -> Json:
        group = crew.group
        if group.is_open and crew.count_out():
            return {"notes": [f"Group {group.name} keeps our changes while a node of it is out."]}
        if group.is_open and group.extras:
            return {"notes": [f"Group {group.name} still has {counted(group.extras, 'extra machine')}."]}
        self._marker.confirm_lock()
        for node in crew.nodes.values():
            if marks.phase_of(node) is Phase.JOINED:
                self._marker.edit(node.name, _unshielded)
        warnings = self._cloud.close(group.name)
        self._forget(group.name)
        return {
            "is_closed": True,
            "notes": [f"Group {group.name} is restored, at its size of {group.original_size}."],
            "cautions": warnings,
        }

    def _forget(self, name: str) -> None:
        self._edit(lambda record: replace(record, groups=[each for each in record.groups if each != name]))

    def _await(self, names: Sequence[str]) -> bool:
        return Newcomers(self._marker, self._progress, self._cloud).wait(names)["has_waited"]

    def _crews(self, names: Sequence[str]) -> list[Crew]:
        groups = [self._cloud.read(name) for name in names]
        self._client.allow(self._settings.health_timeout)
        nodes = list(map(Node.from_api, self._client.items(NODES)))
        return [Crew.of(group, nodes, self._cloud, self._settings) for group in groups]

    def _reason_to_pause(self) -> str:
        return reason_to_pause(self._settings, self._store.read()[1], time.time())

    def _edit(self, change: Callable[[Record], Record]) -> Record:
        return self._store.edit(lambda record: record and change(record)) or self._store.require()


def _unshielded(node: Node) -> Node:
    return marks.unmarked(node) if marks.phase_of(node) is Phase.JOINED else node
