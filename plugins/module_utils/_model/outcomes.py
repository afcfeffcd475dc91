"""The five ways in which a node's remediation can end, and how tasks and `exec` choose one."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._errors import InputError
from .._values import parse_choice, parse_list, parse_whole_number


class Outcome(str, enum.Enum):
    SUCCESS = "success"
    FAIL_RETURN = "fail_return"
    FAIL_HOLD = "fail_hold"
    RETRY_RETURN = "retry_return"
    RETRY_HOLD = "retry_hold"

    @property
    def holds(self) -> bool:
        return self in (Outcome.FAIL_HOLD, Outcome.RETRY_HOLD)

    @property
    def retries(self) -> bool:
        return self in (Outcome.RETRY_RETURN, Outcome.RETRY_HOLD)


# A success after which the node is not to come back: it was powered off or deleted on purpose.
RETIRED = "retired"
FAILURES = [outcome.value for outcome in Outcome if outcome is not Outcome.SUCCESS]
CHOICES = [Outcome.SUCCESS.value, *FAILURES, RETIRED]
EXIT_CODES = {0: "success", 10: "fail_return", 11: "fail_hold", 20: "retry_return", 21: "retry_hold"}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str = ""
    retired: bool = False

    @classmethod
    def of(cls, choice: str, reason: str) -> Verdict:
        if choice == RETIRED:
            return cls(Outcome.SUCCESS, "It was retired by its remediation.", retired=True)
        return cls(Outcome(choice), reason if choice in FAILURES else "")

    def but(self, more: str, outcome: Outcome | None = None) -> Verdict:
        return replace(self, outcome=outcome or self.outcome, reason=f"{self.reason}\n{more}".strip())


def parse_exit_codes(value: Any) -> dict[int, str]:
    """Read a mapping, or `0=success,3=retry_hold`."""
    pairs = (
        value.items() if isinstance(value, Mapping) else (str(item).partition("=")[::2] for item in parse_list(value))
    )
    codes = {parse_whole_number(code, 0, 255): parse_choice(choice, CHOICES) for code, choice in pairs}
    if set(codes.values()) <= set(FAILURES):
        raise InputError("it replaces the whole mapping, and no code in it means success. Add 0=success.")
    return codes


def judge_tasks(chosen: str, error: str, on_failure: Outcome) -> Verdict:
    """`chosen` is the fact that the tasks may have set, and `error` is why they did not run to their end."""
    try:
        choice = parse_choice(chosen or Outcome.SUCCESS.value, CHOICES)
    except InputError as cause:
        return Verdict(on_failure, f"Its tasks chose an unknown outcome: {cause}")
    if choice in FAILURES:
        return Verdict.of(choice, f"Its tasks chose {choice}. {error}".strip())
    return Verdict(on_failure, error) if error else Verdict.of(choice, "")


def judge_exec(status: int | None, what_happened: str, codes: Mapping[int, str], on_failure: Outcome) -> Verdict:
    """`status` is None for a command that was ended, whatever it then exited with."""
    if status is None or status not in codes:
        return Verdict(on_failure, what_happened)
    return Verdict.of(codes[status], what_happened)
