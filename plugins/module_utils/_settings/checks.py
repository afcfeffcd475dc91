"""The user's own health checks: a JMESPath test on objects of any kind."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._errors import InputError, reading, suggestion
from .._model.objects import Json, dig
from .._model.selectors import Selector, parse_selector
from .._model.syntax import parse_dns_label, parse_text
from .expression import Expression

_KEYS = ("api_version", "kind", "namespace", "name", "selector", "test", "checked_at")
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+")
_OBJECT_NAME = re.compile(r"[^\s,=!\\]+")


class Judged(NamedTuple):
    name: str
    problem: str
    checked_at: str


@dataclass(frozen=True)
class Check:
    api_version: str
    kind: str
    namespace: str
    name: str
    selector: Selector
    test: Expression
    checked_at: str = ""  # The path of a field that changes with each new status.

    def judge(self, item: Json) -> Judged:
        """The problem quotes nothing, since the object may be a Secret."""
        metadata = item["metadata"]
        name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        try:
            passes = self.test.holds_for(item)
        except InputError:
            passes = False
        problem = "" if passes else f"{self.kind} {name} fails the test {self.test}"
        return Judged(f"{self.kind} {name}", problem, str(dig(item, self.checked_at)))

    def problems(self, verdicts: Sequence[Judged]) -> list[str]:
        if not verdicts:
            return [f"there is no {' '.join(filter(None, (self.kind, self.name, str(self.selector))))} to test"]
        return [each.problem for each in verdicts if each.problem]


def parse_checks(value: Any) -> tuple[Check, ...]:
    checks = []
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        with reading(f"check {number}"):
            checks.append(_parse_check(item))
    return tuple(checks)


def _parse_check(item: Any) -> Check:
    if not isinstance(item, Mapping) or not item.get("kind") or not item.get("test"):
        raise InputError(
            "it must be a mapping with a kind and a test. Give health_checks in a file, as -e @checks.yml."
        )
    for key in item:
        if key not in _KEYS:
            raise InputError(f"it has no key {key!r}.{suggestion(str(key), _KEYS)}")
    api_version = parse_text(item.get("api_version") or "v1")
    name = parse_text(item.get("name") or "")
    if not _API_VERSION.fullmatch(api_version):
        raise InputError(f"{api_version!r} is not an api_version. Write it as v1 or apps/v1.")
    if name and not _OBJECT_NAME.fullmatch(name):
        raise InputError(f"{name!r} is not the name of one object. For several, use a selector.")
    namespace = parse_dns_label(item["namespace"]) if item.get("namespace") else ""
    return Check(
        api_version,
        parse_text(item["kind"]),
        namespace,
        name,
        parse_selector(item.get("selector")),
        Expression(item["test"]),
        parse_text(item.get("checked_at") or "").strip(),
    )
