"""The one writer of phases. Each move is one patch, which names the run and holds only if the Node is unchanged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from .._errors import NoderollError
from .._kube.client import Client
from .._kube.resources import NODES
from .._model import marks
from .._model.marks import Mark
from .._model.objects import Json, Node
from .._model.outcomes import Outcome
from .._model.phases import Phase, may_move
from .._model.record import Record
from .._settings.settings import Settings
from .journal import Journal
from .record_store import RecordStore


@dataclass(frozen=True)
class NodeWriter:
    client: Client
    settings: Settings
    run: str
    journal: Journal
    records: RecordStore

    def edit(self, name: str, change: Callable[[Node], Node], seen: Node | None = None, why: str = "") -> bool:
        """Make the Node what `change` makes of it, and return whether it exists. `why` is for its Event.

        A copy that the caller has just `seen` saves the first read. The write fails if it is out of date.
        """
        states: list[Node] = []  # After a lost reply, the last try finds the change made.
        stub = {"metadata": {"resourceVersion": seen.version}} if seen else None

        def patch_for(item: Json) -> Json:
            node = seen if seen and item is stub else Node.from_api(item)
            changed = change(node)
            self._before_move(node, changed)
            states.extend((node, changed))
            return marks.patch_between(node, changed)

        exists = self.client.edit(NODES.named(name), patch_for, marks.FIELD_MANAGER, stub)
        if exists:
            self.journal.note_change(states[0], states[-1], why)
        return exists

    def edit_ours(self, name: str, change: Callable[[Node], Node], why: str = "", seen: Node | None = None) -> bool:
        """A run that lost its lock during a long wait must not uncordon what the next run is working on."""

        def guarded(node: Node) -> Node:
            mark = marks.mark_of(node)
            if mark and mark.run != self.run:
                raise NoderollError(f"Another run has taken node {name}, so this one leaves it alone. See roll_status.")
            return change(node)

        return self.edit(name, guarded, seen, why)

    def in_phase(self, node: Node, phase: Phase, outcome: str = "", claim: int = 0) -> Node:
        settings = self.settings
        earlier = marks.mark_of(node)
        if earlier and not claim:
            claim = earlier.claim
        mark = Mark(phase, settings.roll_id, str(settings.home), self.run, outcome, claim)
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

    def count_new_cordon(self, node: Node, record: Record) -> bool:
        """Return whether it was cordoned after it had registered again. With no mark, only the record can tell."""
        if is_new := node.cordoned and record.has_registered_again(node):
            self.records.add(left_cordoned=[node.name])
        return is_new

    def _before_move(self, node: Node, changed: Node) -> None:
        source = marks.phase_of(node)
        target = marks.phase_of(changed)
        if target and not may_move(source, target):
            now = source.value if source else "in service"
            raise NoderollError(f"Node {node.name} is {now}, and so cannot become {target.value}. Run the roll again.")
        # Without its mark, nothing else would count it.
        if marks.has_a_later_cordon(node) and target in (None, Phase.RETURNING):
            self.records.add(left_cordoned=[node.name])

    def _labelled(self, node: Node, outcome: str) -> Node:
        success = self.settings.success_label
        failure = self.settings.fail_label
        if outcome == Outcome.SUCCESS:
            return marks.relabelled(node, {failure.key: None, success.key: success.value})
        if outcome in (Outcome.FAIL_RETURN, Outcome.FAIL_HOLD):
            return marks.relabelled(node, {failure.key: failure.value})
        return node
