"""Reads the settings of a run, and finds its hosts."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._errors import InputError, listing
from ...module_utils._operation import Result
from ...module_utils._options import read_settings
from ...module_utils._settings.declared import DEFAULTS, LOCATION
from ...module_utils._values import parse_list
from .._engine import scheduler
from .._engine.advice import YOURS
from .._engine.job import Job
from .._in_process import plain
from .._notes import digest
from . import command_line, own_play
from .extra_vars import SHARED_NAMES, names_of_the_user, vet_variables
from .inputs import Inputs
from .loading import resolve_work
from .setup import Setup, find_setup, save_setup
from .task_context import TaskContext

DISCOVERED_GROUP = "noderoll_discovered"  # As in tasks/plan.yml.


def configure(context: TaskContext, from_playbook: bool, names: Collection[str] = DEFAULTS) -> Result:
    """In a user's own play this comes round for each batch, and only the first does the work."""
    inputs = Inputs(context, from_playbook)
    key = secrets.token_hex(16) if from_playbook else digest(context.play_id, inputs.agreed([context.host]))
    setup = find_setup(key)
    if not setup:
        setup = _set_up(context, inputs, key, from_playbook, names)
        save_setup(setup)
    job = setup.job
    return {
        "key": key,
        "hooks": list(job.work.hooks),
        "prepares": job.examines or "before_drain" in job.work.hooks or scheduler.may_wait_for_slots(job),
        "opens_with_hooks": job.opens_with_hooks,
        "returns_with_hooks": job.returns_with_hooks,
        "closes_with_hooks": job.closes_with_hooks,
        "remediates": job.has_tasks,
        "has_tasks": bool(job.work.items),
        "reads_boot_id": job.work.may_contact_hosts,
        "logins": job.work.logins or [{}],
        "examines": job.examines,
        "upgrades": bool(job.settings.upgrade_to),
        "built_in": job.work.built_in,
        "has_exec": "exec" in job.given,
        "api_host": job.api_host,
        "api_python": job.given.get("api_python", DEFAULTS["api_python"]),
        "api_become": job.settings.api_become,
    }


def with_settings(job: Job, given: Mapping[str, Any], roll_id: str) -> Job:
    return replace(job, given=given, settings=read_settings({**given, "roll_id": roll_id}))


def _set_up(context: TaskContext, inputs: Inputs, key: str, from_playbook: bool, names: Collection[str]) -> Setup:
    groups = context.task_vars["groups"]
    known = set(groups["all"]) - set(groups.get(DISCOVERED_GROUP, ()))
    discovers = from_playbook and known <= set(constants.LOCALHOST)
    if discovers and context.task_vars.get("ansible_limit"):
        raise InputError(
            "--limit needs an inventory. Without one, choose nodes with -e target=NAME or -e selector=LABEL."
        )
    hosts, bastions = ([context.host], []) if discovers else _choose_hosts(context, inputs, from_playbook, names)
    voters = hosts or bastions or [context.host]
    given = inputs.agreed(voters, [name for name in names if name not in SHARED_NAMES])
    if discovers:
        _bastions(context, given, [])
    for name in ("kubeconfig", "context", "api_host", "api_python", "report"):
        if isinstance(given.get(name), (dict, list)):
            raise InputError(f"{name}: it must be text. To pass credentials, use module_defaults or K8S_AUTH_*.")
    work = resolve_work(given, _folders(context, from_playbook), context.task)
    users_names = names_of_the_user(context, work) if from_playbook and names is DEFAULTS else {}
    inputs.leave_to_the_user(users_names)
    given.update(inputs.agreed(voters, [name for name in names if name in SHARED_NAMES]))
    doubts = vet_variables(context, work, from_playbook, is_a_roll=names is DEFAULTS)
    doubts += filter(None, users_names.values())
    if work.left_out:
        doubts.append(f"{command_line.tag_options()} leaves out these tasks of yours: {listing(work.left_out)}.")
    by_the_time = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(2)
    settings = read_settings({"roll_id": by_the_time, **given})
    job = Job(
        key=key,
        given=given,
        settings=settings,
        work=work,
        policy=scheduler.choose_policy(settings, work, None if from_playbook else own_play.read_policy(context, given)),
        commands=command_line.read_commands(given, _location(context, given), from_playbook, bool(context.awx_job)),
        doubts=doubts,
        forks=command_line.forks(),
        is_check=bool(context.task.check_mode),
    )
    return Setup(job, from_playbook, hosts, bastions, discovers, context.awx_job, list(users_names))


def _choose_hosts(
    context: TaskContext, inputs: Inputs, from_playbook: bool, names: Collection[str]
) -> tuple[list[str], list[str]]:
    """Those that may be Nodes, and the bastions."""
    hosts = list(context.task_vars["ansible_play_hosts_all"])
    if from_playbook:  # The planning play takes in localhost, in case there is no other host.
        hosts = [host for host in hosts if host not in constants.LOCALHOST or inputs.host(host).node_name]
    choice = inputs.agreed(hosts, [name for name in ("target", "bastions") if name in names])
    bastions = _bastions(context, choice, hosts)
    return [host for host in targeted(context, choice, hosts) if host not in bastions], bastions


def targeted(context: TaskContext, given: Mapping[str, Any], hosts: list[str], are_known: bool = True) -> list[str]:
    if "target" not in given:
        return hosts
    target = given["target"]
    if not parse_list(target):
        raise InputError("target: it is an empty list. Name some hosts, or leave it unset for all.")
    pattern = ",".join(map(str, target)) if isinstance(target, list) else str(target)
    matching = set(context.match_pattern(pattern, None if are_known else {"all": hosts, DISCOVERED_GROUP: hosts}))
    return [host for host in hosts if host in matching]


def _bastions(context: TaskContext, given: dict[str, Any], hosts: list[str]) -> list[str]:
    found = []
    for pattern in map(str, parse_list(given.get("bastions"))):
        if not (matching := context.match_pattern(pattern, None)):
            raise InputError(f"bastions: the inventory has no host or group {pattern!r}. Add it, or correct the name.")
        found += matching
    return [host for host in dict.fromkeys(found) if host in set(hosts)]


def _location(context: TaskContext, given: dict[str, Any]) -> dict[str, Any]:
    """What roll_abort must be told, to find this roll. A play may have chosen the cluster in its own ways."""
    of_play = {"kubeconfig": context.environment().get("KUBECONFIG"), **context.connection_options()}
    found = {**{name: of_play.get(name) for name in ("kubeconfig", "context")}, **given}
    if isinstance(found.get("management_kubeconfig"), dict):
        found["management_kubeconfig"] = YOURS
    return {name: plain(found[name]) for name in LOCATION if found.get(name) and not isinstance(found[name], dict)}


def _folders(context: TaskContext, from_playbook: bool) -> list[Path]:
    """Where a relative path may start. Our own playbook's folder is of no use to the user."""
    of_own_play = [Path(context.task_vars["playbook_dir"]), Path.cwd()]
    folders = command_line.working_folders() if from_playbook else of_own_play
    return list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))
