"""What each action has to hand."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Callable, TypeVar

from .._kube.client import Client
from .._kube.parallel import for_each
from .._kube.resources import NODES
from .._messages import Report
from .._model.marks import is_marked
from .._model.objects import Node
from .._plan.admission import reason_to_pause
from .._progress import Progress
from .._providers.registry import Providers
from .._settings.settings import Settings
from .lock import Lock
from .node_writer import NodeWriter
from .record_store import RecordStore

T = TypeVar("T")

_LONGEST_LOOK_SECONDS = 3


def on_each_node(work: Callable[[str, Report], object], names: Iterable[str]) -> Report:
    """Side by side, each with a report of its own. Their sum is in the order of the names."""

    def attempt(name: str) -> Report:
        report = Report()
        with report.about(name):
            work(name, report)
        return report

    total = Report()
    for report in for_each(attempt, names):
        total.add(report)
    return total


@dataclass(frozen=True)
class Cluster:
    """As one run sees it."""

    client: Client
    settings: Settings
    progress: Progress
    run: str
    lock: Lock
    records: RecordStore
    nodes: NodeWriter
    providers: Providers
    operators: Mapping[str, str]  # Those that the plan found, with their API's version.

    def node(self, name: str) -> Node | None:
        item = self.client.get(NODES.named(name))
        return Node.from_api(item) if item else None

    def nodes_named(self, names: Iterable[str]) -> list[Node]:
        """Those that exist."""
        return list(filter(None, for_each(self.node, names)))

    def all_nodes(self) -> list[Node]:
        return list(map(Node.from_api, self.client.items(NODES)))

    def marked_nodes(self) -> list[Node]:
        """Under this run's lock."""
        return [node for node in self.all_nodes() if is_marked(node, str(self.settings.home))]

    def last_look(self, look: Callable[[], T]) -> T:
        """Before an act that cannot be undone. On return, both the answer and the lock are fresh."""

        def under_the_lock() -> T:
            seen = look()
            self.lock.confirm()
            return seen

        return self.client.between_outages(under_the_lock, _LONGEST_LOOK_SECONDS)

    def reason_to_pause(self) -> str:
        return reason_to_pause(self.settings, self.records.read()[1], time.time())
