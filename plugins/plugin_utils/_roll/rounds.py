"""The role's steps for each batch. They speak of hosts to Ansible, and of Nodes to the cluster.

A batch takes one round, or more if a node is tried again or not all may start at once. In a round an error stops the
roll but fails no task, so that the run still comes to its close.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...module_utils._errors import InputError, NoderollError, listing
from ...module_utils._operation import Result
from ...module_utils._roll.marker import Report
from ...module_utils._roll.outcomes import Outcome
from ...module_utils._roll.plan import refuse_all_at_once
from ...module_utils._roll.record import Status
from . import hooks, own_play
from .inputs import Inputs
from .narration import describe_failure, describe_passed_over, describe_return
from .report import write_report
from .scratch import Note, Run
from .stage import Stage
from .tally import Batch, over_max_fail
from .work import verdict_of


def enlist(stage: Stage) -> Result:
    """Under a `when`, only some hosts of a user's batch run the role. Only those may be drained."""
    if str(stage.play.strategy).endswith(("free", "host_pinned")):
        raise InputError("The role works on a whole batch at once, which needs the linear strategy. Remove `strategy`.")
    Note("enlisted", stage.play_id, stage.host).write(True)
    return {}


def vet_batch(stage: Stage, run: Run) -> list[str]:
    """Return the nodes of a user's batch. Each is vetted as it comes, because the play may set facts on it."""
    plan = run.plan
    hosts = [host for host in stage.batch_hosts if Note("enlisted", stage.play_id, host).read()]
    hosts = [host for host in hosts if plan.node_of.get(host) in plan.todo]
    Inputs(stage, from_playbook=False).require_everywhere(hosts, run.given)
    nodes = [plan.node_of[host] for host in hosts]
    if not run.settings.allow_all_at_once:
        refuse_all_at_once(nodes, plan.workers, "Set `serial` on the play, or make it smaller.")
    return nodes


def claim(stage: Stage, run: Run) -> Result:
    tally = run.tally
    hooks.collect(stage, run)
    if not set(stage.batch_hosts) <= set(tally.seen):
        with _stopping_on_error(run):
            _begin_batch(stage, run)
    tally.batch.claimed = []
    if run.token and tally.batch.queue and not tally.ending:
        with _stopping_on_error(run):
            _claim(stage, run)
    return hooks.call_for_nodes(run, stage.batch_hosts, [("before_drain", name) for name in tally.batch.claimed])


def drain(stage: Stage, run: Run) -> Result:
    if run.tally.batch.claimed is None:
        claim(stage, run)
    hooks.collect(stage, run)
    tally, batch, host_of = run.tally, run.tally.batch, run.plan.host_of
    claimed, batch.claimed = batch.claimed or [], None
    lost = [name for name in claimed if host_of[name] not in stage.batch_hosts]
    staying = dict.fromkeys(lost, "Its host left the play before the drain.")
    if tally.ending:
        staying = dict.fromkeys(claimed, "")
    report = _ask(stage, run, "give_back", reasons=staying) if staying else Report()
    if going := [name for name in claimed if name not in staying]:
        stage.say(f"Draining {listing(going)}.")
        report = _ask(stage, run, "drain", nodes=going)
        batch.drained = report.advanced
        write_report(run)
    catches_loss = _catches_loss(stage, run)
    return {
        "changed": bool(claimed),
        "nodes": {host_of[name]: name for name in batch.drained},
        "remediation": [{**item, "wrapper": "lone.yml" if catches_loss else "item.yml"} for item in run.work.items],
        "catches_loss": catches_loss,
        "warnings": report.warnings,
    }


def settle(stage: Stage, run: Run) -> Result:
    changed = _settle(stage, run)
    tally = run.tally
    failed = [name for name in tally.failed if name not in tally.announced]
    tally.announced += failed
    due = [("after_return", name) for name in tally.batch.returning] + [("on_node_failure", name) for name in failed]
    # At the close, only one host runs.
    present = [stage.host] if stage.task_vars.get("__rolling_node_update_is_closing") else stage.batch_hosts
    return {"changed": changed, **hooks.call_for_nodes(run, present, due)}


def conclude(stage: Stage, run: Run) -> Result:
    tally, batch, plan = run.tally, run.tally.batch, run.plan
    unhooked = [name for hook, name in hooks.collect(stage, run) if hook == "after_return"]
    outcomes = {name: tally.outcomes.get(name, "") for name in batch.returning if name not in unhooked}
    batch.returning = []
    if outcomes:
        _ask(stage, run, "finish", outcomes=outcomes)
    batch.queue = [name for name in batch.queue if plan.host_of[name] in stage.batch_hosts]
    _count_failures(stage, run)
    if not batch.queue or (tally.room_under_max_nodes(plan, run.settings) == 0 and not _startable(run)):
        tally.pace(plan, run.settings)
    if run.token:
        write_report(run)
    again = bool(run.token and batch.queue and not tally.ending)
    is_last = not run.from_playbook and (run.closes_each_batch or own_play.is_last_batch(stage, run))
    return {
        "again": again,
        "closes": not again and not run.has_ended and (is_last or bool(tally.ending)),
        "failures": failures(run, [name for name in tally.failed if plan.host_of[name] in batch.hosts]),
        "error": "",
    }


