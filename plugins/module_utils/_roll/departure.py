"""Takes a batch out of service: first the claim, and then the drain."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict

from .._drain.drain import Drain
from .._drain.outcome import NodeOutcome
from .._errors import NoderollError, listing
from .._kube.objects import Json, Node
from .._kube.resources import NODES
from .._progress import Progress
from .._values import format_duration
from .admission import admit, reason_to_pause
from .arrival import Arrival
from .lock import Lock
from .marker import Marker, Report
from .marks import UNSAFE, Phase, is_out, mark_of, phase_of
from .outcomes import Outcome, Verdict
from .plan import reason_to_pass_over
from .record import RecordStore
from .settings import DEFAULTS, PREFIX

_LOOK_SECONDS = 2


class Departure:
    def __init__(self, marker: Marker, progress: Progress) -> None:
        self._marker, self._progress = marker, progress
        self._client, self._settings = marker.client, marker.settings
        self._lock = Lock(self._client, self._settings.home)
        self._report = Report()

    def claim(self, nodes: Sequence[str], limit: int, in_flight: Sequence[str], any_held: bool, rest: float) -> Json:
        """Make as many of the nodes ours as may start now."""
        if pause := self._rest(rest):
            return {"pause": pause}
        self._lock.renew(self._marker.run)
        # The plan may be hours old.
        items = {name: self._client.get(NODES.named(name)) for name in nodes}
        found = {name: Node.from_api(item) for name, item in items.items() if item}
        self._report.passed_over = {name: "has been deleted" for name in nodes if name not in found}
        candidates = [node for node in found.values() if not self._passes_over(node)]
        cluster = [Node.from_api(item) for item in self._client.items(NODES)] if any_held else []
        admitted, why_not = admit(candidates, limit, in_flight, cluster)
        for name in admitted:
            with self._report.about(name):
                if not self._marker.edit(name, self._claimed, items[name]):
                    self._report.passed_over[name] = "has been deleted"
                if name not in self._report.passed_over:
                    (self._report.returning if name in self._report.verdicts else self._report.advanced).append(name)
        return {
            "report": asdict(self._report),
            "obstacle": why_not if candidates and not admitted else "",
            "facts": {
                node.name: {"address": node.address, "zone": node.zone, "provider_id": node.provider_id}
                for node in candidates
            },
        }

    def drain(self, nodes: Sequence[str]) -> Json:
        report, arrival = self._report, Arrival(self._marker, self._progress, self._report)
        try:
            drain = self._empty(nodes)
        except NoderollError as error:
            self._client.allow(_LOOK_SECONDS)
            return arrival.give_back(dict.fromkeys(nodes, f"Its drain could not begin. {error}"))
        self._client.allow(self._settings.health_timeout)
        self._lock.renew(self._marker.run)
        undrained = {}
        for name, outcome in drain.outcome.nodes.items():
            if outcome.drained:
                with report.about(name):
                    if self._marker.edit_ours(name, self._remediating):
                        report.advanced.append(name)
                    else:
                        report.passed_over[name] = "has been deleted"
            elif name not in report.errors:
                undrained[name] = drain.outcome.explain([name]) + _how_to_override(outcome)
                report.blockers += [blocker.as_result() for blocker in outcome.blockers]
        report.warnings = drain.outcome.warnings
        return arrival.give_back(undrained)

    def _rest(self, seconds: float) -> str:
        """Wait between batches, and return the reason to pause as soon as there is one."""
        store, until = RecordStore(self._client, self._settings.home), time.monotonic() + seconds
        while True:
            self._client.allow(self._settings.health_timeout)
            pause = reason_to_pause(self._settings, store.read()[1], time.time())
            if pause or time.monotonic() >= until:
                self._progress.status = ""
                return pause
            self._progress.status = f"Waiting {format_duration(seconds)} between batches"
            time.sleep(max(0, min(_LOOK_SECONDS, until - time.monotonic())))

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

    def _empty(self, nodes: Sequence[str]) -> Drain:
        if delay := self._settings.load_balancer_delay:
            self._progress.status = f"Waiting {format_duration(delay)} for connections to {listing(nodes)} to close"
            time.sleep(delay)
        drain = Drain(self._client, self._progress, nodes, self._settings.drain)
        refused = drain.refuse()
        for name in nodes:
            if name not in refused:
                with self._report.about(name):
                    self._marker.edit_ours(name, self._draining)
        drain.set_aside(list(self._report.errors))
        drain.run()
        return drain

    def _draining(self, node: Node) -> Node:
        return node if phase_of(node) in UNSAFE else self._marker.in_phase(node, Phase.DRAINING)

    def _remediating(self, node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(f"Someone uncordoned node {node.name} after its drain, so it was not remediated.")
        return self._marker.in_phase(node, Phase.REMEDIATING)


def _how_to_override(outcome: NodeOutcome) -> str:
    options = dict.fromkeys(blocker.option for blocker in outcome.blockers if blocker.option)
    flags = [f"-e {PREFIX}{option}=true" for option in options if option in DEFAULTS]
    rest = [option for option in options if option not in DEFAULTS]
    return (f"\nTo accept that, add: {' '.join(flags)}" if flags else "") + (
        f"\nSet {listing(rest)} in drain_options." if rest else ""
    )
