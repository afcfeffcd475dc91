"""Reads the settings of a run, and finds its hosts."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ansible import constants, context

from ...module_utils._errors import InputError, listing
from ...module_utils._operation import Result
from ...module_utils._settings.declared import DEFAULTS, LOCATION
from ...module_utils._settings.settings import parse_settings
from ...module_utils._values import parse_list
from .._in_process import plain
from .command_line import tag_options
from .extra_vars import vet_variables
from .inputs import Inputs
from .loading import resolve_work
from .notes import Run, digest
from .own_play import may_skip_batches, refuse_a_late_start
from .task_context import Stage

DISCOVERED_GROUP = "noderoll_discovered"  # As in tasks/plan.yml.


def configure(stage: Stage, from_playbook: bool, names: Collection[str] = DEFAULTS) -> Result:
    """In a user's own play this comes round for each batch, and only the first does the work."""
    inputs = Inputs(stage, from_playbook)
    key = secrets.token_hex(16) if from_playbook else digest(stage.play_id, inputs.agreed([stage.host]))
    run = Run.load(key) or _new_run(stage, inputs, key, from_playbook, names)
    run.save()
    given, settings = {**DEFAULTS, **run.given}, run.settings
    return {
        "key": key,
        "hooks": list(run.work.hooks),
        "prepares": run.examines or "before_drain" in run.work.hooks or settings.sliding,
        "returns_with_hooks": run.returns_with_hooks,
        "remediates": run.has_tasks,
        "reads_boot_id": run.work.may_contact_hosts,
        "logins": run.work.logins or [{}],
        "examines": run.examines,
        "built_in": run.work.built_in,
        "has_exec": "exec" in run.given,
        "api_host": given["api_host"] or "localhost",
        "api_python": given["api_python"],
        "api_become": settings.api_become,
    }


def _new_run(stage: Stage, inputs: Inputs, key: str, from_playbook: bool, names: Collection[str]) -> Run:
    hosts, groups = list(stage.task_vars["ansible_play_hosts_all"]), stage.task_vars["groups"]
    known = set(groups["all"]) - set(groups.get(DISCOVERED_GROUP, ()))
    discovers = from_playbook and known <= set(constants.LOCALHOST)
    if discovers and stage.task_vars.get("ansible_limit"):
        raise InputError(
            "--limit needs an inventory. Without one, choose nodes with -e target=NAME or -e selector=LABEL."
        )
    if discovers:
        hosts, bastions = [stage.host], []
    else:
        if from_playbook:  # The planning play takes in localhost, in case there is no other host.
            hosts = [host for host in hosts if host not in constants.LOCALHOST or inputs.host(host).node_name]
        choice = inputs.agreed(hosts, [name for name in ("target", "bastions") if name in names])
        bastions = _bastions(stage, choice, hosts)
        hosts = [host for host in targeted(stage, choice, hosts) if host not in bastions]
    given = inputs.agreed(hosts or bastions or [stage.host], names)
    if discovers:
        _bastions(stage, given, [])
    for name in ("kubeconfig", "context", "api_host", "api_python", "report"):
        if isinstance(given.get(name), (dict, list)):
            raise InputError(f"{name}: it must be text. To pass credentials, use module_defaults or K8S_AUTH_*.")
    by_the_time = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(2)
    work = resolve_work(given, _folders(stage, from_playbook), stage.task)
    doubts = vet_variables(stage, work, from_playbook, is_a_roll=names is DEFAULTS)
    if work.left_out:
        doubts.append(f"{tag_options()} leaves out these tasks of yours: {listing(work.left_out)}.")
    run = Run(
        key=key,
        from_playbook=from_playbook,
        given=given,
        roll_id=parse_settings({"roll_id": by_the_time, **given}).roll_id,
        work=work,
        hosts=hosts,
        bastions=bastions,
        location=_location(stage, given),
        discovers=discovers,
        doubts=doubts,
        closes_each_batch=not from_playbook and may_skip_batches(stage),
        awx_job=str(stage.task_vars.get("awx_job_id") or stage.task_vars.get("tower_job_id") or ""),
    )
    if run.settings.sliding:
        _require_free_running(run)
    if not from_playbook:
        refuse_a_late_start(stage, run.closes_each_batch)
    return run


def _require_free_running(run: Run) -> None:
    if not run.from_playbook:
        raise InputError(
            "sliding: in your own play, `serial` makes the batches. Use the playbook noderoll.core.roll_nodes."
        )
    for where, what in run.work.lockstep.items():
        if what:
            way_out = "Use wait_for with a timeout" if what == "pause" else "Remove it"
            raise InputError(
                f"sliding: {where} uses `{what}`, which needs the hosts of a batch in step. {way_out}, or do not slide."
            )


def targeted(stage: Stage, given: dict[str, Any], hosts: list[str], are_known: bool = True) -> list[str]:
    if "target" not in given:
        return hosts
    target = given["target"]
    if not parse_list(target):
        raise InputError("target: it is an empty list. Name some hosts, or leave it unset for all.")
    pattern = ",".join(map(str, target)) if isinstance(target, list) else str(target)
    matching = set(stage.match_pattern(pattern, None if are_known else {"all": hosts, DISCOVERED_GROUP: hosts}))
    return [host for host in hosts if host in matching]


def _bastions(stage: Stage, given: dict[str, Any], hosts: list[str]) -> list[str]:
    found = []
    for pattern in map(str, parse_list(given.get("bastions"))):
        if not (matching := stage.match_pattern(pattern, None)):
            raise InputError(f"bastions: the inventory has no host or group {pattern!r}.")
        found += matching
    return [host for host in dict.fromkeys(found) if host in set(hosts)]


def _location(stage: Stage, given: dict[str, Any]) -> dict[str, Any]:
    """What roll_abort must be told, to find this roll. A play may have chosen the cluster in its own ways."""
    of_play = {"kubeconfig": stage.environment().get("KUBECONFIG"), **stage.connection_options()}
    found = {**{name: of_play.get(name) for name in ("kubeconfig", "context")}, **given}
    return {name: plain(found[name]) for name in LOCATION if found.get(name) and not isinstance(found[name], dict)}


def _folders(stage: Stage, from_playbook: bool) -> list[Path]:
    """Where a relative path may start. Our own playbook's folder is of no use to the user."""
    if from_playbook:
        started = (Path(name).parent for name in context.CLIARGS.get("args", ()) if os.path.isfile(name))
        folders = [Path.cwd(), *started]
    else:
        folders = [Path(stage.task_vars["playbook_dir"]), Path.cwd()]
    return list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))
