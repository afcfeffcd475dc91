"""Opens and closes a run's work on a roll: the lock, the record, and the marks on nodes that are not in a batch."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace

from .._drain.handover import take_back
from .._errors import NoderollError
from .._kube.resources import NODES
from .._model import marks
from .._model.marks import UNSAFE, Phase
from .._model.objects import Json, Node
from .._model.outcomes import Outcome
from .._model.record import Record, RecordStore, Status
from .._model.syntax import format_timestamp
from .._plan.roster import reason_to_pass_over
from .._progress import Progress
from .lock import Holder, Lock, LockLost
from .node_writer import Marker

_RENEWALS_A_LEASE = 4


class Lifecycle:
    def __init__(self, marker: Marker, progress: Progress) -> None:
        self._marker, self._progress = marker, progress
        self._client, self._settings = marker.client, marker.settings
        self._lock = Lock(self._client, self._settings.home)
        self._store = RecordStore(self._client, self._settings.home)

    def acquire(self, holder: Json, replacing: str) -> Json:
        rival = self._lock.acquire(Holder(**holder), self._settings.lock_duration, replacing)
        return {"rival": rival and asdict(rival)}

    def keep(self) -> Json:
        """Renew the lease until the lock is released or lost."""
        interval = self._settings.lock_duration / _RENEWALS_A_LEASE
        while True:
            time.sleep(interval)
            self._client.allow(interval)
            try:
                self._lock.renew(self._marker.run)
            except LockLost:
                return {}
            except NoderollError:
                continue  # The run's own next step will meet the same trouble, and can say so.

    def open(self, record: Json, planned_from: Json | None, retried: Sequence[str], todo: Sequence[str]) -> Json:
        def change(current: Record | None) -> Record:
            if current and current.run == self._marker.run:
                return current
            if (current and asdict(current)) != planned_from:
                raise NoderollError("Another run worked on the roll while this one was planning. Run it again.")
            started = record["started"] or format_timestamp(self._client.server_time)
            return replace(Record(**record), run=self._marker.run, started=started)

        opened = self._store.edit(change)
        out = self._tidy(sparing=set(todo))
        for name in retried:
            self._marker.edit(name, lambda node: marks.relabelled(node, {self._settings.fail_label.key: None}))
        return {"out": out, "started": opened and opened.started}

    def mark_waiting(self, nodes: Sequence[str]) -> Json:
        def change(node: Node) -> Node:
            spared = marks.is_out(node) or reason_to_pass_over(node, self._settings)
            return node if spared else self._marker.in_phase(node, Phase.WAITING)

        wanted = set(nodes)
        for node in self._nodes():
            if node.name in wanted:
                self._marker.edit(node.name, change, node)
        return {}

    def close(self, status: str, reason: str, succeeded: Sequence[str], done: int) -> Json:
        def change(record: Record | None) -> Record | None:
            if not record or record.run != self._marker.run:
                return None
            troubled = sorted(set(record.troubled) - set(succeeded))
            return replace(record, status=status, reason=reason, troubled=troubled, done=max(done, record.done))

        self._lock.renew(self._marker.run)
        out = self._tidy()
        self._lock.release(self._marker.run)
        # Last: until this write, the same command continues this roll rather than starting another.
        record = self._store.edit(change)
        return {"out": out, "record": record and asdict(record)}

    def abort(self, release: Collection[str]) -> Json:
        """End the roll. Of the nodes that are unsafe, only those in `release` return."""

        def change(node: Node) -> Node:
            mark = marks.mark_of(node)
            if not mark or mark.phase not in UNSAFE or node.name in release:
                return self._let_go(node)
            held = replace(mark, phase=Phase.HELD, run="", outcome=mark.outcome or Outcome.RETRY_HOLD)
            return marks.marked(node, held, self._settings.waiting_nodes)

        def aborted(record: Record | None) -> Record | None:
            return replace(record, status=Status.ABORTED, reason="") if record and not record.is_closed else None

        for node in self._marked():
            self._marker.edit(node.name, change, node)
        self._store.edit(aborted)
        return {}

    def release(self) -> Json:
        with contextlib.suppress(NoderollError):  # It is on the way to reporting another error.
            self._lock.release(self._marker.run)
        return {}

    def _tidy(self, sparing: Collection[str] = ()) -> dict[str, str]:
        """Take our marks off each node that is fit to serve, and return the phase of each of the others."""
        # Where a hook has to put a node back, only a batch can.
        fit = (
            [Phase.WAITING]
            if "after_return" in self._settings.hooks
            else [Phase.WAITING, Phase.LEAVING, Phase.DRAINING]
        )
        out: dict[str, str] = {}

        def change(node: Node) -> Node:
            phase = marks.phase_of(node)
            if not phase or phase in fit:
                return self._let_go(node)
            if phase is not Phase.JOINED:  # It keeps its shield until its group is closed.
                out[node.name] = phase.value
            return node

        for node in self._marked():
            if node.name not in sparing:
                self._marker.edit(node.name, change, node)
        return out

    def _let_go(self, node: Node) -> Node:
        if not marks.is_marked(node, str(self._settings.home)):
            return node
        mark = marks.mark_of(node)
        if mark and mark.phase in (Phase.DRAINING, Phase.SPARE):
            take_back(self._client, node.name)
        remediated = mark and mark.phase is Phase.RETURNING and mark.roll_id == self._settings.roll_id
        return self._marker.finished(node, mark.outcome if mark and remediated else "")

    def _marked(self) -> list[Node]:
        return [node for node in self._nodes() if marks.is_marked(node, str(self._settings.home))]

    def _nodes(self) -> list[Node]:
        return list(map(Node.from_api, self._client.items(NODES)))
