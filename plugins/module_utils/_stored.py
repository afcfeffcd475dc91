"""The envelope of every value that noderoll stores in a cluster."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ._errors import NoderollError

FORMAT = 1


def dump_stored(**fields: Any) -> str:
    return json.dumps({"format": FORMAT, **fields}, separators=(",", ":"))


def load_stored(text: str, shape: Mapping[str, type], where: str, way_out: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if isinstance(value, dict) and isinstance(value.get("format"), int):
        if value["format"] > FORMAT:
            raise NoderollError(f"{where} has format {value['format']}, from a newer noderoll. Upgrade this one.")
        if all(isinstance(value.get(key), kind) for key, kind in shape.items()):
            return value
    raise NoderollError(f"{where} cannot be read. {way_out}")
