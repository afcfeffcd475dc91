"""Stand-ins for CloudNativePG, Zalando's operator, Strimzi and ECK."""

from typing import ClassVar

from tests.sandbox import manifests
from tests.sandbox.waiting import wait_until

from .stand_in import HOSTNAME, StandIn, only_on, scratch


class _Postgres(StandIn):
    """The first node has the primary."""

    def __init__(self, cluster, name, nodes, **timing):
        super().__init__(cluster, name, **timing)
        self.copies = {f"{name}-{number}": node for number, node in enumerate(nodes)}
        self.primaries = [f"{name}-0"]

    @property
    def primary(self):
        return self.primaries[-1]

    @property
    def failovers(self):
        return len(self.primaries) - 1

    def foul(self):
        has_lost_it = len(self.copies) > 1 and self.primary in self.behind
        return "its primary went without a switchover" if has_lost_it else ""

    def promote(self, node):
        self.primaries.append(next(copy for copy in self.copies if self.node_of(copy) == node))

    def switch_over(self, replicas):
        """To the worst of them: one whose node is still to be rolled."""
        nodes = {node["metadata"]["name"]: node["metadata"]["labels"] for node in self.cluster.seen("nodes")}
        self.primaries.append(min(replicas, key=lambda copy: "noderoll/done" in nodes[self.node_of(copy)]))

    def candidates(self):
        """If the primary's node is cordoned, the replicas that could take over."""
        others = (copy for copy in self.current if not self.is_cordoned(self.node_of(copy)))
        return list(others) if self.is_cordoned(self.node_of(self.primary)) else []


class CloudNativePG(_Postgres):
    api_version = "postgresql.cnpg.io/v1"
    kinds: ClassVar = {"clusters": "Cluster"}

    def __init__(self, cluster, name, nodes, has_budgets=True, is_tied=True, **timing):
        super().__init__(cluster, name, nodes, **timing)
        self._has_budgets, self._is_tied = has_budgets, is_tied
        self._owner = self.create("clusters", name, spec={"instances": len(nodes), "enablePDB": has_budgets})

    def is_well(self):
        return self.written("clusters", self.name).get("status", {}).get("readyInstances") == len(self.copies)

    def reconcile(self):
        own = {"cnpg.io/cluster": self.name}
        # It waits until each other instance that has not failed is ready, on a node that is not cordoned.
        if (replicas := self.candidates()) and len(replicas) == len(self.copies) - len(self.broken) - 1:
            self.switch_over(replicas)
        for copy, node in self.copies.items():
            place = {"nodeSelector": {HOSTNAME: node}} if self._is_tied or not self.is_started else {}
            labels = {**own, "app": self.name, "cnpg.io/podRole": "instance"}
            affinity = manifests.apart(self.name) if not self._is_tied else None
            self.ensure_pod(
                copy, self._owner, labels=labels, volumes=scratch("scratch-data"), affinity=affinity, **place
            )
            self.label(copy, "cnpg.io/instanceRole", "primary" if copy == self.primary else "replica")
        if self._has_budgets:
            self.budget(f"{self.name}-primary", {**own, "cnpg.io/instanceRole": "primary"}, self._owner, minAvailable=1)
        if self._has_budgets and (least := len(self.copies) - 2) > 0:
            self.budget(self.name, {**own, "cnpg.io/instanceRole": "replica"}, self._owner, minAvailable=least)
        phase = "Waiting for the instances to become active" if self.behind else "Cluster in healthy state"
        status = {"phase": phase, "readyInstances": len(self.current)}
        primaries = {"currentPrimary": self.primary, "targetPrimary": self.primary}
        self.write("clusters", self.name, status=self.late("status", {**status, **primaries}))

    @property
    def is_started(self):
        return self in self.cluster.stand_ins


