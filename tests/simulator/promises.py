"""The five promises, checked after each write and at the start of each remediation. No code is the product's."""

import json
import math

from tests.sandbox.api import is_ready

MARK, DONE, FAILED = "noderoll/state", "noderoll/done", "noderoll/failed"
AT_WORK = ("draining", "remediating", "retiring", "spare")
SHIELDS = (
    "node.kubernetes.io/exclude-from-external-load-balancers",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
)
# No run can act on what happened between its last look and its write. This is how long that may be.
GRACE_SECONDS = 1.5


class Broken(AssertionError):
    pass


def require(condition, promise, message):
    if not condition:
        raise Broken(f"Promise {promise}: {message}")


def mark_of(node):
    return json.loads(node["metadata"].get("annotations", {}).get(MARK, "{}")) if node else {}


def is_cordoned(node):
    return bool(node and node["spec"].get("unschedulable"))


def is_control_plane(node):
    return "node-role.kubernetes.io/control-plane" in node["metadata"]["labels"]


def others_marks(node):
    """All on a Node that is not the roll's to change."""

    def without_ours(entries):
        return {key: value for key, value in entries.items() if not key.startswith("noderoll/") and key not in SHIELDS}

    taints = without_ours({taint["key"]: taint for taint in node["spec"].get("taints", ())})
    return without_ours(node["metadata"]["labels"]), without_ours(node["metadata"].get("annotations", {})), taints