def failures(run: Run, nodes: list[str]) -> dict[str, str]:
    host_of = run.plan.host_of
    return {host_of[name]: describe_failure(run, name) for name in nodes if name in host_of}


def _begin_batch(stage: Stage, run: Run) -> None:
    tally, plan, hosts = run.tally, run.plan, stage.batch_hosts
    # The hosts of the batch before may all have ended early, and so never have come to these steps.
    if _settle(stage, run):
        tally.batch.queue = []
        _count_failures(stage, run)
        tally.pace(plan, run.settings)
    if run.from_playbook:
        nodes = [plan.node_of[host] for host in hosts]
        limit = next(limit for batch, limit in zip(plan.batches, plan.limits) if nodes[0] in batch)
    else:
        nodes, limit = vet_batch(stage, run), own_play.batch_limit(stage)
    tally.seen += hosts
    tally.batch = Batch(hosts, limit, queue=nodes, returning=tally.batch.returning)


def _startable(run: Run) -> list[str]:
    tally, queue = run.tally, run.tally.batch.queue
    new = [name for name in queue if name not in tally.attempts]
    return [name for name in queue if name not in new] + new[: tally.room_under_max_nodes(run.plan, run.settings)]


def _claim(stage: Stage, run: Run) -> None:
    tally, batch, plan, settings = run.tally, run.tally.batch, run.plan, run.settings
    nodes = _startable(run)
    # What an earlier run left in flight counts until this one has settled it.
    in_flight = [name for name in run.in_flight if name not in nodes and name not in tally.attempts]
    reply = stage.ask_cluster(
        run,
        "claim",
        nodes=nodes,
        limit=batch.limit,
        in_flight=in_flight,
        any_held=bool(plan.held) or any(Outcome(outcome).holds for outcome in tally.outcomes.values()),
        rest=settings.pacing.batch_pause if tally.rounds else 0,
    )
    if "pause" in reply:
        tally.pause(reply["pause"])
        return
    report = _take_in(stage, run, reply)
    started = [*report.advanced, *report.returning]
    batch.claimed, batch.facts = report.advanced, reply["facts"]
    batch.queue = [name for name in batch.queue if name not in started and name not in report.passed_over]
    tally.attempts.update({name: tally.attempts.get(name, 0) + 1 for name in started})
    tally.rounds += [started] * bool(started)
    if reply["obstacle"]:
        tally.stop(f"{reply['obstacle']} Take those nodes into the run, or release them.")
    if started and not tally.ending:
        _mark_waiting(stage, run)


def _mark_waiting(stage: Stage, run: Run) -> None:
    waiting = [name for name in run.tally.pending(run.plan) if name not in run.tally.attempts]
    wanted = run.settings.waiting_nodes != "leave" and not run.closes_each_batch
    if waiting and wanted and len(run.tally.rounds) == 1:
        _ask(stage, run, "mark_waiting", nodes=waiting)


def _settle(stage: Stage, run: Run) -> bool:
    tally, batch, settings, host_of = run.tally, run.tally.batch, run.settings, run.plan.host_of
    drained, batch.drained = batch.drained, []
    if not drained:
        return False
    verdicts = {name: asdict(verdict_of(stage, run, host_of[name])) for name in drained}
    settled = _ask(stage, run, "settle", verdicts=verdicts).verdicts
    for name, verdict in settled.items():
        can_retry = tally.attempts[name] < settings.max_attempts and host_of[name] in stage.batch_hosts
        if verdict.outcome.retries and can_retry:
            stage.say(f"Node {name} will be tried again. {verdict.reason}")
            batch.queue.append(name)
    for line in describe_return(run, settled):
        stage.say(line)
    return True


def _count_failures(stage: Stage, run: Run) -> None:
    tally, plan = run.tally, run.plan
    if not tally.failed or tally.ending == Status.STOPPED:
        return
    why = "" if run.from_playbook else own_play.reason_to_stop(stage, run)
    if not why and not own_play.counts_failures_itself(stage, run):
        why = over_max_fail(tally.all_failed(plan), run.settings, run.roll_size(plan))
    if why:
        tally.stop(why, is_fault=False)


def _catches_loss(stage: Stage, run: Run) -> bool:
    """Whether tasks/lone.yml can be used. With a peer, or with tasks that handle errors, it would do harm."""
    is_alone = len(run.tally.batch.hosts) == 1 and (run.from_playbook or run.tally.batch.limit == 1)
    return is_alone and stage.play.max_fail_percentage is None and not run.work.may_swallow_errors


def _ask(stage: Stage, run: Run, step: str, **arguments: Any) -> Report:
    reply = {}
    with _stopping_on_error(run):
        reply = stage.ask_cluster(run, step, **arguments)
    return _take_in(stage, run, reply) if "report" in reply else Report()


@contextlib.contextmanager
def _stopping_on_error(run: Run) -> Iterator[None]:
    try:
        yield
    except NoderollError as error:
        run.tally.stop(str(error))


def _take_in(stage: Stage, run: Run, reply: Result) -> Report:
    report = Report.from_json(reply["report"])
    run.tally.take_in(report)
    for line in describe_passed_over(report.passed_over):
        stage.say(line)
    return report
