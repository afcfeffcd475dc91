"""Runs one step of the rolling_node_update role."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, Callable

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._aws.client import AWS
from ..module_utils._errors import NoderollError, one_line
from ..module_utils._operation import Result, failure
from ..module_utils._settings.declared import FOR_ABORT
from ..modules._roll_step import OPERATION
from ..plugin_utils._engine import gating as verifying
from ..plugin_utils._engine import hooks, slots
from ..plugin_utils._engine import leaving as departures
from ..plugin_utils._engine import lifecycle as bookends
from ..plugin_utils._engine import returning as arrivals
from ..plugin_utils._in_process import InProcessAction
from ..plugin_utils._role import concluding, configuring, examining, inspection, own_play, planning, probing, sliding
from ..plugin_utils._role import driver as sharing
from ..plugin_utils._role import host_steps as work
from ..plugin_utils._role.notes import Run
from ..plugin_utils._role.task_context import Stage

_OPENING_STEPS: dict[str, Callable[[Stage], Result]] = {
    "heed_tags": own_play.heed_tags,
    "enlist": own_play.enlist,
    "configure": functools.partial(configuring.configure, from_playbook=False),
    "configure_playbook": functools.partial(configuring.configure, from_playbook=True),
    # A broken remediation, say, must not stand in the way of roll_abort.
    "configure_location": functools.partial(configuring.configure, from_playbook=True, names=FOR_ABORT),
}
# Each runs once for a batch, and may change the run.
_STEPS = {
    "plan": planning.plan,
    "brief": planning.brief,
    "open": bookends.open_run,
    "await_turn": sliding.await_turn,
    "claim": departures.claim,
    "drain": departures.drain,
    "settle": arrivals.settle,
    "verify": verifying.verify,
    "review": verifying.review,
    "conclude": concluding.conclude,
    "wind_down": bookends.wind_down,
    "close": bookends.close_run,
    "status": inspection.status,
    "abort": inspection.abort,
}
_HOST_STEPS = {
    "probe": probing.probe,
    "examine": examining.examine,
    "exec": work.execute,
    "record": work.record,
    "record_hook": hooks.record,
}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


class ActionModule(InProcessAction):
    operation = OPERATION

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        variables = task_vars or {}
        stage = Stage(
            task=self._task,
            task_vars=variables,
            templar=self._templar,
            environment=self.task_environment,
            say=self.say,
            match_pattern=functools.partial(self._match_pattern, variables),
            connection_options=self.arguments,
            send=functools.partial(self._send, variables),
            run_on_host=self._run_on_host,
        )
        try:
            result = self._take_step(self._task.args["step"], stage)
        except NoderollError as error:
            result = failure(error)
        return {"changed": False, **result}

    def _take_step(self, step: str, stage: Stage) -> Result:
        if step in _OPENING_STEPS:
            return _OPENING_STEPS[step](stage)
        if step in _HOST_STEPS:
            return _HOST_STEPS[step](stage, sharing.load(self._task.args["run"], stage.lane))
        with sharing.holding(self._task.args["run"], stage.lane) as run:
            slots.dismiss_all_but(run.tally, stage.hosts_in_play if stage.slides else ())
            result = _STEPS[step](stage, run)
            warnings, run.warnings = [*result.get("warnings", ()), *run.warnings], []
        return {**result, "warnings": warnings}

    def _match_pattern(
        self, task_vars: Mapping[str, Any], pattern: str, groups: Mapping[str, list[str]] | None
    ) -> list[str]:
        lookups = self._shared_loader_obj.lookup_loader
        lookup = lookups.get("ansible.builtin.inventory_hostnames", loader=self._loader, templar=self._templar)
        return list(lookup.run([pattern], variables={"groups": groups or task_vars["groups"]}))

    def _run_on_host(self, command: str) -> str:
        try:
            done = self._low_level_execute_command(command, executable="/bin/sh")
        except AnsibleConnectionFailure as error:
            raise NoderollError(f"is unreachable: {one_line(error)}") from None
        except AnsibleError as error:
            raise NoderollError(f"cannot run a command: {one_line(error)}") from None
        if done["rc"]:
            raise NoderollError(f"cannot run a command: {one_line(done['stdout'] + done['stderr'])}")
        return str(done["stdout"])

    def _send(self, task_vars: dict[str, Any], run: Run, step: str, request: dict[str, Any]) -> Result:
        arguments: dict[str, Any] = {
            **self.arguments(),
            **{name: run.given[name] for name in ("kubeconfig", "context") if name in run.given},
            "aws": self.inherited(AWS),
            "step": step,
            "request": request,
        }
        host = run.given.get("api_host", "localhost")
        try:
            result = self.run_here(arguments) if host == "localhost" else self.run_there(arguments, task_vars)
        except AnsibleConnectionFailure as error:
            # As "unreachable" it would stop one host, and the others would go on without this step.
            raise NoderollError(f"Cannot reach {host}, from which the cluster is called: {error}") from None
        if result.get("failed"):
            where = "" if host == "localhost" else f" (on {host}; rolling_node_update_api_python chooses its Python)"
            raise NoderollError(f"{result.get('msg')} {result.get('module_stderr', '')}".strip() + where)
        return result

    def _compute_environment_string(self, raw_environment_out: dict[str, Any] | None = None) -> Any:
        """A play's proxy is there for the nodes' package managers. K8S_AUTH_PROXY names one for the cluster."""
        variables = {} if raw_environment_out is None else raw_environment_out
        super()._compute_environment_string(variables)
        if self._task.args["step"] != "exec":
            for name in [name for name in variables if name.lower() in _PROXY_VARIABLES]:
                del variables[name]
        return self._connection._shell.env_prefix(**variables)
