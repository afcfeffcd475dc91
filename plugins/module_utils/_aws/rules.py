"""Which groups can be rolled, and what AWS would do to one by itself."""

from __future__ import annotations

from .._errors import counted, listing
from .._model.groups import Terms
from .objects import AutoScalingGroup
from .state import STATE_TAG, State, member_tags, owner_tag

REBALANCE = "AZRebalance"
LAUNCH = "Launch"
HEALTH = ("HealthCheck", "ReplaceUnhealthy")
_NEEDED = (LAUNCH, "Terminate", "AddToLoadBalancer")
_MANAGED_TAG = "eks:nodegroup-name"
_MOST_TAGS = 50


def refusal(group: AutoScalingGroup, state: State | None, terms: Terms, is_refreshing: bool) -> str:
    """It continues a sentence that begins with the group."""
    if group.is_being_deleted:
        return "is being deleted"
    if state and state.owner != owner_tag(terms.owner):
        way_out = "Finish or abort that roll" if state.owner else "End it with state=absent"
        return f"is in the surge of {'another roll' if state.owner else 'an asg_surge task'}. {way_out}"
    if is_refreshing:
        return "has an instance refresh under way. Wait for its end, or cancel it"
    theirs = [name for name in _NEEDED if name in group.suspended and not (state and name in state.suspended)]
    if theirs and terms.resizes:
        return f"has {listing(theirs)} suspended. Resume that first"
    return "" if state else _refusal_to_open(group, terms)


def _refusal_to_open(group: AutoScalingGroup, terms: Terms) -> str:
    ids = [each.id for each in group.live]
    users_tags = (key for key in group.tags if not key.startswith("aws:"))  # AWS does not count its own.
    tags = len({*users_tags, *member_tags(ids), STATE_TAG})
    if _MANAGED_TAG in group.tags and not terms.allows_managed:
        return (
            "belongs to an EKS managed node group, which may undo the changes to it. "
            "To roll it all the same, set allow_managed_groups=true"
        )
    if tags > _MOST_TAGS:
        return (
            f"would need {tags} tags with those that remember its instances, and AWS allows {_MOST_TAGS}. "
            "Remove some, or split the group"
        )
    if terms.resizes and group.has_weights:
        return "counts its capacity by weight, not by instance. Use an instance refresh"
    if terms.replaces and group.has_warm_pool:
        return "has a warm pool, whose instances may be outdated too. Delete the pool for the roll"
    if terms.resizes and len(ids) > group.sizes.desired:
        return (
            f"has {counted(len(ids), 'instance')} and wants {group.sizes.desired}, so AWS is about to terminate one. "
            "Wait for that"
        )
    return ""


def crowded_zones(group: AutoScalingGroup, state: State) -> list[str]:
    """Only if we made the zones uneven. AZRebalance would terminate an instance in one as soon as it is resumed."""
    if REBALANCE not in state.suspended or group.skew <= max(1, state.skew):
        return []
    fewest = min(group.by_zone.values())
    return [zone for zone, count in group.by_zone.most_common() if count > fewest + 1]


def hazards(group: AutoScalingGroup, state: State) -> dict[str, str]:
    """By process, why to resume it would cost an instance that nobody has drained."""
    found = {}
    if crowded_zones(group, state):
        counts = ", ".join(f"{count} in {zone}" for zone, count in sorted(group.by_zone.items()))
        found[REBALANCE] = f"its zones are uneven ({counts})"
    if "ReplaceUnhealthy" in state.suspended and (unhealthy := [each.id for each in group.live if not each.is_healthy]):
        found["ReplaceUnhealthy"] = f"AWS holds {listing(unhealthy)} to be unhealthy"
    return found
