"""Learns whether a host has anything to do: for the plan, and again just before its drain."""

from __future__ import annotations

import re
import shlex

from ...module_utils._errors import NoderollError, one_line
from ...module_utils._operation import Result
from .._in_process import plain
from .._remediations.patch_wording import describe_pending
from . import probing
from .inputs import Inputs
from .notes import Exam, Note, Run
from .task_context import Stage

_SURVEY = "__rolling_node_update_survey"  # As in tasks/examine.yml.
_ONLY_IF_SECONDS = 300
_MOST_NAMES = 50


def examine(stage: Stage, run: Run) -> Result:
    """Run only_if, and say what os_patch is to do next on this host, if anything."""
    if not _is_due(stage, run):
        return {"next": ""}
    exam = _ask_only_if(stage, run) if "only_if" in run.given else Exam()
    Note("exam", run.key, stage.host).write(exam)
    goes_on = run.work.built_in and not exam.is_idle and not exam.complaint
    return {"next": ("download" if run.token else "survey") if goes_on else ""}


def collect(stage: Stage, run: Run, hosts: list[str]) -> dict[str, Exam]:
    """Of those of the hosts that were examined since the last call."""
    found = {host: exam for host in hosts if (exam := Note("exam", run.key, host).pop())}
    for host, exam in found.items():
        if run.work.built_in and not exam.is_idle and not exam.complaint:
            found[host] = _read_survey(stage, run, host)
    return found


def _is_due(stage: Stage, run: Run) -> bool:
    plan, name = run.plan, run.plan.node_of.get(stage.host)
    if name not in plan.todo or stage.host in run.tally.seen:
        return False
    if run.draft:
        return not probing.objection(run, stage.host)
    # One that is out or has failed goes on in any case.
    is_fresh = not run.tally.is_out(name, plan) and name not in plan.retried
    return is_fresh and not run.tally.ending and bool(run.token or stage.task.check_mode)


def _ask_only_if(stage: Stage, run: Run) -> Exam:
    try:
        command = shlex.quote(Inputs(stage, run.from_playbook).command("only_if"))
        node = shlex.quote(run.plan.node_of[stage.host])
        # The status is printed, because ssh and sudo have failures of their own.
        line = f"KUBE_NODE_NAME={node} timeout {_ONLY_IF_SECONDS} /bin/sh -c {command} >/dev/null 2>&1; echo status=$?"
        status = "".join(re.findall(r"status=(\d+)", stage.run_on_host(line))[-1:])
    except NoderollError as error:
        return Exam(complaint=str(error))
    if status not in ("0", "1"):
        return Exam(complaint=f"ended only_if with status {status}, where 0 means to roll it and 1 to pass it over")
    return Exam(is_idle=status == "1")


def _read_survey(stage: Stage, run: Run, host: str) -> Exam:
    result = plain(stage.variables_of(host).get(_SURVEY) or {})
    if "has_work" not in result:
        return Exam(complaint=result.get("complaint") or f"could not be examined: {one_line(result.get('msg'))}")
    Note("pending", run.key, run.plan.node_of[host]).write(
        {key: result[key] for key in ("pending", "held_back", "reboot_required")}
    )
    has_own_work = len(run.work_names) > sum("built_in" in item for item in run.work.items)
    pending = describe_pending(result, _MOST_NAMES) if set(run.work.built_in) - {"reboot"} else ""
    return Exam(is_idle=not result["has_work"] and not has_own_work, pending=pending)
