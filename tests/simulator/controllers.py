"""What Kubernetes does by itself: workloads, budgets, the scheduler, kubelets and the node monitor."""

import itertools
from collections import Counter, defaultdict

from tests.sandbox.api import is_ready
from tests.sandbox.kubelet import START, STOP

from .server import covers, timestamp

HASH = "5d4f"
NODE_MONITOR_GRACE_SECONDS = 40
_LAG_SECONDS = 0.05
_WORKLOADS = ("deployments", "statefulsets", "daemonsets")


class Controllers:
    """Shortly after any change, one pass brings everything up to date."""

    def __init__(self, clock, server):
        self._clock, self._server = clock, server
        self._is_due = False
        self._suffixes = itertools.count(1)
        for plural in ("nodes", "pods", "poddisruptionbudgets", *_WORKLOADS):
            server.listeners[plural].append(self._on_change)

    def _on_change(self, _change):
        if not self._is_due:
            self._is_due = True
            self._clock.after(_LAG_SECONDS, self._reconcile)

    def _reconcile(self):
        server = self._server
        nodes = {node["metadata"]["name"]: node for node in server.all("nodes")}
        by_owner = defaultdict(list)
        for pod in server.all("pods"):
            if "nodeName" in pod["spec"] and pod["spec"]["nodeName"] not in nodes:
                server.remove("pods", pod)
            else:
                by_owner[pod["metadata"].get("ownerReferences", [{}])[0].get("name")].append(pod)
        for workload in server.all("deployments"):
            self._replicate(workload, by_owner[f"{workload['metadata']['name']}-{HASH}"])
        for workload in server.all("statefulsets"):
            self._number(workload, by_owner[workload["metadata"]["name"]])
        for workload in server.all("daemonsets"):
            taken = {pod["spec"]["nodeName"] for pod in by_owner[workload["metadata"]["name"]]}
            for name in (name for name in nodes if name not in taken):
                self._add_pod(workload, f"{next(self._suffixes):05}", nodeName=name)
        for key, pod in list(server.objects["pods"].items()):
            if "nodeName" not in pod["spec"]:
                self._schedule(server.objects["pods"][key], nodes.values())
        for budget in server.all("poddisruptionbudgets"):
            self._count(budget)
        self._is_due = False

    def _replicate(self, workload, pods):
        living = sorted((pod for pod in pods if "deletionTimestamp" not in pod["metadata"]), key=is_ready, reverse=True)
        for _ in range(workload["spec"]["replicas"] - len(living)):
            self._add_pod(workload, f"{HASH}-{next(self._suffixes):05}")
        for pod in living[workload["spec"]["replicas"] :]:
            self._server.end_pod(pod)
        self._report("deployments", workload, living)

    def _number(self, workload, pods):
        numbered = {int(pod["metadata"]["name"].rpartition("-")[2]): pod for pod in pods}
        for number in range(workload["spec"]["replicas"]):
            if number not in numbered:
                self._add_pod(workload, number)
        for number, pod in numbered.items():
            if number >= workload["spec"]["replicas"]:
                self._server.end_pod(pod)
        self._report("statefulsets", workload, pods)

    def _report(self, plural, workload, pods):
        if (available := sum(map(is_ready, pods))) != workload["status"].get("availableReplicas"):
            self._server.update(plural, workload, {"status": {"availableReplicas": available}})

    def _add_pod(self, workload, suffix, **spec):
        template, metadata = workload["spec"]["template"], workload["metadata"]
        owner = {"apiVersion": "apps/v1", "kind": workload["kind"], "name": metadata["name"], "uid": metadata["uid"]}
        labels = template["metadata"]["labels"]
        if workload["kind"] == "Deployment":
            owner.update(kind="ReplicaSet", name=f"{metadata['name']}-{HASH}", uid=f"{metadata['uid']}-{HASH}")
            labels = {**labels, "pod-template-hash": HASH}
        own = {
            "name": f"{metadata['name']}-{suffix}",
            "namespace": metadata["namespace"],
            "labels": labels,
            "ownerReferences": [{**owner, "controller": True}],
        }
        if "priorityClassName" in template["spec"]:
            spec["priority"] = 2_000_000_000
        self._server.create("pods", {"metadata": {**template["metadata"], **own}, "spec": {**template["spec"], **spec}})

    def _schedule(self, pod, nodes):
        placed = [each for each in self._server.all("pods") if "nodeName" in each["spec"]]
        load = Counter(each["spec"]["nodeName"] for each in placed)
        shunned = {each["spec"]["nodeName"] for each in placed if _shuns(pod, each) or _shuns(each, pod)}
        ranks = [
            (len(node["spec"].get("taints", ())), load[name], name)
            for node in nodes
            if (name := node["metadata"]["name"]) not in shunned and _fits(pod, node)
        ]
        refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node fits"}
        patch = (
            {"spec": {"nodeName": min(ranks)[2]}, "status": {"conditions": []}}
            if ranks
            else {"status": {"conditions": [refusal]}}
        )
        self._server.update("pods", pod, patch)

    def _count(self, budget):
        pods, spec = [pod for pod in self._server.all("pods") if covers(budget, pod)], budget["spec"]
        app = budget["metadata"]["namespace"], spec["selector"]["matchLabels"].get("app")
        workload = self._server.objects["deployments"].get(app) or self._server.objects["statefulsets"].get(app)
        expected = workload["spec"]["replicas"] if workload else len(pods)
        desired = spec["minAvailable"] if "minAvailable" in spec else expected - spec["maxUnavailable"]
        healthy = sum(map(is_ready, pods))
        status = {
            "observedGeneration": 1,
            "expectedPods": expected,
            "desiredHealthy": desired,
            "currentHealthy": healthy,
            "disruptionsAllowed": max(0, healthy - desired),
        }
        if status != budget["status"]:
            self._server.update("poddisruptionbudgets", budget, {"status": status})


