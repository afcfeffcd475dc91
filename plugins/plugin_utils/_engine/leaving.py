"""The role's steps that take a batch out. They speak of hosts to Ansible, and of Nodes to the cluster.

A batch takes one round, or more if a node is tried again or not all may start at once.
"""

from __future__ import annotations

import time
from dataclasses import asdict

from ...module_utils._actions.node_writer import Report
from ...module_utils._errors import listing
from ...module_utils._model.outcomes import Outcome, Verdict
from ...module_utils._operation import Result
from ...module_utils._plan.admission import Limits
from ...module_utils._plan.roster import NOTHING_TO_DO
from ...module_utils._settings.declared import REPLACE
from .._output.narration import describe_exams, describe_passed_over
from .._output.report import publish
from .._role import examining, own_play
from .._role.asking import ask, stopping_on_error, take_report
from .._role.notes import Run
from .._role.task_context import Stage
from . import groups, hooks
from . import returning as arrivals
from .state import Batch


def claim(stage: Stage, run: Run) -> Result:
    tally = run.tally
    hooks.collect(stage, run)
    if not set(stage.batch_hosts) <= set(tally.seen):
        with stopping_on_error(run):
            _begin_batch(stage, run)
    elif arrivals.settle_drained(stage, run):  # A peer's, whose host was lost.
        arrivals.count_failures(stage, run)
    tally.batch.claimed = []
    if run.token and not tally.ending and (nodes := _next_nodes(run)) and (nodes := groups.provide(stage, run, nodes)):
        _claim(stage, run, nodes)
    tally.turn = "" if tally.turn == stage.host else tally.turn
    due = [("before_drain", name) for name in tally.batch.claimed if name not in run.plan.bastions]
    return hooks.call_for_nodes(stage, run, stage.batch_hosts, due)


def drain(stage: Stage, run: Run) -> Result:
    if run.tally.batch.claimed is None:
        claim(stage, run)
    hooks.collect(stage, run)
    tally, batch, host_of = run.tally, run.tally.batch, run.plan.host_of
    claimed, batch.claimed = batch.claimed or [], None
    nodes = [name for name in claimed if name not in run.plan.bastions]
    lost = {
        name: "Its host left the play before the drain." for name in nodes if host_of[name] not in stage.batch_hosts
    }
    if staying := dict.fromkeys(nodes, "") if tally.ending else lost:
        take_report(stage, run, ask(stage, run, "give_back", reasons=staying))
    if going := [name for name in nodes if name not in staying]:
        _drain(stage, run, going)
    batch.drained += [name for name in claimed if name not in nodes]
    catches_loss = own_play.can_catch_loss(stage, run, "remediation")
    if batch.drained and run.has_tasks:
        stage.say(
            f"Running {', '.join(name for name in run.work_names if name != REPLACE)} on {listing(batch.drained)}."
        )
    return {
        **(publish(run) if claimed else {}),
        "changed": bool(nodes),
        "nodes": {host_of[name]: name for name in batch.drained},
        "remediation": [{**item, "wrapper": "lone.yml" if catches_loss else "item.yml"} for item in run.work.items],
        "catches_loss": catches_loss,
    }


def _begin_batch(stage: Stage, run: Run) -> None:
    tally, plan, hosts = run.tally, run.plan, stage.batch_hosts
    # The hosts of the batch before may all have ended early, and so never have come to their later steps.
    if arrivals.settle_drained(stage, run):
        tally.batch.queue = []
        arrivals.count_failures(stage, run)
        tally.pace(plan, run.settings)
        arrivals.tell_of_batch(stage, run)
    tally.seen += hosts
    tally.lanes[tally.lane] = Batch(hosts, returning=tally.batch.returning, is_verified=tally.batch.is_verified)
    if run.from_playbook:
        tally.batch.queue = [plan.node_of[host] for host in hosts]
        tally.batch.limit = plan.batch_of[tally.batch.queue[0]].limit
    elif run.token:
        tally.batch.queue, tally.batch.limit = own_play.vet_batch(stage, run), own_play.batch_limit(stage)
    _heed_exams(stage, run)


