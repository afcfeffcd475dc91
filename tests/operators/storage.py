"""Stand-ins for Rook and Longhorn."""

import time
from typing import ClassVar

from tests.sandbox import manifests
from tests.sandbox.api import is_ready

from .stand_in import HOSTNAME, StandIn, scratch

OSD = "rook-ceph-osd"


class Ceph(StandIn):
    """One OSD on each node. Its status is written every `lag` seconds, which in Rook are 60."""

    api_version = "ceph.rook.io/v1"
    kinds: ClassVar = {
        "cephclusters": "CephCluster",
        "cephblockpools": "CephBlockPool",
        "cephfilesystems": "CephFilesystem",
        "cephobjectstores": "CephObjectStore",
    }

    def __init__(self, cluster, nodes, zones=None, has_budgets=True, lag=1.1, **timing):
        super().__init__(cluster, "ceph", lag, **timing)
        self.warnings = {}  # Ceph's other checks, each with its message.
        self.copies = {f"{OSD}-{number}": node for number, node in enumerate(nodes)}
        self._level = "zone" if zones else "host"
        self._domains = dict(zip(self.copies, zones or nodes))
        self._has_budgets, self._checked_at, self._checks, self._draining = has_budgets, 0, {}, None
        self._owner = self.create("cephclusters", self.name)
        self.create("cephblockpools", "pool", spec={"failureDomain": self._level})
        for copy, node in self.copies.items():
            labels = {"app": OSD, "osd": copy, "rook_cluster": self.namespace, "topology-location-host": node}
            labels[f"topology-location-{self._level}"] = self._domains[copy]
            osd = manifests.deployment(copy, 1, labels=labels, nodeSelector={HOSTNAME: node}, volumes=scratch("config"))
            osd["spec"]["selector"] = {"matchLabels": {"osd": copy}}
            cluster.create("deployments", osd)

    def pod_of(self, copy):
        return next(
            (pod for pod in self.pods() if pod["metadata"]["labels"].get("osd") == copy and is_ready(pod)), None
        )

    def foul(self):
        domains = sorted({self._domains[copy] for copy in self.behind})
        return f"the failure domains {domains} lack data together" if len(domains) > 1 else ""

    def is_well(self):
        return self.written("cephclusters", self.name).get("status", {}).get("ceph", {}).get("health") == "HEALTH_OK"

    def reconcile(self):
        if self._has_budgets:
            self._protect()
        if (now := self.cluster.now()) >= self._checked_at + self.lag:
            self._report(now)

    def _report(self, now):
        checks = dict(self.warnings)
        if down := [copy for copy in self.copies if not self.pod_of(copy)]:
            checks["OSD_DOWN"] = f"{len(down)} osds down"
        if self.behind:
            checks["PG_DEGRADED"] = f"{12 * len(self.behind)} pgs degraded"
        details = {name: {"severity": "HEALTH_WARN", "message": message} for name, message in checks.items()}
        ceph = {
            "health": "HEALTH_WARN" if checks else "HEALTH_OK",
            "details": {**dict.fromkeys(self._checks), **details},
            "lastChecked": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
        }
        self.write("cephclusters", self.name, status={"ceph": ceph})
        self._checked_at, self._checks = now, checks

    def _protect(self):
        """While one failure domain is down, each of the others has a budget that lets nothing go."""
        behind = self.late("behind", self.behind) and self.behind
        self._draining = (self._draining or self._domains[behind[0]]) if behind else None
        if not self._draining:
            self.budget(OSD, {"app": OSD}, self._owner, maxUnavailable=1)
        for domain in dict.fromkeys(self._domains.values()):
            labels = {f"topology-location-{self._level}": domain} if self._draining not in (None, domain) else None
            self.budget(f"{OSD}-{self._level}-{domain}", labels, self._owner, maxUnavailable=0)
        if self._draining:
            self.budget(OSD)


class Longhorn(StandIn):
    """Attached volumes, each given as the nodes of its replicas."""

    api_version = "longhorn.io/v1beta2"
    kinds: ClassVar = {"volumes": "Volume", "replicas": "Replica", "settings": "Setting"}

    def __init__(self, cluster, policy="block-if-contains-last-replica", timing=None, **volumes):
        super().__init__(cluster, "longhorn", **timing or {})
        self._policy = policy
        self._volumes = {name: [f"{name}-r-{node}" for node in nodes] for name, nodes in volumes.items()}
        self.copies = {f"{name}-r-{node}": node for name, nodes in volumes.items() for node in nodes}
        self.create("settings", "node-drain-policy", value=policy)
        for name, replicas in self._volumes.items():
            self.create("volumes", name, spec={"numberOfReplicas": len(replicas)})
            for replica in replicas:
                self.create("replicas", replica, spec={"volumeName": name, "nodeID": self.copies[replica]})

    def pod_of(self, copy):
        return self.pod(f"instance-manager-{self.copies[copy]}")

    def foul(self):
        lost = [name for name, replicas in self._volumes.items() if replicas[1:] and set(replicas) <= set(self.behind)]
        return f"the volumes {lost} have lost their last replica" if lost else ""

    def is_well(self):
        return all(
            self.written("volumes", name).get("status", {}).get("robustness") == "healthy" for name in self._volumes
        )

    def reconcile(self):
        healthy = self.late("replicas", self.current)
        for node in dict.fromkeys(self.copies.values()):
            self._manage_instances(node, healthy)
        for replica in self.copies:
            times = (
                {"healthyAt": "then", "failedAt": ""} if replica in healthy else {"healthyAt": "", "failedAt": "now"}
            )
            self.write("replicas", replica, spec=times, status={"currentState": "running"})
        for name, replicas in self._volumes.items():
            robustness = "healthy" if set(replicas) <= set(healthy) else "degraded"
            self.write("volumes", name, status={"state": "attached", "robustness": robustness})

    def _manage_instances(self, node, healthy):
        name = f"instance-manager-{node}"
        labels = {"longhorn.io/component": "instance-manager", "longhorn.io/node": node}
        if not self.is_cordoned(node):
            owner = {"apiVersion": self.api_version, "kind": "InstanceManager", "name": name, "uid": name}
            self.ensure_pod(name, {**owner, "controller": True}, node, labels=labels, restartPolicy="Never")
            self.budget(name, labels, minAvailable=1)
            return
        safe = {replica for replica in healthy if not self.is_cordoned(self.copies[replica])}
        here = [replicas for replicas in self._volumes.values() if node in map(self.copies.get, replicas)]
        if self._policy == "always-allow" or all(safe.intersection(replicas) for replicas in here):
            self.budget(name)
