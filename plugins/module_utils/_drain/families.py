"""Reads the other pods of a workload or a budget, and no more of them than an answer needs."""

from __future__ import annotations

import functools
import time
from collections.abc import Collection

from .._kube.client import Client
from .._kube.objects import TEMPLATE_HASH_LABEL, Budget, Json, Owner, Pod, Workload
from .._kube.resources import PODS, REPLICATED
from .._kube.watch import Inbox, Watch
from .snapshot import Family

_PAGE_SIZE = 100
# A change of a workload's replica count need not touch any pod, so no watch would tell of it.
_LIFETIME_SECONDS = 30


class Families:
    """One watch for each namespace tells when an answer is out of date."""

    def __init__(self, client: Client, inbox: Inbox, draining: Collection[str]) -> None:
        self._client, self._inbox, self._draining = client, inbox, draining
        self._known: dict[str, tuple[float, Family | None]] = {}
        self._versions: dict[str, str] = {}
        self._watches: dict[str, Watch] = {}

    def of(self, pod: Pod) -> Family | None:
        if not pod.controller:
            return None
        expires, family = self._known.get(pod.controller.uid, (0, None))
        if time.monotonic() >= expires:
            family = self._read(pod, pod.controller)
            self._known[pod.controller.uid] = time.monotonic() + _LIFETIME_SECONDS, family
        return family

    def follow(self) -> None:
        for namespace in self._versions.keys() - self._watches.keys():
            ref, lost = PODS.where(namespace), functools.partial(self._on_lost, namespace)
            self._watches[namespace] = Watch(
                self._client, self._inbox, ref, self._versions[namespace], self._on_pod, lost
            )

    def forget(self) -> None:
        self._known.clear()

    def _on_pod(self, item: Json, _deleted: bool) -> None:
        namespace, labels = item["metadata"]["namespace"], item["metadata"].get("labels", {})
        for key, (_, family) in list(self._known.items()):
            if family and family.workload.namespace == namespace and family.workload.selector.matches(labels):
                del self._known[key]

    def _on_lost(self, namespace: str) -> None:
        del self._watches[namespace], self._versions[namespace]
        self.forget()

    def _read(self, pod: Pod, controller: Owner) -> Family | None:
        namespace, workload = pod.namespace, self._read_workload(pod, controller)
        if not workload:
            return None
        members: list[Pod] = []
        for items, version in self._client.pages(PODS.where(namespace, str(workload.selector)), _PAGE_SIZE):
            self._versions.setdefault(namespace, version)
            members += [pod for pod in map(Pod.from_api, items) if _belongs(pod, workload, controller)]
            if any(pod.serving and pod.node not in self._draining for pod in members):
                break
        return Family(workload, tuple(members))

    def _read_workload(self, pod: Pod, controller: Owner) -> Workload | None:
        """A ReplicaSet stands for itself only where its Deployment has gone."""
        for api_version, kind, name in dict.fromkeys(
            (each.api_version, each.kind, each.name) for each in (pod.lineage, controller) if each
        ):
            ref = REPLICATED.get((api_version, kind))
            if item := ref and self._client.get(ref.named(name, pod.namespace)):
                return Workload.from_api(item)
        return None


def _belongs(pod: Pod, workload: Workload, controller: Owner) -> bool:
    """Selectors may overlap, as a canary's does with its main Deployment's."""
    if not pod.controller:
        return False
    replica_set = f"{workload.owner.name}-{pod.labels.get(TEMPLATE_HASH_LABEL)}"
    return pod.controller.uid in (controller.uid, workload.owner.uid) or pod.controller.name == replica_set


def read_unready(client: Client, budget: Budget) -> list[Pod]:
    """Some pods that a budget waits for. Pending ones are asked for first, so that a large workload hides none."""
    for fields in ("status.phase=Pending", "status.phase=Running"):
        items, _version = next(client.pages(PODS.where(budget.namespace, str(budget.selector), fields), _PAGE_SIZE))
        if unready := [pod for pod in map(Pod.from_api, items) if not pod.ready and not pod.terminating]:
            return sorted(unready, key=lambda pod: not pod.unschedulable)
    return []
