"""How an operation reaches the outside system that it works on."""

from __future__ import annotations

import abc
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable, Generic, TypeVar

from ._progress import Progress

# A server that has never answered is more likely a wrong address than an outage.
_FIRST_CONTACT_SECONDS = 30


class Connected(abc.ABC):
    """What each client keeps: whether it has changed anything, and how long it may go on trying."""

    def __init__(self) -> None:
        self.has_written = self.is_known_good = False
        self._deadline = 0.0

    @abc.abstractmethod
    def close(self) -> None: ...

    def allow(self, seconds: float) -> None:
        """Set the deadline of waits, and up to which outages, throttling and server errors are ridden out."""
        self._deadline = time.monotonic() + seconds

    @property
    def time_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def may_retry(self, first_tried_at: float) -> bool:
        is_hopeless = not self.is_known_good and time.monotonic() - first_tried_at > _FIRST_CONTACT_SECONDS
        return bool(self.time_left) and not is_hopeless


C = TypeVar("C", bound=Connected)


@dataclass(frozen=True)
class Door(Generic[C]):
    argument_spec: Mapping[str, Any]
    resolve_options: Callable[[Mapping[str, Any], Mapping[str, str]], dict[str, Any]]  # With the environment.
    connect: Callable[[Mapping[str, Any], Progress], C]
    is_installed: bool  # Whether this Python has the package that it needs.
    defaults_groups: tuple[str, ...]  # The module defaults that choose a connection for it.
