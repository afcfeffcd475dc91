"""Which nodes a roll takes, and in which batches."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass

from .._errors import InputError, listing
from .._kube.objects import Node
from .._values import Size
from .marks import Phase, phase_of, roll_of
from .matching import Host, match_hosts
from .settings import PREFIX, Settings


@dataclass(frozen=True)
class Plan:
    node_of: dict[str, str]  # By host, for each selected node.
    batches: list[list[str]]  # Of hosts.
    passed_over: dict[str, str]  # Why, by node.
    unmatched_hosts: list[str]
    unmatched_nodes: list[str]
    left_out: list[str]  # Nodes that an earlier run took out, and that this one does not take.
    workers: list[str]  # The nodes of the whole cluster that take ordinary pods.


def make_plan(
    hosts: Sequence[Host],
    nodes: Sequence[Node],
    selected: Set[str],
    settings: Settings,
    other_hosts: Sequence[str] = (),
) -> Plan:
    by_name = {node.name: node for node in nodes}
    matched = match_hosts(hosts, nodes, other_hosts)
    # A remediation that was cut off may already have changed what the node was selected by.
    selected = {*selected, *(node.name for node in nodes if roll_of(node) == settings.roll_id)}
    node_of = {host: name for host, name in matched.items() if name in selected}
    passed_over = {name: why for name in node_of.values() if (why := reason_to_pass_over(by_name[name], settings))}
    todo = {host: by_name[name] for host, name in node_of.items() if name not in passed_over}
    # Nodes that an earlier run left out go first: they are out already.
    order = sorted(todo, key=lambda host: not phase_of(todo[host]))
    workers = [host for host in order if not todo[host].is_control_plane]
    batches = [[host] for host in order if todo[host].is_control_plane] + split(workers, settings.batch, len(node_of))
    taken = {node.name for node in todo.values()}
    left_out = [node.name for node in nodes if phase_of(node) and node.name not in taken]
    return Plan(
        node_of=node_of,
        batches=sorted(batches, key=lambda batch: not phase_of(todo[batch[0]])),
        passed_over=passed_over,
        unmatched_hosts=[host.name for host in hosts if host.name not in matched],
        unmatched_nodes=sorted(selected - set(matched.values())),
        left_out=left_out,
        workers=[node.name for node in nodes if _takes_ordinary_pods(node) and node.name not in left_out],
    )


def split(hosts: Sequence[str], ramp: Sequence[Size], selected: int) -> list[list[str]]:
    batches: list[list[str]] = []
    while hosts:
        size = max(1, ramp[min(len(batches), len(ramp) - 1)].of(selected))
        batches.append(list(hosts[:size]))
        hosts = hosts[size:]
    return batches


def reason_to_pass_over(node: Node, settings: Settings) -> str:
    for label in (settings.success_label, settings.fail_label):
        if label.is_in(node.labels):
            return f"has the label {label}"
    if phase := phase_of(node):
        unfinished = settings.is_rehearsal and phase is not Phase.DRAINING
        return "needs its remediation, which a rehearsal does not run" if unfinished else ""
    if node.cordoned:
        return "was cordoned by someone else"
    return "" if node.ready else "is not Ready"


def refuse_all_at_once(batch: Collection[str], workers: Collection[str], way_out: str) -> None:
    if len(batch) > 1 and workers and set(workers) <= set(batch):
        raise InputError(
            f"One batch would take every working node of the cluster out at once: {listing(batch)}. "
            f"{way_out} If you mean it, set {PREFIX}allow_all_at_once=true."
        )


def _takes_ordinary_pods(node: Node) -> bool:
    reserved = any(
        taint["key"].startswith("node-role.kubernetes.io/") and taint["effect"] != "PreferNoSchedule"
        for taint in node.taints
    )
    return not (node.is_control_plane and reserved) and node.ready and (not node.cordoned or bool(phase_of(node)))
