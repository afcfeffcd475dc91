"""The Node Leases of the simulated kubelets."""

import contextlib
import math
import random
import threading
import time
from datetime import datetime, timezone

import urllib3

from .api import ApiError

NAMESPACE = "kube-node-lease"
REAL_RENEW_SECONDS = 10
_IN_SERVICE_SECONDS = 4


class Heartbeats:
    """A short period saves a test's wait for a node that is out. For the others it would only cost CPU."""

    def __init__(self, api, nodes, seconds):
        self.seconds = seconds
        self.clock_error = 0  # A kubelet writes the time by its own machine's clock.
        self._api, self._nodes = api, nodes
        self._silent = set()
        self._renewed_at = {}
        self._renewing = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._closed.set()

    def start(self, node):
        name = node["metadata"]["name"]
        self._silent.discard(name)
        self._renew(node["metadata"])
        self._renewed_at[name] = time.monotonic() - random.uniform(0, self.seconds)

    def stop(self, name):
        """Once this returns, no renewal is on its way."""
        with self._renewing:
            self._silent.add(name)

    def reset(self):
        with self._renewing:
            self._silent, self._renewed_at, self.clock_error = set(), {}, 0
            self._api.delete("leases", namespace=NAMESPACE)

    def _run(self):
        while not self._closed.wait(min(0.1, self.seconds / 5)):
            with self._nodes.lock:
                nodes = list(self._nodes.objects.values())
            for node in nodes:
                with self._renewing, contextlib.suppress(ApiError, urllib3.exceptions.HTTPError):
                    if self._is_due(node):
                        self._renewed_at[node["metadata"]["name"]] = time.monotonic()
                        self._renew(node["metadata"])

    def _is_due(self, node):
        name = node["metadata"]["name"]
        period = self.seconds if node["spec"].get("unschedulable") else max(self.seconds, _IN_SERVICE_SECONDS)
        return name not in self._silent and time.monotonic() >= self._renewed_at.get(name, math.inf) + period

    def _renew(self, node):
        name = node["name"]
        now = datetime.fromtimestamp(time.time() + self.clock_error, timezone.utc)
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["uid"]}
        lease = {
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}"},
        }
        try:
            self._api.patch("leases", name, lease, NAMESPACE)
        except ApiError as error:
            if error.status != 404:
                raise
            self._api.create("leases", lease, NAMESPACE)
