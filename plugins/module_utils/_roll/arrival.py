"""Brings a batch back into service, or holds the nodes that must stay out."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial

from .._drain.handover import take_back
from .._errors import listing
from .._kube.nodes import mirror_node
from .._kube.objects import Json, Node
from .._kube.watch import Inbox
from .._progress import Progress
from .._values import format_duration
from .lock import Lock
from .marker import Marker, Report
from .marks import UNSAFE, Phase, phase_of
from .outcomes import RETIRED, Outcome, Verdict
from .record import Record, RecordStore


class Arrival:
    def __init__(self, marker: Marker, progress: Progress, report: Report | None = None) -> None:
        self._marker, self._progress = marker, progress
        self._client, self._settings = marker.client, marker.settings
        self._report = report or Report()

    def settle(self, verdicts: Mapping[str, Json]) -> Json:
        """Hold the nodes whose outcome says so, and return each other one as soon as it is Ready."""
        Lock(self._client, self._settings.home).renew(self._marker.run)
        judged = {name: Verdict.from_json(verdict) for name, verdict in verdicts.items()}
        self._remember([name for name, verdict in judged.items() if verdict.outcome is not Outcome.SUCCESS])
        for name, verdict in judged.items():
            if verdict.retired:
                self._retire(name, verdict)
            elif verdict.outcome.holds:
                self._hold(name, verdict)
        late = self._return_when_ready(
            {name: verdict for name, verdict in judged.items() if not (verdict.retired or verdict.outcome.holds)}
        )
        self._client.allow(self._settings.health_timeout)
        self._remember(list(late))
        for name, why in late.items():
            outcome = self._settings.on_failure if judged[name].outcome is Outcome.SUCCESS else judged[name].outcome
            self._hold(name, judged[name].but(why, outcome.held))
        return {"report": asdict(self._report)}

    def give_back(self, reasons: Mapping[str, str]) -> Json:
        """Undo the claim on nodes that were not remediated. One with no reason has not failed."""
        for name, why in reasons.items():
            with self._report.about(name):
                if not self._marker.edit_ours(name, partial(self._given_back, why)):
                    self._report.passed_over[name] = "has been deleted"
        self._report.returning = list(dict.fromkeys(self._report.returning))
        return {"report": asdict(self._report)}

    def finish(self, outcomes: Mapping[str, str]) -> Json:
        """Label the nodes whose hook after_return has run."""
        for name, outcome in outcomes.items():
            with self._report.about(name):
                self._marker.edit_ours(name, partial(self._marker.finished, outcome=outcome))
        return {"report": asdict(self._report)}

    def _given_back(self, why: str, node: Node) -> Node:
        stays_out = phase_of(node) in UNSAFE
        if why:
            self._report.verdicts[node.name] = (
                Verdict(Outcome.RETRY_HOLD, why) if stays_out else Verdict(Outcome.RETRY_RETURN, why)
            ).but("It was not remediated.")
        if stays_out:
            return self._marker.held(node, Outcome.RETRY_HOLD)
        if phase_of(node) is Phase.DRAINING:
            take_back(self._client, node.name)
        self._note_return(node.name)
        return self._marker.returned(node, "")

    def _return_when_ready(self, verdicts: Mapping[str, Verdict]) -> dict[str, str]:
        """Return the nodes that did not make it, each with the reason."""
        with contextlib.closing(Inbox()) as inbox:
            waiting = {name: mirror_node(self._client, inbox, name) for name in verdicts}
            while True:
                for name in [name for name, mirror in waiting.items() if any(node.ready for node in mirror)]:
                    if self._return(name, verdicts[name]):
                        del waiting[name]
                gone = [name for name, mirror in waiting.items() if not list(mirror)]
                if not waiting or not self._client.time_left:
                    break
                deleted = f" (deleted: {listing(gone)})" if gone else ""
                self._progress.status = f"Waiting for {listing(waiting)} to be Ready{deleted}"
                for mirror in waiting.values():
                    mirror.follow()
                inbox.process(self._client.time_left)
        within = f"within the health_timeout of {format_duration(self._settings.health_timeout)}"
        hint = f"If it was meant to go, choose the outcome {RETIRED}."
        return {
            name: f"Its Node was deleted, and did not come back {within}. {hint}"
            if name in gone
            else f"It was not Ready {within}. {hint}"
            for name in waiting
        }

    def _return(self, name: str, verdict: Verdict) -> bool:
        with self._report.about(name):
            if not self._marker.edit_ours(name, partial(self._marker.returned, outcome=verdict.outcome)):
                return False
            self._report.verdicts[name] = verdict
            self._note_return(name)
        return True

    def _note_return(self, name: str) -> None:
        if "after_return" in self._settings.hooks:
            self._report.returning.append(name)

    def _hold(self, name: str, verdict: Verdict) -> None:
        with self._report.about(name):
            self._marker.edit_ours(name, partial(self._marker.held, outcome=verdict.outcome))
            self._report.verdicts[name] = verdict

    def _retire(self, name: str, verdict: Verdict) -> None:
        # A machine that is off looks Ready for a while, so its cordon stays.
        def retired(node: Node) -> Node:
            return replace(self._marker.finished(node, verdict.outcome), cordoned=node.cordoned)

        with self._report.about(name):
            self._marker.edit_ours(name, retired)
            self._report.verdicts[name] = verdict

    def _remember(self, names: list[str]) -> None:
        def change(record: Record | None) -> Record | None:
            return record and replace(record, troubled=sorted({*record.troubled, *names}))

        if names:
            RecordStore(self._client, self._settings.home).edit(change)
