"""Makes the nodes of a batch ours, as many of them as may start."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from dataclasses import asdict

from .._kube.resources import NODES
from .._kube.watch import Inbox, Mirror
from .._model.marks import Phase, is_out, mark_of
from .._model.objects import Json, Node
from .._model.outcomes import Outcome, Verdict
from .._model.record import RecordStore
from .._plan.admission import Admission, Limits, admit, reason_to_pause
from .._plan.roster import reason_to_pass_over
from .._progress import Progress
from .._values import format_duration
from .node_writer import Marker, Report

# How soon a wait notices a pause.
_LOOK_SECONDS = 2


class Claim:
    def __init__(self, marker: Marker, progress: Progress) -> None:
        self._marker, self._progress = marker, progress
        self._client, self._settings = marker.client, marker.settings
        self._store = RecordStore(self._client, self._settings.home)
        self._report = Report()
        self._has_waited = False

    def rest(self) -> Json:
        """Wait between batches, unless there is a reason to pause."""
        seconds = self._settings.pacing.batch_pause
        until = time.monotonic() + seconds
        while not (pause := self._reason_to_pause()) and time.monotonic() < until:
            self._progress.status = f"Waiting {format_duration(seconds)} between batches"
            time.sleep(max(0, min(_LOOK_SECONDS, until - time.monotonic())))
        return {"pause": pause}

    def claim(self, nodes: Sequence[str], limits: Json, any_held: bool) -> Json:
        if pause := self._reason_to_pause():
            return {"pause": pause}
        # The plan may be hours old.
        items = filter(None, (self._client.get(NODES.named(name)) for name in nodes))
        seen = {node.name: node for node in map(Node.from_api, items)}
        found = list(seen.values())
        if any_held or limits["unavailable"] or any(node.is_control_plane for node in found):
            admission, pause = self._wait_for_room(nodes, Limits(**limits))
        else:
            admission = admit(self._candidates(nodes, found), Limits(**limits), (), {}, self._settings)
        if pause:
            return {"pause": pause}
        if self._has_waited and admission.nodes:
            return {"has_waited": True}  # The gate's verdict is stale by now.

        self._client.allow(self._settings.health_timeout)
        self._marker.confirm_lock()
        for name in admission.nodes:
            with self._report.about(name):
                if not self._marker.edit(name, self._claimed, seen.get(name)):
                    self._report.passed_over[name] = "has been deleted"
                if name not in self._report.passed_over:
                    (self._report.returning if name in self._report.verdicts else self._report.advanced).append(name)
        waited = f" That did not change in {format_duration(self._settings.health_timeout)}." * admission.may_clear
        return {
            "report": asdict(self._report),
            "obstacle": admission.obstacle + waited if admission.obstacle and not admission.nodes else "",
            "facts": {
                node.name: {"address": node.address, "zone": node.zone, "provider_id": node.provider_id}
                for node in found
            },
        }

    def _wait_for_room(self, names: Sequence[str], limits: Limits) -> tuple[Admission, str]:
        baseline, until = self._store.require().baseline, time.monotonic() + self._settings.health_timeout
        with contextlib.closing(Inbox()) as inbox:
            cluster, looked_at = Mirror(self._client, inbox, NODES, Node.from_api), time.monotonic()
            while True:
                admission = admit(
                    self._candidates(names, list(cluster)), limits, list(cluster), baseline, self._settings
                )
                if admission.nodes or not admission.may_clear or time.monotonic() >= until:
                    return admission, self._reason_to_pause()
                if time.monotonic() >= looked_at + _LOOK_SECONDS:
                    if pause := self._reason_to_pause():
                        return admission, pause
                    looked_at = time.monotonic()
                self._has_waited, self._progress.status = True, f"Waiting for room. {admission.obstacle}"
                cluster.follow()
                inbox.process(max(0, min(_LOOK_SECONDS, until - time.monotonic())))

    def _reason_to_pause(self) -> str:
        self._client.allow(self._settings.health_timeout)
        return reason_to_pause(self._settings, self._store.read()[1], time.time())

    def _candidates(self, names: Sequence[str], nodes: Sequence[Node]) -> list[Node]:
        by_name = {node.name: node for node in nodes}
        self._report.passed_over = {name: "has been deleted" for name in names if name not in by_name}
        return [by_name[name] for name in names if name in by_name and not self._passes_over(by_name[name])]

    def _passes_over(self, node: Node) -> bool:
        if why := reason_to_pass_over(node, self._settings):
            self._report.passed_over[node.name] = why
        return bool(why)

    def _claimed(self, node: Node) -> Node:
        if self._passes_over(node):
            return node
        mark = mark_of(node)
        if not mark or not is_out(node):
            return self._marker.in_phase(node, Phase.LEAVING)
        if mark.phase is not Phase.RETURNING:
            # It keeps its phase, so that a failed drain does not put back a node that is unsafe.
            return self._marker.in_phase(node, mark.phase, mark.outcome)
        if mark.roll_id != self._settings.roll_id or mark.outcome not in (Outcome.SUCCESS, Outcome.FAIL_RETURN):
            return self._marker.in_phase(node, Phase.LEAVING)
        self._report.verdicts[node.name] = Verdict.of(mark.outcome, "It failed in an earlier run.")
        return self._marker.in_phase(node, Phase.RETURNING, mark.outcome)
