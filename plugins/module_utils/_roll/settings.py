"""The settings of a roll, checked and typed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._drain import options as drain
from .._errors import InputError, reading, suggestion
from .._kube.selectors import Selector, parse_selector
from .._kube.syntax import parse_label_value, parse_pairs
from .._values import Size, option_names, parse_bool, parse_list, parse_ramp, parse_timeout
from .node_filter import NodeFilter

PREFIX = "rolling_node_update_"

# Each input of the role, with its default. None means unset.
DEFAULTS: dict[str, Any] = {
    "batch": "1",
    "target": "all",
    "selector": None,
    "node_filter": None,
    "remediation": None,
    "exec": None,
    "exec_timeout": "1h",
    "roll_id": None,
    "success_label": None,
    "fail_label": None,
    "drain_timeout": "15m",
    "health_timeout": "15m",
    "drain_options": None,
    "delete_emptydir_data": False,
    "force": False,
    "allow_all_at_once": False,
    "kubeconfig": None,
    "context": None,
    "api_host": None,
    "api_python": "python3",
    "api_become": False,
}
# The playbook takes the others without the prefix too.
LONG_ONLY = {"exec_timeout", "allow_all_at_once", "api_host", "api_python", "api_become"}


@dataclass(frozen=True)
class Label:
    key: str
    value: str

    def is_in(self, labels: Mapping[str, str]) -> bool:
        return labels.get(self.key) == self.value

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


@dataclass(frozen=True)
class Settings:
    roll_id: str
    batch: tuple[Size, ...]
    selector: Selector
    node_filter: NodeFilter | None
    success_label: Label
    fail_label: Label
    drain: drain.DrainOptions
    health_timeout: float
    exec_timeout: float
    allow_all_at_once: bool
    api_become: bool
    is_rehearsal: bool


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """`given` holds the inputs that are set, by their short names. `roll_id` is always one of them."""

    def read(name: str, parse: Callable[[Any], Any], fallback: Any = None) -> Any:
        value = given.get(name, DEFAULTS[name])
        with reading(name):
            return fallback if value is None else parse(value)

    roll_id = read("roll_id", lambda value: parse_label_value(value.strip() if isinstance(value, str) else value))
    success_label = read("success_label", _parse_label, Label("noderoll/done", roll_id))
    fail_label = read("fail_label", _parse_label, Label("noderoll/failed", roll_id))
    if success_label == fail_label:
        raise InputError(f"success_label and fail_label are both {fail_label}. Make them differ.")
    drain_defaults = {
        "keep_one": True,
        "timeout": f"{read('drain_timeout', parse_timeout):f}",
        "force": read("force", parse_bool),
        "delete_emptydir_data": read("delete_emptydir_data", parse_bool),
    }
    with reading("drain_options"):
        drain_options = _parse_drain_options(given.get("drain_options", {}), drain_defaults)
    return Settings(
        roll_id=roll_id,
        batch=read("batch", parse_ramp),
        selector=read("selector", parse_selector, Selector()),
        node_filter=read("node_filter", NodeFilter),
        success_label=success_label,
        fail_label=fail_label,
        drain=drain_options,
        health_timeout=read("health_timeout", parse_timeout),
        exec_timeout=read("exec_timeout", parse_timeout),
        allow_all_at_once=read("allow_all_at_once", parse_bool),
        api_become=read("api_become", parse_bool),
        is_rehearsal=not parse_list(given.get("remediation")) and "exec" not in given,
    )


def _parse_label(value: Any) -> Label:
    pairs = list(parse_pairs(value).items())
    if len(pairs) != 1 or pairs[0][1] is None:
        raise InputError(f"{value!r} is not one label. Write it as key=value.")
    return Label(pairs[0][0], parse_label_value(pairs[0][1]))


def _parse_drain_options(value: Any, defaults: Mapping[str, Any]) -> drain.DrainOptions:
    if not isinstance(value, Mapping):
        raise InputError("""it must be a mapping. On the command line: -e '{"drain_options": {"handover": true}}'""")
    # Not name, state or wait: with those, a node that is not empty could be remediated.
    known = option_names(drain.ARGUMENT_SPEC)
    for key in value:
        if key not in known:
            raise InputError(f"a roll's drain has no option {key!r}.{suggestion(str(key), known)}")
    given = {key: item for key, item in value.items() if item is not None}
    validated = ArgumentSpecValidator(drain.ARGUMENT_SPEC).validate({**defaults, **given})
    if validated.error_messages:
        raise InputError(validated.error_messages[0])
    return drain.parse_options(validated.validated_parameters)
