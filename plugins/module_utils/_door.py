"""How an operation reaches the outside system that it works on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable, Generic, Protocol, TypeVar

from ._progress import Progress


class Connected(Protocol):
    has_written: bool

    def close(self) -> None: ...


C = TypeVar("C", bound=Connected)


@dataclass(frozen=True)
class Door(Generic[C]):
    argument_spec: Mapping[str, Any]
    resolve_options: Callable[[Mapping[str, Any], Mapping[str, str]], dict[str, Any]]  # With the environment.
    connect: Callable[[Mapping[str, Any], Progress], C]
    is_installed: bool  # Whether this Python has the package that it needs.
    defaults_groups: tuple[str, ...]  # The module defaults that choose a connection for it.