class Zalando(_Postgres):
    """Neither its StatefulSet nor its budget has an owner."""

    api_version = "acid.zalan.do/v1"
    kinds: ClassVar = {"postgresqls": "postgresql"}

    def __init__(self, cluster, name, nodes, **timing):
        super().__init__(cluster, name, nodes, **timing)
        self._labels = {"application": "spilo", "cluster-name": name}
        self.create(
            "postgresqls", name, spec={"numberOfInstances": len(nodes)}, status={"PostgresClusterStatus": "Running"}
        )
        affinity = {**manifests.apart(name), **only_on(*nodes)}
        cluster.create("statefulsets", manifests.stateful_set(name, len(nodes), labels=self._labels, affinity=affinity))
        self._first_home = nodes[0]

    def start(self):
        super().start()
        self.primaries = [next(copy for copy in self.copies if self.node_of(copy) == self._first_home)]
        wait_until(lambda: self._role(self.primary) == "master" and self.is_well(), "the roles")
        return self

    def _role(self, copy):
        return (self.pod(copy) or {"metadata": {"labels": {}}})["metadata"]["labels"].get("spilo-role")

    def is_well(self):
        return sorted(map(str, map(self._role, self.copies))) == ["master", *["replica"] * (len(self.copies) - 1)]

    def reconcile(self):
        self.budget(f"postgres-{self.name}-pdb", {**self._labels, "spilo-role": "master"}, minAvailable=1)
        if replicas := self.candidates():
            self.switch_over(replicas)
        for copy in self.copies:  # As Patroni does.
            role = "master" if copy == self.primary else "replica"
            self.label(copy, "spilo-role", role if copy in self.current else None)


class Strimzi(StandIn):
    """With the drain cleaner, an eviction is refused, and the operator restarts the pod when that is safe."""

    api_version = "core.strimzi.io/v1"
    kinds: ClassVar = {"strimzipodsets": "StrimziPodSet"}

    def __init__(self, cluster, name, nodes, has_drain_cleaner=False, **timing):
        super().__init__(cluster, name, **timing)
        self.copies = {f"{name}-broker-{number}": node for number, node in enumerate(nodes)}
        self._labels = {"strimzi.io/kind": "Kafka", "strimzi.io/cluster": name}
        self._owner = self.create("strimzipodsets", f"{name}-broker", self._labels)
        self._to_restart = set()
        if has_drain_cleaner:
            cluster.add_eviction_webhook("strimzi-drain-cleaner.strimzi.io", self._admit)

    def foul(self):
        return f"{self.behind} are out of sync together" if len(self.behind) > 1 else ""

    def is_well(self):
        return self.written("strimzipodsets", self._owner["name"]).get("status", {}).get("readyPods") == len(
            self.copies
        )

    def reconcile(self):
        for copy, node in self.copies.items():
            self.ensure_pod(copy, self._owner, labels={**self._labels, "app": self.name}, nodeSelector={HOSTNAME: node})
        self.budget(f"{self.name}-kafka", self._labels, self._owner, minAvailable=len(self.copies) - 1)
        for uid, copy in self.late("restarts", list(self._to_restart)):
            if (pod := self.pod(copy)) and pod["metadata"]["uid"] == uid and not self.behind:
                self.cluster.api.delete("pods", copy, self.namespace)
        status = self.late("status", {"pods": len(self.copies), "readyPods": len(self.current)})
        self.write("strimzipodsets", self._owner["name"], status=status)

    def _admit(self, name):
        if name not in self.copies or not (pod := self.pod(name)):
            return None
        self._to_restart.add((pod["metadata"]["uid"], name))
        return 500, "The pod will be rolled by the Strimzi Cluster Operator"


class Elasticsearch(StandIn):
    api_version = "elasticsearch.k8s.elastic.co/v1"
    kinds: ClassVar = {"elasticsearches": "Elasticsearch"}

    def __init__(self, cluster, name, nodes, has_budget=True, volumes=("elasticsearch-logs",), **timing):
        super().__init__(cluster, name, **timing)
        self.copies = {f"{name}-{number}": node for number, node in enumerate(nodes)}
        self._labels, self._has_budget = {"elasticsearch.k8s.elastic.co/cluster-name": name}, has_budget
        self._owner = self.create("elasticsearches", name, spec={"nodeSets": [{"count": len(nodes)}]})
        affinity = {**manifests.apart(name), **only_on(*nodes)}
        pods = manifests.stateful_set(
            name, len(nodes), labels=self._labels, affinity=affinity, volumes=scratch(*volumes)
        )
        cluster.create("statefulsets", {**pods, "metadata": {"name": name, "ownerReferences": [self._owner]}})

    def foul(self):
        return f"a shard on {self.behind} has no copy" if len(self.behind) > 1 else ""

    def is_well(self):
        return self.written("elasticsearches", self.name).get("status", {}).get("health") == "green"

    def reconcile(self):
        health = self.late("health", "yellow" if self.behind else "green")
        if self._has_budget:
            least = len(self.copies) - (health == "green")
            self.budget(f"{self.name}-es-default", self._labels, self._owner, minAvailable=least)
        status = {"health": health, "phase": "Ready", "availableNodes": len(self._ready_since)}
        self.write("elasticsearches", self.name, status=status)
