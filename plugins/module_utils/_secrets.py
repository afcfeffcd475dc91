"""Keeps credentials out of results and progress lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MASK = "********"

_SECRET_KEY = re.compile(r"token$|password|secret|key[-_]data|api_key|access_key|basic_auth", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")


def find_secrets(value: Any, key: str = "") -> Iterator[str]:
    """Yield the credentials in connection options, an inline kubeconfig included."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            # An exec plugin's environment is a list of {name, value}.
            yield from find_secrets(item, str(value.get("name", "") if name == "value" else name))
    elif isinstance(value, list):
        for item in value:
            yield from find_secrets(item, key)
    elif isinstance(value, str) and value.strip():
        yield from [value.strip()] if _SECRET_KEY.search(key) else _URL_PASSWORD.findall(value)


def mask(value: Any, secrets: Iterable[str]) -> Any:
    """Return a copy of a result with each secret blanked in its texts."""
    if isinstance(value, dict):
        return {key: mask(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [mask(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in sorted(secrets, key=len, reverse=True):
            value = value.replace(secret, MASK)
    return value
