"""The role's steps that bring a batch back."""

from __future__ import annotations

import time
from dataclasses import asdict

from ...module_utils._actions.node_writer import Report
from ...module_utils._errors import listing
from ...module_utils._model.outcomes import Outcome, Verdict
from ...module_utils._model.record import Status
from ...module_utils._operation import Result
from .._output.narration import describe_batch
from .._output.report import publish
from .._role import own_play
from .._role.asking import ask, take_report
from .._role.host_steps import host_boot_id, note_patching, verdict_of
from .._role.notes import Run
from .._role.task_context import Stage
from . import groups, hooks
from .state import over_max_fail


def settle(stage: Stage, run: Run) -> Result:
    changed, tally = settle_drained(stage, run), run.tally
    tally.batch.at_work = []
    failed = [name for name in tally.failed if name not in tally.announced]
    tally.announced += failed
    due = [("after_return", name) for name in tally.batch.returning] + [("on_node_failure", name) for name in failed]
    # At the close, only one host runs.
    present = [stage.host] if stage.task_vars.get("__rolling_node_update_is_closing") else stage.batch_hosts
    return {"changed": changed, **(publish(run) if run.token else {}), **hooks.call_for_nodes(stage, run, present, due)}


def settle_drained(stage: Stage, run: Run) -> bool:
    tally, batch, host_of = run.tally, run.tally.batch, run.plan.host_of
    verdicts, batch.drained = {name: verdict_of(stage, run, host_of[name]) for name in batch.drained}, []
    if not verdicts:
        return False
    batch.is_verified = False
    for name in verdicts:
        note_patching(stage, run, name, host_of[name])
    if replaced := [
        name for name in verdicts if verdicts[name].outcome is Outcome.SUCCESS and run.settings.terms.replaces
    ]:
        groups.replace(stage, run, replaced)
        verdicts = {name: verdict for name, verdict in verdicts.items() if name not in replaced}
    if not verdicts:
        return True
    report = (_settle_bastion if verdicts.keys() & run.plan.bastions else _settle)(stage, run, verdicts)
    for name in report.verdicts:
        can_retry = tally.attempts[name] < run.settings.max_attempts and host_of[name] in stage.batch_hosts
        if verdicts[name].outcome.retries and can_retry and not tally.ending:
            stage.say(f"{name} will be tried again. {verdicts[name].reason}")
            batch.queue.append(name)
    return True


def _settle(stage: Stage, run: Run, verdicts: dict[str, Verdict]) -> Report:
    portraits, host_of = run.tally.batch.portraits, run.plan.host_of
    clues = {
        name: {"portrait": portraits[name], "host_boot_id": host_boot_id(stage, run, host_of[name])}
        for name in verdicts
    }
    judged = {name: asdict(each) for name, each in verdicts.items()}
    leased = [name for name in verdicts if name in run.plan.leased]
    reply = ask(stage, run, "settle", verdicts=judged, clues=clues, leased=leased)
    report = take_report(stage, run, reply)
    if report.unwell:
        run.tally.stop(f"{listing(report.unwell)} did not come back well.")
    return report


def _settle_bastion(stage: Stage, run: Run, verdicts: dict[str, Verdict]) -> Report:
    """It has no Node to label or hold, so one that fails is tried again by the next run."""
    ((host, verdict),) = verdicts.items()
    if verdict.outcome is Outcome.SUCCESS:
        ask(stage, run, "note_bastion", host=host)
    report = Report(
        verdicts={host: verdict if verdict.outcome is Outcome.SUCCESS else verdict.but("", Outcome.RETRY_RETURN)}
    )
    run.tally.take_in(report)
    return report


def finish(stage: Stage, run: Run) -> None:
    """What is left of a round once its hooks have run."""
    tally, batch = run.tally, run.tally.batch
    unhooked = [name for hook, name in hooks.collect(stage, run) if hook == "after_return"]
    outcomes = {name: tally.outcomes.get(name, "") for name in batch.returning if name not in unhooked}
    batch.returning = []
    for name in set(unhooked) & set(tally.succeeded):  # It has no label until the hook has run.
        del tally.outcomes[name]
        tally.reasons[name] = "It is in service, but its hook after_return failed. The next run calls that again."
    if outcomes:
        take_report(stage, run, ask(stage, run, "finish", outcomes=outcomes))
    batch.queue = [name for name in batch.queue if run.plan.host_of[name] in stage.batch_hosts]
    count_failures(stage, run)


def count_failures(stage: Stage, run: Run) -> None:
    tally, plan = run.tally, run.plan
    if not tally.failed or tally.ending == Status.STOPPED:
        return
    why = "" if run.from_playbook else own_play.reason_to_stop(stage, run)
    if bastions := [name for name in tally.failed if name in plan.bastions]:
        why = f"The bastion {listing(bastions)} failed, and the way to the nodes may lead through it."
    if not why and not own_play.counts_failures_itself(stage, run):
        why = over_max_fail(tally.all_failed(plan), run.settings, run.roll_size(plan))
    if why:
        tally.stop(why, is_fault=False)


def tell_of_batch(stage: Stage, run: Run) -> None:
    tally, batch = run.tally, run.tally.batch
    nodes = [name for host in batch.hosts if (name := run.plan.node_of.get(host)) in tally.outcomes]
    if nodes and not batch.is_told:
        batch.is_told, tally.batches_over = True, tally.batches_over + 1
        stage.say(describe_batch(run, nodes, time.time()))