class Promises:
    """`limits(run)` gives a run's lock, batch, max_unavailable and max_fail."""

    def __init__(self, world, limits):
        self.cut_off = set()  # Nodes whose remediation began, and has yet to run to its end.
        self.gone_failing = {}  # Nodes that a failed remediation deleted, each with its run.
        self._clock, self._cluster, self._server, self._limits = (
            world.clock,
            world.cluster,
            world.cluster.server,
            limits,
        )
        self._cordoned_by = {}  # By node: the lock of the run that did it, or None for anyone else.
        self._cordoned_again = {}  # By node: the lock under which it was out when its remediation cordoned it again.
        self._touched_at = {}  # By node, when someone else last changed it.
        self._ended_at = {}  # By node, when its last remediation did.
        self._taken_at = {}  # By lock, when it last changed hands before its time.
        self._arrived_at = {}  # By pod.
        self._stirred_at = -math.inf
        for plural in ("nodes", "pods", "leases", "configmaps"):
            self._server.listeners[plural].append(getattr(self, f"_on_{plural}"))

    def stir(self):
        """Something happened that a run may need a moment to see."""
        self._stirred_at = self._clock.now

    @property
    def _is_calm(self):
        return self._clock.now > self._stirred_at + GRACE_SECONDS

    def note_second_cordon(self, run, name):
        if mark_of(self._cluster.node(name)).get("phase") != "held":  # As an abort may have left it.
            self._cordoned_again[name] = self._limits(run).lock

    def begin_remediation(self, run, name):
        self._require_lock(run, f"began to remediate {name}")
        self.cut_off.add(name)
        node = self._server.objects["nodes"].get(("", name))
        if self._is_calm:
            require(is_cordoned(node), 1, f"{name} is remediated while it is in service")
            require(DONE not in node["metadata"]["labels"], 3, f"{name} is remediated though it is done")
            for pod in self._server.all("pods"):
                is_daemon = pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"
                require(
                    is_daemon or pod["spec"].get("nodeName") != name,
                    1,
                    f"{name} is remediated with {pod['metadata']['name']}",
                )

    def end_remediation(self, name):
        self.cut_off.discard(name)
        self._ended_at[name] = self._clock.now

    def _require_lock(self, run, deed):
        lock = self._limits(run).lock
        lease = self._server.objects["leases"].get(("kube-system", f"noderoll-{lock}"), {"metadata": {}})
        holder = json.loads(lease["metadata"].get("annotations", {}).get("noderoll/holder", "{}")).get("run")
        is_news = self._clock.now < self._taken_at.get(lock, -math.inf) + GRACE_SECONDS
        require(holder in run.tokens or is_news, 3, f"run {run.number} {deed} without the lock")

    def _on_leases(self, change):
        takes_over = change.author and change.before and change.author.command.variables.get("take_over")
        if takes_over and change.before["spec"].get("acquireTime") != change.after["spec"].get("acquireTime"):
            self._taken_at[self._limits(change.author).lock] = self._clock.now

    def _on_configmaps(self, change):
        # A run lets go of the lock before it closes the record, which still names it.
        before, after = (json.loads(each["data"]["record"]) if each else {} for each in (change.before, change.after))
        if change.author and not (before.get("run") in change.author.tokens and after["status"] != "running"):
            self._require_lock(change.author, "changed the record")

    def _on_pods(self, change):
        before, after = change.before, change.after
        if change.author:
            self._require_lock(change.author, f"changed pod {before['metadata']['name']}")
        if change.author and after and is_ready(before) and not is_ready(after) and self._is_calm:
            node = self._server.objects["nodes"].get(("", after["spec"]["nodeName"]))
            require(is_cordoned(node), 1, f"{after['metadata']['name']} is evicted from a node that is in service")
            self._require_one_left(after)

    def _require_one_left(self, pod):
        app = pod["metadata"]["labels"]["app"]
        workload = self._server.objects["deployments"].get(("default", app))
        if (
            workload
            and workload["spec"]["replicas"] > 1
            and ("default", app) not in self._server.objects["poddisruptionbudgets"]
        ):
            kin = [each for each in self._server.all("pods") if each["metadata"]["labels"]["app"] == app]
            is_stranded = any("nodeName" not in each["spec"] and each["status"].get("conditions") for each in kin)
            require(is_stranded or any(map(is_ready, kin)), 2, f"{app} has lost its last Ready pod, despite keep_one")

    def _on_nodes(self, change):
        before, after, run = change.before, change.after, change.author
        name = (after or before)["metadata"]["name"]
        if is_cordoned(before) and not is_cordoned(after):
            require(not (run and after) or self._cordoned_by[name], 4, f"the cordon on {name} was someone else's")
            self._cordoned_again.pop(name, None)
        if is_cordoned(after) and not is_cordoned(before):
            self._cordoned_by[name] = run and self._limits(run).lock
        if not run:
            return
        self._require_lock(run, f"changed node {name}")
        if not after:
            return
        require(others_marks(before) == others_marks(after), 4, f"marks of others on {name} were changed")
        was, now = mark_of(before).get("phase"), mark_of(after).get("phase")
        if now in ("draining", "spare") and was not in AT_WORK:
            self._require_room(run, after)
        if was == "remediating" and now in (None, "returning") and is_cordoned(before) and not is_cordoned(after):
            ended = self._ended_at.get(name, -math.inf)
            if run.command.playbook != "roll_abort":
                require(self._cluster.kubelets.renewed_at[name] >= ended, 5, f"{name} returned with no sign of life")
        if DONE in after["metadata"]["labels"] and DONE not in before["metadata"]["labels"]:
            require(name not in self.cut_off, 3, f"{name} is called done, though its remediation was cut off")

    def _require_room(self, run, node):
        limits, name, nodes = self._limits(run), node["metadata"]["name"], self._server.all("nodes")
        cordoned = {each["metadata"]["name"]: each for each in nodes if is_cordoned(each)}
        marks = {each: mark_of(cordoned[each]) for each in cordoned if self._cordoned_by[each]}
        out = {each for each, mark in marks.items() if mark.get("phase") in (*AT_WORK, "held")}
        at_work = {each for each in out if marks[each]["phase"] != "held" and self._cordoned_by[each] == limits.lock}
        at_work |= {
            each
            for each, lock in self._cordoned_again.items()
            if lock == limits.lock and mark_of(cordoned[each]).get("phase") != "held"
        }
        require(len(at_work) <= limits.batch, 2, f"{sorted(at_work)} are out, and batch is {limits.batch}")
        require(len(out) <= limits.max_unavailable, 2, f"{sorted(out)} are out, above max_unavailable")
        masters = sorted(each for each in out if is_control_plane(cordoned[each]))
        require(name not in masters or len(masters) == 1, 2, f"{masters} of the control plane are out together")
        failed = [each for each, earlier in self.gone_failing.items() if earlier is not run]
        counts = run.command.variables.get("retry_failed") is None and limits.lock == "default"
        require(not counts or len(failed) <= limits.max_fail, 2, f"{name} goes out, though {failed} exceed max_fail")
