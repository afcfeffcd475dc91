"""Estimates whether the pods of a batch can go elsewhere. The scheduler knows more, so this only shrinks and warns."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from .._drain.budgets import needs_room
from .._kube.objects import CORDON_TAINT, Pod
from .._kube.scheduling import Company, Needs, amounts
from .marks import is_out, unmarked
from .snapshot import Snapshot


class Fit:
    def __init__(self, snapshot: Snapshot, moving: Mapping[str, Sequence[Pod]]) -> None:
        """`moving` has the pods that each node's drain will evict."""
        self._snapshot = snapshot
        self._moving = {name: [pod for pod in pods if pod.controller] for name, pods in moving.items()}
        # A node that is out now is back by the time that a later batch needs it.
        usable = (unmarked(node) for node in snapshot.nodes if node.ready and (node.name in moving or not is_out(node)))
        self._nodes = {
            node.name: replace(node, taints=tuple(each for each in node.taints if each["key"] != CORDON_TAINT))
            for node in usable
            if not node.cordoned
        }
        self._labels = {node.name: node.labels for node in snapshot.nodes}
        self._free = {name: amounts(node.allocatable) for name, node in self._nodes.items()}
        for pod in snapshot.pods:
            if pod.node in self._free and not pod.finished:
                self._free[pod.node].subtract(dict(self._needs(pod).requests))
        self._allowed: dict[Needs, Iterator[str]] = {}
        self._company: dict[Company, list[Pod]] = {}
        self._stranded_alone: dict[str, int] = {}

    def stranded(self, batch: Collection[str]) -> Iterator[Pod]:
        """The pods that would find no node while the batch is out. The largest are placed first."""
        placed: dict[str, str] = {}
        pods = [pod for name in batch for pod in self._moving[name]]
        leaving = {pod.uid for pod in pods}
        # A node without the least that any of these pods asks for need not be looked at again.
        asked = [Counter(dict(self._needs(pod).requests)) for pod in pods]
        least, closed = functools.reduce(operator.and_, asked) if asked else Counter(), set(batch)
        room: dict[str, Counter[str]] = {}
        for pod in sorted(pods, key=lambda pod: self._needs(pod).requests, reverse=True):
            needs = self._needs(pod)
            for name in self._candidates(pod, needs, leaving, placed, closed):
                left = room.get(name, self._free[name])
                if all(amount <= left[resource] for resource, amount in needs.requests):
                    room[name], placed[pod.uid] = left - Counter(dict(needs.requests)), name
                    if least - room[name]:
                        closed.add(name)
                    break
            else:
                yield pod

    def is_too_large(self, batch: Collection[str]) -> bool:
        """Whether these nodes would do better in smaller batches."""
        anyway, stranded = sum(map(self._count_stranded_alone, batch)), []
        for pod in self.stranded(batch):
            stranded.append(pod)
            if len(stranded) > anyway:
                return True
        return self._exhausts_a_budget(batch, stranded) or self._strands_a_whole_workload(stranded)

    def _exhausts_a_budget(self, batch: Collection[str], stranded: Sequence[Pod]) -> bool:
        """A stranded pod holds its place in the budget until its node is back, and its peers would wait for that."""
        held = Counter(budget for pod in stranded for budget in self._snapshot.budgets_of(pod))
        for budget in (budget for budget, count in held.items() if count >= budget.room):
            wanting = [
                pod.node
                for name in batch
                for pod in self._moving[name]
                if budget in self._snapshot.budgets_of(pod) and needs_room(pod, budget)
            ]
            if len(wanting) > budget.room and len(set(wanting)) > 1:
                return True
        return False

    def _strands_a_whole_workload(self, stranded: Sequence[Pod]) -> bool:
        uids = {pod.uid for pod in stranded}
        families = (self._snapshot.pods_of(lineage) for lineage in {pod.lineage for pod in stranded} if lineage)
        return any(len({pod.node for pod in pods}) > 1 and all(pod.uid in uids for pod in pods) for pods in families)

    def _count_stranded_alone(self, name: str) -> int:
        if name not in self._stranded_alone:
            self._stranded_alone[name] = len(list(self.stranded([name])))
        return self._stranded_alone[name]

    def _needs(self, pod: Pod) -> Needs:
        return self._snapshot.needs.get(pod.uid) or Needs()

    def _possible(self, rules: Needs) -> Iterator[str]:
        """The nodes that could take such a pod, were it the only one to move. Each is judged at most once."""
        if rules not in self._allowed:
            self._allowed[rules] = (
                name
                for name, node in self._nodes.items()
                if all(amount <= self._free[name][resource] for resource, amount in rules.requests)
                and rules.allows(node)
            )
        self._allowed[rules], names = itertools.tee(self._allowed[rules])
        return names

    def _candidates(
        self, pod: Pod, needs: Needs, leaving: Collection[str], placed: Mapping[str, str], ruled_out: Collection[str]
    ) -> Iterator[str]:
        choices = [volume.choice for volume in self._snapshot.volumes_of(pod) if volume.choice]
        rules = Needs(needs.requests, (*needs.choices, *choices), needs.tolerations)

        def domains(company: Company) -> set[str | None]:
            if company not in self._company:
                self._company[company] = self._snapshot.matching(company.selector, company.namespaces)
            homes = (
                placed.get(each.uid, "") if each.uid in leaving else each.node
                for each in self._company[company]
                if not each.terminating and not each.finished
            )
            return {self._labels[name].get(company.topology_key) for name in homes if name in self._labels} - {None}

        shunned = [(company.topology_key, domains(company)) for company in needs.foes]
        # Friends that are all on the move may yet go anywhere.
        sought = [(company.topology_key, found) for company in needs.friends if (found := domains(company))]
        for name in self._possible(rules):
            if name not in ruled_out:
                labels = self._labels[name]
                is_shunned = any(labels.get(key) in found for key, found in shunned)
                if not is_shunned and all(labels.get(key) in found for key, found in sought):
                    yield name
