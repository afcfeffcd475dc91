"""The steps that each host takes in its remediation and its hooks, and what the engine then hears of them.

They run side by side, so each writes only the notes of its own hosts.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._errors import NoderollError
from ...module_utils._kube.credentials import secrets_within_reach
from ...module_utils._messages import ConfirmEmpty, ReadRenewal
from ...module_utils._model.health import ANY_NEW_BOOT
from ...module_utils._model.outcomes import Outcome, Verdict, judge_exec, judge_tasks
from ...module_utils._operation import Result
from ...module_utils._secrets import SHORTEST_DISTINCT, find_secrets, mask
from ...module_utils._values import format_duration
from .._engine.job import Job
from .._engine.questions import Call, HearCalls, HearWork, Worked
from .._engine.state import Run
from .._in_process import plain
from .._notes import Note
from .._remediations.command import run_command
from .._remediations.patch_policy import RESULT
from .._remediations.patch_wording import describe_done
from .inputs import OUTCOME, Inputs
from .process import ending_with_the_playbook
from .setup import load_run
from .task_context import TaskContext

_LONGEST_MESSAGE = 2000
_LOST = "Its host became unreachable, or its tasks ended it early."
_LOST_IN_A_HOOK = "A host that it needs is unreachable, or it ended early."
_REPORTED = (
    *("packages", "held_back", "unlisted", "release"),
    *("rebooted", "reboot_required", "stale_services", "kernel_before", "kernel_after"),
)
_BOOT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def confirm(context: TaskContext) -> Result:
    """The last look before a wave's remediations: the run still has the lock, and the nodes are still empty."""
    hosts = context.task.args["request"]["hosts"]
    return {"refusals": _look_once_more(context, load_run(context.key), hosts, needs_empty_nodes=True)}


def _look_once_more(context: TaskContext, run: Run, hosts: Iterable[str], needs_empty_nodes: bool) -> dict[str, str]:
    """Return a message for each host whose remediation may not start."""
    names = [run.plan.node_of[host] for host in hosts]
    portraits = {name: portrait for name in names if needs_empty_nodes and (portrait := run.node(name).portrait)}
    try:
        verdicts = context.ask_cluster(run.job, ConfirmEmpty(portraits), run.token)
    except NoderollError as error:
        verdicts = dict.fromkeys(names, Verdict(Outcome.RETRY_HOLD, f"Its remediation could not go ahead. {error}"))
    for name, verdict in verdicts.items():
        Note("exec", context.key, run.plan.host_of[name]).write(verdict)
    return {run.plan.host_of[name]: f"Node {name}: {verdict.reason}" for name, verdict in verdicts.items()}


def execute(context: TaskContext) -> Result:
    run = load_run(context.key)
    job = run.job
    if _judge_tasks(context, job, context.host, "").outcome is not Outcome.SUCCESS:
        return {"skipped": True}
    name = run.plan.node_of[context.host]
    command = Inputs(context, context.setup.from_playbook).command("exec")
    environment = {
        **os.environ,
        **context.environment(),
        "KUBE_NODE_NAME": name,
        **{f"KUBE_NODE_{fact.upper()}": value for fact, value in run.node(name).facts.items()},
        "NODEROLL_ROLL_ID": job.roll_id,
        "NODEROLL_ATTEMPT": str(run.node(name).attempts),
    }
    if job.api_host == "localhost":
        # Tasks that came before may have changed the Node on purpose.
        refusals = _look_once_more(context, run, [context.host], needs_empty_nodes=not job.work.items)
        if refusals:
            raise NoderollError(refusals[context.host])
    settings = job.settings
    with ending_with_the_playbook():
        completed = run_command(command, environment, settings.exec_timeout)
    if job.api_host == "localhost" and name in run.plan.leased:
        # A renewal that comes while slower peers are still at work then counts as a sign of life.
        with contextlib.suppress(NoderollError):
            Note("renewal", context.key, name).write(context.ask_cluster(job, ReadRenewal(name)))
    what_happened = (
        f"exec was ended after the exec_timeout of {format_duration(settings.exec_timeout)}."
        if completed.rc is None
        else f"exec exited with status {completed.rc}."
    )
    verdict = judge_exec(completed.rc, what_happened, settings.exit_codes, settings.on_failure)
    secrets = _secrets(context, job, environment)
    output = {"rc": completed.rc, "stdout": mask(completed.stdout, secrets), "stderr": mask(completed.stderr, secrets)}
    Note("exec", context.key, context.host).write(verdict)
    Note("output", context.key, name).write({"rc": completed.rc} if context.task.no_log else output)
    return {**output, "changed": True, "failed": verdict.outcome is not Outcome.SUCCESS, "msg": what_happened}


