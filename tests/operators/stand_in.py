"""What the stand-ins for operators share. Each runs on the sandbox or the simulator, and is its own referee."""

import collections
import contextlib
import math
import threading
from typing import ClassVar

from tests.sandbox import manifests
from tests.sandbox.api import ApiError, is_ready
from tests.sandbox.waiting import wait_until

HOSTNAME = "kubernetes.io/hostname"
_SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_TICK_SECONDS = 0.1


def scratch(*names):
    return [{"name": name, "emptyDir": {}} for name in names]


class StandIn:
    """It knows which copies really have the data, and its status says so `lag` seconds later.

    A copy falls behind while its pod is not Ready, and has caught up `recovery` seconds after that.
    """

    api_version: ClassVar[str]
    kinds: ClassVar[dict[str, str]]  # By plural.

    def __init__(self, cluster, name, lag=0.3, recovery=0.5):
        self.cluster, self.name, self.namespace = cluster, name, cluster.namespace
        self.lag, self.recovery = lag, recovery
        self.fouls = []
        self.broken = set()  # Copies that never catch up.
        self.copies = {}  # The node of each.
        self._ready_since = {}
        self._current = set()
        self._history = collections.defaultdict(collections.deque)
        self._written = {}
        self._lock = threading.RLock()
        self._install()

    def start(self):
        timing, self.lag, self.recovery = (self.lag, self.recovery), 0, 0
        self.cluster.on_pod(self._observe)
        self.cluster.every(_TICK_SECONDS, self._tick)
        wait_until(self._has_started, f"the stand-in {self.name} to be well")
        self.lag, self.recovery = timing
        self.cluster.stand_ins.append(self)
        return self

    # What each kind says

    def pod_of(self, copy):
        return self.pod(copy)

    def foul(self):
        return "" if self.current or len(self.copies) < 2 else "no copy has the data"

    def reconcile(self):
        raise NotImplementedError

    def is_well(self):
        """By what it has written."""
        raise NotImplementedError

    # The truth

    @property
    def current(self):
        return [copy for copy in self.copies if copy in self._current]

    @property
    def behind(self):
        return [copy for copy in self.copies if copy not in self._current]

    def _has_started(self):
        with self._lock:
            return not self.behind and self.is_well()

    def _observe(self):
        with self._lock:
            now, before = self.cluster.now(), set(self._current)
            for copy in self.copies:
                if (pod := self.pod_of(copy)) and is_ready(pod) and copy not in self.broken:
                    self._ready_since.setdefault(copy, now)
                else:
                    self._ready_since.pop(copy, None)
                    self._current.discard(copy)
                if now >= self._ready_since.get(copy, math.inf) + self.recovery:
                    self._current.add(copy)
            if before - self._current and (foul := self.foul()):
                self.fouls.append(f"{self.name}: {foul}")

    def _tick(self):
        self._observe()
        with contextlib.suppress(ApiError):  # As any controller, it tries again.
            self.reconcile()

    def late(self, key, value):
        """The value that this had `lag` seconds ago."""
        history, now = self._history[key], self.cluster.now()
        history.append((now, value))
        while len(history) > 1 and history[1][0] <= now - self.lag:
            history.popleft()
        return history[0][1]

    # The cluster

    def pods(self):
        return [pod for pod in self.cluster.seen("pods") if pod["metadata"]["namespace"] == self.namespace]

    def pod(self, name):
        return next((pod for pod in self.pods() if pod["metadata"]["name"] == name), None)

    def node_of(self, copy):
        return (self.pod_of(copy) or {"spec": {}})["spec"].get("nodeName")

    def is_cordoned(self, name):
        nodes = self.cluster.seen("nodes")
        return any(node["metadata"]["name"] == name and node["spec"].get("unschedulable") for node in nodes)

    def ensure_pod(self, name, owner, node=None, **template):
        if not self.pod(name):
            pod = manifests.pod(name, node, {"ownerReferences": [owner]}, **template)
            pod["spec"] = {key: value for key, value in pod["spec"].items() if value}
            self.cluster.api.create("pods", pod, self.namespace)

    def label(self, name, key, value):
        if (pod := self.pod(name)) and pod["metadata"]["labels"].get(key) != value:
            self.cluster.api.patch("pods", name, {"metadata": {"labels": {key: value}}}, self.namespace)

    def budget(self, name, labels=None, owner=None, **spec):
        """With no labels, there is to be none."""
        key, api = ("poddisruptionbudgets", name), self.cluster.api
        wanted = labels and {"selector": {"matchLabels": labels}, **spec}
        if wanted == self._written.get(key):
            return
        if not wanted:
            api.delete(*key, self.namespace)
        elif self._written.get(key):
            api.patch(*key, {"spec": wanted}, self.namespace)
        else:
            metadata = {"name": name, "ownerReferences": [owner] if owner else []}
            api.create(key[0], {"metadata": metadata, "spec": wanted}, self.namespace)
        self._written[key] = wanted

    def create(self, plural, name, labels=None, **parts):
        """Return a reference to it as an owner."""
        identity = {"apiVersion": self.api_version, "kind": self.kinds[plural]}
        body = {**identity, "metadata": {"name": name, "labels": labels or {}}, **parts}
        uid = self.cluster.api.call("POST", self._url(plural), body)["metadata"]["uid"]
        return {**identity, "name": name, "uid": uid, "controller": True}

    def write(self, plural, name, **parts):
        if parts != self._written.get((plural, name)):
            self.edit(plural, name, **parts)
            self._written[plural, name] = parts

    def written(self, plural, name):
        return self._written.get((plural, name), {})

    def edit(self, plural, name, **parts):
        self.cluster.api.call("PATCH", f"{self._url(plural)}/{name}", parts)

    def _url(self, plural):
        return f"apis/{self.api_version}/namespaces/{self.namespace}/{plural}"

    def _install(self):
        api = self.cluster.api
        group, version = self.api_version.split("/")
        defined = {each["metadata"]["name"] for each in api.list("customresourcedefinitions")}
        for plural, kind in self.kinds.items():
            spec = {
                "group": group,
                "scope": "Namespaced",
                "names": {"plural": plural, "kind": kind},
                "versions": [{"name": version, "served": True, "storage": True, "schema": _SCHEMA}],
            }
            if f"{plural}.{group}" not in defined:
                api.create("customresourcedefinitions", {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        wait_until(self._is_served, f"{group} to be served")

    def _is_served(self):
        api = self.cluster.api
        try:
            kinds = {each["name"] for each in api.call("GET", f"apis/{self.api_version}")["resources"]}
            versions = {
                each["groupVersion"] for group in api.call("GET", "apis")["groups"] for each in group["versions"]
            }
            is_listed = self.api_version in versions and kinds >= self.kinds.keys()
            return is_listed and all(api.call("GET", self._url(plural)) for plural in self.kinds)
        except ApiError:
            return False


def only_on(*nodes):
    hosts = {"key": HOSTNAME, "operator": "In", "values": list(nodes)}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [hosts]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
