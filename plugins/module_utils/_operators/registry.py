"""The operators that a roll knows."""

from __future__ import annotations

from collections.abc import Iterable

from .._model.objects import Pod
from .cnpg import CNPG
from .eck import ECK
from .kubevirt import KUBEVIRT
from .longhorn import LONGHORN
from .operator import Operator, Refusal
from .rook import ROOK
from .strimzi import STRIMZI
from .zalando import ZALANDO

OPERATORS = {each.name: each for each in (ROOK, LONGHORN, CNPG, ZALANDO, STRIMZI, ECK, KUBEVIRT)}


def operator_of(pod: Pod, among: Iterable[str] = OPERATORS) -> Operator | None:
    return next((OPERATORS[name] for name in among if OPERATORS[name].pods.matches(pod.labels)), None)


def is_budget_lifted(pod: Pod, among: Iterable[str]) -> bool:
    """Whether its budget may have no room by design, and its operator is known to make some."""
    operator = operator_of(pod, among)
    return bool(operator and operator.lifts_budget)


def meaning_of(reply: str) -> Refusal | None:
    known = (pair for operator in OPERATORS.values() for pair in operator.refusals.items())
    return next((refusal for words, refusal in known if words in reply), None)
