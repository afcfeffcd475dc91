"""The steps that only read the cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from .._drain.families import read_workload
from .._drain.findings import failure_message
from .._drain.verdicts import daemon_set_of
from .._errors import NoderollError, reading
from .._kube.client import Client
from .._kube.errors import ApiError
from .._kube.kubelets import nodes_with_a_lease
from .._kube.resources import BUDGETS, CLAIMS, DAEMON_SETS, JOBS, NODE_LEASES, NODES, PODS, REPLICATED, VOLUMES
from .._model.groups import Cloud
from .._model.jobs import Job
from .._model.marks import is_marked, mark_of
from .._model.objects import Budget, Claim, Json, Lineage, Node, Pod, Workload
from .._model.record import Record, RecordStore
from .._model.scheduling import Needs, Volume
from .._plan.matching import Host
from .._plan.node_groups import survey_estate
from .._plan.plan import make_plan
from .._plan.roster import Sight, reason_to_pass_over
from .._plan.snapshot import Snapshot
from .._settings.checks import Source
from .._settings.settings import Settings
from .lock import Lock
from .permissions import has_optional, missing_permissions


class Survey:
    def __init__(self, client: Client, settings: Settings, cloud: Cloud) -> None:
        self._client, self._settings, self._cloud = client, settings, cloud

    def discover(self) -> Json:
        nodes = map(Node.from_api, self._client.items(NODES))
        return {"hosts": [{"name": node.name, "address": node.address} for node in nodes]}

    def look(self) -> Json:
        record, is_paused = RecordStore(self._client, self._settings.home).read()
        tenure = Lock(self._client, self._settings.home).tenure()
        return {
            "cluster": self._client.address,
            "record": record and asdict(record),
            "is_paused": is_paused,
            "tenure": tenure and asdict(tenure),
        }

    def plan(self, sight: Json, past: Json | None) -> Json:
        sources = [check.locate(self._client) for check in self._settings.health_checks]
        seen = Sight(**{**sight, "hosts": [Host(**host) for host in sight["hosts"]]})
        plan = make_plan(self._snapshot(), seen, self._settings, Record(**past) if past else None)
        if plan.todo:
            namespaces = {pod.partition("/")[0] for pods in plan.pods.values() for pod in pods}
            missing = missing_permissions(self._client, self._settings, sources, namespaces)
            plan.blockers.extend(missing)
            if sources and not missing:
                plan = replace(plan, failing_checks=self._evaluate(sources))
        return {"plan": asdict(plan)}

    def explain_refusal(self, error: ApiError) -> NoderollError:
        """Without this read there is no plan, but the operator should still learn of every missing permission."""
        missing = missing_permissions(self._client, self._settings, (), ())
        return NoderollError(failure_message(f"{error}\nOf what a roll needs:", missing)) if missing else error

    def phases(self, newest_node: int) -> Json:
        """Where each node stands in the roll that the settings describe."""
        nodes, selected = self._nodes()
        pending = {node.name for node in nodes if node.name in selected and node.created <= newest_node}
        phases = {node.name: self._phase(node, node.name in pending) for node in nodes}
        return {
            "phases": {name: phase for name, phase in phases.items() if phase},
            "marked": [node.name for node in nodes if is_marked(node, str(self._settings.home))],
        }

    def _evaluate(self, sources: Sequence[Source]) -> list[str]:
        failing = []
        for check, source in zip(self._settings.health_checks, sources):
            failing += check.complaints([check.judge(item) for item in self._client.items(source.ref)])
        return failing

    def _phase(self, node: Node, is_selected: bool) -> str:
        mark, settings = mark_of(node), self._settings
        if mark and mark.lock == str(settings.home):
            return mark.phase.value
        if settings.success_label.is_in(node.labels):
            return "done"
        if settings.fail_label.is_in(node.labels):
            return "failed"
        why = reason_to_pass_over(node, settings)
        return (f"passed over ({why})" if why else "pending") if is_selected else ""

    def _snapshot(self) -> Snapshot:
        client, options = self._client, self._settings.drain
        pods, needs, shared = [], {}, dict[Needs, Needs]()
        for item in client.items(PODS):
            pods.append(pod := Pod.from_api(item))
            asked = Needs.from_api(item)
            needs[pod.uid] = shared.setdefault(asked, asked)
        daemon_sets = {(item["metadata"]["namespace"], item["metadata"]["name"]) for item in client.items(DAEMON_SETS)}
        has_claims = any(pod.claims for pod in pods)
        volumes = map(Volume.from_api, client.items(VOLUMES) if has_claims else ())
        claims = client.items(CLAIMS) if has_claims and options.handover else ()
        nodes, selected = self._nodes()
        marked = (node.name for node in nodes if is_marked(node, str(self._settings.home)))
        return Snapshot(
            nodes,
            selected,
            estate=survey_estate(self._cloud, nodes, {*selected, *marked}, self._settings),
            pods=pods,
            leased=self._leased(),
            needs=needs,
            budgets=[] if options.disable_eviction else list(map(Budget.from_api, client.items(BUDGETS))),
            workloads=self._workloads(pods),
            jobs=self._jobs(pods),
            missing_daemon_sets=set(filter(None, map(daemon_set_of, pods))) - daemon_sets,
            volumes={(volume.namespace, volume.claim): volume for volume in volumes},
            claims={(item["metadata"]["namespace"], item["metadata"]["name"]): Claim.from_api(item) for item in claims},
        )

    def _workloads(self, pods: Sequence[Pod]) -> dict[Lineage, Workload]:
        listed = (
            Workload.from_api({**item, "apiVersion": "apps/v1", "kind": kind})
            for kind in ("Deployment", "StatefulSet")
            for item in self._client.items(REPLICATED["apps/v1", kind])
        )
        workloads = {workload.lineage: workload for workload in listed}
        if self._settings.drain.handover:  # Only this needs to know who has adopted a ReplicaSet.
            unknown = {pod.lineage: pod for pod in pods if pod.lineage and pod.lineage not in workloads}
            for lineage, pod in unknown.items():
                if workload := read_workload(self._client, pod):
                    workloads[lineage] = workload
        return workloads

    def _jobs(self, pods: Sequence[Pod]) -> dict[str, Job] | None:
        if not any(pod.is_of_a_job and not pod.finished for pod in pods):
            return {}
        if not has_optional(self._client, JOBS):
            return None
        return {item["metadata"]["uid"]: Job.from_api(item) for item in self._client.items(JOBS)}

    def _leased(self) -> set[str] | None:
        if not self._settings.works_on_nodes:
            return set()
        return nodes_with_a_lease(self._client) if has_optional(self._client, NODE_LEASES) else None

    def _nodes(self) -> tuple[list[Node], set[str]]:
        nodes, selected = [], set()
        for item in self._client.items(NODES):
            nodes.append(node := Node.from_api(item))
            if self._settings.selector.matches(node.labels) and (self._passes_filter(item)):
                selected.add(node.name)
        return nodes, selected

    def _passes_filter(self, item: Json) -> bool:
        with reading("node_filter"):
            return not self._settings.node_filter or self._settings.node_filter.holds_for(item)
