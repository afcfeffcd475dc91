"""What a gate is, and what it can see of the cluster."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any, Callable, TypeVar

from .._kube.client import Client
from .._kube.resources import NODES, PODS, Ref
from .._kube.watch import Inbox, Mirror, Poll
from .._model.objects import Json, Node, Pod
from .._model.record import Record
from .._settings.settings import Settings

# Beyond this, one list of all pods is cheaper than one for each namespace.
_MOST_NAMESPACES = 20

T = TypeVar("T")


class Gate(abc.ABC):
    """One is made for each wait: before the first batch, and after each."""

    def __init__(self, cluster: ClusterView) -> None:
        self.cluster = cluster

    @staticmethod
    def permissions(settings: Settings) -> Iterable[tuple[Ref, str]]:
        """What it reads beyond Nodes and pods, each with its verbs, such as "list watch". The plan checks these."""
        return ()

    @abc.abstractmethod
    def problems(self) -> Iterable[str]:
        """What is unwell now, each as a clause that names it. It is asked after each change, so send no request."""


class ClusterView:
    """Copies of objects, which watches keep current."""

    def __init__(self, client: Client, inbox: Inbox, record: Record, settings: Settings) -> None:
        self.client = client
        self.record = record
        self.settings = settings
        self.on_setback: Callable[[], object] = bool  # It hears of each change that may be for the worse.
        self._inbox = inbox
        self._sources: list[Mirror[Any] | Poll[Any]] = []
        self.nodes = self.watch(NODES, Node.from_api, is_well=lambda node: node.ready and not node.ills)
        namespaces = {*record.baseline["namespaces"], *(each.lineage.namespace for each in record.displaced)}
        scopes = sorted(namespaces) if len(namespaces) <= _MOST_NAMESPACES else [""]
        self._pods = [self.watch(PODS.where(each), Pod.from_api, is_well=lambda pod: pod.serving) for each in scopes]

    @property
    def pods(self) -> list[Pod]:
        """Only of the namespaces that have critical pods or DaemonSets, or a workload that the roll has displaced."""
        return [pod for mirror in self._pods for pod in mirror]

    @property
    def unchecked_nodes(self) -> list[Node]:
        """Those that were drained or have joined since a gate last passed."""
        return [node for node in self.nodes if node.name in self.record.unchecked]

    def watch(self, ref: Ref, parse: Callable[[Json], T], is_well: Callable[[T], bool] | None = None) -> Iterable[T]:
        """List the objects now, and follow them. `is_well` spares a soak from judging changes for the better."""

        def on_change(parsed: T | None) -> None:
            if not (parsed and is_well and is_well(parsed)):
                self.on_setback()

        mirror = Mirror(self.client, self._inbox, ref, parse)
        mirror.on_change = on_change
        self._sources.append(mirror)
        return mirror

    def poll(self, ref: Ref, parse: Callable[[Json], T]) -> Iterable[T]:
        """For a kind that cannot be watched."""
        self._sources.append(poll := Poll(self.client, ref, parse))
        return poll

    def follow(self) -> None:
        for source in self._sources:
            source.follow()
