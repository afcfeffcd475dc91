"""The role's steps before the first batch. None of them writes to the cluster."""

from __future__ import annotations

import os
import secrets
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ansible import constants, context

from ...module_utils._errors import InputError
from ...module_utils._operation import Result
from ...module_utils._roll.plan import Plan, refuse_all_at_once
from ...module_utils._roll.settings import DEFAULTS, parse_settings
from ...module_utils._values import parse_list
from .inputs import Inputs
from .narration import describe_plan, plan_warnings
from .remediation import resolve_remediation
from .scratch import Run, digest
from .stage import Stage

DISCOVERED_GROUP = "noderoll_discovered"


def configure(stage: Stage, from_playbook: bool) -> Result:
    """In a user's own play this comes round for each batch, and only the first does the work."""
    inputs = Inputs(stage, from_playbook)
    key = secrets.token_hex(16) if from_playbook else digest(stage.play_id, inputs.agreed([stage.host]))
    run = Run.load(key) or _new_run(stage, inputs, key, from_playbook)
    run.save()
    given, settings = {**DEFAULTS, **run.given}, parse_settings(run.settings)
    return {
        "key": key,
        "discovers": run.discovers,
        "remediation": run.remediation,
        "remediates": not settings.is_rehearsal,
        "has_exec": "exec" in run.given,
        "api_host": given["api_host"] or "localhost",
        "api_python": given["api_python"],
        "api_become": settings.api_become,
    }


def _new_run(stage: Stage, inputs: Inputs, key: str, from_playbook: bool) -> Run:
    hosts, groups = list(stage.task_vars["ansible_play_hosts_all"]), stage.task_vars["groups"]
    known = set(groups["all"]) - set(groups.get(DISCOVERED_GROUP, ()))
    discovers = from_playbook and known <= set(constants.LOCALHOST)
    if discovers and stage.task_vars.get("ansible_limit"):
        raise InputError(
            "--limit needs an inventory. Without one, choose nodes with -e target=NAME or -e selector=LABEL."
        )
    if discovers:
        hosts = [stage.host]
    else:
        if from_playbook:  # The planning play takes in localhost, in case there is no other host.
            hosts = [host for host in hosts if host not in constants.LOCALHOST or inputs.host(host).node_name]
        hosts = _targeted(stage, inputs.agreed(hosts, ["target"]), hosts)
    given = inputs.agreed(hosts or [stage.host])
    for name in ("kubeconfig", "context", "api_host", "api_python"):
        if isinstance(given.get(name), (dict, list)):
            raise InputError(f"{name}: it must be text. To pass credentials, use module_defaults or K8S_AUTH_*.")
    run = Run(
        key=key,
        from_playbook=from_playbook,
        given=given,
        fallback_id=time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(2),
        remediation=resolve_remediation(given.get("remediation"), _folders(stage, from_playbook), stage.task),
        hosts=hosts,
        discovers=discovers,
    )
    parse_settings(run.settings)
    return run


def _targeted(stage: Stage, given: dict[str, Any], hosts: list[str]) -> list[str]:
    if "target" not in given:
        return hosts
    target = given["target"]
    if not parse_list(target):
        raise InputError("target: it is an empty list. Name some hosts, or leave it unset for all.")
    matching = set(stage.match_pattern(",".join(map(str, target)) if isinstance(target, list) else str(target)))
    return [host for host in hosts if host in matching]


def _folders(stage: Stage, from_playbook: bool) -> list[Path]:
    """Where a relative path may start. Our own playbook's folder is of no use to the user."""
    if from_playbook:
        started = (Path(name).parent for name in context.CLIARGS.get("args", ()) if os.path.isfile(name))
        folders = [Path.cwd(), *started]
    else:
        folders = [Path(stage.task_vars["playbook_dir"]), Path.cwd()]
    return list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))


def discover(stage: Stage, run: Run) -> Result:
    hosts = stage.ask_cluster(run, "discover", {})["hosts"]
    run.hosts = [host["name"] for host in hosts]
    run.save()
    return {"hosts": hosts, "group": DISCOVERED_GROUP}


def plan(stage: Stage, run: Run) -> Result:
    inputs = Inputs(stage, run.from_playbook)
    # A user's play may name each batch's Nodes as it comes, and then the plan is made again.
    arriving = (host for host in stage.task_vars["ansible_play_batch"] if host in run.identities)
    if run.plan and all(asdict(inputs.host(host)) == run.identities[host] for host in arriving):
        return {}
    hosts = _targeted(stage, run.given, run.hosts) if run.discovers else run.hosts
    run.identities = {host: asdict(inputs.host(host)) for host in hosts}
    others = [host for host in stage.task_vars["groups"]["all"] if host not in run.identities]
    reply = stage.ask_cluster(run, "plan", {"hosts": list(run.identities.values()), "other_hosts": others})
    made, settings = Plan(**reply["plan"]), parse_settings(run.settings)
    if run.from_playbook:
        inputs.require_everywhere(list(made.node_of), run.given)
    stage.say(describe_plan(run, made, settings, reply["cluster"]))
    if run.from_playbook and not settings.allow_all_at_once and not any(size.is_everything for size in settings.batch):
        for batch in made.batches:
            refuse_all_at_once([made.node_of[host] for host in batch], made.workers, "Make batch smaller.")
    run.plan, run.total = reply["plan"], run.done + sum(map(len, made.batches))
    run.save()
    batches = [] if stage.task.check_mode else made.batches
    return {
        "hosts": [host for batch in batches for host in batch],
        "serial": list(map(len, batches)),
        "warnings": plan_warnings(run, made),
    }
