"""The envelope of every value that noderoll stores in a cluster."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from .._errors import NoderollError

FORMAT = 1
_LARGEST_NUMBER = 2**53

Migration = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Added:
    """The shape of a key that an earlier release did not write. It needs no new format."""

    shape: Any
    default: Any


def dump_stored(**fields: Any) -> str:
    return json.dumps({"format": FORMAT, **fields}, separators=(",", ":"))


def load_stored(
    text: str, shape: Mapping[str, Any], where: str, way_out: str, migrations: Mapping[int, Migration] | None = None
) -> dict[str, Any]:
    """Anyone may have edited it, so it must have the shape all the way down. See `_fits` for how to write one.

    Where a format changes the meaning of a key, `migrations` has the step to it, under the number of the one before.
    """
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict) or not _fits(value.get("format"), int):
        raise NoderollError(f"{where} cannot be read. {way_out}")
    if value["format"] > FORMAT:
        raise NoderollError(f"{where} has format {value['format']}, from a newer noderoll. Upgrade this one.")
    written_in = value["format"]
    for number, migrate in sorted((migrations or {}).items()):
        if number >= written_in:
            value = migrate(value)
    value = {**value, **_with_known_keys(value, shape)}
    for key in shape:
        if key not in value or not _fits(value[key], shape[key]):
            raise NoderollError(f"{where} cannot be read, because of its field {key}. {way_out}")
    return value


def _with_known_keys(value: Any, shape: Any) -> Any:
    """At any depth: with the defaults of keys that its writer did not know, and without those that we do not."""
    if isinstance(shape, Added):
        return _with_known_keys(value, shape.shape)
    if isinstance(shape, list) and isinstance(value, list):
        return [_with_known_keys(each, shape[0]) for each in value]
    if not (isinstance(shape, Mapping) and isinstance(value, dict)):
        return value
    fields = dict.fromkeys(value, shape[str]) if str in shape else shape
    defaults = {key: copy.deepcopy(each.default) for key, each in fields.items() if isinstance(each, Added)}
    return {**defaults, **{key: _with_known_keys(value[key], fields[key]) for key in fields if key in value}}


def _fits(value: Any, shape: Any) -> bool:
    """A shape is a type, a value, a set of shapes to choose from, `[each]`, `(first, second)`, `{str: each}`,
    `{"key": its_shape}`, or a function that tests a text."""
    if isinstance(shape, Added):
        return _fits(value, shape.shape)
    if shape is int:
        return isinstance(value, int) and not isinstance(value, bool) and 0 <= value < _LARGEST_NUMBER
    if isinstance(shape, type):
        return isinstance(value, shape)
    if isinstance(shape, set):
        return any(_fits(value, each) for each in shape)
    if isinstance(shape, (list, tuple)):
        if not isinstance(value, list):
            return False
        shapes = shape * len(value) if isinstance(shape, list) else shape
        return len(shapes) == len(value) and all(map(_fits, value, shapes))
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return False
        fields = dict.fromkeys(value, shape[str]) if str in shape else shape
        return value.keys() == fields.keys() and all(_fits(value[key], fields[key]) for key in fields)
    return isinstance(value, str) and bool(shape(value)) if callable(shape) else bool(value == shape)