def _heed_exams(stage: Stage, run: Run) -> None:
    """A node with nothing to do stays in service, and so does one whose host could not get ready."""
    batch, report = run.tally.batch, Report()
    exams = examining.collect(stage, run, batch.hosts)
    for host, exam in exams.items():
        name = run.plan.node_of[host]
        if exam.complaint:
            report.verdicts[name] = Verdict(Outcome.RETRY_RETURN, f"Its host {exam.complaint}. It was not drained.")
        elif exam.is_idle:
            report.passed_over[name] = NOTHING_TO_DO
    run.tally.take_in(report)
    batch.queue = [name for name in batch.queue if name not in report.verdicts and name not in report.passed_over]
    for line in [*([] if run.from_playbook else describe_exams(exams)), *describe_passed_over(report.passed_over)]:
        stage.say(line)


def _next_nodes(run: Run) -> list[str]:
    """Until the gate has passed, only nodes that are out already. The cluster may need them back to be well."""
    tally, plan = run.tally, run.plan
    nodes = tally.startable(plan, run.settings)
    allowed = [name for name in nodes if tally.batch.is_verified or name in plan.bastions or tally.is_out(name, plan)]
    return allowed[: tally.batch.width]


def _claim(stage: Stage, run: Run, names: list[str]) -> None:
    tally, batch, plan = run.tally, run.tally.batch, run.plan
    bastions = [name for name in names if name in plan.bastions]
    # What an earlier run left in flight counts until this one has settled it.
    in_flight = [name for name in run.in_flight if name not in names and name not in tally.attempts]
    in_flight += tally.peers_at_work
    reply = ask(
        stage,
        run,
        "claim",
        nodes=[name for name in names if name not in bastions],
        limits=asdict(Limits(batch.limit, in_flight, run.settings.most_unavailable(run.roll_size(plan)))),
        any_held=bool(plan.held) or any(Outcome(outcome).holds for outcome in tally.outcomes.values()),
    )
    if "report" not in reply:
        batch.is_verified &= not reply.get("has_waited")
        return
    report = take_report(stage, run, reply)
    started = [*bastions, *report.advanced, *report.returning]
    batch.claimed, batch.facts = [*bastions, *report.advanced], reply["facts"]
    batch.queue = [name for name in batch.queue if name not in started and name not in report.passed_over]
    if reply["obstacle"]:
        _meet_obstacle(stage, run, reply["obstacle"], in_flight)
    if started:
        tally.attempts.update({name: tally.attempts.get(name, 0) + 1 for name in started})
        tally.rounds.append(started)
        batch.at_work, batch.claimed_at, batch.is_verified = list(started), time.monotonic(), False
        tally.owes_rest, tally.began = True, tally.began or time.time()
    if report.advanced and not tally.ending and not run.has_marked_waiting:
        _mark_waiting(stage, run)


def _meet_obstacle(stage: Stage, run: Run, obstacle: str, in_flight: list[str]) -> None:
    """A user's play may come to the nodes in flight only later. To stop before them would be to stop for ever."""
    if run.tally.peers_at_work or (stage.slides and not run.tally.batch.width):
        run.tally.batch.width = 1  # It tries again once the window is empty.
    elif len(in_flight) >= run.tally.batch.limit and own_play.nodes_to_come(stage, run) & set(in_flight):
        stage.say(
            f"Left for the next run, because {listing(in_flight)} fill the batch: {listing(run.tally.batch.queue)}"
        )
        run.tally.postponed += run.tally.batch.queue
        run.tally.batch.queue = []
    else:
        run.tally.stop(obstacle)


def _mark_waiting(stage: Stage, run: Run) -> None:
    run.has_marked_waiting, taken = True, {*run.tally.attempts, *run.plan.bastions}
    waiting = [name for name in run.tally.pending(run.plan) if name not in taken]
    if waiting and run.settings.waiting_nodes != "leave" and not run.closes_each_batch:
        ask(stage, run, "mark_waiting", nodes=waiting)


def _drain(stage: Stage, run: Run, nodes: list[str]) -> None:
    stage.say(f"Draining {listing(nodes)}.")
    tally, batch = run.tally, run.tally.batch
    earlier = (peer for peer in tally.peers if peer.claimed_at < batch.claimed_at and not peer.drained)
    may_have_peers = stage.slides and not batch.width and run.plan.batch_of[nodes[0]].width > 1
    ahead = [name for peer in earlier for name in peer.at_work] if may_have_peers or tally.peers_at_work else None
    report = take_report(stage, run, ask(stage, run, "drain", nodes=nodes, ahead=ahead))
    batch.drained, batch.portraits = report.advanced, report.portraits
    run.warnings += report.warnings
    if report.deferred:
        stage.say(f"A pod that is needed has no node to go to, so these go later: {listing(report.deferred)}.")
        run.tally.defer(report.deferred)
