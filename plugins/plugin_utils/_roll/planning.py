"""Makes the plan, and refuses a run that may not begin. Nothing here writes to the cluster."""

from __future__ import annotations

import time
from dataclasses import asdict, replace

from ...module_utils._errors import InputError, NoderollError
from ...module_utils._operation import Result
from ...module_utils._roll.admission import reason_to_pause
from ...module_utils._roll.outcomes import Outcome
from ...module_utils._roll.plan import Plan, refuse_all_at_once
from ...module_utils._roll.record import Record, Status
from . import own_play, resuming
from .advice import same_command
from .configuring import targeted
from .inputs import Inputs
from .locking import size_up_holder
from .narration import describe_plan, plan_warnings
from .report import require_writable
from .scratch import Run
from .stage import Stage
from .tally import over_max_fail


def plan(stage: Stage, run: Run) -> Result:
    inputs = Inputs(stage, run.from_playbook)
    # A user's play may name each batch's Nodes as it comes, and then the plan is made again.
    arriving = (host for host in stage.batch_hosts if host in run.identities)
    if run.planned and all(asdict(inputs.host(host)) == run.identities[host] for host in arriving):
        return {}
    require_writable(run)
    hosts = targeted(stage, run.given, run.hosts) if run.discovers else run.hosts
    run.identities = {host: asdict(inputs.host(host)) for host in hosts}
    view = stage.ask_cluster(run, "look")
    locked = "" if run.token else size_up_holder(run, view["tenure"])
    past, refusal = _choose_roll(stage, run, inputs, Record(**view["record"]) if view["record"] else None)
    # Where one playbook holds several rolls, those that are done must let a rerun through to the one that is not.
    may_be_done = "roll_id" in run.given and (not run.stored or run.stored.roll_id != run.roll_id)
    obstacle = ("" if stage.task.check_mode else locked) or refusal
    if obstacle and not may_be_done:
        raise NoderollError(obstacle)

    made = _make_plan(stage, run, past)
    if obstacle and made.todo:
        raise NoderollError(obstacle)
    if run.from_playbook:
        inputs.require_everywhere(list(made.node_of), run.given)
    stage.say(describe_plan(run, made, view["cluster"], is_resumed=bool(past)))
    _refuse_unsafe(stage, run, made)
    run.planned = made
    if obstacle:
        run.record = None
    elif made.todo and (pause := reason_to_pause(run.settings, view["is_paused"], time.time())):
        run.tally.pause(pause)
    batches, host_of = [] if stage.task.check_mode or run.tally.ending else made.batches, made.host_of
    return {
        "hosts": [host_of[name] for batch in batches for name in batch],
        "serial": list(map(len, batches)),
        "warnings": [*plan_warnings(run, made), *[locked] * bool(locked and made.todo)],
    }


def _choose_roll(stage: Stage, run: Run, inputs: Inputs, stored: Record | None) -> tuple[Record | None, str]:
    """Return the record of the roll that this run continues, or else why it may not start one."""
    limit = stage.task_vars.get("ansible_limit") or ""
    scope = str(limit) if run.from_playbook else f"{stage.play.hosts} {limit}".strip()
    wish = resuming.describe_wish(run, inputs.commands(), scope)
    run.stored, run.record = stored, wish
    if not stored:
        return None, ""
    if not resuming.continues(stored, wish, "roll_id" in run.given or run.has_opened, run.settings.retry_failed):
        return None, resuming.refusal(run, stored, wish)
    run.roll_id, run.record = stored.roll_id, resuming.resumed(stored, wish)
    run.is_narrowed = resuming.is_narrowed(stored, wish)
    return stored, ""


def _make_plan(stage: Stage, run: Run, past: Record | None) -> Plan:
    reply = stage.ask_cluster(
        run,
        "plan",
        hosts=list(run.identities.values()),
        other_hosts=[host for host in stage.task_vars["groups"]["all"] if host not in run.identities],
        is_narrowed=run.is_narrowed,
        past=past and asdict(past),
    )
    made = Plan(**reply["plan"])
    if run.record:
        newest, total = (past.newest_node, past.total) if past else (made.newest_node, 0)
        troubled = sorted({*run.record.troubled, *made.retried})
        run.record = replace(run.record, newest_node=newest, total=max(total, made.size), troubled=troubled)
    return made


def _refuse_unsafe(stage: Stage, run: Run, made: Plan) -> None:
    settings = run.settings
    labelled = [name for name, outcome in made.earlier.items() if outcome in (Outcome.FAIL_HOLD, Outcome.FAIL_RETURN)]
    was_stopped = run.stored and run.stored.status == Status.STOPPED
    counts = not run.has_opened and (was_stopped or not own_play.counts_failures_itself(stage, run))
    if counts and (too_many := over_max_fail(labelled, settings, run.roll_size(made))):
        retry = same_command(run, roll_id=run.roll_id, retry_failed=True)
        way_out = "take them into this run." if settings.retry_failed else f"mend the cause and run:\n{retry}"
        raise InputError(f"{too_many} Nothing was changed. Raise max_fail, or {way_out}")
    if run.from_playbook and not settings.allow_all_at_once and not any(size.is_everything for size in settings.batch):
        for batch in made.batches:
            refuse_all_at_once(batch, made.workers, "Make batch smaller.")
