"""Auto Scaling groups as a roll's cloud. A group's name has its region in front."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, Callable

from .._aws import api, rules
from .._aws.client import Client
from .._aws.connection import resolve_options
from .._aws.state import original_instances
from .._aws.surge import Surge
from .._model.groups import Group, Machine, Terms
from .._progress import Progress

# A Local Zone's name goes on after its region's: us-west-2-lax-1a.
_PROVIDER_ID = re.compile(r"aws://+(?:(?P<region>[a-z-]+\d+)[a-z0-9-]*/)?(?P<id>i-[0-9a-f]+)")


class AutoScaling:
    def __init__(
        self,
        params: Mapping[str, Any],
        progress: Progress,
        terms: Terms,
        patience: float,
        before_write: Callable[[], object],
    ) -> None:
        self._params = params
        self._progress = progress
        self._terms = terms
        self._patience = patience
        self._before_write = before_write
        self._clients: dict[str, Client] = {}
        self._surges: dict[str, Surge] = {}

    def machine_id(self, provider_id: str) -> str:
        return match["id"] if (match := _PROVIDER_ID.fullmatch(provider_id)) else ""

    def groups_of(self, provider_ids: Collection[str]) -> list[str]:
        by_region = defaultdict(list)
        for match in filter(None, map(_PROVIDER_ID.fullmatch, provider_ids)):
            by_region[match["region"] or self._client("").region].append(match["id"])
        homes = {region: api.groups_of(self._client(region), ids) for region, ids in by_region.items()}
        return sorted({f"{region}/{name}" for region in homes for name in homes[region].values()})

    def read(self, name: str) -> Group:
        surge = self._surge(name)
        group = surge.group
        state = surge.state
        new = set(surge.new_instances)
        return Group(
            name=name,
            size=group.sizes.desired,
            original_size=state.original.desired,
            machines=[
                Machine(each.id, each.zone, each.is_in_service, each.is_outdated, each.id in new) for each in group.live
            ],
            is_open=surge.is_open,
            largest_size=None if self._terms.exceeds_max_size else state.original.max,
            crowded_zone=rules.crowded_zone(group, state),
            lost=[each for each in original_instances(group) if not group.holds(each)],
        )

    def refusal(self, name: str) -> str:
        return self._surge(name).refusal()

    def launch_failure(self, name: str) -> str:
        return self._surge(name).launch_failure()

    def open(self, name: str) -> None:
        self._surge(name).open()

    def grow(self, name: str, size: int) -> None:
        self._surge(name).grow(size)

    def retire(self, name: str, machine_id: str) -> None:
        surge = self._surge(name)
        surge.require_rollable()
        surge.retire(machine_id)

    def cancel_unfilled(self, name: str) -> None:
        self._surge(name).cancel_unfilled()

    def close(self, name: str) -> list[str]:
        surge = self._surge(name)
        hazards = rules.hazards(surge.group, surge.state)
        (region, _slash, own_name) = name.partition("/")
        return surge.close(keeping=hazards) + [
            f"Group {name} keeps {process} suspended, because {why}, and AWS would terminate a node undrained. "
            f"When that is mended: aws autoscaling resume-processes --region {region} "
            f"--auto-scaling-group-name {shlex.quote(own_name)} --scaling-processes {process}"
            for process, why in hazards.items()
        ]

    def _client(self, region: str) -> Client:
        if region not in self._clients:
            options = {**resolve_options(self._params, os.environ), **({"region": region} if region else {})}
            self._clients[region] = client = Client(options, self._progress)
            client.patience = self._patience
            client.before_write = self._before_write
        return self._clients[region]

    def _surge(self, name: str) -> Surge:
        """As the group is now."""
        region, _slash, own_name = name.partition("/")
        client = self._client(region)
        if name in self._surges:
            self._surges[name].look()
        else:
            self._surges[name] = Surge(client, own_name, self._terms)
        return self._surges[name]