def _secrets(context: TaskContext, job: Job, environment: Mapping[str, str]) -> set[str]:
    options = dict(context.connection_options())
    if "kubeconfig" in job.given:
        options["kubeconfig"] = job.given["kubeconfig"]
    # A variable's name only suggests a secret, and a value such as `1` or `true` is none.
    guessed = (secret for secret in find_secrets(environment) if len(secret) >= SHORTEST_DISTINCT)
    of_management = secrets_within_reach({"kubeconfig": job.settings.management_kubeconfig}, {})
    return {*guessed, *of_management, *job.settings.secrets, *secrets_within_reach(options, environment)}


def record(context: TaskContext) -> Result:
    error = (context.failed_task or _LOST) if context.task.args["request"]["failed"] else ""
    of_tasks = _judge_tasks(context, context.setup.job, context.host, error)
    of_exec: Verdict | None = Note("exec", context.key, context.host).pop()
    if error and not of_exec and (message := context.failed_task_message):
        secrets = _secrets(context, context.setup.job, {**os.environ, **context.environment()})
        Note("message", context.key, context.host).write(mask(message, secrets)[:_LONGEST_MESSAGE])
    exec_decides = of_exec and (of_exec.outcome is not Outcome.SUCCESS or of_exec.retired)
    Note("verdict", context.key, context.host).write(of_exec if exec_decides else of_tasks)
    return {}


def hear_work(context: TaskContext, run: Run, question: HearWork) -> dict[str, Worked]:
    return {name: _hear_of_node(context, run, name) for name in question.nodes}


def _hear_of_node(context: TaskContext, run: Run, name: str) -> Worked:
    """Started, and not recorded as done, means failed."""
    job = run.job
    if not job.has_tasks:
        return Worked(Verdict(Outcome.SUCCESS))
    host = run.plan.host_of[name]
    verdict = Note("verdict", context.key, host).pop() or _judge_tasks(context, job, host, _LOST)
    variables = context.variables_of(host) if job.work.may_contact_hosts else {}
    # Whether os_patch ran as a built-in remediation or from the user's own tasks.
    patched = plain(variables.get(RESULT) or {})
    patching = ""
    if patched.get("kernel_before"):
        Note("patch", context.key, name).write({key: patched[key] for key in _REPORTED})
        patching = describe_done(patched)
    return Worked(verdict, _new_boot_id(variables), patching, Note("renewal", context.key, name).pop() or "")


def _new_boot_id(variables: Mapping[str, Any]) -> str:
    """The one that the Node must show. It is empty unless the host rebooted."""
    before, after = (variables.get(f"__rolling_node_update_boot_{when}") or {} for when in ("before", "after"))
    old, new = (match[0] if (match := _BOOT_ID.search(str(each.get("stdout")))) else "" for each in (before, after))
    if old and after.get("unreachable"):
        return ANY_NEW_BOOT
    return new if old and new != old else ""


def _judge_tasks(context: TaskContext, job: Job, host: str, error: str) -> Verdict:
    chosen = context.variables_of(host).get(OUTCOME) if job.work.items else ""
    return judge_tasks(str(chosen or ""), error, job.settings.on_failure)


def record_hook(context: TaskContext) -> Result:
    request = context.task.args["request"]
    error = (context.failed_task or _LOST_IN_A_HOOK) if request["failed"] else ""
    _hook_note(context, Call(request["hook"], context.host, request["node"])).write(error)
    return {}


def hear_calls(context: TaskContext, run: Run, question: HearCalls) -> dict[Call, str]:
    errors = {call: _hook_note(context, call).pop() for call in question.calls}
    return {call: error or _LOST_IN_A_HOOK for call, error in errors.items() if error != ""}


def _hook_note(context: TaskContext, call: Call) -> Note:
    return Note("hook", context.key, call.hook, call.node or call.host)
