"""What a gate is, and what it can see of the cluster."""

from __future__ import annotations

import abc
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable, ClassVar, TypeVar

from .._kube.client import Client
from .._kube.digest import Digest, Row
from .._kube.parallel import for_each
from .._kube.resources import DAEMON_SETS, NODES, PODS, REPLICATED, Ref, by_name
from .._kube.watch import Inbox, Mirror, Poll, load
from .._model.objects import Json, Node
from .._model.pods import Pod
from .._model.record import Record
from .._operators.operator import Managed
from .._settings.settings import Settings
from .operator_view import OperatorView

# Beyond this, one list of all pods is cheaper than one for each namespace.
_MOST_NAMESPACES = 20
_COUNTS = {
    DAEMON_SETS: ("numberReady", "currentNumberScheduled"),
    REPLICATED["apps/v1", "Deployment"]: ("readyReplicas", "replicas"),
    REPLICATED["apps/v1", "StatefulSet"]: ("readyReplicas", "replicas"),
}

T = TypeVar("T")


@dataclass(frozen=True)
class Preview:
    """What a gate finds for the plan."""

    baseline: Json = field(default_factory=dict)  # For the record's.
    broken: Sequence[str] = ()  # The same, for people.
    failing: Sequence[str] = ()  # The user's own checks that fail now.
    # Why it cannot tell. That refuses a new roll. One that is under way may be the cause, and waits at its gate.
    unanswered: Sequence[str] = ()


class Gate(abc.ABC):
    """One is made for each wait: before the first batch, and after each."""

    topic: ClassVar[str]  # Its row on the report's timeline. No two gates have the same.
    heeds_accept_damage: ClassVar[bool] = False  # True if it judges by the record, which that setting renews.

    def __init__(self, cluster: ClusterView) -> None:
        self.cluster = cluster

    @staticmethod
    def permissions(settings: Settings) -> Iterable[tuple[Ref, str]]:
        """What it reads beyond Nodes and pods, each with its verbs, such as "list watch". The plan checks these."""
        return ()

    @staticmethod
    def preview(client: Client, settings: Settings) -> Preview:
        """For the plan, if it has the permissions."""
        return Preview()

    @abc.abstractmethod
    def problems(self) -> Iterable[str]:
        """What is unwell now, each as a clause that names it. It is asked after each change, so send no request."""

    def advice(self) -> Iterable[str]:
        """Sentences for the user, once its problems have outlasted the wait."""
        return ()


class ClusterView:
    """Copies of objects, which watches keep current.

    In a large cluster, `nodes` and `pods` leave out those that are plainly well and no concern of the last batch.
    """

    def __init__(
        self, client: Client, inbox: Inbox, record: Record, settings: Settings, operators: Mapping[str, str]
    ) -> None:
        self.client = client
        self.record = record
        self.settings = settings
        self.on_setback: Callable[[], object] = bool  # It hears of each change that may be for the worse.
        self._inbox = inbox
        self._mirrors: list[Mirror[Any]] = []
        self._polls: list[Poll[Any]] = []
        disturbed = (name for each in record.displaced for name in each.nodes)
        self._concerned = {*record.unchecked, *disturbed, *record.baseline["control_plane"]}
        self._nodes = Digest(client, inbox, NODES, Node.from_api, self._select_node)
        self._pods = [
            Digest(client, inbox, ref, Pod.from_api, self._select_pod, partial(self._has_all_ready, ref.namespace))
            for ref in system_pods(record)
        ]
        self._add(self._nodes, is_well=lambda node: node.ready and not node.bad_conditions)
        for mirror in self._pods:
            self._add(mirror, is_well=lambda pod: pod.serving)
        self._operators = OperatorView(client, inbox, operators if record.touched else {}, settings)
        for each in self._operators.mirrors:
            self._add(each, is_well=None)

    @property
    def managed(self) -> list[Managed]:
        """What operators look after. It is read only while the roll has touched some of it."""
        return self._operators.managed()

    @property
    def nodes(self) -> list[Node]:
        return list(self._nodes)

    @property
    def pods(self) -> list[Pod]:
        """Only of the namespaces that have critical pods or DaemonSets."""
        return [pod for mirror in self._pods for pod in mirror]

    @property
    def unchecked_nodes(self) -> list[Node]:
        """Those that were drained or have joined since a gate last passed."""
        return [node for node in self._nodes if node.name in self.record.unchecked]

    def watch(self, ref: Ref, parse: Callable[[Json], T], is_well: Callable[[T], bool] | None = None) -> Iterable[T]:
        """The objects as they are at each moment. `is_well` spares a soak from judging changes for the better."""
        mirror = Mirror(self.client, self._inbox, ref, parse)
        self._add(mirror, is_well)
        return mirror

    def poll(self, read: Callable[[], Iterable[T]]) -> Iterable[T]:
        """For what cannot be watched. It is read now, and then every few seconds."""
        self._polls.append(poll := Poll(read))
        return poll

    def load(self) -> None:
        """All that the gates have asked for, side by side."""
        load(self._mirrors)
        # A node that has joined, or is being removed, answers for its pods.
        self._nodes.include({pod.node for pod in self.pods if pod.critical and not pod.ready and pod.node})

    def follow(self) -> None:
        for mirror in self._mirrors:
            mirror.follow()
        for poll in self._polls:
            poll.follow()

    def _add(self, mirror: Mirror[T], is_well: Callable[[T], bool] | None) -> None:
        def on_change(parsed: T | None) -> None:
            if not (parsed and is_well and is_well(parsed)):
                self.on_setback()

        mirror.on_change = on_change
        self._mirrors.append(mirror)

    def _select_node(self, row: Row) -> str:
        is_plain = row["Status"] == "Ready" and row["Name"] not in self._concerned
        return "" if is_plain else by_name(row["Name"])

    def _select_pod(self, row: Row) -> str:
        if row["Node"] in self._concerned:
            return f"spec.nodeName={row['Node']}"
        has_all = all(len(set(row[heading].split("/"))) == 1 for heading in ("Ready", "Readiness Gates"))  # As 2/2.
        return "" if row["Status"] == "Running" and has_all else by_name(row["Name"])

    def _has_all_ready(self, namespace: str) -> bool:
        """A pod's line counts its containers. If the node controller has marked it not Ready, only its owner tells."""

        def is_whole(ref: Ref) -> bool:
            statuses = (item.get("status", {}) for item in self.client.items(ref.where(namespace)))
            ready, wanted = _COUNTS[ref]
            return all(status.get(ready, 0) >= status.get(wanted, 0) for status in statuses)

        return all(for_each(is_whole, _COUNTS))


def system_pods(record: Record) -> list[Ref]:
    return [PODS.where(each, fields="status.phase!=Succeeded") for each in few_or_all(record.baseline["namespaces"])]


def few_or_all(namespaces: Collection[str]) -> list[str]:
    """The empty name stands for all."""
    return sorted(namespaces) if len(namespaces) <= _MOST_NAMESPACES else [""]
