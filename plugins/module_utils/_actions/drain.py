"""Empties the nodes that a batch has claimed, and sees that each is still empty when its remediation starts."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from functools import partial

from .._drain.drain import Drain
from .._drain.snapshot import Peers
from .._drain.verdicts import Action, judge
from .._errors import ASK_THE_AUDIT_LOG, NoderollError, listing
from .._kube.parallel import for_each, meanwhile
from .._kube.resources import pods_on
from .._messages import ConfirmEmpty, DrainNodes, GiveBack, Report
from .._model import health
from .._model.marks import is_out, mark_of, phase_of
from .._model.objects import Node
from .._model.outcomes import Outcome, Verdict
from .._model.phases import UNSAFE, Phase
from .._model.pods import Pod
from .._model.tenure import LockLost
from .._plan.roster import DELETED
from .._settings.declared import DEFAULTS, PREFIX
from .._values import format_duration
from .cluster import Cluster, on_each_node
from .operators import drain_options
from .returning import give_back
from .wait import note_departure

_TIDY_SECONDS = 30


def drain_nodes(cluster: Cluster, request: DrainNodes) -> Report:
    report = Report()
    try:
        drain = _empty(cluster, request, report)
    except LockLost:
        raise
    except NoderollError as error:
        cluster.client.patience = _TIDY_SECONDS
        report.add(give_back(cluster, GiveBack(dict.fromkeys(request.nodes, f"Its drain could not begin. {error}"))))
        return report
    cluster.lock.confirm()
    drained = [name for name, outcome in drain.outcome.nodes.items() if outcome.drained]
    report.add(on_each_node(partial(_begin_remediation, cluster, drain), drained))
    undrained = {}
    for name, outcome in drain.outcome.nodes.items():
        if outcome.drained:
            continue
        if name in drain.outcome.deadlocked and not outcome.is_hopeless:
            undrained[name] = ""
            report.deferred.append(name)
        elif name not in report.errors:
            undrained[name] = explain_failure(drain, name)
            report.blockers += [blocker.as_result() for blocker in outcome.blockers]
    report.warnings = drain.outcome.warnings
    report.budget_waits = drain.outcome.budget_waits
    report.add(give_back(cluster, GiveBack(undrained)))
    return report


def confirm_empty(cluster: Cluster, request: ConfirmEmpty) -> dict[str, Verdict]:
    verdicts = cluster.last_look(lambda: for_each(lambda each: _judge_node(cluster, *each), request.portraits.items()))
    return {name: verdict for name, verdict in zip(request.portraits, verdicts) if verdict}


def _judge_node(cluster: Cluster, name: str, portrait: health.Portrait) -> Verdict | None:
    listed = meanwhile(lambda: list(cluster.client.items(pods_on(name))))
    node = cluster.node(name)
    pods = map(Pod.from_api, listed())
    if not node or not node.cordoned:
        what = "uncordoned it" if node else "deleted its Node"
        return Verdict(Outcome.RETRY_RETURN, f"Someone {what} after its drain, so it was not remediated.")
    new = (pod for pod in pods if pod.uid not in portrait.pods)
    if names := [pod.full_name for pod in new if judge(pod, cluster.settings.drain, set()).action is not Action.SKIP]:
        return Verdict(Outcome.RETRY_HOLD, f"It got {listing(names)} after its drain, so it was not remediated.")
    return None


def peers_ahead(claims: Mapping[str, str], will_return: bool) -> Peers:
    """A node that has been claimed anew since ours was is behind us."""

    def is_still_ahead(node: Node) -> bool:
        mark = mark_of(node)
        return mark is not None and mark.claim_id == claims[node.name]

    return Peers(claims, is_still_ahead, will_return)


def let_connections_close(cluster: Cluster, nodes: Iterable[str]) -> None:
    if delay := cluster.settings.load_balancer_delay:
        cluster.progress.status = f"Waiting {format_duration(delay)} for connections to {listing(nodes)} to close"
        time.sleep(delay)


def explain_failure(drain: Drain, name: str) -> str:
    lines = [drain.outcome.explain([name])]
    options = dict.fromkeys(blocker.option for blocker in drain.outcome.nodes[name].blockers if blocker.option)
    if flags := [f"-e {PREFIX}{option}=true" for option in options if option in DEFAULTS]:
        lines.append(f"To accept that, add: {' '.join(flags)}")
    if others := [option for option in options if option not in DEFAULTS]:
        lines.append(f"Set {listing(others)} in drain_options.")
    return "\n".join(lines)


def _empty(cluster: Cluster, request: DrainNodes, report: Report) -> Drain:
    def draining(node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(
                f"Someone released node {node.name} before its drain, so it was not drained. {ASK_THE_AUDIT_LOG}"
            )
        return node if phase_of(node) in UNSAFE else cluster.nodes.in_phase(node, Phase.DRAINING)

    let_connections_close(cluster, request.nodes)
    peers = peers_ahead(request.ahead, request.peers_will_return)
    drain = Drain(cluster.client, cluster.progress, request.nodes, drain_options(cluster), peers)
    refused = drain.refuse()
    going = [node for name in request.nodes if name not in refused and (node := drain.node(name))]
    excused = {node.name: list(health.problems_by_key(node, drain.pods(node.name))) for node in going}
    drain.expect(note_departure(cluster, drain.pods_to_evict(), excused, going))
    seen = {node.name: node for node in going}
    report.add(on_each_node(lambda name, _report: cluster.nodes.edit_ours(name, draining, seen=seen[name]), seen))
    drain.set_aside(list(report.errors))
    drain.run(yields=True)
    return drain


def _begin_remediation(cluster: Cluster, drain: Drain, name: str, report: Report) -> None:
    def remediating(node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(
                f"Someone uncordoned node {node.name} after its drain, so it was not remediated. {ASK_THE_AUDIT_LOG}"
            )
        return cluster.nodes.in_phase(node, Phase.REMEDIATING)

    node = drain.node(name)
    if node and cluster.nodes.edit_ours(name, remediating, seen=node):
        report.advanced.append(name)
        report.portraits[name] = health.portray(node, drain.pods(name))
    else:
        report.passed_over[name] = DELETED
