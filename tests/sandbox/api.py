"""The sandbox's own way to the API. It shares no code with the product that it judges."""

import json
import ssl
import threading
from urllib.parse import urlencode

import urllib3

GROUPS = {
    "apis/admissionregistration.k8s.io/v1": ("validatingwebhookconfigurations",),
    "apis/apiextensions.k8s.io/v1": ("customresourcedefinitions",),
    "apis/apps/v1": ("deployments", "replicasets", "statefulsets", "daemonsets"),
    "apis/autoscaling/v2": ("horizontalpodautoscalers",),
    "apis/batch/v1": ("jobs",),
    "apis/coordination.k8s.io/v1": ("leases",),
    "apis/policy/v1": ("poddisruptionbudgets",),
    "apis/rbac.authorization.k8s.io/v1": ("clusterroles", "clusterrolebindings"),
    "apis/storage.k8s.io/v1": ("volumeattachments",),
}


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def path(plural, namespace=None, name=None):
    group = next((group for group, plurals in GROUPS.items() if plural in plurals), "api/v1")
    return "/".join(filter(None, [group, namespace and f"namespaces/{namespace}", plural, name]))


def tls_context(ca):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca)
    return context


class Api:
    def __init__(self, url, ca, token):
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.PoolManager(ssl_context=tls_context(ca), maxsize=16, retries=False, timeout=60)

    def open(self, method, where, body=None, **query):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        response = self._pool.request(
            method,
            f"{self.url}/{where}?{urlencode(query)}",
            body=None if body is None else json.dumps(body),
            headers={**self._headers, "Content-Type": kind},
            preload_content=False,
        )
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode())
        return response

    def call(self, method, where, body=None, **query):
        return json.loads(self.open(method, where, body, **query).data)

    def get(self, plural, name, namespace=None):
        return self.call("GET", path(plural, namespace, name))

    def list(self, plural, namespace=None, **query):
        return self.call("GET", path(plural, namespace), **query)["items"]

    def create(self, plural, body, namespace=None):
        return self.call("POST", path(plural, namespace), body)

    def patch(self, plural, name, body, namespace=None):
        return self.call("PATCH", path(plural, namespace, name), body)

    def delete(self, plural, name=None, namespace=None, **options):
        return self.call("DELETE", path(plural, namespace, name), options)


class Feed:
    """Keeps every object of one kind, by UID, and tells listeners of each change."""

    def __init__(self, api, plural):
        self.objects = {}
        self.listeners = []
        self.lock = threading.RLock()
        self._api, self._plural = api, plural
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._closed.set()

    def is_current(self):
        listed = self._api.list(self._plural)
        with self.lock:
            return _versions(listed) == _versions(self.objects.values())

    def _run(self):
        version = None
        while not self._closed.is_set():
            try:
                version = self._watch(version or self._list())
            except (ApiError, urllib3.exceptions.HTTPError, OSError, ValueError):
                version = None
                self._closed.wait(0.1)

    def _list(self):
        listing = self._api.call("GET", path(self._plural))
        listed = {item["metadata"]["uid"]: item for item in listing["items"]}
        for item in listed.values():
            self._apply(item, gone=False)
        for uid in self.objects.keys() - listed.keys():
            self._apply(self.objects[uid], gone=True)
        return listing["metadata"]["resourceVersion"]

    def _watch(self, version):
        for line in self._api.open("GET", path(self._plural), watch=1, resourceVersion=version, timeoutSeconds=50):
            event = json.loads(line)
            if event["type"] == "ERROR":
                return None
            version = event["object"]["metadata"]["resourceVersion"]
            self._apply(event["object"], gone=event["type"] == "DELETED")
        return version

    def _apply(self, item, gone):
        with self.lock:
            if gone:
                self.objects.pop(item["metadata"]["uid"], None)
            else:
                self.objects[item["metadata"]["uid"]] = item
            for listener in self.listeners:
                listener(item, gone)


def _versions(items):
    return {(item["metadata"]["uid"], item["metadata"]["resourceVersion"]) for item in items}


def is_ready(item):
    """Whether a Node or a pod is Ready, and not on its way out."""
    conditions = item.get("status", {}).get("conditions", [])
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in item["metadata"]
