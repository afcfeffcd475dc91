"""What the answer to an eviction means."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from .._kube.errors import ApiError


class Kind(enum.Enum):
    """The values are the reasons that blockers carry."""

    ACCEPTED = "accepted"
    GONE = "gone"
    LEAVING = "namespace_terminating"
    BUDGET = "budget"
    OVERLAP = "overlapping_budgets"
    CONFLICT = "conflict"
    THROTTLED = "throttled"
    DENIED = "denied"
    UNKNOWN = "api_error"  # It may or may not have been carried out.


@dataclass(frozen=True)
class Reply:
    kind: Kind
    text: str = ""
    retry_after: float = 0


def read_refusal(error: ApiError) -> Reply:
    return Reply(_kind(error), error.causes.get("DisruptionBudget") or error.quote, error.retry_after)


def _kind(error: ApiError) -> Kind:
    text = error.text.lower()
    if error.is_from_a_webhook:
        return Kind.DENIED
    if error.is_gone:
        return Kind.GONE
    if error.status == 409:
        return Kind.CONFLICT
    if error.status == 429:
        return Kind.THROTTLED if error.is_throttling else Kind.BUDGET
    if "NamespaceTerminating" in error.causes:
        return Kind.LEAVING
    # These two can be told only by their text.
    if error.status == 403 and "poddisruptionbudget" in text.replace(" ", ""):
        return Kind.BUDGET
    if error.status == 500 and "more than one poddisruptionbudget" in text:
        return Kind.OVERLAP
    return Kind.UNKNOWN if error.is_transient else Kind.DENIED
