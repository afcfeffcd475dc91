"""Each workload that lost a pod to the roll has as many available as it had before."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Optional

from .._kube.client import Client
from .._kube.parallel import for_each
from .._kube.resources import PODS, REPLICATED, Ref
from .._model import health
from .._model.health import Displaced
from .._model.objects import Json, Lineage, Workload
from .._model.pods import Pod
from .._model.selectors import parse_selector, union
from .._settings.settings import Settings
from .gate import ClusterView, Gate, few_or_all

_MOST_IN_A_SELECTOR = 60  # Their labels must fit in a URL.


class WorkloadsGate(Gate):
    topic = "workloads"
    heeds_accept_damage = True

    def __init__(self, cluster: ClusterView) -> None:
        super().__init__(cluster)
        self._workloads: dict[tuple[str, ...], Iterable[Workload]] = {}
        refs = _pods_of(cluster.record.displaced)
        self._pods = [cluster.watch(ref, Pod.from_api, is_well=lambda pod: pod.serving) for ref in refs]

    @staticmethod
    def permissions(settings: Settings) -> Iterable[tuple[Ref, str]]:
        return [(ref, "get list watch") for ref in REPLICATED.values()]

    def problems(self) -> Iterator[str]:
        now = self.cluster.client.server_time
        by_lineage = defaultdict(list)
        for pod in itertools.chain(*self._pods):
            for lineage in _lineages(pod):
                by_lineage[lineage].append(pod)
        for each in self.cluster.record.displaced:
            pods = by_lineage[each.lineage]
            if health.workload_problems(each, pods, None, now):
                yield from health.workload_problems(each, pods, self._replicas(each.lineage), now)

    def _replicas(self, lineage: Lineage) -> int | None:
        """Only a workload that falls short is watched, in case it has been scaled down."""
        if not (kind := REPLICATED.get(lineage[:2])):
            return None
        key = lineage[:3]
        if key not in self._workloads:
            self._workloads[key] = self.cluster.watch(kind.where(lineage.namespace), partial(_parse_workload, lineage))
        return next((each.replicas for each in self._workloads[key] if each.lineage == lineage), 0)


def _pods_of(displaced: Sequence[Displaced]) -> Iterator[Ref]:
    """One list for each namespace, by the labels of these workloads where one selector can hold them."""
    for namespace in few_or_all({each.lineage.namespace for each in displaced}):
        selectors = [each.selector for each in displaced if each.lineage.namespace == namespace]
        can_select = 0 < len(selectors) <= _MOST_IN_A_SELECTOR and all(selectors)
        yield PODS.where(namespace, str(union(list(map(parse_selector, selectors)))) if can_select else "")


def _lineages(pod: Pod) -> set[Lineage]:
    return {each for each in (pod.lineage, pod.parent) if each}


def count_displaced(client: Client, leaving: Sequence[Pod]) -> tuple[list[Displaced], list[Workload]]:
    """The workloads of these pods, as they are before the eviction. The second has those of a built-in kind."""
    serving = [pod for pod in leaving if pod.serving and not pod.runs_to_completion and not pod.is_daemon]
    lineages = [pod.lineage for pod in serving if pod.lineage]
    workloads = _read_workloads(client, lineages)
    # A ReplicaSet that was orphaned or adopted may be named after a Deployment that has gone.
    found = {each.lineage for each in workloads}
    misnamed = (pod.parent for pod in serving if pod.parent and pod.parent != pod.lineage and pod.lineage not in found)
    workloads += _read_workloads(client, misnamed)
    displaced = [
        *(
            Displaced(one.lineage, one.available, one.min_ready_seconds, selector=str(one.selector))
            for one in workloads
        ),
        *_count_serving(client, [each for each in dict.fromkeys(lineages) if each[:2] not in REPLICATED]),
    ]
    nodes = defaultdict(set)
    for pod in leaving:
        for lineage in _lineages(pod):
            nodes[lineage].add(pod.node)
    return [replace(each, nodes=sorted(nodes[each.lineage])) for each in displaced], workloads


def _read_workloads(client: Client, lineages: Iterable[Lineage]) -> list[Workload]:
    """One list serves all the workloads of a kind in a namespace."""
    wanted = dict.fromkeys(each for each in lineages if each[:2] in REPLICATED)

    def read(sample: Lineage) -> list[Workload]:
        items = client.items(REPLICATED[sample[:2]].where(sample.namespace))
        return [workload for item in items if (workload := _parse_workload(sample, item)).lineage in wanted]

    return list(itertools.chain(*for_each(read, {each[:3]: each for each in wanted}.values())))


def _count_serving(client: Client, lineages: Sequence[Lineage]) -> list[Displaced]:
    """Of custom controllers, whose status we cannot read."""

    def read(namespace: str) -> Counter[Lineage | None]:
        return Counter(pod.lineage for pod in map(Pod.from_api, client.items(PODS.where(namespace))) if pod.serving)

    serving = sum(for_each(read, sorted({each.namespace for each in lineages})), Counter[Optional[Lineage]]())
    return [Displaced(lineage, serving[lineage]) for lineage in lineages]


def _parse_workload(sample: Lineage, item: Json) -> Workload:
    return Workload.from_list(sample.api_version, sample.kind, item)
