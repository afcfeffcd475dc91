"""All that a roll knows of a provider: groups of like machines, which can grow, and lose a machine by name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._errors import NoderollError

# A Local Zone's name goes on after its region's: us-west-2-lax-1a.
EC2_PROVIDER_ID = re.compile(r"aws://+(?:(?P<region>[a-z-]+\d+)[a-z0-9-]*/)?(?P<id>i-[0-9a-f]+)")
HOW_TO_GROW = "Surge by less, or set exceed_max_size=true"


def instance_of(provider_id: str) -> str:
    """What a Node and its machine have in common. The provider ID of an EC2 instance has several spellings."""
    return match["id"] if (match := EC2_PROVIDER_ID.fullmatch(provider_id)) else provider_id


def count_extras(machines: int, size: int, original_size: int) -> int:
    """A machine beyond `size` is the provider's to end, not ours."""
    return max(0, min(machines, size) - original_size)


def raise_refusal(group: str, why: str) -> None:
    """If there is one. It continues a sentence that begins with the group."""
    if why:
        raise NoderollError(f"Group {group} {why}.")


def describe_resizing_by_others(group: str, size: object) -> str:
    return f"Someone else resized group {group} meanwhile, so it is left at {size}."


class NoSuchGroup(NoderollError):
    """It was deleted, or the credentials are another account's."""


@dataclass(frozen=True)
class Terms:
    """What is to be done with a group, and what its owner allows."""

    owner: str = ""  # A roll's lock. Only that roll may resize a group that it has opened.
    resizes: bool = True
    replaces: bool = False
    protects: bool = False  # From being replaced for failing a health check.
    exceeds_max_size: bool = True
    allows_managed: bool = False


@dataclass(frozen=True)
class Machine:
    id: str
    zone: str = ""
    is_running: bool = True
    is_outdated: bool = False
    is_new: bool = False  # It came after the group was opened.
    instance: str = ""  # As `instance_of` gives it. Empty until the machine has a provider ID.
    state: str = ""  # In the provider's words, for the operator.
    is_set_aside: bool = False  # It does not count, and yet runs on: nobody has asked for its end.
    stands_in_for: str = ""  # In a mixed group, the machine that this extra one was made like.


@dataclass(frozen=True)
class Group:
    name: str
    size: int  # What the provider is to keep it at.
    original_size: int
    machines: Sequence[Machine]  # Not those on their way out.
    is_open: bool = False
    largest_size: int | None = None
    crowded_zones: Sequence[str] = ()  # Fullest first. Were the group closed, the provider might end a machine there.
    lost: Sequence[str] = ()  # The original machines that have gone.
    others: Sequence[Machine] = ()  # They still exist, but do not count: on their way out, or set aside.
    is_mixed: bool = False  # Its machines differ, so each that is replaced needs a stand-in of its own.
    how_to_grow: str = HOW_TO_GROW  # Past its largest size.

    @property
    def existing(self) -> list[Machine]:
        """A machine has gone once it is not among these."""
        return [*self.machines, *self.others]

    @property
    def extras(self) -> int:
        return count_extras(len(self.machines), self.size, self.original_size)