def _fits(pod, node):
    labels = node["metadata"]["labels"]
    is_open = not node["spec"].get("unschedulable") and is_ready(node)
    is_reserved = any(taint["effect"] != "PreferNoSchedule" for taint in node["spec"].get("taints", ()))
    terms = _required(pod, "nodeAffinity").get("nodeSelectorTerms", ())
    is_wanted = all(labels.get(each["key"]) in each["values"] for term in terms for each in term["matchExpressions"])
    return is_open and not is_reserved and is_wanted and pod["spec"].get("nodeSelector", {}).items() <= labels.items()


def _shuns(pod, other):
    labels = other["metadata"]["labels"].items()
    is_apart = any(term["labelSelector"]["matchLabels"].items() <= labels for term in _required(pod, "podAntiAffinity"))
    return is_apart or bool(_host_ports(pod) & _host_ports(other))


def _required(pod, kind):
    return pod["spec"].get("affinity", {}).get(kind, {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})


def _host_ports(pod):
    return {port["hostPort"] for port in pod["spec"]["containers"][0].get("ports", ())}


class Kubelets:
    """As the sandbox's. Beyond those, the Node of a dead one turns Unknown in the end, and a live one's Ready again."""

    def __init__(self, clock, server, delay, renew_seconds):
        self.delay, self.crashing = delay, set()
        self.renewed_at = {}
        self._clock, self._server, self._renew_seconds = clock, server, renew_seconds
        self._lives, self._unheard, self._planned = {}, set(), set()
        server.listeners["pods"].append(lambda change: change.after and self._plan(change.after))

    def start(self, name):
        self._lives[name] = life = object()
        self._renew(name, life)
        if name in self._unheard:
            self._unheard.remove(name)
            self._set_ready(name, "True")
        for pod in self._server.all("pods"):
            self._plan(pod)

    def kill(self, name):
        if self._lives.pop(name, None):
            self._clock.after(NODE_MONITOR_GRACE_SECONDS, self._give_up_on, name, self.renewed_at[name])

    def _give_up_on(self, name, renewed_at):
        if self.renewed_at[name] == renewed_at:
            self._unheard.add(name)
            self._set_ready(name, "Unknown")

    def _set_ready(self, name, status):
        if node := self._server.objects["nodes"].get(("", name)):
            self._server.update("nodes", node, {"status": {"conditions": [{"type": "Ready", "status": status}]}})

    def _renew(self, name, life):
        if self._lives.get(name) is life:
            self.renewed_at[name] = self._clock.now
            patch = {"spec": {"renewTime": str(self._clock.now)}}
            if lease := self._server.objects["leases"].get(("kube-node-lease", name)):
                self._server.update("leases", lease, patch)
            else:
                self._server.create("leases", {"metadata": {"name": name, "namespace": "kube-node-lease"}, **patch})
            self._clock.after(self._renew_seconds, self._renew, name, life)

    def _plan(self, pod):
        metadata = pod["metadata"]
        stage = STOP if "deletionTimestamp" in metadata else START
        delay = metadata.get("annotations", {}).get(stage, self.delay)
        if (
            pod["spec"].get("nodeName") in self._lives
            and delay != "never"
            and (stage, metadata["uid"]) not in self._planned
        ):
            self._planned.add((stage, metadata["uid"]))
            self._clock.after(float(delay), self._act, stage, metadata)

    def _act(self, stage, metadata):
        pod = self._server.objects["pods"].get((metadata["namespace"], metadata["name"]))
        if not pod or pod["metadata"]["uid"] != metadata["uid"]:
            return
        if pod["spec"]["nodeName"] not in self._lives:
            self._planned.remove((stage, metadata["uid"]))
        elif stage == STOP:
            self._server.remove("pods", pod)
        else:
            crashes = pod["spec"]["nodeName"] in self.crashing
            ready = {"type": "Ready", "status": str(not crashes), "lastTransitionTime": timestamp(int(self._clock.now))}
            containers = [{"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}] if crashes else []
            status = {"phase": "Running", "conditions": [ready], "containerStatuses": containers}
            self._server.update("pods", pod, {"status": status})
