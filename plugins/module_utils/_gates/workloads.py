"""Each workload that lost a pod to the roll has as many available as it had before."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from .._kube.client import Client
from .._kube.resources import PODS, REPLICATED, Ref
from .._model import health
from .._model.health import Displaced
from .._model.objects import Json, Lineage, Pod, Workload
from .._settings.settings import Settings
from .gate import ClusterView, Gate


class WorkloadsGate(Gate):
    def __init__(self, cluster: ClusterView) -> None:
        super().__init__(cluster)
        self._workloads: dict[tuple[str, ...], Iterable[Workload]] = {}

    @staticmethod
    def permissions(settings: Settings) -> Iterable[tuple[Ref, str]]:
        return [(ref, "get list watch") for ref in REPLICATED.values()]

    def problems(self) -> Iterator[str]:
        now = self.cluster.client.server_time
        by_lineage = defaultdict(list)
        for pod in self.cluster.pods:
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


def _lineages(pod: Pod) -> set[Lineage]:
    return {each for each in (pod.lineage, pod.parent) if each}


def count_displaced(client: Client, leaving: Sequence[Pod]) -> list[Displaced]:
    """The workloads of these pods, as they are before the eviction."""
    serving = [pod for pod in leaving if pod.serving and not pod.runs_to_completion and not pod.is_daemon]
    named = list(_count_available(client, (pod.lineage for pod in serving if pod.lineage)))
    # A ReplicaSet that was orphaned or adopted may be named after a Deployment that has gone.
    found = {each.lineage for each in named}
    misnamed = (pod.parent for pod in serving if pod.parent and pod.parent != pod.lineage and pod.lineage not in found)
    nodes = defaultdict(set)
    for pod in leaving:
        for lineage in _lineages(pod):
            nodes[lineage].add(pod.node)
    return [replace(each, nodes=sorted(nodes[each.lineage])) for each in (*named, *_count_available(client, misnamed))]


def _count_available(client: Client, lineages: Iterable[Lineage]) -> Iterator[Displaced]:
    """One list serves all the workloads of a kind in a namespace."""
    groups: dict[tuple[str, ...], dict[Lineage, None]] = defaultdict(dict)
    for lineage in lineages:
        groups[lineage[:3]][lineage] = None
    for first, *others in groups.values():
        if kind := REPLICATED.get(first[:2]):
            workloads = (_parse_workload(first, item) for item in client.items(kind.where(first.namespace)))
            wanted = {first, *others}
            yield from (
                Displaced(each.lineage, each.available, each.min_ready_seconds)
                for each in workloads
                if each.lineage in wanted
            )
        else:
            serving = Counter(
                pod.lineage for pod in map(Pod.from_api, client.items(PODS.where(first.namespace))) if pod.serving
            )
            yield from (Displaced(lineage, serving[lineage]) for lineage in (first, *others))


def _parse_workload(sample: Lineage, item: Json) -> Workload:
    # The items of a list do not say what they are.
    return Workload.from_api({**item, "apiVersion": sample.api_version, "kind": sample.kind})
