"""The Node Leases of the simulated kubelets."""

import contextlib
import random
import threading
import time
from datetime import datetime, timezone

import urllib3

from .api import ApiError

NAMESPACE = "kube-node-lease"
REAL_RENEW_SECONDS = 10


class Heartbeats:
    def __init__(self, api, nodes, seconds):
        self.seconds = seconds
        self.clock_error = 0  # A kubelet writes the time by its own machine's clock.
        self._api, self._nodes = api, nodes
        self._silent = set()
        self._due = {}
        self._renewing = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._closed.set()

    def start(self, node):
        name = node["metadata"]["name"]
        self._silent.discard(name)
        self._renew(node["metadata"])
        self._due[name] = time.monotonic() + random.uniform(0, self.seconds)

    def stop(self, name):
        """Once this returns, no renewal is on its way."""
        with self._renewing:
            self._silent.add(name)

    def reset(self):
        with self._renewing:
            self._silent, self._due, self.clock_error = set(), {}, 0
            self._api.delete("leases", namespace=NAMESPACE)

    def _run(self):
        while not self._closed.wait(min(0.1, self.seconds / 5)):
            with self._nodes.lock:
                nodes = [node["metadata"] for node in self._nodes.objects.values()]
            for node in nodes:
                with self._renewing, contextlib.suppress(ApiError, urllib3.exceptions.HTTPError):
                    name = node["name"]
                    if name in self._due and name not in self._silent and time.monotonic() >= self._due[name]:
                        self._due[name] = time.monotonic() + self.seconds
                        self._renew(node)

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
