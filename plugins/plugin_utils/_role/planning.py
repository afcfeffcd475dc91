"""Makes the plan, and refuses a run that may not begin. Nothing here writes to the cluster."""

from __future__ import annotations

import os
import time
from dataclasses import asdict, replace

from ...module_utils._errors import NoderollError, counted
from ...module_utils._model.outcomes import Outcome
from ...module_utils._model.record import Record, Status
from ...module_utils._operation import Result
from ...module_utils._os.system import BOOT_ID, read
from ...module_utils._plan.admission import reason_to_pause
from ...module_utils._plan.matching import Host
from ...module_utils._plan.plan import Plan, too_many_at_once
from ...module_utils._settings.declared import COMMANDS
from ...module_utils._values import parse_list
from .._engine import resume as resuming
from .._engine.advice import same_command
from .._engine.state import over_max_fail
from .._output.briefing import describe_plan, forks_warnings, plan_warnings, refusal_for_blockers
from .._output.report import publish, recall_earlier_runs, require_writable
from . import examining, own_play, probing
from .configuring import targeted
from .inputs import Inputs
from .locking import size_up_holder
from .notes import Draft, Exam, Run
from .task_context import Stage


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

    run.cluster, run.planned = view["cluster"], (made := _make_plan(stage, run, past))
    if obstacle and made.todo:
        raise NoderollError(obstacle)
    if run.from_playbook:
        inputs.require_everywhere(
            [stage.host] if run.discovers else [host for host in made.node_of if host not in made.bastions], run.given
        )
        inputs.require_everywhere(made.bastions, run.given, ("remediation", *COMMANDS))
    pause = reason_to_pause(run.settings, view["is_paused"], time.time())
    will_roll = bool(made.todo) and not pause and not stage.task.check_mode
    hosts = _hosts_to_check(run) if will_roll or stage.task.check_mode else []
    if hosts and run.from_playbook:
        stage.say(f"Checking {counted(len(hosts), 'host')}.")
    run.draft = Draft(past, locked, obstacle, pause, hosts)
    return {
        "planner": stage.host,
        "hosts": hosts,
        "probes": {} if run.from_playbook else probing.share_out(hosts, stage.batch_hosts),
        "discovered": discovered if hosts or will_roll else [],
    }


def brief(stage: Stage, run: Run) -> Result:
    """Complete the plan with what the hosts said, and show it."""
    draft, run.draft = run.draft, None
    if not draft:
        return {}
    exams = _hear_hosts(stage, run, draft.hosts)
    if draft.hosts:  # That took time, so the cluster is read again.
        run.planned = _make_plan(stage, run, draft.past)
    made = run.plan
    recall_earlier_runs(run, draft.past)
    stage.say(describe_plan(run, made, exams, is_resumed=bool(draft.past)))
    if why := _why_unsafe(stage, run, made):
        run.refusal = why
        run.tally.stop(why.partition("\n")[0])
        return publish(run, Status.PLANNED if stage.task.check_mode else Status.STOPPED)
    if draft.obstacle:
        run.record = None
    elif made.todo and draft.pause:
        run.tally.pause(draft.pause)
        stage.say(f"No node will start. {draft.pause}")
    batches, host_of = [] if stage.task.check_mode or run.tally.ending else made.batches, made.host_of
    sizes = [len(batch.nodes) for batch in made.batches] if run.from_playbook else [own_play.batch_limit(stage)]
    forks = forks_warnings(run, max(sizes, default=0))
    return {
        "hosts": [host_of[name] for batch in batches for name in batch.nodes],
        "serial": ["100%"] if run.slides else [len(batch.nodes) for batch in batches],
        "strategy": "ansible.builtin.host_pinned" if run.slides else "ansible.builtin.linear",
        "slides": run.slides,
        "warnings": [*plan_warnings(run, made), *forks, *[draft.locked] * bool(draft.locked and made.todo)],
    }


def _hosts_to_check(run: Run) -> list[str]:
    """The playbook examines them all now. A user's play can do that only as each batch comes."""
    probes = run.settings.check_hosts and (run.work.may_contact_hosts or run.examines)
    if not probes and not (run.examines and run.from_playbook):
        return []
    host_of = run.plan.host_of
    return [host_of[name] for name in run.plan.todo if host_of[name] not in run.probed]


def _hear_hosts(stage: Stage, run: Run, hosts: list[str]) -> dict[str, Exam]:
    exams = examining.collect(stage, run, hosts)
    run.probed.update({host: probing.objection(run, host) for host in hosts})
    run.probed.update({host: (probing.HOST, exam.complaint) for host, exam in exams.items() if exam.complaint})
    run.idle += [host for host, exam in exams.items() if exam.is_idle]
    return exams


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
    run.record = replace(wish, groups=stored.groups)  # A new roll must close what the last left open.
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
    # In a pod, as under AWX, the drain alone would end the run.
    is_at_risk = "KUBERNETES_SERVICE_HOST" in os.environ or (run.work.may_contact_hosts and run.settings.check_hosts)
    sight = {
        "hosts": list(run.identities.values()),
        "other_hosts": [host for host in stage.task_vars["groups"]["all"] if host not in run.identities],
        "is_narrowed": run.is_narrowed,
        "bastions": run.bastions,
        "idle": run.idle,
        "unfit": {host: cause for host, cause in run.probed.items() if cause},
        "own_boot_id": read(BOOT_ID) if is_at_risk else "",
    }
    made = Plan.from_json(stage.ask_cluster(run, "plan", sight=sight, past=past and asdict(past))["plan"])
    if record := run.record:
        record = replace(record, total=max(record.total, made.size), troubled=sorted({*record.troubled, *made.retried}))
        if not past or past.is_closed or run.settings.accept_damage:
            record = replace(record, baseline=made.baseline, debts=[], unchecked={})
        run.record = record if past else replace(record, newest_node=made.newest_node)
    return made


def _why_unsafe(stage: Stage, run: Run, made: Plan) -> str:
    settings = run.settings
    labelled = [name for name, outcome in made.earlier.items() if outcome in (Outcome.FAIL_HOLD, Outcome.FAIL_RETURN)]
    was_stopped = run.stored and run.stored.status == Status.STOPPED
    counts = not run.has_opened and (was_stopped or not own_play.counts_failures_itself(stage, run))
    if counts and (too_many := over_max_fail(labelled, settings, run.roll_size(made))):
        retry = same_command(run, roll_id=run.roll_id, retry_failed=True)
        way_out = "take them into this run." if settings.retry_failed else f"mend the cause and run:\n{retry}"
        return f"{too_many} Nothing was changed. Raise max_fail, or {way_out}"
    for batch in made.batches if run.from_playbook and not settings.means_all_at_once else ():
        crowded = too_many_at_once(batch.nodes, made.workers, "Make batch smaller.")
        if crowded and not made.has_stand_ins(batch.nodes, settings):
            return crowded
    # Where the play picks the hosts as it goes, each batch's blockers are met as it comes.
    return refusal_for_blockers(run, () if run.closes_each_batch else made.todo)
