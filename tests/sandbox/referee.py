"""Watches the API and records the worst that happened."""

from collections import defaultdict

from .api import is_ready
from .waiting import wait_until


class Referee:
    """Judges from its creation on. A workload is the pods that share an `app` label."""

    def __init__(self, nodes, pods):
        self._feeds = nodes, pods
        self._out = set()
        self._ready = defaultdict(set)
        self.most_out = 0
        self.fewest_ready = {}
        self.taken = []  # Nodes, in the order in which they went out.
        self.departed = []  # Pods, in the order in which they began to go.
        self._departed_uids = set()
        self.catch_up()
        for feed, listener in zip(self._feeds, (self._on_node, self._on_pod)):
            with feed.lock:
                for item in feed.objects.values():
                    listener(item, False)
                self.fewest_ready = {app: len(ready) for app, ready in self._ready.items()}
                feed.listeners.append(listener)

    def catch_up(self):
        for feed in self._feeds:
            wait_until(feed.is_current, "the referee to catch up")
        return self

    def close(self):
        for feed, listener in zip(self._feeds, (self._on_node, self._on_pod)):
            with feed.lock:
                feed.listeners.remove(listener)

    def _on_node(self, node, gone):
        name = node["metadata"]["name"]
        if not (gone or node["spec"].get("unschedulable") or not is_ready(node)):
            self._out.discard(name)
        elif name not in self._out:
            self._out.add(name)
            self.taken.append(name)
            self.most_out = max(self.most_out, len(self._out))

    def _on_pod(self, pod, gone):
        uid, app = pod["metadata"]["uid"], pod["metadata"].get("labels", {}).get("app")
        if is_ready(pod) and not gone:
            self._ready[app].add(uid)
        else:
            self._ready[app].discard(uid)
        if app in self.fewest_ready:
            self.fewest_ready[app] = min(self.fewest_ready[app], len(self._ready[app]))
        if (gone or "deletionTimestamp" in pod["metadata"]) and uid not in self._departed_uids:
            self._departed_uids.add(uid)
            self.departed.append(pod["metadata"]["name"])
