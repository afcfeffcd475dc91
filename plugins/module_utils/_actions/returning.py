"""Brings nodes back into service, or holds those that must stay out."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from .._drain.handover import take_back
from .._errors import listing
from .._gates.returning_node import ReturningNode
from .._kube.kubelets import Renewals, last_renewal
from .._kube.nodes import NodesAndPods
from .._kube.parallel import meanwhile
from .._kube.watch import Inbox, load
from .._messages import GiveBack, LabelNodes, NoteUnfit, ReadRenewal, Remediated, Report, ReturnNodes
from .._model.marks import has_a_later_cordon, phase_of
from .._model.objects import Node
from .._model.outcomes import Outcome, Verdict
from .._model.phases import DONE, FAILED, RECOVERING, UNSAFE, Phase
from .._model.record import Record
from .._plan.roster import DELETED
from .._progress import with_details
from .._service import Deadline
from .._values import format_duration
from .cluster import Cluster, on_each_node

_TICK_SECONDS = 0.25


def return_nodes(cluster: Cluster, request: ReturnNodes) -> Report:
    """Hold the nodes whose outcome says so, and return each other one as soon as it is well."""
    report = Report()
    verdicts = {name: work.verdict for name, work in request.nodes.items()}
    _note_failures(cluster, {name: each for name, each in verdicts.items() if each.outcome is not Outcome.SUCCESS})
    coming = {}
    for name, verdict in verdicts.items():
        if verdict.retired:
            _retire(cluster, name, verdict, report)
        elif verdict.outcome.holds:
            _hold(cluster, name, verdict, report)
        else:
            coming[name] = request.nodes[name]
            cluster.nodes.journal.note(name, RECOVERING)
    late = _return_when_well(cluster, coming, report) if coming else {}
    unwell = {}
    for name, why in late.items():
        # With no fail label of its own making, the gate leaves a roll that the same command can continue.
        outcome = Outcome.FAIL_HOLD if verdicts[name].outcome is Outcome.FAIL_RETURN else Outcome.RETRY_HOLD
        unwell[name] = verdicts[name].but(why, outcome)
    _note_failures(cluster, unwell)
    for name, verdict in unwell.items():
        _hold(cluster, name, verdict, report)
        report.unwell.append(name)
    return report


def read_renewal(cluster: Cluster, request: ReadRenewal) -> str:
    return last_renewal(cluster.client, request.node)


def give_back(cluster: Cluster, request: GiveBack) -> Report:
    given = on_each_node(lambda name, report: _give_back(cluster, name, request.reasons[name], report), request.reasons)
    if given.verdicts and not given.errors:
        cluster.records.add({name: verdict.reason for name, verdict in given.verdicts.items()})
    return given


def note_unfit(cluster: Cluster, request: NoteUnfit) -> None:
    cluster.records.add(request.reasons)
    for name, why in request.reasons.items():
        cluster.nodes.journal.note(name, FAILED, why, has_begun=False)


def _give_back(cluster: Cluster, name: str, why: str, report: Report) -> None:
    def given_back(node: Node) -> Node:
        stays_out = phase_of(node) in UNSAFE
        if why:
            outcome = Outcome.RETRY_HOLD if stays_out else Outcome.RETRY_RETURN
            report.verdicts[name] = Verdict(outcome, why).but("It was not remediated.")
        if stays_out:
            return cluster.nodes.held(node, Outcome.RETRY_HOLD)
        if phase_of(node) is Phase.DRAINING:
            take_back(cluster.client, name)
        _note_return(cluster, name, report)
        return cluster.nodes.returned(node, "")

    if not cluster.nodes.edit_ours(name, given_back, why):
        report.passed_over[name] = DELETED


def label_nodes(cluster: Cluster, request: LabelNodes) -> Report:
    def label(name: str, _report: Report) -> None:
        cluster.nodes.edit_ours(name, partial(cluster.nodes.finished, outcome=request.outcomes[name]))

    return on_each_node(label, request.outcomes)


def _return_when_well(cluster: Cluster, nodes: Mapping[str, Remediated], report: Report) -> dict[str, str]:
    """Return the nodes that did not make it, each with the reason."""
    timeout = cluster.settings.health_timeout
    deadline = Deadline(timeout)
    leased = {name: work.last_renewal for name, work in nodes.items() if work.is_leased}
    with contextlib.closing(Inbox()) as inbox:
        record = meanwhile(cluster.records.require)
        leases = meanwhile(lambda: Renewals(cluster.client, inbox, leased))
        view = NodesAndPods(cluster.client, inbox, nodes)
        load(view.mirrors(nodes))
        excused = record().unchecked
        renewals = leases()
        upgrade_to = cluster.settings.upgrade_to
        awaited = {
            name: ReturningNode(view, renewals, name, excused.get(name, ()), nodes[name], upgrade_to) for name in nodes
        }

        def bring_back(name: str, report: Report) -> None:
            _return(cluster, name, nodes[name].verdict, view.node(name), record(), report)

        while True:
            problems = {name: each.problems() for name, each in awaited.items()}
            report.add(on_each_node(bring_back, [name for name in awaited if not problems[name]]))
            settled = {*report.verdicts, *report.errors}
            awaited = {name: each for name, each in awaited.items() if name not in settled}
            if not awaited or deadline.has_passed:
                break
            first = listing((each for name in awaited for each in problems[name]), 3 if len(awaited) == 1 else 1)
            waits = {name: problems[name][0] for name in awaited if problems[name]}
            cluster.progress.status = with_details(f"Waiting for {listing(awaited)} to be Ready: {first}", waits)
            for mirror in view.mirrors(awaited):
                mirror.follow()
            renewals.follow(name for name in leased if name in awaited)
            awaits_only_kubelets = all(each.awaits_only_its_kubelet for each in awaited.values())
            since = time.monotonic()
            inbox.process(min(_TICK_SECONDS, deadline.left))
            if awaits_only_kubelets:
                report.kubelet_wait += time.monotonic() - since
    within = f"It was not well within the health_timeout of {format_duration(timeout)}"
    return {name: " ".join([f"{within}: {listing(problems[name])}.", *each.advice()]) for name, each in awaited.items()}


def _return(cluster: Cluster, name: str, verdict: Verdict, seen: Node | None, record: Record, report: Report) -> None:
    """It gets no verdict if its Node has gone since it was seen."""

    def returned(node: Node) -> Node:
        if has_a_later_cordon(node) or cluster.nodes.count_new_cordon(node, record):
            report.warnings.append(
                f"Node {name} stays cordoned, because {node.cordoned_by or 'someone'} has set a cordon in place of "
                f"ours. It counts against the batch until you run: kubectl uncordon {name}"
            )
        return cluster.nodes.returned(node, verdict.outcome)

    why = verdict.but("It will be tried again.").reason if verdict.outcome.retries else verdict.reason
    if cluster.nodes.edit_ours(name, returned, why, seen):
        report.verdicts[name] = verdict
        _note_return(cluster, name, report)


def _note_return(cluster: Cluster, name: str, report: Report) -> None:
    if "after_return" in cluster.settings.hooks and name not in report.returning:
        report.returning.append(name)


def _hold(cluster: Cluster, name: str, verdict: Verdict, report: Report) -> None:
    with report.about(name):
        cluster.nodes.edit_ours(name, partial(cluster.nodes.held, outcome=verdict.outcome), verdict.reason)
        report.verdicts[name] = verdict


def _retire(cluster: Cluster, name: str, verdict: Verdict, report: Report) -> None:
    # A machine that is off looks Ready for a while, so its cordon stays, and the taints that go with that.
    def retired(node: Node) -> Node:
        return replace(cluster.nodes.finished(node, verdict.outcome), cordoned=node.cordoned, taints=node.taints)

    with report.about(name):
        if not cluster.nodes.edit_ours(name, retired, "It was retired."):
            cluster.nodes.journal.note(name, DONE, "It was retired, and its Node deleted.")
        report.verdicts[name] = verdict


def _note_failures(cluster: Cluster, verdicts: Mapping[str, Verdict]) -> None:
    if verdicts:
        reasons = {name: verdict.reason for name, verdict in verdicts.items()}
        cluster.records.add(reasons, troubled=verdicts, vanished=[name for name in verdicts if not cluster.node(name)])
