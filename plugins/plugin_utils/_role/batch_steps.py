"""The steps that the engine decides. Each result is turned into what the role's tasks read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._errors import NoderollError
from ...module_utils._model.record import Status
from ...module_utils._operation import Result, failure
from .._engine.job import Job
from .._engine.lifecycle import status_of
from .._engine.questions import Call
from .._engine.state import Run
from .._engine.step import StepResult
from .._notes import Note
from .._output.closing import describe_check, describe_ending, describe_nodes
from .._output.narration import describe_failures
from .._output.report import publish
from . import driver, observing, own_play
from .controller import ask_for_a_successor
from .inputs import Inputs
from .setup import load_run
from .task_context import TaskContext


def take_step(context: TaskContext) -> Result:
    run, result = driver.take_step(context, context.task.args["step"])
    return _translate(context, run, result)


def _translate(context: TaskContext, run: Run, result: StepResult) -> Result:
    return {
        **(publish(run, context.warn) if result.publishes else {}),
        **_share_out_calls(context, run, result.calls),
        "changed": result.changed,
        "again": result.again,
        "next_hosts": result.next_hosts,
        "restores": result.restores,
        "has_slot": result.has_slot,
        "closes": result.closes,
        "ends_batch": _may_end_batch(context, run.job) and _is_over(result),
        "failures": describe_failures(run, result.failed),
        "error": "",
    }


def open_roll(context: TaskContext) -> Result:
    setup = context.setup
    if setup.refusal:
        error = NoderollError(setup.refusal)
        observing.tell_of_error(context, error)
        return {**failure(error), "short_msg": setup.short_refusal}
    run = load_run(context.key)
    if not setup.from_playbook and not run.has_opened:
        own_play.vet_batch(context, run)
    if setup.discovers and not run.job.is_check:  # Only now can these hosts have variables of their own.
        known = set(context.task_vars["groups"]["all"])
        hosts = [host for host in run.plan.node_of if host in known]
        Inputs(context, from_playbook=True).require_everywhere(hosts, run.job.given)
    reply = take_step(context)
    if not run.job.opens_with_hooks:  # With no task to come between, this saves forks.
        driver.take_step(context, "verify")
    return reply


def drain(context: TaskContext) -> Result:
    run, result = driver.take_step(context, "drain")
    job = run.job
    nodes = {run.plan.host_of[name]: name for name in result.to_remediate}
    catches_loss = own_play.can_catch_loss(context, run, "remediation")
    items = [{**item, "wrapper": "lone.yml" if catches_loss else "item.yml"} for item in job.work.items]
    hosts = [host for host in context.batch_hosts if host in nodes]
    waves = [hosts]
    # The step `exec` looks for itself, where it can. Otherwise that is a task, after which none may wait for a fork.
    if items or job.api_host != "localhost":
        items.insert(0, {"name": "confirm", "wrapper": "confirm.yml"})
        waves = [hosts[first : first + job.forks] for first in range(0, len(hosts), job.forks)]
    return {
        **_translate(context, run, result),
        "nodes": nodes,
        "waves": waves,
        "remediation": items,
        "catches_loss": catches_loss,
        "ends_batch": _conclude_at_once(context, job),
    }


def _conclude_at_once(context: TaskContext, job: Job) -> bool:
    """With no task to come between, this saves the batch's other forks. Return whether nothing is left of it."""
    if job.has_tasks or not _may_end_batch(context, job):
        return False
    return _is_over(driver.take_step(context, "conclude")[1])


def _may_end_batch(context: TaskContext, job: Job) -> bool:
    """That would skip the later tasks of a user's play, the handlers of hooks, and the other hosts of a window."""
    return bool(context.setup.from_playbook and context.task.run_once) and not job.returns_with_hooks


def _is_over(result: StepResult) -> bool:
    return not (result.again or result.closes or result.failed)


def _wind_down_at_once(context: TaskContext) -> None:
    """The steps of wind_down.yml, without their forks."""
    while driver.take_step(context, "conclude")[1].restores:
        pass
    driver.take_step(context, "wind_down")


def close_roll(context: TaskContext) -> Result:
    if not context.setup.job.closes_with_hooks:
        _wind_down_at_once(context)
    run, result = driver.take_step(context, "close")
    if run.vacates:
        ask_for_a_successor()
    status = status_of(run)
    reply = {**publish(run, context.warn, status), "changed": result.changed, "failures": {}, "error": ""}
    if status is Status.PLANNED:
        if run.is_over:
            context.say(describe_check(run))
        return reply
    ending = describe_ending(run, status, result.out)
    if run.is_over:
        table = describe_nodes(run)
        context.say(f"{table}\n{ending}" if table else ending)
        if status is not Status.FINISHED or run.all_failed or run.plan.blocked:
            Note("ending", context.key).write(ending)
    observing.tell_of_closing(context, run, status, ending)
    failed = [*run.all_failed, *run.plan.blocked] if run.is_over and status is not Status.PAUSED else run.failed
    fault = f"\nThe roll has stopped. {run.why}" if run.has_fault else ""
    hosts = {host: why + fault for host, why in describe_failures(run, failed).items() if host in context.batch_hosts}
    must_fail = _must_fail_the_play(context, run, has_unheard_failures=bool(failed) and not hosts)
    return {**reply, "failures": hosts, "error": ending if must_fail else ""}


def _must_fail_the_play(context: TaskContext, run: Run, has_unheard_failures: bool) -> bool:
    """The role's last task then fails on a host that is left, since nothing else would stop the play or show."""
    if run.has_fault or (run.is_over and run.postponed):
        return True
    if context.setup.from_playbook:
        return has_unheard_failures
    # A user's play has failed the hosts of this run's earlier batches already.
    return run.is_stopped or (has_unheard_failures and run.is_over and not run.failed)


def _share_out_calls(context: TaskContext, run: Run, calls: Sequence[Call]) -> Result:
    """Each host runs its own node's hooks. For one that has left the play, a peer does, delegating to it."""
    # At the close, only one host runs.
    present = [context.host] if context.task_vars.get("__rolling_node_update_is_closing") else context.batch_hosts
    by_host: dict[str, list[dict[str, Any]]] = {}
    about = {}
    for call in calls:
        subject = call.host if call.node else "localhost"
        caller = call.host if call.host in present or not call.node else present[0]
        # A node may have failed because its host is lost, and the tasks that tell someone must still run.
        ignores_loss = call.hook == "on_node_failure" or call.hook in run.settings.ignorable_hooks
        catches_loss = bool(call.node) and not ignores_loss and own_play.can_catch_loss(context, run, call.hook)
        entry = {
            "hook": call.hook,
            "tasks": run.job.work.hooks[call.hook],
            "ignores_loss": ignores_loss,
            "catches_loss": catches_loss,
        }
        if subject != caller:  # Equal calls run side by side, so a host's own does not name it.
            entry["host"] = subject
        by_host.setdefault(caller, []).append(entry)
        about[subject] = dict(call.about)
    return {"calls": by_host, "about": about}
