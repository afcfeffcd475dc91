"""The role's steps for each batch. They speak of hosts to Ansible, and of Nodes to the cluster."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._errors import InputError, NoderollError, listing
from ...module_utils._operation import Result
from ...module_utils._roll.phases import Report
from ...module_utils._roll.plan import Plan, refuse_all_at_once
from ...module_utils._roll.settings import parse_settings
from .command import run_command
from .inputs import Inputs
from .narration import describe_passed_over
from .scratch import Note, Run
from .stage import Stage

_LOST = "Its host became unreachable, or its tasks ended it early."


def enlist(stage: Stage) -> Result:
    """Under a `when`, only some hosts of a user's batch run the role. Only those may be drained."""
    if str(stage.task.get_play().strategy).endswith(("free", "host_pinned")):
        raise InputError("The role works on a whole batch at once, which needs the linear strategy. Remove `strategy`.")
    Note("enlisted", stage.play_id, stage.host).write(True)
    return {}


def drain(stage: Stage, run: Run) -> Result:
    close(stage, run)
    plan, settings = _plan(run), parse_settings(run.settings)
    hosts = list(stage.task_vars["ansible_play_batch"])
    if not run.from_playbook:
        hosts = [host for host in hosts if Note("enlisted", stage.play_id, host).pop()]
    host_of = {
        plan.node_of[host]: host
        for host in hosts
        if host in plan.node_of and plan.node_of[host] not in plan.passed_over
    }
    if not run.from_playbook:
        # Batch by batch, because the play may set facts on each as it comes.
        Inputs(stage, from_playbook=False).require_everywhere(list(host_of.values()), run.given)
        if not settings.allow_all_at_once:
            refuse_all_at_once(host_of, plan.workers, "Set `serial` on the play, or make it smaller.")
    if stage.task.check_mode or not host_of:
        return {"nodes": {}}

    stage.say(f"Draining {listing(host_of)}.")
    reply = stage.ask_cluster(run, "drain", {"nodes": list(host_of)})
    report = Report(**reply["report"])
    for line in describe_passed_over(report.passed_over):
        stage.say(line)
    run.in_flight = [host_of[name] for name in report.succeeded]
    run.failures = {host_of[name]: why for name, why in report.failed.items()}
    run.save()
    nodes = {host: plan.node_of[host] for host in run.in_flight}
    return {"changed": reply["changed"], "nodes": nodes, "warnings": report.warnings}


def execute(stage: Stage, run: Run) -> Result:
    command = Inputs(stage, run.from_playbook).value("exec", stage.host)
    # YAML reads the commands `true` and `false` as booleans.
    text = str(command).lower() if isinstance(command, bool) else str(command)
    environment = {**stage.environment(), "KUBE_NODE_NAME": _plan(run).node_of[stage.host]}
    result = run_command(text, environment, parse_settings(run.settings).exec_timeout)
    if result.get("failed"):
        Note("exec", run.key, stage.host).write(result["msg"])
    return result


def record_success(stage: Stage, run: Run) -> Result:
    Note("error", run.key, stage.host).write("")
    return {}


def record_failure(stage: Stage, run: Run) -> Result:
    # Ansible has shown the task's own message, or hidden it for no_log. It is not repeated.
    task = stage.task_vars.get("ansible_failed_task") or {}
    why = Note("exec", run.key, stage.host).pop() or f"The task '{task.get('name') or task.get('action')}' failed."
    Note("error", run.key, stage.host).write(why)
    return {}


def settle(stage: Stage, run: Run) -> Result:
    """Return, for each host that the role must now fail, the reason."""
    plan, failures = _plan(run), run.failures
    rehearsal = parse_settings(run.settings).is_rehearsal
    recorded = {host: "" if rehearsal else Note("error", run.key, host).pop() for host in run.in_flight}
    lost = [host for host, error in recorded.items() if error is None]
    if recorded:
        errors = {plan.node_of[host]: _LOST if error is None else error for host, error in recorded.items()}
        report = Report(**stage.ask_cluster(run, "settle", {"errors": errors})["report"])
        failures |= {
            host: report.failed[plan.node_of[host]] for host in recorded if plan.node_of[host] in report.failed
        }
        run.done += len(report.succeeded)
        if report.succeeded:
            stage.say(f"Back in service: {listing(report.succeeded)}. {run.done} of {run.total} done.")
    run.in_flight, run.failures = [], {}
    run.save()
    messages = {host: f"Node {plan.node_of[host]} failed. {why}" for host, why in failures.items()}
    if lost:
        # max_fail_percentage does not count a host that has left the play, and would go on to the next batch.
        raise NoderollError(_stopped(messages))
    return {"changed": bool(recorded), "failures": messages}


def close(stage: Stage, run: Run) -> Result:
    """Settle a batch whose hosts all ended early, and so never reached their own settle step."""
    if run.in_flight and (failures := settle(stage, run)["failures"]):
        raise NoderollError(_stopped(failures))
    return {}


def _stopped(failures: Mapping[str, str]) -> str:
    return "\n".join(["The roll has stopped.", *failures.values()])


def _plan(run: Run) -> Plan:
    if not run.plan:
        raise NoderollError("The roll has no plan. Run the role from its beginning.")
    return Plan(**run.plan)
