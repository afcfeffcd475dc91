"""The simulated cluster. Tests arrange and read it as they do the sandbox."""

import contextlib
import json
import math
from urllib.parse import urlencode

from tests.sandbox import api, cluster

from .controllers import Controllers, Kubelets
from .server import Refused, Server, parse_url

VERBS = {"POST": "create", "PATCH": "patch", "DELETE": "delete"}


class Api(api.Api):
    def __init__(self, server):
        self._server = server

    def call(self, method, where, body=None, **query):
        try:
            return self._server.handle(method, f"/{where}?{urlencode(query)}", body)
        except Refused as refusal:
            raise api.ApiError(refusal.code, refusal.body) from None


class Feed:
    def __init__(self, server, plural):
        self.objects, self.listeners, self.lock = {}, [], contextlib.nullcontext()
        server.listeners[plural].append(self._apply)

    def is_current(self):
        return True

    def _apply(self, change):
        item = change.after or change.before
        self.objects[item["metadata"]["uid"]] = item
        if not change.after:
            del self.objects[item["metadata"]["uid"]]
        for listener in self.listeners:
            listener(item, not change.after)


class Cluster(cluster.Cluster):
    def __init__(self, clock, pod_delay=1, renew_seconds=10):
        self.server = Server(clock)
        self.api, self.namespace = Api(self.server), "default"
        self.kubelets = Kubelets(clock, self.server, pod_delay, renew_seconds)
        self.sent = []  # The product's writes that the server has accepted, each as its method, URL and body.
        self.down_until = -math.inf
        self._node_feed, self._pod_feed = Feed(self.server, "nodes"), Feed(self.server, "pods")
        self._referee = None
        self.stand_ins, self._extras, self._clock = [], contextlib.ExitStack(), clock
        Controllers(clock, self.server)

    def now(self):
        return self._clock.now

    def every(self, seconds, action):
        action()
        self._clock.after(10 * seconds, self.every, seconds, action)  # Virtual time is long, and each pass costs.

    def add_eviction_webhook(self, name, admit):
        self.server.webhooks.append((name, admit))

    def forget_requests(self):
        self.sent.clear()

    def writes(self):
        return [f"{VERBS[method]} {parse_url(url).plural}" for method, url, _body in self.sent]

    def register_again(self, name):
        """As a kubelet does whose Node was deleted: with its own labels, and nothing that others had set."""
        labels = self.node(name)["metadata"]["labels"]
        provider_id = self.node(name)["spec"]["providerID"]
        self.server.remove("nodes", self.node(name))  # Whatever its finalizers.
        own = {key: value for key, value in labels.items() if not key.startswith(("noderoll/", "node.kubernetes.io/"))}
        self.add_node(name, own, provider_id=provider_id)

    def kubectl(self, verb, *words, namespace=None):
        """The few commands that the tests use. Return the words of the output."""
        if verb == "-n":
            return self.kubectl(*words[1:], namespace=words[0])
        if verb == "get":
            return self._names(words[0], words[words.index("--field-selector") + 1])
        if verb in ("cordon", "uncordon"):
            self.cordon(words[0], verb == "cordon")
        elif verb == "delete":
            self.api.delete(f"{words[0]}s", words[1], namespace)
        elif verb == "annotate":
            key, _, value = words[2].removesuffix("-").partition("=")
            self.api.patch(f"{words[0]}s", words[1], {"metadata": {"annotations": {key: value or None}}}, namespace)
        elif verb == "label":
            self.api.patch("nodes", words[1], {"metadata": {"labels": dict([words[2].split("=")])}})
        else:
            assert verb == "patch", verb
            self.api.patch("nodes", words[1], json.loads(words[-1]))
        return []

    def _names(self, plural, selector):
        """Of the cordoned nodes, or of a node's pods other than the DaemonSet `agent`'s."""
        if plural == "nodes":
            return [f"node/{name}" for name in self.cordoned()]
        pods = self.api.list("pods", fieldSelector=selector, labelSelector="app!=agent")
        return [pod["metadata"]["name"] for pod in pods]
