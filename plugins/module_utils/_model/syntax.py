"""Kubernetes' rules for names, labels, taints and times."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from .._errors import InputError, suggestion
from .._values import parse_list

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_PART = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"
_LONGEST_NAME = 63
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def _is_dns_name(text: str) -> bool:
    return len(text) <= 253 and all(_DNS_PART.fullmatch(part) for part in text.split("."))


def parse_node_names(value: Any) -> list[str]:
    """Node names are always lower case, whatever the host calls itself."""
    names = list(dict.fromkeys(str(name).strip().lower() for name in parse_list(value)))
    for name in names:
        if not _is_dns_name(name):
            raise InputError(f"{name!r} cannot be a Node's name. `kubectl get nodes` lists them.")
    return names


def parse_dns_label(value: Any) -> str:
    text = parse_text(value).strip()
    if len(text) > _LONGEST_NAME or not _DNS_PART.fullmatch(text):
        raise InputError(f"{text!r} is not a valid name. Use at most 63 lower-case letters, digits or '-'.")
    return text


def parse_timestamp(text: str) -> float:
    whole, _dot, fraction = text.removesuffix("Z").partition(".")
    return datetime.fromisoformat(whole).replace(tzinfo=timezone.utc).timestamp() + float(f"0.{fraction}")


def format_timestamp(seconds: float, timespec: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec=timespec).replace("+00:00", "Z")


def parse_key(value: Any) -> str:
    key = str(value)
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name) or (slash and not _is_dns_name(prefix)):
        raise InputError(
            f"{key!r} is not a valid key. Use {_NAME_RULE}, after an optional prefix such as example.com/."
        )
    return key


def parse_text(value: Any) -> str:
    """Undo what YAML does to an unquoted value, where that is certain."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        raise InputError(f"{value!r} was read as a number, which can lose digits (1.30 becomes 1.3). Put it in quotes.")
    if value is None or isinstance(value, (Mapping, list)):
        raise InputError(f"{value!r} is not text. Put the value in quotes; '' is the empty one.")
    return str(value)


def parse_label_value(value: Any) -> str:
    text = parse_text(value)
    if len(text) > _LONGEST_NAME:
        raise InputError(f"it has {len(text)} characters, and a label's value may have {_LONGEST_NAME}. Shorten it.")
    if text and not _NAME.fullmatch(text):
        raise InputError(f"{text!r} is not a valid value. Use {_NAME_RULE}.")
    return text


def parse_pairs(value: Any) -> dict[str, Any]:
    """Read a mapping, `k=v,k2=v2` or a list of such items. A bare key has the value None."""
    if isinstance(value, Mapping):
        return {parse_key(key): item for key, item in value.items()}
    parts = (str(item).partition("=") for item in parse_list(value))
    return {parse_key(key.strip()): text.strip() if equals else None for key, equals, text in parts}


@dataclass(frozen=True)
class Taint:
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


def parse_taint(value: Any) -> Taint:
    """Read `key=value:Effect` or a mapping. The effect is empty when it is not given."""
    if not isinstance(value, Mapping):
        pair, _colon, effect = str(value).strip().partition(":")
        value = dict(zip(("key", "value"), pair.split("=", 1)), effect=effect)
    if unknown := sorted(map(str, value.keys() - {"key", "value", "effect"})):
        raise InputError(f"a taint has no field {unknown[0]!r}. Use key, value and effect.")
    typed = str(value.get("effect") or "")
    effect = next((each for each in _EFFECTS if each.lower() == typed.lower()), "")
    if typed and not effect:
        raise InputError(f"{typed!r} is not one of {', '.join(_EFFECTS)}.{suggestion(typed, _EFFECTS)}")
    text = value.get("value")
    return Taint(parse_key(value.get("key", "")), "" if text is None else parse_label_value(text), effect)
