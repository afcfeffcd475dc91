"""The steps that each host takes during its remediation. They run side by side, so each writes only its own notes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from ...module_utils._kube.credentials import secrets_within_reach
from ...module_utils._model.health import ANY_NEW_BOOT
from ...module_utils._model.outcomes import Outcome, Verdict, judge_exec, judge_tasks
from ...module_utils._operation import Result
from ...module_utils._secrets import SHORTEST_DISTINCT, find_secrets, mask
from ...module_utils._values import format_duration
from .._in_process import plain
from .._remediations.command import run_command
from .._remediations.patch_policy import RESULT
from .._remediations.patch_wording import describe_done
from .inputs import OUTCOME, Inputs
from .notes import Note, Run
from .process import ending_with_the_playbook
from .task_context import Stage

_LOST = "Its host became unreachable, or its tasks ended it early."
_REPORTED = ("packages", "held_back", "rebooted", "reboot_required", "kernel_before", "kernel_after")
_BOOT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def execute(stage: Stage, run: Run) -> Result:
    settings, name = run.settings, run.plan.node_of[stage.host]
    if _judge_tasks(stage, run, stage.host, "").outcome is not Outcome.SUCCESS:
        return {"skipped": True}
    command = Inputs(stage, run.from_playbook).command("exec")
    environment = {
        **os.environ,
        **stage.environment(),
        "KUBE_NODE_NAME": name,
        **{f"KUBE_NODE_{fact.upper()}": value for fact, value in run.tally.batch.facts.get(name, {}).items()},
        "NODEROLL_ROLL_ID": run.roll_id,
        "NODEROLL_ATTEMPT": str(run.tally.attempts[name]),
    }
    with ending_with_the_playbook():
        completed = run_command(command, environment, settings.exec_timeout)
    what_happened = (
        f"exec was ended after its timeout of {format_duration(settings.exec_timeout)}."
        if completed.rc is None
        else f"exec exited with status {completed.rc}."
    )
    verdict = judge_exec(completed.rc, what_happened, settings.exit_codes, settings.on_failure)
    secrets = _secrets(stage, run, environment)
    output = {"rc": completed.rc, "stdout": mask(completed.stdout, secrets), "stderr": mask(completed.stderr, secrets)}
    Note("exec", run.key, stage.host).write(verdict)
    Note("output", run.key, name).write({"rc": completed.rc} if stage.task.no_log else output)
    return {**output, "changed": True, "failed": verdict.outcome is not Outcome.SUCCESS, "msg": what_happened}


def _secrets(stage: Stage, run: Run, environment: Mapping[str, str]) -> set[str]:
    options = dict(stage.connection_options())
    if "kubeconfig" in run.given:
        options["kubeconfig"] = run.given["kubeconfig"]
    # A variable's name only suggests a secret, and a value such as `1` or `true` is none.
    guessed = (secret for secret in find_secrets(environment) if len(secret) >= SHORTEST_DISTINCT)
    return {*guessed, *secrets_within_reach(options, environment)}


def record(stage: Stage, run: Run) -> Result:
    error = (stage.failed_task or _LOST) if stage.task.args["request"]["failed"] else ""
    of_tasks = _judge_tasks(stage, run, stage.host, error)
    of_exec: Verdict | None = Note("exec", run.key, stage.host).pop()
    exec_decides = of_exec and (of_exec.outcome is not Outcome.SUCCESS or of_exec.retired)
    Note("verdict", run.key, stage.host).write(of_exec if exec_decides else of_tasks)
    return {}


def verdict_of(stage: Stage, run: Run, host: str) -> Verdict:
    """Started, and not recorded as done, means failed."""
    if not run.has_tasks:
        return Verdict(Outcome.SUCCESS)
    return Note("verdict", run.key, host).pop() or _judge_tasks(stage, run, host, _LOST)


def host_boot_id(stage: Stage, run: Run, host: str) -> str:
    """The one that the Node must show. It is empty unless the host rebooted."""
    variables = stage.variables_of(host) if run.work.may_contact_hosts else {}
    before, after = (variables.get(f"__rolling_node_update_boot_{when}") or {} for when in ("before", "after"))
    old, new = (match[0] if (match := _BOOT_ID.search(str(each.get("stdout")))) else "" for each in (before, after))
    if old and after.get("unreachable"):
        return ANY_NEW_BOOT
    return new if old and new != old else ""


def note_patching(stage: Stage, run: Run, name: str, host: str) -> None:
    """Whether os_patch ran as a built-in remediation or from the user's own tasks."""
    result = plain(stage.variables_of(host).get(RESULT) or {}) if run.work.may_contact_hosts else {}
    if result.get("kernel_before"):
        Note("patch", run.key, name).write({key: result[key] for key in _REPORTED})
        run.tally.notes[name] = describe_done(result)


def _judge_tasks(stage: Stage, run: Run, host: str, error: str) -> Verdict:
    chosen = stage.variables_of(host).get(OUTCOME) if run.work.items else ""
    return judge_tasks(str(chosen or ""), error, run.settings.on_failure)
