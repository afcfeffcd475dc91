"""A drain's eyes: it lists and watches the cluster, and turns what it sees into snapshots."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import Any

from .._kube.client import Client
from .._kube.nodes import NodesAndPods, mirror_by_name
from .._kube.parallel import for_each
from .._kube.resources import ATTACHMENTS, BUDGETS, CLAIMS, DAEMON_SETS, NODES
from .._kube.watch import Inbox, Mirror, load, refresh
from .._model.objects import Attachment, Claim, Json, Node, Workload
from .._model.pods import Budget, Pod
from .families import Families, read_unready
from .options import DrainOptions
from .snapshot import Family, Peers, Snapshot
from .verdicts import daemon_set_of

_EXPLANATION_SECONDS = 10


class View:
    def __init__(self, client: Client, inbox: Inbox, names: Sequence[str], options: DrainOptions, peers: Peers) -> None:
        self._client = client
        self._names = frozenset(names)
        self._peers = peers
        ahead = peers.ahead if options.keep_one else ()
        self._ahead = set(mirror_by_name(client, inbox, NODES, ahead, Node.from_api).values())
        self._own = NodesAndPods(client, inbox, names)
        self._budgets = None if options.disable_eviction else Mirror(client, inbox, BUDGETS, Budget.from_api)
        self._attachments = Mirror(client, inbox, ATTACHMENTS, self._attachment) if options.wait_for_volumes else None
        self._shared: list[Mirror[Any]] = [each for each in (self._budgets, self._attachments, *self._ahead) if each]
        self._families = Families(client, inbox, {*names, *ahead})
        self._daemon_sets: dict[tuple[str, str], bool] = {}
        self._claims: dict[tuple[str, str], Claim | None] = {}
        self._unready: dict[Budget, tuple[float, list[Pod]]] = {}
        load([*self._own.mirrors(names), *self._shared])

    def follow(self, names: Iterable[str]) -> None:
        for mirror in (*self._own.mirrors(names), *self._shared):
            mirror.follow()
        self._families.follow()

    def refresh(self, names: Iterable[str], everything: bool = False) -> None:
        """A watch may lag, so each conclusion rests on a new list."""
        refresh([*self._own.mirrors(names), *(self._shared if everything else ())])
        if everything:
            self._families.forget()
            self._unready.clear()

    def node(self, name: str) -> Node | None:
        return self._own.node(name)

    def pods(self, name: str) -> list[Pod]:
        return self._own.pods(name)

    def snapshot(self, names: Iterable[str]) -> Snapshot:
        nodes = [node for node in map(self.node, names) if node]
        pods = [pod for node in nodes for pod in self.pods(node.name)]
        budgets: dict[str, list[Budget]] = {}
        for budget in self._budgets or ():
            budgets.setdefault(budget.namespace, []).append(budget)
        daemon_sets = set(filter(None, map(daemon_set_of, pods)))
        unknown = sorted(daemon_sets - self._daemon_sets.keys())
        found = for_each(self._client.get, (DAEMON_SETS.named(name, space).metadata() for space, name in unknown))
        self._daemon_sets.update(zip(unknown, map(bool, found)))
        missing = {each for each in daemon_sets if not self._daemon_sets[each]}
        ahead = {node.name for mirror in self._ahead for node in mirror if self._peers.is_still_ahead(node)}
        return Snapshot(nodes, pods, budgets, missing, self._peers.will_return, ahead)

    def attachments(self, name: str) -> list[Attachment]:
        return [attachment for attachment in self._attachments or () if attachment.node == name]

    def families(self, pods: Iterable[Pod]) -> dict[str, Family]:
        return self._families.of(pods)

    def expect(self, workloads: Iterable[Workload]) -> None:
        self._families.expect(workloads)

    def claims(self, pods: Iterable[Pod]) -> dict[tuple[str, str], Claim]:
        wanted = {(pod.namespace, name) for pod in pods for name in (*pod.claims, *pod.ephemeral_claims)}
        unknown = sorted(wanted - self._claims.keys())
        found = for_each(self._client.get, (CLAIMS.named(name, namespace) for namespace, name in unknown))
        self._claims.update({key: Claim.from_api(item) if item else None for key, item in zip(unknown, found)})
        return {key: claim for key in wanted if (claim := self._claims[key])}

    def unready(self, budgets: Iterable[Budget]) -> dict[str, list[Pod]]:
        now = time.monotonic()
        self._unready = {budget: entry for budget, entry in self._unready.items() if now < entry[0]}
        short = {budget for budget in budgets if budget.healthy < budget.expected}
        for budget in short - self._unready.keys():
            self._unready[budget] = now + _EXPLANATION_SECONDS, read_unready(self._client, budget)
        return {budget.full_name: self._unready[budget][1] for budget in short}

    def _attachment(self, item: Json) -> Attachment | None:
        # The server cannot select these by node.
        return Attachment.from_api(item) if item["spec"]["nodeName"] in self._names else None
