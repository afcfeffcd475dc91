"""How an operation reaches the outside system that it works on."""

from __future__ import annotations

import abc
import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Callable, Generic, TypeVar

from ._progress import Progress

# A server that has never answered is more likely a wrong address than an outage.
_FIRST_CONTACT_SECONDS = 30

IsWanted = Callable[[], bool]  # Asked after all waiting, just before a write is sent.


class Withheld(Exception):
    """A write was not sent, because it was no longer wanted when its turn came."""


def always() -> bool:
    return True


class Deadline:
    """The end of one wait."""

    def __init__(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0, self._at - time.monotonic())

    @property
    def has_passed(self) -> bool:
        return not self.left


class Connected(abc.ABC):
    """What each client keeps: whether it may write, whether it has, and how long it goes on trying."""

    def __init__(self) -> None:
        self.has_written = False
        self.is_known_good = False
        self.patience = 0.0  # For how long one request rides out outages, throttling and server errors.
        self.before_write: Callable[[], object] = bool  # It raises to forbid one.
        self._limit: Deadline | None = None

    @abc.abstractmethod
    def close(self) -> None: ...

    @contextlib.contextmanager
    def within(self, deadline: Deadline) -> Iterator[None]:
        """Meanwhile all requests share this deadline."""
        outer = self._limit
        self._limit = deadline
        try:
            yield
        finally:
            self._limit = outer

    def take_rules_from(self, other: Connected) -> None:
        """Try for as long as that client does, and write only while it may."""
        self.patience = other.patience
        self.before_write = other.before_write

    def deadline(self) -> Deadline:
        """For what begins now."""
        return self._limit or Deadline(self.patience)

    def may_retry(self, first_tried_at: float, deadline: Deadline) -> bool:
        is_hopeless = not self.is_known_good and time.monotonic() - first_tried_at > _FIRST_CONTACT_SECONDS
        return not deadline.has_passed and not is_hopeless


C = TypeVar("C", bound=Connected)


@dataclass(frozen=True)
class Service(Generic[C]):
    argument_spec: Mapping[str, Any]
    resolve_options: Callable[[Mapping[str, Any], Mapping[str, str]], dict[str, Any]]  # With the environment.
    connect: Callable[[Mapping[str, Any], Progress], C]
    is_installed: bool  # Whether this Python has the package that it needs.
    defaults_groups: tuple[str, ...]  # The module defaults that choose a connection for it.
