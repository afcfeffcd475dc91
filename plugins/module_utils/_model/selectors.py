"""Label selectors: read as kubectl takes them, and matched as the API server does."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from .._values import LONGEST_EXPRESSION, require_short
from .syntax import parse_key, parse_label_value

_KEY = r"(?P<key>[^\s!=<>(),]+)"
_FORMS = [
    re.compile(rf"(?P<operator>!?)\s*{_KEY}"),
    re.compile(rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<values>[^\s=(),]*)"),
    re.compile(rf"{_KEY}\s*(?P<operator>[<>])\s*(?P<values>[0-9]+)"),
    re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[^()]*)\)"),
]
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")
_OPERATORS = {
    "": "Exists",
    "!": "DoesNotExist",
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}
_TEXT = {
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        if value is None or not value.isdecimal():
            return False
        return int(value) > int(self.values[0]) if self.operator == "Gt" else int(value) < int(self.values[0])

    def __str__(self) -> str:
        return _TEXT[self.operator].format(key=self.key, values=",".join(self.values))


@dataclass(frozen=True)
class Selector:
    """With no requirements, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def from_api(cls, selector: Mapping[str, Any]) -> Selector:
        labels = (Requirement(key, "In", (value,)) for key, value in selector.get("matchLabels", {}).items())
        expressions = (
            Requirement(each["key"], each["operator"], tuple(each.get("values", ())))
            for each in selector.get("matchExpressions", ())
        )
        return cls((*labels, *expressions))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def union(selectors: Sequence[Selector]) -> Selector:
    """One that matches whatever any of them does, and perhaps more."""
    if len(selectors) == 1:
        return selectors[0]
    choices = [{each.key: each.values for each in one.requirements if each.operator == "In"} for one in selectors]
    shared = [key for key in choices[0] if all(key in each for each in choices)][:1]
    return Selector(
        tuple(
            Requirement(key, "In", tuple(sorted({value for each in choices for value in each[key]}))) for key in shared
        )
    )


def parse_selector(value: Any) -> Selector:
    """Read kubectl's syntax, a mapping of labels, or a list of either, all of which must match."""
    if isinstance(value, list):
        return Selector(tuple(each for item in value for each in parse_selector(item).requirements))
    if isinstance(value, Mapping):
        if value.keys() & {"matchLabels", "matchExpressions"}:
            raise InputError("give the labels themselves, or text such as 'pool in (a,b)', without matchLabels.")
        return Selector.from_api({"matchLabels": {parse_key(key): parse_label_value(value[key]) for key in value}})
    text = "" if value is None else str(value).strip()
    require_short(text, LONGEST_EXPRESSION)
    return Selector(tuple(map(_parse_requirement, _COMMA_OUTSIDE_BRACKETS.split(text))) if text else ())


def _parse_requirement(text: str) -> Requirement:
    match = next(filter(None, (form.fullmatch(text.strip()) for form in _FORMS)), None)
    if not match:
        raise InputError(
            f"{text.strip()!r} is not a label requirement. Use pool=web, pool!=db, 'pool in (a,b)' or !spot."
        )
    values = match["values"].split(",") if "values" in match.groupdict() else []
    return Requirement(
        parse_key(match["key"]),
        _OPERATORS[match["operator"]],
        tuple(parse_label_value(value.strip()) for value in values),
    )
