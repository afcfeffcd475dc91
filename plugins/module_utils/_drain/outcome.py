"""How a drain ended, node by node."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._errors import listing
from .._values import format_duration
from .findings import Finding, failure_message


@dataclass
class NodeOutcome:
    drained: bool = False
    evicted: list[Finding] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    unconfirmed: list[Finding] = field(default_factory=list)
    blockers: list[Finding] = field(default_factory=list)

    @property
    def is_hopeless(self) -> bool:
        return any(blocker.final for blocker in self.blockers)

    def as_result(self) -> dict[str, Any]:
        lists = {name: value for name, value in vars(self).items() if name != "drained"}
        return {
            "drained": self.drained,
            **{name: [each.as_result() for each in found] for name, found in lists.items()},
        }


@dataclass
class Outcome:
    nodes: dict[str, NodeOutcome]
    timeout: float
    warnings: list[str] = field(default_factory=list)
    deadlocked: list[str] = field(default_factory=list)  # They wait for a pod that needs one of the nodes back.
    budget_waits: dict[str, float] = field(default_factory=dict)  # For how many seconds each budget held a pod back.
    error: str = ""  # What ended the drain for all nodes, such as a missing permission.

    def total(self, names: Iterable[str]) -> NodeOutcome:
        nodes = [self.nodes[name] for name in names]
        return NodeOutcome(
            drained=all(node.drained for node in nodes),
            evicted=[each for node in nodes for each in node.evicted],
            skipped=[each for node in nodes for each in node.skipped],
            unconfirmed=[each for node in nodes for each in node.unconfirmed],
            blockers=[each for node in nodes for each in node.blockers],
        )

    def explain(self, undrained: Sequence[str]) -> str:
        names = listing(undrained)
        if self.error:
            headline = f"The drain of {names} stopped. {self.error}"
        elif all(self.nodes[name].is_hopeless for name in undrained):
            headline = f"Cannot drain {names}:"
        else:
            headline = f"The drain of {names} did not finish in {format_duration(self.timeout)}:"
        return failure_message(headline, self.total(undrained).blockers)
