"""Empties the nodes that a batch has claimed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict

from .._drain.drain import Drain
from .._drain.findings import Finding
from .._drain.snapshot import Peers
from .._errors import NoderollError, listing
from .._model import health
from .._model.marks import UNSAFE, Phase, is_out, phase_of
from .._model.objects import Json, Node
from .._progress import Progress
from .._settings.declared import DEFAULTS, PREFIX
from .._values import format_duration
from .lock import LockLost
from .node_writer import Marker, Report
from .returning import Arrival
from .wait import Gate

_TIDY_SECONDS = 30


class Departure:
    def __init__(self, marker: Marker, progress: Progress) -> None:
        self._marker, self._progress = marker, progress
        self._client, self._settings = marker.client, marker.settings
        self._report = Report()

    def drain(self, nodes: Sequence[str], ahead: Sequence[str] | None) -> Json:
        """`ahead` is None unless other nodes may be worked on meanwhile. Then it has those whose drain began before."""
        report, arrival = self._report, Arrival(self._marker, self._progress, self._report)
        try:
            drain = self._empty(nodes, None if ahead is None else Peers(ahead, is_out))
        except LockLost:
            raise
        except NoderollError as error:
            self._client.allow(_TIDY_SECONDS)
            return arrival.give_back(dict.fromkeys(nodes, f"Its drain could not begin. {error}"))
        self._client.allow(self._settings.health_timeout)
        self._marker.confirm_lock()
        undrained = {}
        for name, outcome in drain.outcome.nodes.items():
            if outcome.drained:
                self._begin_remediation(name, drain)
            elif name in drain.outcome.deadlocked and not outcome.is_hopeless:
                undrained[name] = ""
                report.deferred.append(name)
            elif name not in report.errors:
                undrained[name] = drain.outcome.explain([name]) + how_to_override(outcome.blockers)
                report.blockers += [blocker.as_result() for blocker in outcome.blockers]
        report.warnings, report.budget_waits = drain.outcome.warnings, drain.outcome.budget_waits
        return arrival.give_back(undrained)

    def _empty(self, nodes: Sequence[str], peers: Peers | None) -> Drain:
        if delay := self._settings.load_balancer_delay:
            self._progress.status = f"Waiting {format_duration(delay)} for connections to {listing(nodes)} to close"
            time.sleep(delay)
        self._client.allow(self._settings.health_timeout)
        self._marker.confirm_lock()
        drain = Drain(self._client, self._progress, nodes, self._settings.drain, peers)
        refused = drain.refuse()
        going = [node for name in nodes if name not in refused and (node := drain.node(name))]
        ailments = {node.name: list(health.ailments(node, drain.pods(node.name))) for node in going}
        Gate(self._marker, self._progress).note_departure(drain.pods_to_evict(), ailments)
        for node in going:
            with self._report.about(node.name):
                self._marker.edit_ours(node.name, self._draining, seen=node)
        drain.set_aside(list(self._report.errors))
        drain.run(yields=True)
        return drain

    def _begin_remediation(self, name: str, drain: Drain) -> None:
        report, node = self._report, drain.node(name)
        with report.about(name):
            if node and self._marker.edit_ours(name, self._remediating, seen=node):
                report.advanced.append(name)
                report.portraits[name] = asdict(health.portray(node, drain.pods(name)))
            else:
                report.passed_over[name] = "has been deleted"

    def _draining(self, node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(f"Someone released node {node.name} before its drain, so it was not drained.")
        return node if phase_of(node) in UNSAFE else self._marker.in_phase(node, Phase.DRAINING)

    def _remediating(self, node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(f"Someone uncordoned node {node.name} after its drain, so it was not remediated.")
        return self._marker.in_phase(node, Phase.REMEDIATING)


def how_to_override(blockers: Sequence[Finding]) -> str:
    options = dict.fromkeys(blocker.option for blocker in blockers if blocker.option)
    flags = [f"-e {PREFIX}{option}=true" for option in options if option in DEFAULTS]
    rest = [option for option in options if option not in DEFAULTS]
    return (f"\nTo accept that, add: {' '.join(flags)}" if flags else "") + (
        f"\nSet {listing(rest)} in drain_options." if rest else ""
    )
