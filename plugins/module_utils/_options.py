"""Reads options by an argument spec, with the parsers that the role's settings use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._errors import InputError, reading, suggestion
from ._values import is_unset, parse_bool, parse_choice


def option_names(argument_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Each option under its name and its aliases."""
    return {each: option for name, option in argument_spec.items() for each in (name, *option.get("aliases", ()))}


def respell(given: Mapping[str, Any], argument_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Ready them for Ansible's validation, which takes choices in one letter case and suggests no name."""
    known, options = option_names(argument_spec), {}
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
