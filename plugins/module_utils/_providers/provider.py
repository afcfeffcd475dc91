"""What a roll asks of the system that makes its machines."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from .._model.groups import Group


class Provider(Protocol):
    """Each write is safe to repeat, whenever it was cut off. None waits for a machine to start."""

    def machine_id(self, provider_id: str) -> str:
        """Empty for a Node that is not of this cloud."""

    def groups_of(self, provider_ids: Collection[str]) -> list[str]: ...

    def read(self, name: str) -> Group: ...

    def refusal(self, name: str) -> str:
        """Why it cannot be rolled on our terms. It continues a sentence that begins with the group."""

    def launch_failure(self, name: str) -> str:
        """In the cloud's words, if its last launch failed. It raises once they keep failing."""

    def open(self, name: str) -> None:
        """Remember the group as it is, and keep the cloud from ending its machines."""

    def grow(self, name: str, size: int) -> None: ...

    def retire(self, name: str, machine_id: str) -> None:
        """End that machine. The group shrinks, but not below its original size."""

    def cancel_unfilled(self, name: str) -> None:
        """Give up the growth that has no machine yet."""

    def close(self, name: str) -> list[str]:
        """Undo all that `open` and `grow` did, unless it would cost a machine. Return what the operator should know."""
