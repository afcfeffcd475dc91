"""Finds the settings of a roll among Ansible's variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._errors import InputError
from ...module_utils._roll.matching import Host
from ...module_utils._roll.settings import DEFAULTS, LONG_ONLY, PREFIX
from ...module_utils._values import is_unset
from .._in_process import plain


class Inputs:
    """A value set for the whole play stands. One from the inventory must be the same on every host."""

    def __init__(self, task_vars: Mapping[str, Any], templar: Any, short_names: bool) -> None:
        self._task_vars, self._templar, self._short_names = task_vars, templar, short_names
        self._raw: dict[str, Mapping[str, Any]] = {}

    def agreed(self, hosts: Sequence[str], names: Iterable[str] = DEFAULTS) -> dict[str, Any]:
        """Return the settings that are set. A host without one has no say yet, as it may be no Node."""
        found = {}
        for name in names:
            values = [(host, value) for host, value in self._values(name, hosts) if value is not None]
            _require_same(name, values)
            if values:
                found[name] = values[0][1]
        return found

    def require_everywhere(self, hosts: Sequence[str], given: Mapping[str, Any]) -> None:
        """What was set for some hosts must not be done to others."""
        for name in DEFAULTS:
            _require_same(name, [("other hosts", given.get(name)), *self._values(name, hosts)])

    def own(self, name: str) -> Any:
        """The value for the host that runs this task."""
        variable = self._variable(name, self._task_vars)
        return self._template(variable) if variable else None

    def host(self, name: str) -> Host:
        address, node_name = (self._of_host(name, variable) for variable in ("ansible_host", "kube_node_name"))
        return Host(name, str(address or ""), str(node_name or ""))

    def _values(self, name: str, hosts: Sequence[str]) -> list[tuple[str, Any]]:
        variable = self._variable(name, self._task_vars)
        inherited = self._raw_of(self._task_vars["inventory_hostname"])
        if variable and self._task_vars[variable] != inherited.get(variable):
            values = dict.fromkeys(hosts, self._template(variable))
        else:
            values = {host: self._of_host(host, self._variable(name, self._raw_of(host))) for host in hosts}
        # The command may differ from host to host; whether there is one may not.
        return [(host, True if name == "exec" and value is not None else value) for host, value in values.items()]

    def _variable(self, name: str, variables: Mapping[str, Any]) -> str | None:
        short = (name,) if self._short_names and name not in LONG_ONLY else ()
        return next((each for each in (*short, PREFIX + name) if not is_unset(variables.get(each))), None)

    def _raw_of(self, host: str) -> Mapping[str, Any]:
        if host not in self._raw:
            self._raw[host] = self._task_vars["hostvars"].raw_get(host)
        return self._raw[host]

    def _of_host(self, host: str, variable: str | None) -> Any:
        raw = self._raw_of(host)
        return self._template(variable, {**self._play_variables(), **raw}) if variable and variable in raw else None

    def _play_variables(self) -> Mapping[str, Any]:
        """What the task sees beyond its own host's variables, which an inventory's template may use."""
        own = self._raw_of(self._task_vars["inventory_hostname"])
        return {name: value for name, value in self._task_vars.items() if name not in own}

    def _template(self, variable: str, variables: Mapping[str, Any] | None = None) -> Any:
        variables = variables or self._task_vars
        try:
            value = plain(self._templar.copy_with_new_env(available_variables=variables).template(variables[variable]))
        except AnsibleError as error:
            raise InputError(f"{variable}: {error}") from None
        return None if is_unset(value) else value


def _require_same(name: str, values: Sequence[tuple[str, Any]]) -> None:
    for host, value in values[1:]:
        if str(value) != str(values[0][1]) and value != values[0][1]:
            raise InputError(
                f"{name} is a setting of the whole roll, but on {host} it differs from {values[0][0]}. "
                "Set it once for all, or roll each group by itself with --limit."
            )
