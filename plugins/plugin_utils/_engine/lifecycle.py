"""The role's steps that open a run and close it."""

from __future__ import annotations

from dataclasses import asdict, replace

from ...module_utils._errors import NoderollError
from ...module_utils._model.record import Record, Status
from ...module_utils._operation import Result
from .._output.closing import describe_check, describe_ending
from .._output.narration import describe_failures
from .._output.report import publish, write_report
from .._role import locking, own_play
from .._role.inputs import Inputs
from .._role.notes import Run
from .._role.task_context import Stage
from . import groups, hooks


def open_run(stage: Stage, run: Run) -> Result:
    """In a user's own play this comes round for each batch, and does nothing while the run is open."""
    plan, tally = run.plan, run.tally
    if run.refusal:
        raise NoderollError(run.refusal)
    if not run.from_playbook and not run.has_opened:
        own_play.vet_batch(stage, run)
    if run.discovers and not stage.task.check_mode:  # Only now can these hosts have variables of their own.
        known = set(stage.task_vars["groups"]["all"])
        Inputs(stage, from_playbook=True).require_everywhere(
            [host for host in plan.node_of if host in known], run.given
        )
    if run.token or run.has_ended or not run.record or stage.task.check_mode:
        return hooks.NO_CALLS
    has_work = bool(tally.pending(plan)) and not tally.ending
    is_unclosed = run.stored and not run.stored.is_closed and (not tally.ending or run.stored.status == Status.RUNNING)
    if not (has_work or (not run.has_opened and (is_unclosed or plan.is_untidy or plan.doomed or run.record.groups))):
        return hooks.NO_CALLS

    locking.acquire(stage, run)
    try:
        reply = stage.ask_cluster(
            run,
            "open",
            record={**asdict(run.record), "status": Status.RUNNING, "reason": ""},
            planned_from=run.stored and asdict(run.stored),
            retried=plan.retried if has_work and not run.has_opened else [],
            todo=tally.pending(plan) if has_work else [],
        )
    except NoderollError:
        stage.ask_cluster(run, "release")
        raise
    was_cut_short = bool(run.stored and run.stored.status in (Status.RUNNING, Status.STOPPED))
    run.record = replace(run.record, started=reply["started"])
    run.has_opened, run.owes_after_roll = True, has_work or was_cut_short
    run.tally.batch.is_verified |= not (has_work or run.record.unchecked or plan.doomed)
    run.open_groups = dict.fromkeys(run.record.groups, True)
    run.in_flight = [name for name in plan.in_flight if name in reply["out"] or name in plan.todo]
    write_report(run)
    return {"changed": True, **(hooks.call_for_roll(stage, run, "before_roll") if has_work else hooks.NO_CALLS)}


def wind_down(stage: Stage, run: Run) -> Result:
    groups.unprotect(stage, run)
    if not run.owes_after_roll:
        return hooks.NO_CALLS
    run.owes_after_roll = False
    return hooks.call_for_roll(stage, run, "after_roll", status=_status(stage, run).value, reason=run.tally.why)


def close_run(stage: Stage, run: Run) -> Result:
    hooks.collect(stage, run)
    tally, plan, out, changed = run.tally, run.plan, dict.fromkeys(run.plan.left_out, ""), bool(run.token)
    is_over = run.from_playbook or bool(tally.ending) or own_play.is_last_batch(stage, run)
    if run.token:
        try:
            status, why = _status(stage, run), tally.why
            reply = stage.ask_cluster(
                run, "close", status=status, reason=why, succeeded=tally.succeeded, done=tally.count_done(plan)
            )
            # A later batch of a user's play may open it again.
            out, run.stored = reply["out"], Record(**reply["record"]) if reply["record"] else None
            run.record = run.stored
        except NoderollError as error:
            tally.stop(str(error))
        run.token = ""
    status = _status(stage, run)
    run.has_ended = is_over or bool(tally.ending)
    published = publish(run, status)
    if status is Status.PLANNED:
        if run.has_ended:
            stage.say(describe_check(run))
        return {**published, "failures": {}, "error": ""}
    ending = describe_ending(run, status, out)
    if run.has_ended:
        stage.say(ending)

    failed = [*tally.all_failed(plan), *plan.blocked] if run.has_ended and status is not Status.PAUSED else tally.failed
    fault = f"\nThe roll has stopped. {tally.why}" if tally.is_fault else ""
    hosts = {host: why + fault for host, why in describe_failures(run, failed).items() if host in stage.batch_hosts}
    # The role's last task fails with `error` on a host that is left, where nothing else would stop the play or show.
    must_stop = status is Status.STOPPED and not run.from_playbook
    is_unheard = bool(failed) and not hosts and (run.from_playbook or (run.has_ended and not tally.failed))
    is_bad = tally.is_fault or must_stop or is_unheard or (run.has_ended and tally.postponed)
    return {**published, "changed": changed, "failures": hosts, "error": ending if is_bad else ""}


def _status(stage: Stage, run: Run) -> Status:
    tally, plan = run.tally, run.plan
    if stage.task.check_mode:
        return Status.PLANNED
    if tally.ending:
        return Status(tally.ending)
    # Hosts that the play kept from the role are not in the roll.
    pending = [name for name in tally.pending(plan) if not run.closes_each_batch or name in run.in_flight]
    return Status.UNFINISHED if pending or tally.awaiting_retry() or plan.beyond else Status.FINISHED
