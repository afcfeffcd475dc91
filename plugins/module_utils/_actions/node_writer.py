"""Moves Nodes from phase to phase, on behalf of one run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Callable

from .._errors import NoderollError
from .._kube.client import Client
from .._kube.resources import NODES
from .._model import marks
from .._model.marks import Mark, Phase
from .._model.objects import Json, Node
from .._model.outcomes import Outcome, Verdict
from .._settings.settings import Settings
from .journal import Journal
from .lock import Lock


@dataclass
class Report:
    """What a step did with each of its nodes."""

    advanced: list[str] = field(default_factory=list)  # Ready for the next step.
    passed_over: dict[str, str] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    returning: list[str] = field(default_factory=list)  # In service, and waiting for the hook after_return.
    deferred: list[str] = field(default_factory=list)  # Given back, because a peer's pods need them.
    portraits: dict[str, Json] = field(default_factory=dict)
    unwell: list[str] = field(default_factory=list)  # Held, because they did not pass their gate.
    errors: dict[str, str] = field(default_factory=dict)
    blockers: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    budget_waits: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, fields: Json) -> Report:
        verdicts = {name: Verdict.from_json(verdict) for name, verdict in fields["verdicts"].items()}
        return cls(**{**fields, "verdicts": verdicts})

    @contextlib.contextmanager
    def about(self, name: str) -> Iterator[None]:
        """One node's trouble must not strand its peers."""
        try:
            yield
        except NoderollError as error:
            self.errors[name] = str(error)


@dataclass(frozen=True)
class Marker:
    client: Client
    settings: Settings
    run: str
    journal: Journal

    def edit(self, name: str, change: Callable[[Node], Node], seen: Node | None = None, why: str = "") -> bool:
        """Make the Node what `change` makes of it, and return whether it exists. `why` is for its Event.

        A copy that the caller has just `seen` saves the first read. The write fails if it is out of date.
        """
        states: list[Node] = []  # After a lost reply, the last try finds the change made.
        stub = {"metadata": {"resourceVersion": seen.version}} if seen else None

        def patch_for(item: Json) -> Json:
            node = seen if seen and item is stub else Node.from_api(item)
            states.extend((node, change(node)))
            return marks.patch_between(*states[-2:])

        exists = self.client.edit(NODES.named(name), patch_for, marks.FIELD_MANAGER, stub)
        if exists:
            self.journal.note_change(states[0], states[-1], why)
        return exists

    def edit_ours(self, name: str, change: Callable[[Node], Node], why: str = "", seen: Node | None = None) -> bool:
        """A run that lost its lock during a long wait must not uncordon what the next run is working on."""

        def guarded(node: Node) -> Node:
            mark = marks.mark_of(node)
            if mark and mark.run != self.run:
                raise NoderollError(f"Another run has taken node {name}, so this one leaves it alone.")
            return change(node)

        return self.edit(name, guarded, seen, why)

    def confirm_lock(self) -> None:
        """After each wait, and before the writes that follow it."""
        Lock(self.client, self.settings.home).renew(self.run)

    def in_phase(self, node: Node, phase: Phase, outcome: str = "") -> Node:
        settings = self.settings
        mark = Mark(phase, settings.roll_id, str(settings.home), self.run, outcome)
        return marks.marked(node, mark, settings.waiting_nodes)

    def returned(self, node: Node, outcome: str) -> Node:
        """Back in service. With a hook still to run, the label waits, so that a kill cannot lose the hook."""
        if "after_return" in self.settings.hooks:
            return self.in_phase(node, Phase.RETURNING, outcome)
        return self.finished(node, outcome)

    def held(self, node: Node, outcome: Outcome) -> Node:
        return self._labelled(self.in_phase(node, Phase.HELD, outcome), outcome)

    def finished(self, node: Node, outcome: str) -> Node:
        return self._labelled(marks.unmarked(node), outcome)

    def _labelled(self, node: Node, outcome: str) -> Node:
        success, failure = self.settings.success_label, self.settings.fail_label
        if outcome == Outcome.SUCCESS:
            return marks.relabelled(node, {failure.key: None, success.key: success.value})
        if outcome in (Outcome.FAIL_RETURN, Outcome.FAIL_HOLD):
            return marks.relabelled(node, {failure.key: failure.value})
        return node
