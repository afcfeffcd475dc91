"""Runs one step of the rolling_node_update role."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Callable

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._aws.client import AWS
from ..module_utils._errors import NoderollError, one_line
from ..module_utils._messages import Answer, Envelope
from ..module_utils._operation import Result, failure
from ..module_utils._settings.declared import FOR_ABORT, FOR_STATUS
from ..module_utils._wire import decode, encode
from ..modules._roll_step import OPERATION
from ..plugin_utils._engine.decide import STEPS
from ..plugin_utils._engine.job import Job
from ..plugin_utils._in_process import InProcessAction, plain
from ..plugin_utils._role import (
    batch_steps,
    configuring,
    examining,
    host_steps,
    inspection,
    observing,
    own_play,
    planning,
    probing,
    upgrading,
)
from ..plugin_utils._role.process import end_workers_on_hang_up
from ..plugin_utils._role.task_context import TaskContext

_STEPS: dict[str, Callable[[TaskContext], Result]] = {
    # Before the roll.
    "heed_tags": own_play.heed_tags,
    "enlist": own_play.enlist,
    "configure": functools.partial(configuring.configure, from_playbook=False),
    "configure_playbook": functools.partial(configuring.configure, from_playbook=True),
    "plan": planning.plan,
    "probe": probing.probe,
    "prepare_upgrade": upgrading.prepare,
    "take_snapshot": upgrading.take_snapshot,
    "brief": planning.brief,
    # For a batch. The engine decides these, and three of them need more from the role.
    **dict.fromkeys(STEPS, batch_steps.take_step),
    "open": batch_steps.open_roll,
    "drain": batch_steps.drain,
    "close": batch_steps.close_roll,
    # For the hosts of a batch that start their remediation together.
    "confirm": host_steps.confirm,
    # For each host.
    "examine": examining.examine,
    "upgrade": upgrading.upgrade,
    "exec": host_steps.execute,
    "record": host_steps.record,
    "record_hook": host_steps.record_hook,
    # For roll_status and roll_abort. A broken remediation, say, must not stand in their way.
    "configure_location": functools.partial(configuring.configure, from_playbook=True, names=FOR_ABORT),
    "configure_status": functools.partial(configuring.configure, from_playbook=True, names=FOR_STATUS),
    "status": inspection.status,
    "abort": inspection.abort,
}
# Who tells the observers of a step that ends the playbook.
_REFUSALS: dict[str, Callable[[TaskContext, NoderollError], None]] = {
    "configure": functools.partial(observing.tell_of_bad_settings, from_playbook=False),
    "configure_playbook": functools.partial(observing.tell_of_bad_settings, from_playbook=True),
    **dict.fromkeys(("plan", "brief", "open"), observing.tell_of_error),
}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")

end_workers_on_hang_up()  # The main process loads this plugin.


class ActionModule(InProcessAction):
    operation = OPERATION

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        variables = task_vars or {}
        warnings: list[str] = []
        context = TaskContext(
            task=self._task,
            task_vars=variables,
            templar=self._templar,
            environment=self._whole_environment,
            say=self.say,
            warn=warnings.append,
            match_pattern=functools.partial(self._match_pattern, variables),
            connection_options=self.arguments,
            send=functools.partial(self._send, variables),
            run_on_host=self._run_on_host,
            run_module=functools.partial(self._run_module, variables),
            upload=self._upload,
        )
        step = self._task.args["step"]
        try:
            result = _STEPS[step](context)
            if step == "abort":
                observing.tell_of_abort(context)
        except NoderollError as error:
            result = failure(error)
            if step in _REFUSALS:
                _REFUSALS[step](context, error)
        return {"changed": False, **result, "warnings": [*result.get("warnings", ()), *warnings]}

    def _match_pattern(
        self, task_vars: Mapping[str, Any], pattern: str, groups: Mapping[str, list[str]] | None
    ) -> list[str]:
        lookups = self._shared_loader_obj.lookup_loader
        lookup = lookups.get("ansible.builtin.inventory_hostnames", loader=self._loader, templar=self._templar)
        return list(lookup.run([pattern], variables={"groups": groups or task_vars["groups"]}))

    def _run_on_host(self, command: str) -> str:
        with self._on_the_host("run a command"):
            done = self._low_level_execute_command(command, executable="/bin/sh")
        if done["rc"]:
            raise NoderollError(f"cannot run a command: {one_line(done['stdout'] + done['stderr'])}")
        return str(done["stdout"])

    def _run_module(self, task_vars: dict[str, Any], name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        with self._on_the_host("run a module"):
            reply = self._execute_module(name, dict(arguments), task_vars=task_vars)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if reply.get("failed"):
            raise NoderollError(f"cannot run a module: {one_line(reply.get('module_stderr') or reply.get('msg'))}")
        return dict(plain(reply))

    def _upload(self, file: Path) -> str:
        with self._on_the_host(f"take the file {file.name}"):
            shell = self._connection._shell
            path = str(shell.join_path(shell.tmpdir or self._make_tmp_path(), file.name))
            self._transfer_file(str(file), path)
        return path

    @contextlib.contextmanager
    def _on_the_host(self, action: str) -> Iterator[None]:
        """Each error continues a sentence that begins with the host."""
        try:
            yield
        except AnsibleConnectionFailure as error:
            raise NoderollError(f"is unreachable: {one_line(error)}") from None
        except AnsibleError as error:
            raise NoderollError(f"cannot {action}: {one_line(error)}") from None

    def _send(self, task_vars: dict[str, Any], job: Job, envelope: Envelope) -> Answer:
        arguments: dict[str, Any] = {
            **self.arguments(),
            **{name: job.given[name] for name in ("kubeconfig", "context") if name in job.given},
            "aws": self.inherited(AWS),
            "envelope": encode(envelope),
        }
        host = job.api_host
        try:
            result = self.run_here(arguments) if host == "localhost" else self.run_there(arguments, task_vars)
        except AnsibleConnectionFailure as error:
            # As "unreachable" it would stop one host, and the others would go on without this step.
            raise NoderollError(
                f"Cannot reach {host}, from which the cluster is called: {one_line(error)}. "
                "Mend the connection to it, or choose another rolling_node_update_api_host."
            ) from None
        if result.get("failed"):
            where = "" if host == "localhost" else f" (on {host}; rolling_node_update_api_python chooses its Python)"
            raise NoderollError(f"{result.get('msg')} {result.get('module_stderr', '')}".strip() + where)
        answer: Answer = decode(result["answer"])
        return answer

    def _whole_environment(self) -> dict[str, str]:
        variables: dict[str, Any] = {}
        super()._compute_environment_string(variables)
        return {str(name): str(value) for name, value in variables.items()}

    def _compute_environment_string(self, raw_environment_out: dict[str, Any] | None = None) -> Any:
        """A play's proxy is there for the nodes' package managers. K8S_AUTH_PROXY names one for the cluster."""
        variables = {} if raw_environment_out is None else raw_environment_out
        whole = self._whole_environment()
        variables.update({name: value for name, value in whole.items() if name.lower() not in _PROXY_VARIABLES})
        return self._connection._shell.env_prefix(**variables)
