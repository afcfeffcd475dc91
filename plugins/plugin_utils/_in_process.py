"""Runs a module's operation inside the controller, which saves a new Python and its imports for each task."""

from __future__ import annotations

import contextlib
import gc
import io
import itertools
import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from ansible import constants
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import InputError
from ..module_utils._kube.logins import share_logins
from ..module_utils._operation import Operation, Result, execute, failure
from ..module_utils._options import option_names, respell
from ..module_utils._secrets import find_secrets, mask
from ..module_utils._service import Service

# The main process loads this file, before it forks for a task.
share_logins(constants.DEFAULT_LOCAL_TMP)
gc.freeze()  # Or each fork would copy the pages of all that is loaded, just to look for garbage there.
# Ansible does not flush its output, so in a pipe or a log a wait would show nothing until it was over.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)


def plain(value: Any) -> Any:
    """What a real module would be sent: JSON's types, with dates and vaulted values as text."""
    return json.loads(json.dumps(value, default=str))


class InProcessAction(ActionBase):  # type: ignore[misc]
    operation: ClassVar[Operation[Any]]
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        try:
            arguments = respell(self.arguments(), self.operation.argument_spec)
        except InputError as error:
            return failure(error)
        # Under become the kubeconfig is another user's, and another interpreter may have the package that we lack.
        local = self._connection.transport == "local" and not self._connection.become and not self._task.async_val
        if local and self.operation.service.is_installed:
            return self.run_here(arguments)
        return self.run_there(arguments, task_vars or {})

    def arguments(self) -> dict[str, Any]:
        return {**self.inherited(self.operation.service), **self._task.args}

    def inherited(self, service: Service[Any]) -> dict[str, Any]:
        """A play that picks its cluster or account in another collection's module defaults means it for us too."""
        found: dict[str, Any] = {}
        for defaults, group in itertools.product(self._task.module_defaults or (), service.defaults_groups):
            found.update(self._templar.template(defaults.get(group, {})))
        names = option_names(service.argument_spec)
        return {name: value for name, value in found.items() if name in names}

    def run_here(self, arguments: Mapping[str, Any]) -> Result:
        arguments = plain(arguments)
        with _environment(self.task_environment()):
            validated = ArgumentSpecValidator(self.operation.argument_spec, **self.operation.constraints).validate(
                arguments
            )
            if validated.error_messages:
                return {"failed": True, "msg": mask(validated.errors.msg, set(find_secrets(arguments)))}
            return execute(
                self.operation, validated.validated_parameters, self._task.check_mode, self._task.diff, self.say
            )

    def run_there(self, arguments: Mapping[str, Any], task_vars: dict[str, Any]) -> Result:
        wrap_async = bool(self._task.async_val) and not self._connection.has_native_async
        try:
            result: Result = self._execute_module(
                module_args=dict(arguments), task_vars=task_vars, wrap_async=wrap_async
            )
        finally:
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def task_environment(self) -> dict[str, str]:
        variables: dict[str, Any] = {}
        self._compute_environment_string(variables)
        return {str(name): str(value) for name, value in variables.items()}

    def say(self, text: str) -> None:
        if not self._task.no_log:
            Display().display(text)


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """The items of a loop share one process."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
