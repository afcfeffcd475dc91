"""Turns messages into text and back, with their types. As one text they pass Ansible's templating and masking whole."""

from __future__ import annotations

import enum
import json
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

_PACKAGE = __name__.rpartition(".")[0]
_PLAIN = {str, int, float, bool, type(None)}


def encode(message: object) -> str:
    return json.dumps(_flatten(message))


def decode(text: str) -> Any:
    return json.loads(text, object_hook=_restore)


def _flatten(value: Any) -> Any:
    """Each JSON object has one key, which names its type."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    name = f"{kind.__module__.removeprefix(_PACKAGE)}:{kind.__name__}"
    if isinstance(value, enum.Enum):
        return {name: [value.value]}
    if is_dataclass(value):
        return {name: [_flatten(getattr(value, each.name)) for each in fields(value)]}
    if isinstance(value, Mapping):
        return {"dict": [[key, _flatten(item)] for key, item in value.items()]}
    if isinstance(value, list):
        return list(map(_flatten, value))
    if isinstance(value, tuple):
        return {"tuple" if kind is tuple else name: list(map(_flatten, value))}
    return value


def _restore(tagged: dict[str, list[Any]]) -> Any:
    ((name, parts),) = tagged.items()
    if name in ("dict", "tuple"):
        return dict(parts) if name == "dict" else tuple(parts)
    module, _colon, kind = name.partition(":")
    return getattr(sys.modules[_PACKAGE + module], kind)(*parts)
