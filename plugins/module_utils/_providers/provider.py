"""What a roll asks of a system that makes its machines."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._kube.client import Client
from .._model.groups import Group
from .._model.objects import Node
from .._progress import Progress
from .._service import IsWanted
from .._settings.settings import Settings

_SHORTEST_POLL_SECONDS = 0.25
_LONGEST_POLL_SECONDS = 10


def poll_pause(started: float) -> float:
    """A provider may have no watch, and limit its requests. The longer a wait, the less often it is asked."""
    return min(max(_SHORTEST_POLL_SECONDS, (time.monotonic() - started) / 5), _LONGEST_POLL_SECONDS)


@dataclass(frozen=True)
class Access:
    """What a provider has to hand."""

    client: Client  # Of the cluster that is rolled. A client of a provider's own takes its rules from this.
    settings: Settings
    progress: Progress
    options: Mapping[str, Any]  # The module's, with each provider's connection under its name.


class Provider(ABC):
    """Each write is safe to repeat, whenever it was cut off. None waits for a machine to start or to end."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._terms = access.settings.terms

    @staticmethod
    @abstractmethod
    def owns(node: Node) -> bool:
        """By the Node alone, with no call."""

    @staticmethod
    @abstractmethod
    def owns_group(name: str) -> bool: ...

    @abstractmethod
    def groups_of(self, nodes: Sequence[Node]) -> list[str]:
        """The roll's record keeps these names."""

    @abstractmethod
    def read(self, name: str) -> Group: ...

    @abstractmethod
    def refusal(self, name: str) -> str:
        """Why it cannot be rolled on our terms. It continues a sentence that begins with the group."""

    def warnings(self, name: str) -> list[str]:
        """For the plan."""
        return []

    @abstractmethod
    def launch_failure(self, name: str) -> str:
        """In the provider's words, if its last launch failed. It raises once they keep failing."""

    @abstractmethod
    def open(self, name: str) -> None:
        """Remember the group as it is, and keep the provider from ending its machines."""

    @abstractmethod
    def grow(self, name: str, size: int) -> None: ...

    def grow_for(self, name: str, size: int, models: Sequence[str]) -> None:
        """In a mixed group, each of these machines is to have a stand-in. Any other group is given none."""
        self.grow(name, size)

    @abstractmethod
    def retire(self, name: str, machine_id: str, is_wanted: IsWanted) -> None:
        """Have that machine ended. The group shrinks, but not below its original size.

        It may be one of the group's `others`, or have gone. The proof is that `read` no longer shows it.
        Give `is_wanted` to the write that ends it. Where that raises Withheld, leave the group as it was.
        """

    def how_it_left(self, name: str, instance: str) -> str:
        """If `read` no longer shows the machine, and yet it was not ended. This continues a sentence about it."""
        return ""

    @abstractmethod
    def cancel_unfilled(self, name: str) -> None:
        """Give up the growth that has no machine yet."""

    @abstractmethod
    def close(self, name: str) -> list[str]:
        """Undo all that `open` and `grow` did, unless it would cost a machine. Return what the operator should know."""
