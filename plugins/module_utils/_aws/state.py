"""What a surge keeps in its group's tags, and which of the group's sizes are then ours."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from .._model.stored import dump_stored, load_stored
from .objects import AutoScalingGroup, Sizes

STATE_TAG = "noderoll/surge"
_MEMBERS_TAG = "noderoll/original-"
_IDS_IN_A_TAG = 12  # A value holds 256 characters.
_SHAPE = {
    **dict.fromkeys(("original", "ours", "next"), (int, int, int)),
    "suspended": [str],
    "skew": int,
    "owner": str,
    "edited": bool,
}


@dataclass(frozen=True)
class State:
    """It is one tag, and so changes all at once."""

    original: Sizes  # To end at.
    ours: Sizes  # As we last knew the group.
    next: Sizes  # What the write under way will make of them.
    suspended: tuple[str, ...] = ()  # By us.
    skew: int = 0  # Between the zones, when it was opened.
    owner: str = ""
    edited: bool = False  # Whether someone else has changed a size since.

    @classmethod
    def beginning(cls, group: AutoScalingGroup, owner: str) -> State:
        return cls(group.sizes, group.sizes, group.sizes, skew=group.skew, owner=owner_tag(owner))

    def dump(self) -> str:
        return dump_stored(**vars(self))


def owner_tag(owner: str) -> str:
    """A lock's name may not fit."""
    return owner and hashlib.sha256(owner.encode()).hexdigest()[:8]


def read_state(group: AutoScalingGroup) -> State | None:
    if STATE_TAG not in group.tags:
        return None
    where = f"The tag {STATE_TAG} of group {group.name}"
    way_out = "Set the group's sizes and processes by hand, and delete the tag."
    stored = load_stored(group.tags[STATE_TAG], _SHAPE, where, way_out)
    original, ours, after = (Sizes(*stored[name]) for name in ("original", "ours", "next"))
    kept = _sizes_to_keep(original, ours, after, group.sizes)
    suspended = tuple(stored["suspended"])
    edited = stored["edited"] or kept != original
    return State(kept, group.sizes, group.sizes, suspended, stored["skew"], stored["owner"], edited)


def _sizes_to_keep(original: Sizes, ours: Sizes, after: Sizes, now: Sizes) -> Sizes:
    """One that is neither from before our last write nor from after it is someone else's, and stays."""
    least, desired, most = (
        first if found in known else found for first, found, *known in zip(original, now, ours, after)
    )
    most = max(least, most)
    # A scaler may use the room that our surge made. That must not raise the owner's limit for good.
    return Sizes(least, min(max(least, desired), most), most)


def member_tags(instance_ids: Sequence[str]) -> dict[str, str]:
    starts = range(0, len(instance_ids), _IDS_IN_A_TAG)
    return {
        f"{_MEMBERS_TAG}{number}": " ".join(instance_ids[at : at + _IDS_IN_A_TAG])
        for number, at in enumerate(starts, 1)
    }


def member_keys(group: AutoScalingGroup) -> list[str]:
    return [key for key in group.tags if key.startswith(_MEMBERS_TAG)]


def original_instances(group: AutoScalingGroup) -> list[str]:
    if STATE_TAG not in group.tags:
        return [each.id for each in group.live]
    return sorted(each for key in member_keys(group) for each in group.tags[key].split())
