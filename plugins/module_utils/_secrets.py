"""Keeps credentials out of what is shown or stored.

Only prose is masked, as it is written. Names and other data never are: a password may well be part of a node's name.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

MASK = "********"
# To blank a shorter secret within other words would spoil the text, and give the secret away.
SHORTEST_DISTINCT = 6

_SECRET_KEY = re.compile(r"token$|password|secret|key[-_]data|api_key|access_key|basic_auth", re.IGNORECASE)
_OPTION = re.compile(r"--[\w-]+")
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")


def find_secrets(value: Any, key: str = "") -> Iterator[str]:
    """Yield the credentials in connection options or a kubeconfig."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            # An exec plugin's environment is a list of {name, value}.
            yield from find_secrets(item, str(value.get("name", "") if name == "value" else name))
    elif isinstance(value, list):
        for before, item in zip(["", *value], value):
            yield from find_secrets(item, key)
            # Among a plugin's arguments: `--client-secret=VALUE`, or `--client-secret VALUE`.
            option, equals, given = str(item).partition("=")
            if _OPTION.fullmatch(option) and equals:
                yield from find_secrets(given, option)
            elif _OPTION.fullmatch(str(before)) and not option.startswith("-"):
                yield from find_secrets(item, before)
    elif isinstance(value, str) and value.strip():
        if _SECRET_KEY.search(key):
            yield value.strip()
        for password in _URL_PASSWORD.findall(value):
            yield from {password, unquote(password)}


def mask(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_DISTINCT:
            text = text.replace(secret, MASK)
        else:
            text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", MASK, text)
    return text
