"""Reads options by an argument spec, with the parsers that the role's settings use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ._drain import options as drain
from ._errors import InputError, reading, suggestion
from ._settings.settings import Settings, parse_settings
from ._values import is_unset, parse_bool, parse_choice


def option_names(argument_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Each option under its name and its aliases."""
    return {each: option for name, option in argument_spec.items() for each in (name, *option.get("aliases", ()))}


def respell(given: Mapping[str, Any], argument_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Ready them for Ansible's validation, which takes choices in one letter case and suggests no name."""
    known = option_names(argument_spec)
    options = {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"there is no option {name!r}.{suggestion(str(name), known)}")
        with reading(name):
            options[name] = _respelt(value, known[name])
    return options


def _respelt(value: Any, option: Mapping[str, Any]) -> Any:
    if is_unset(value):
        return value
    if "choices" in option:
        return parse_choice(value, option["choices"])
    if option["type"] == "bool":
        return parse_bool(value)
    if "options" in option and isinstance(value, list):
        return [_respelt(item, option) for item in value]
    return respell(value, option["options"]) if "options" in option and isinstance(value, Mapping) else value


def read_settings(given: Mapping[str, Any]) -> Settings:
    """All of a roll's, with `drain_options` read as k8s_node_drain would read them."""
    settings = parse_settings(given)
    with reading("drain_options"):
        return replace(settings, drain=_read_drain_options(given.get("drain_options", {}), settings.drain))


def _read_drain_options(value: Any, base: drain.DrainOptions) -> drain.DrainOptions:
    if not isinstance(value, Mapping):
        raise InputError("""it must be a mapping. On the command line: -e '{"drain_options": {"handover": true}}'""")
    defaults = {name: getattr(base, name) for name in ("keep_one", "force", "delete_emptydir_data")}
    # Not name, state or wait: with those, a node that is not empty could be remediated.
    given = {key: item for key, item in respell(value, drain.ARGUMENT_SPEC).items() if not is_unset(item)}
    validated = ArgumentSpecValidator(drain.ARGUMENT_SPEC).validate(
        {**defaults, "timeout": f"{base.timeout:f}", **given}
    )
    if validated.error_messages:
        raise InputError(validated.error_messages[0])
    return drain.parse_options(validated.validated_parameters)
