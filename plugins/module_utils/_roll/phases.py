"""What a roll does to the cluster before and after the remediation. Each phase takes a list of nodes."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Callable

from .._drain.drain import Drain
from .._drain.handover import take_back
from .._drain.outcome import NodeOutcome
from .._errors import NoderollError, listing
from .._kube.client import Client
from .._kube.nodes import edit_node, mirror_node
from .._kube.objects import Json, Node
from .._kube.watch import Inbox
from .._progress import Progress
from .._values import format_duration
from . import marks
from .marks import Phase
from .plan import reason_to_pass_over
from .settings import DEFAULTS, PREFIX, Settings


@dataclass
class Report:
    """Each node of a phase is in one of the first three."""

    succeeded: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Phases:
    def __init__(self, client: Client, progress: Progress, settings: Settings) -> None:
        self._client, self._progress, self._settings = client, progress, settings
        self._report = Report()

    def drain(self, names: Sequence[str]) -> Report:
        report = self._report
        drain = Drain(self._client, self._progress, names, self._settings.drain)
        # The plan may be hours old.
        report.passed_over = {name: why for name in names if (why := self._reason_to_pass_over(drain.node(name)))}
        drain.set_aside(list(report.passed_over))
        refused = drain.refuse()
        for name in names:
            if name not in report.passed_over and name not in refused:
                self._edit(name, self._claim)
        drain.set_aside([*report.passed_over, *report.failed])
        drain.run()

        self._client.allow(self._settings.health_timeout)
        for name, outcome in drain.outcome.nodes.items():
            if name in report.passed_over or name in report.failed:
                continue
            if not outcome.drained:
                self._give_back(name, drain.outcome.explain([name]) + _how_to_override(outcome))
            elif self._edit(name, self._begin_remediation):
                report.succeeded.append(name)
        report.warnings = drain.outcome.warnings
        return report

    def settle(self, errors: Mapping[str, str]) -> Report:
        """Hold each node whose remediation has an error, and return each other one as soon as it is Ready."""
        self._client.allow(self._settings.health_timeout)
        for name, error in errors.items():
            if error:
                self._hold(name, error)
        with contextlib.closing(Inbox()) as inbox:
            waiting = {name: mirror_node(self._client, inbox, name) for name, error in errors.items() if not error}
            while True:
                for name, mirror in list(waiting.items()):
                    if self._try_to_return(name, next(iter(mirror), None)):
                        del waiting[name]
                if not waiting or not self._client.time_left:
                    break
                self._progress.status = f"Waiting for {listing(waiting)} to be Ready"
                for mirror in waiting.values():
                    mirror.follow()
                inbox.process(self._client.time_left)
        for name in waiting:
            self._hold(
                name, f"It was not Ready within the health_timeout of {format_duration(self._settings.health_timeout)}."
            )
        return self._report

    def _reason_to_pass_over(self, node: Node | None) -> str:
        return reason_to_pass_over(node, self._settings) if node else "has been deleted"

    def _claim(self, node: Node) -> Json:
        if why := self._reason_to_pass_over(node):
            self._report.passed_over[node.name] = why
            return {}
        # A node that is out already keeps its phase, so that a failed drain does not put it back.
        return {} if marks.phase_of(node) else marks.enter(Phase.DRAINING, self._settings)

    def _begin_remediation(self, node: Node) -> Json:
        if not node.cordoned:
            raise NoderollError("Someone uncordoned it after its drain, so it was not remediated.")
        return marks.enter(Phase.REMEDIATING, self._settings)

    def _give_back(self, name: str, why: str) -> None:
        def change(node: Node) -> Json:
            phase = marks.phase_of(node)
            if phase and phase is not Phase.DRAINING:
                self._report.failed[name] = f"{why}\nIt stays cordoned, as an earlier run left it."
                return {}
            self._report.failed[name] = f"{why}\nIt was not remediated, and is in service."
            if phase:
                take_back(self._client, name)
            return marks.release() if phase else {}

        self._edit(name, change, why)

    def _try_to_return(self, name: str, node: Node | None) -> bool:
        if not node:
            self._report.failed[name] = "Its Node was deleted during the remediation."
        elif node.ready and self._edit(name, lambda _node: marks.succeed(self._settings)):
            self._report.succeeded.append(name)
        return not node or node.ready

    def _hold(self, name: str, why: str) -> None:
        if self._edit(name, lambda _node: marks.hold(self._settings), why):
            self._report.failed[name] = (
                f"{why}\nIt stays cordoned, with the label {self._settings.fail_label}. "
                f"To put it back as it is: kubectl uncordon {name}"
            )

    def _edit(self, name: str, change: Callable[[Node], Json], why: str = "") -> bool:
        """One node's trouble must not strand its peers."""
        try:
            edit_node(self._client, name, change, marks.FIELD_MANAGER)
        except NoderollError as error:
            self._report.failed[name] = f"{why}\n{error}".strip()
            return False
        return True


def _how_to_override(outcome: NodeOutcome) -> str:
    options = dict.fromkeys(blocker.option for blocker in outcome.blockers if blocker.option)
    flags = [f"-e {PREFIX}{option}=true" for option in options if option in DEFAULTS]
    rest = [option for option in options if option not in DEFAULTS]
    return (f"\nTo accept that, add: {' '.join(flags)}" if flags else "") + (
        f"\nSet {listing(rest)} in drain_options." if rest else ""
    )
