"""Simulated kubelets: a bound pod turns Ready, and a deleted one goes, each after a delay. Each renews its Lease."""

import itertools
import queue
import threading
import time
from datetime import datetime, timezone

import urllib3

from .api import ApiError
from .heartbeats import Heartbeats

# Annotations by which a pod sets its own behaviour. A delay may be `never`.
START, STOP = "sandbox/start-seconds", "sandbox/stop-seconds"
_APP = {"name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 0}


def condition(kind, status):
    return {"type": kind, "status": status, "lastTransitionTime": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"}


def readiness(status):
    """What a kubelet reports when a probe changes its answer."""
    container = {**_APP, "ready": status == "True", "state": {"running": {}}}
    return {"conditions": [condition("Ready", status)], "containerStatuses": [container]}


def ended(exit_code, name):
    """What a kubelet reports when a pod's one container has ended for good."""
    container = {**_APP, "name": name, "state": {"terminated": {"exitCode": exit_code}}}
    return {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [container]}


class Kubelets:
    def __init__(self, api, nodes, pods, delay, renew_seconds):
        self.delay = delay
        self.crashing = set()  # Nodes on which new pods crash.
        self.images = {}  # By name, those whose pods are run as processes.
        self.heartbeats = Heartbeats(api, nodes, renew_seconds)
        self._api = api
        self._dead = set()
        self._planned = set()
        self._due = queue.PriorityQueue()
        self._sequence = itertools.count()
        self._closed = threading.Event()
        self._has_news = threading.Event()
        pods.listeners.append(self._on_pod)
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._closed.set()
        self._has_news.set()
        self.heartbeats.close()

    def start(self, name):
        self._dead.discard(name)
        self.heartbeats.start(self._api.get("nodes", name))

    def kill(self, name):
        """Nothing starts or stops on the node, and its Lease grows old. Its Node stays as it was, Ready included."""
        self._dead.add(name)
        self.heartbeats.stop(name)

    def reset(self, delay):
        self.delay, self.crashing, self._dead, self.images = delay, set(), set(), {}
        self.heartbeats.reset()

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
            self._has_news.set()

    def _run(self):
        while not self._closed.is_set():
            seconds = None if self._due.empty() else self._due.queue[0][0] - time.monotonic()
            if seconds is None or seconds > 0:
                self._has_news.wait(seconds)
                self._has_news.clear()
                continue
            _, _, action, pod = self._due.get()
            if pod["spec"]["nodeName"] in self._dead or not self._try(action, pod):
                self._due.put((time.monotonic() + 0.2, next(self._sequence), action, pod))

    def _try(self, action, pod):
        try:
            action(pod)
        except ApiError as error:
            return error.status in (404, 409, 422)  # The pod is gone, or another has its name.
        except urllib3.exceptions.HTTPError:
            return False
        return True

    def _image_of(self, pod):
        return self.images.get(pod["spec"]["containers"][0]["image"])

    def _start(self, pod):
        metadata = pod["metadata"]
        crashes = pod["spec"]["nodeName"] in self.crashing
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if crashes else {"running": {}}
        status = {
            "phase": "Running",
            "conditions": [condition("PodScheduled", "True"), condition("Ready", str(not crashes))],
            "containerStatuses": [{**_APP, "ready": not crashes, "state": state}],
        }
        self._report(metadata, status)
        if image := self._image_of(pod):
            image.run(pod, lambda ending: self._try(lambda _pod: self._report(metadata, ending), pod))

    def _report(self, metadata, status):
        body = {"metadata": {"uid": metadata["uid"]}, "status": status}
        self._api.patch("pods", f"{metadata['name']}/status", body, metadata["namespace"])

    def _stop(self, pod):
        metadata = pod["metadata"]
        if (image := self._image_of(pod)) and (container := image.container_of(pod)):
            container.stop()
        elif "batch.kubernetes.io/job-tracking" in metadata.get(
            "finalizers", ()
        ):  # Its Job waits to hear how it ended.
            self._report(metadata, ended(143, "app"))
        self._api.delete(
            "pods",
            metadata["name"],
            metadata["namespace"],
            gracePeriodSeconds=0,
            preconditions={"uid": metadata["uid"]},
        )
