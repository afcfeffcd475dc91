"""Brings a batch back into service, or holds the nodes that must stay out."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from .._drain.handover import take_back
from .._errors import listing
from .._kube.kubelets import Renewals
from .._kube.nodes import NodesAndPods
from .._kube.watch import Inbox
from .._model import health
from .._model.health import Portrait
from .._model.marks import UNSAFE, Phase, phase_of
from .._model.objects import Json, Node
from .._model.outcomes import RETIRED, Outcome, Verdict
from .._model.record import Record, RecordStore
from .._progress import Progress
from .._values import format_duration
from .journal import DONE, RECOVERING
from .node_writer import Marker, Report

_TICK_SECONDS = 0.25


class Arrival:
    def __init__(self, marker: Marker, progress: Progress, report: Report | None = None) -> None:
        self._marker, self._progress = marker, progress
        self._client, self._settings = marker.client, marker.settings
        self._report = report or Report()

    def settle(self, verdicts: Mapping[str, Json], clues: Mapping[str, Json], leased: Collection[str]) -> Json:
        """Hold the nodes whose outcome says so, and return each other one as soon as it is well.

        Those that are `leased` must also show a sign of life that is newer than this call.
        """
        self._marker.confirm_lock()
        judged = {name: Verdict.from_json(verdict) for name, verdict in verdicts.items()}
        self._remember([name for name, verdict in judged.items() if verdict.outcome is not Outcome.SUCCESS])
        for name, verdict in judged.items():
            if verdict.retired:
                self._retire(name, verdict)
            elif verdict.outcome.holds:
                self._hold(name, verdict)
        coming = {name: verdict for name, verdict in judged.items() if not (verdict.retired or verdict.outcome.holds)}
        for name in coming:
            self._marker.journal.note(name, RECOVERING)
        self._client.allow(self._settings.health_timeout)  # Even after a fault, which cuts other waits short.
        late = self._return_when_well(coming, clues, [name for name in coming if name in leased])
        self._client.allow(self._settings.health_timeout)
        self._remember(list(late))
        for name, why in late.items():
            # With no fail label of its own making, the gate leaves a roll that the same command can continue.
            outcome = Outcome.FAIL_HOLD if judged[name].outcome is Outcome.FAIL_RETURN else Outcome.RETRY_HOLD
            self._hold(name, judged[name].but(why, outcome), why)
            self._report.unwell.append(name)
        return {"report": asdict(self._report)}

    def give_back(self, reasons: Mapping[str, str]) -> Json:
        """Undo the claim on nodes that were not remediated. One with no reason has not failed."""
        if reasons:
            self._marker.confirm_lock()
        for name, why in reasons.items():
            with self._report.about(name):
                if not self._marker.edit_ours(name, partial(self._given_back, why), why):
                    self._report.passed_over[name] = "has been deleted"
        self._report.returning = list(dict.fromkeys(self._report.returning))
        return {"report": asdict(self._report)}

    def note_bastion(self, host: str) -> Json:
        self._marker.confirm_lock()
        store = RecordStore(self._client, self._settings.home)
        store.edit(lambda record: record and replace(record, bastions=sorted({*record.bastions, host})))
        return {}

    def finish(self, outcomes: Mapping[str, str]) -> Json:
        """Label the nodes whose hook after_return has run."""
        self._marker.confirm_lock()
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

    def _return_when_well(
        self, verdicts: Mapping[str, Verdict], clues: Mapping[str, Json], leased: Collection[str]
    ) -> dict[str, str]:
        """Return the nodes that did not make it, each with the reason."""
        excused = RecordStore(self._client, self._settings.home).require().unchecked if verdicts else {}
        with contextlib.closing(Inbox()) as inbox:
            renewals = Renewals(self._client, inbox, leased)
            view = NodesAndPods(self._client, inbox, verdicts)
            watches = {
                name: _NodeWatch(view, renewals if name in leased else None, name, excused.get(name, ()), **clues[name])
                for name in verdicts
            }
            while True:
                complaints = {name: watch.complaints() for name, watch in watches.items()}
                for name in complaints:
                    if not complaints[name] and self._return(name, verdicts[name], view.node(name)):
                        del watches[name]
                if not watches or not self._client.time_left:
                    break
                first = listing((each for name in watches for each in complaints[name]), 3)
                self._progress.status = f"Waiting for {listing(watches)} to be Ready: {first}"
                for mirror in view.mirrors(watches):
                    mirror.follow()
                renewals.follow(name for name in leased if name in watches)
                inbox.process(min(_TICK_SECONDS, self._client.time_left))
        within = f"It was not well within the health_timeout of {format_duration(self._settings.health_timeout)}"
        return {
            name: " ".join([f"{within}: {listing(complaints[name])}.", *watch.advice()])
            for name, watch in watches.items()
        }

    def _return(self, name: str, verdict: Verdict, seen: Node | None) -> bool:
        with self._report.about(name):
            why = "It will be tried again." * verdict.outcome.retries
            if not self._marker.edit_ours(name, partial(self._marker.returned, outcome=verdict.outcome), why, seen):
                return False
            self._report.verdicts[name] = verdict
            self._note_return(name)
        return True

    def _note_return(self, name: str) -> None:
        if "after_return" in self._settings.hooks:
            self._report.returning.append(name)

    def _hold(self, name: str, verdict: Verdict, why: str = "") -> None:
        with self._report.about(name):
            self._marker.edit_ours(name, partial(self._marker.held, outcome=verdict.outcome), why)
            self._report.verdicts[name] = verdict

    def _retire(self, name: str, verdict: Verdict) -> None:
        # A machine that is off looks Ready for a while, so its cordon stays, and the taints that go with that.
        def retired(node: Node) -> Node:
            return replace(self._marker.finished(node, verdict.outcome), cordoned=node.cordoned, taints=node.taints)

        with self._report.about(name):
            if not self._marker.edit_ours(name, retired, "It was retired."):
                self._marker.journal.note(name, DONE, "It was retired, and its Node deleted.")
            self._report.verdicts[name] = verdict

    def _remember(self, names: list[str]) -> None:
        def change(record: Record | None) -> Record | None:
            return record and replace(record, troubled=sorted({*record.troubled, *names}))

        if names:
            RecordStore(self._client, self._settings.home).edit(change)


class _NodeWatch:
    def __init__(
        self,
        view: NodesAndPods,
        renewals: Renewals | None,
        name: str,
        excused: Sequence[str],
        portrait: Json,
        host_boot_id: str,
    ) -> None:
        self._view, self._name, self._excused = view, name, excused
        self._renewals = renewals
        self._first_seen = view.node(name)
        self._before, self._host_boot_id = Portrait(**portrait), host_boot_id
        self._sound_since = math.inf

    def advice(self) -> Iterator[str]:
        node = self._view.node(self._name)
        if node and not self._shows_life(node):
            yield "The kubelet has probably stopped, or cannot start. Its log is on the host: journalctl -u kubelet."
        if self._host_boot_id == health.ANY_NEW_BOOT or not (node and node.ready):
            yield f"If it was meant to go, choose the outcome {RETIRED}."

    def complaints(self) -> list[str]:
        node, pods = self._view.node(self._name), self._view.pods(self._name)
        if not node:
            return [f"node {self._name} was deleted, and has not registered again"]
        found = health.boot_complaints(node, self._before, self._host_boot_id) or health.node_complaints(
            node, pods, self._excused
        )
        self._sound_since = math.inf if found else min(self._sound_since, time.monotonic())
        is_early = time.monotonic() < self._sound_since + health.DOUBT_SECONDS
        if is_early and not found:
            found = health.doubts(node, pods, self._before)
        return found if self._shows_life(node) else [health.kubelet_complaint(node), *found]

    def _shows_life(self, node: Node) -> bool:
        """A boot ID from before the remediation's end proves nothing: a later task may have stopped the kubelet."""
        if not self._renewals or self._renewals.has_renewed(self._name):
            return True
        return self._first_seen is not None and node.boot_id != self._first_seen.boot_id
