"""Simulated kubelets: a bound pod turns Ready, and a deleted one goes, each after a delay."""

import itertools
import queue
import threading
import time
from datetime import datetime, timezone

import urllib3

from .api import ApiError

# Annotations by which a pod sets its own behaviour. A delay may be `never`.
START, STOP = "sandbox/start-seconds", "sandbox/stop-seconds"


def condition(kind, status):
    return {"type": kind, "status": status, "lastTransitionTime": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"}


class Kubelets:
    def __init__(self, api, pods, delay):
        self.delay = delay
        self.dead = set()  # Nodes on which nothing starts or stops.
        self.crashing = set()  # Nodes on which new pods crash.
        self._api = api
        self._planned = set()
        self._due = queue.PriorityQueue()
        self._sequence = itertools.count()
        self._closed = threading.Event()
        pods.listeners.append(self._on_pod)
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._closed.set()

    def _on_pod(self, pod, gone):
        metadata = pod["metadata"]
        if gone or "nodeName" not in pod["spec"]:
            return
        if "deletionTimestamp" in metadata:
            self._plan(self._stop, pod, STOP)
        elif pod["status"]["phase"] == "Pending":
            self._plan(self._start, pod, START)

    def _plan(self, action, pod, annotation):
        delay = pod["metadata"].get("annotations", {}).get(annotation, self.delay)
        key = annotation, pod["metadata"]["uid"]
        if delay != "never" and key not in self._planned:
            self._planned.add(key)
            self._due.put((time.monotonic() + float(delay), next(self._sequence), action, pod))

    def _run(self):
        while not self._closed.is_set():
            if self._due.empty() or self._due.queue[0][0] > time.monotonic():
                self._closed.wait(0.01)
                continue
            _, _, action, pod = self._due.get()
            if pod["spec"]["nodeName"] not in self.dead and not self._try(action, pod):
                self._due.put((time.monotonic() + 0.2, next(self._sequence), action, pod))

    def _try(self, action, pod):
        try:
            action(pod["metadata"], pod["spec"]["nodeName"])
        except ApiError as error:
            return error.status in (404, 409, 422)  # The pod is gone, or another has its name.
        except urllib3.exceptions.HTTPError:
            return False
        return True

    def _start(self, metadata, node):
        crashes = node in self.crashing
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if crashes else {"running": {}}
        status = {
            "phase": "Running",
            "conditions": [condition("PodScheduled", "True"), condition("Ready", str(not crashes))],
            "containerStatuses": [
                {"name": "app", "image": "app", "imageID": "", "ready": not crashes, "restartCount": 0, "state": state}
            ],
        }
        body = {"metadata": {"uid": metadata["uid"]}, "status": status}
        self._api.patch("pods", f"{metadata['name']}/status", body, metadata["namespace"])

    def _stop(self, metadata, _node):
        self._api.delete(
            "pods",
            metadata["name"],
            metadata["namespace"],
            gracePeriodSeconds=0,
            preconditions={"uid": metadata["uid"]},
        )
