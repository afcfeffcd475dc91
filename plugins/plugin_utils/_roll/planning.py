"""Makes the plan, and refuses a run that may not begin. Nothing here writes to the cluster."""

from __future__ import annotations

import time
from dataclasses import asdict, replace

from ...module_utils._errors import InputError, NoderollError
from ...module_utils._operation import Result
from ...module_utils._roll.admission import reason_to_pause
from ...module_utils._roll.matching import Host
from ...module_utils._roll.outcomes import Outcome
from ...module_utils._roll.plan import Plan, refuse_all_at_once
from ...module_utils._roll.record import Record, Status
from ...module_utils._values import parse_list
from . import own_play, resuming
from .advice import same_command
from .briefing import describe_plan, plan_warnings, refusal_for_blockers
from .configuring import targeted
from .inputs import Inputs
from .locking import size_up_holder
from .report import require_writable, write_report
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
    # Hosts from the cluster join the inventory only after the plan, since that takes seconds for each thousand.
    discovered = stage.ask_cluster(run, "discover")["hosts"] if run.discovers else []
    run.identities = _identify(stage, run, inputs, discovered)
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
        inputs.require_everywhere(
            [stage.host] if run.discovers else [host for host in made.node_of if host not in made.bastions], run.given
        )
        inputs.require_everywhere(made.bastions, run.given, ("remediation", "exec"))
    stage.say(describe_plan(run, made, view["cluster"], is_resumed=bool(past)))
    run.planned = made
    _refuse_unsafe(stage, run, made)
    # Where the play picks the hosts as it goes, each batch's blockers are met as it comes.
    if why := refusal_for_blockers(run, () if run.closes_each_batch else made.todo):
        run.tally.stop("The plan found blockers.")
        write_report(run, Status.PLANNED if stage.task.check_mode else Status.STOPPED)
        raise NoderollError(why)
    if obstacle:
        run.record = None
    elif made.todo and (pause := reason_to_pause(run.settings, view["is_paused"], time.time())):
        run.tally.pause(pause)
        stage.say(f"No node will start. {pause}")
    batches, host_of = [] if stage.task.check_mode or run.tally.ending else made.batches, made.host_of
    return {
        "hosts": [host_of[name] for batch in batches for name in batch.nodes],
        "discovered": discovered if batches else [],
        "serial": [len(batch.nodes) for batch in batches],
        "warnings": [*plan_warnings(run, made), *[locked] * bool(locked and made.todo)],
    }


def _identify(stage: Stage, run: Run, inputs: Inputs, discovered: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    if not run.discovers:
        return {host: asdict(inputs.host(host)) for host in (*run.bastions, *run.hosts)}
    found = {host["name"]: asdict(Host(host["name"], host["address"], host["name"])) for host in discovered}
    return {name: found[name] for name in targeted(stage, run.given, list(found), are_known=False)}


def _choose_roll(stage: Stage, run: Run, inputs: Inputs, stored: Record | None) -> tuple[Record | None, str]:
    """Return the record of the roll that this run continues, or else why it may not start one."""
    play_hosts = "" if run.from_playbook else ",".join(map(str, parse_list(stage.play.hosts)))
    wish = resuming.describe_wish(run, inputs.commands(), str(stage.task_vars.get("ansible_limit") or ""), play_hosts)
    run.stored, run.record = stored, wish
    if not stored:
        return None, ""
    # A limit that is read from a file cannot be compared.
    is_limited = not stored.is_closed and stored.limit not in ("", wish.limit) and "@" not in stored.limit
    is_widened = is_limited and not set(run.identities) <= set(stage.match_pattern(stored.limit, None))
    is_named = "roll_id" in run.given or run.has_opened
    if is_widened or not resuming.continues(stored, wish, is_named, run.settings.retry_failed):
        return None, resuming.refusal(run, stored, wish, is_widened)
    run.roll_id, run.record = stored.roll_id, resuming.resumed(stored, wish)
    run.is_narrowed = resuming.is_narrowed(stored, wish)
    return stored, ""


def _make_plan(stage: Stage, run: Run, past: Record | None) -> Plan:
    sight = {
        "hosts": list(run.identities.values()),
        "other_hosts": [host for host in stage.task_vars["groups"]["all"] if host not in run.identities],
        "is_narrowed": run.is_narrowed,
        "bastions": run.bastions,
    }
    made = Plan.from_json(stage.ask_cluster(run, "plan", sight=sight, past=past and asdict(past))["plan"])
    if record := run.record:
        record = replace(record, total=max(record.total, made.size), troubled=sorted({*record.troubled, *made.retried}))
        if not past or past.is_closed or run.settings.accept_damage:
            record = replace(record, baseline=made.baseline, debts=[], unchecked={})
        run.record = record if past else replace(record, newest_node=made.newest_node)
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
    if run.from_playbook and not settings.means_all_at_once:
        for batch in made.batches:
            refuse_all_at_once(batch.nodes, made.workers, "Make batch smaller.")
