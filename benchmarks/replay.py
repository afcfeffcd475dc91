"""A server that replays the lists of a cluster at Kubernetes' limit. The sandbox could not hold one on this machine."""

import gzip
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.sandbox import manifests

PAGE = 500
DAEMON_SETS, REPLICAS, NAMESPACES = 4, 20, 200
_CREATED = "2026-01-01T00:00:00Z"
_READY = {"type": "Ready", "status": "True", "lastTransitionTime": _CREATED}
_random = random.Random(0)


def _token(length):
    return f"{_random.getrandbits(4 * length):0{length}x}"


def _metadata(name, **more):
    return {"name": name, "uid": _token(32), "resourceVersion": "1", "creationTimestamp": _CREATED, **more}


def _fields_of(value):
    """As managedFields has them."""
    if isinstance(value, list):
        named = (each for each in value if isinstance(each, dict) and "name" in each)
        return {f'k:{{"name":"{each["name"]}"}}': _fields_of(each) for each in named}
    return {f"f:{key}": _fields_of(each) for key, each in value.items()} if isinstance(value, dict) else {}


def _node(number):
    name = f"node-{number:04}"
    labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": f"zone-{number % 3}"}
    images = [{"names": [f"registry.example/app-{each}@sha256:{_token(64)}"], "sizeBytes": 10**8} for each in range(50)]
    status = {
        "conditions": [_READY],
        "allocatable": {"cpu": "32", "memory": "128Gi", "pods": "110"},
        "addresses": [{"type": "InternalIP", "address": f"10.0.{number // 250}.{number % 250}"}],
        "images": images,
    }
    return {"metadata": _metadata(name, labels=labels), "spec": {}, "status": status}


def _template(app, number):
    """All that the pods of one workload share."""
    container = {
        "name": "app",
        "image": f"registry.example/{app}@sha256:{_token(64)}",
        "env": [{"name": f"SETTING_{each}", "value": _token(40)} for each in range(39)],
        "resources": {"requests": {"cpu": f"{100 * (1 + number % 8)}m", "memory": "1Gi"}},
        "volumeMounts": [{"name": f"config-{each}", "mountPath": f"/etc/config-{each}"} for each in range(4)],
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": f"config-{each}", "configMap": {"name": f"{app}-{each}"}} for each in range(4)],
        "tolerations": [{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}],
        **({"affinity": manifests.apart(app)} if number % 2 else {}),
    }
    labels = {
        "app": app,
        "pod-template-hash": "5d4f",
        "app.kubernetes.io/version": _token(8),
        "team": f"t{number % 50}",
    }
    annotations = {"checksum/config": _token(64), "prometheus.io/scrape": "true", "prometheus.io/port": "9090"}
    writers = [{"manager": "kube-controller-manager", "fieldsV1": _fields_of({"spec": spec, "labels": labels})}]
    return spec, {"labels": labels, "annotations": annotations, "managedFields": writers}


def _pod(template, namespace, owner, node):
    spec, shared = template
    running = {"name": "app", "ready": True, "restartCount": 0, "containerID": f"containerd://{_token(64)}"}
    conditions = [{**_READY, "type": kind} for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")]
    return {
        "metadata": _metadata(f"{owner['name']}-{_token(8)}", namespace=namespace, ownerReferences=[owner], **shared),
        "spec": {**spec, "nodeName": f"node-{node:04}"},
        "status": {"phase": "Running", "conditions": conditions, "containerStatuses": [running]},
    }


def _owner(kind, name):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": _token(32), "controller": True}


def _pods(nodes, apps):
    for number in range(DAEMON_SETS):
        template, owner = _template(f"agent-{number}", 0), _owner("DaemonSet", f"agent-{number}")
        yield from (_pod(template, "kube-system", owner, node) for node in range(nodes))
    for number, (namespace, app) in enumerate(apps):
        template, owner = _template(app, number), _owner("ReplicaSet", f"{app}-5d4f")
        yield from (_pod(template, namespace, owner, node) for node in _random.sample(range(nodes), REPLICAS))


def _deployment(namespace, app):
    made = manifests.deployment(app, REPLICAS, strategy={"type": "RollingUpdate"})
    return {**made, "metadata": _metadata(app, namespace=namespace), "status": {"availableReplicas": REPLICAS}}


def _budget(namespace, app):
    counts = {"currentHealthy": REPLICAS, "desiredHealthy": REPLICAS - 1, "expectedPods": REPLICAS}
    return {
        "metadata": _metadata(app, namespace=namespace, generation=1),
        "spec": {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1},
        "status": {**counts, "disruptionsAllowed": 1, "observedGeneration": 1},
    }


class Replay(ThreadingHTTPServer):
    """Every workload has requests and a budget, and every other one keeps its replicas apart."""

    def __init__(self, nodes, pods):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.served = 0
        self.pages, self.sizes = {}, {}
        count = (pods - DAEMON_SETS * nodes) // REPLICAS
        apps = [(f"team-{number % NAMESPACES}", f"app-{number}") for number in range(count)]
        self._store("nodes", map(_node, range(nodes)))
        self._store("pods", _pods(nodes, apps))
        self._store("deployments", (_deployment(*each) for each in apps))
        self._store("poddisruptionbudgets", (_budget(*each) for each in apps))
        agents = (_metadata(f"agent-{number}", namespace="kube-system") for number in range(DAEMON_SETS))
        self._store("daemonsets", ({"metadata": each} for each in agents))
        self._store("statefulsets", ())
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def _store(self, plural, items):
        items, pages = iter(items), self.pages.setdefault(plural, [])
        while True:
            page = [item for _, item in zip(range(PAGE), items)]
            metadata = {"resourceVersion": "1", "continue": str(len(pages) + 1) if len(page) == PAGE else ""}
            text = json.dumps({"kind": "List", "metadata": metadata, "items": page}, separators=(",", ":")).encode()
            self.sizes[plural] = self.sizes.get(plural, 0) + len(text)
            pages.append(gzip.compress(text, 1))
            if len(page) < PAGE:
                return


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        if pages := self.server.pages.get(url.path.rpartition("/")[2]):
            self._answer(200, pages[int(*parse_qs(url.query).get("continue", "0"))])
        else:
            self._answer(404, gzip.compress(b'{"kind": "Status"}'))

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(201, gzip.compress(b'{"kind": "SelfSubjectAccessReview", "status": {"allowed": true}}'))

    def _answer(self, code, body):
        self.server.served += 1
        self.send_response(code)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
