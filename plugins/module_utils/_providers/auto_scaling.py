"""Auto Scaling groups as a roll's provider. A group's name has its region in front."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from .._aws import api, rules
from .._aws.client import Client, warn_of_forks
from .._aws.connection import resolve_options
from .._aws.objects import Instance
from .._aws.state import original_instances
from .._aws.surge import Surge
from .._model.groups import EC2_PROVIDER_ID, Group, Machine
from .._model.objects import Node
from .._service import IsWanted
from .provider import Access, Provider

_GROUP_NAME = re.compile(r"[a-z-]+\d+/.+")


class AutoScaling(Provider):
    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self._clients: dict[str, Client] = {}
        self._surges: dict[str, Surge] = {}

    @staticmethod
    def owns(node: Node) -> bool:
        return bool(EC2_PROVIDER_ID.fullmatch(node.provider_id))

    @staticmethod
    def owns_group(name: str) -> bool:
        return bool(_GROUP_NAME.fullmatch(name))

    def groups_of(self, nodes: Sequence[Node]) -> list[str]:
        warn_of_forks(self._access.progress)
        by_region = defaultdict(list)
        for match in filter(None, (EC2_PROVIDER_ID.fullmatch(node.provider_id) for node in nodes)):
            by_region[match["region"] or self._client("").region].append(match["id"])
        homes = {region: api.groups_of(self._client(region), ids) for region, ids in by_region.items()}
        return sorted({f"{region}/{name}" for region in homes for name in homes[region].values()})

    def read(self, name: str) -> Group:
        surge = self._surge(name)
        group = surge.group
        state = surge.state
        new = set(surge.new_instances)
        machines = {each: _machine(each, is_new=each.id in new) for each in group.instances if not each.has_left}
        return Group(
            name=name,
            size=group.sizes.desired,
            original_size=state.original.desired,
            machines=[machine for each, machine in machines.items() if each.is_live],
            is_open=surge.is_open,
            largest_size=None if self._terms.exceeds_max_size else state.original.max,
            crowded_zones=rules.crowded_zones(group, state),
            lost=[each for each in original_instances(group) if not group.holds(each)],
            others=[machine for each, machine in machines.items() if not each.is_live],
        )

    def refusal(self, name: str) -> str:
        return self._surge(name).refusal()

    def launch_failure(self, name: str) -> str:
        return self._surge(name).launch_failure()

    def open(self, name: str) -> None:
        self._surge(name).open()

    def grow(self, name: str, size: int) -> None:
        self._surge(name).grow(size)

    def retire(self, name: str, machine_id: str, is_wanted: IsWanted) -> None:
        surge = self._surge(name)
        surge.require_rollable()
        surge.retire(machine_id, is_wanted)

    def how_it_left(self, name: str, instance: str) -> str:
        region, _slash, own_name = name.partition("/")
        if not re.fullmatch("i-[0-9a-f]+", instance):  # Another provider's.
            return ""
        return api.GroupApi(self._client(region), own_name).how_it_left(instance)

    def cancel_unfilled(self, name: str) -> None:
        self._surge(name).cancel_unfilled()

    def close(self, name: str) -> list[str]:
        surge = self._surge(name)
        hazards = rules.hazards(surge.group, surge.state)
        region, _slash, own_name = name.partition("/")
        return surge.close(keeping=hazards) + [
            f"Group {name} keeps {process} suspended, because {why}, and AWS would terminate a node undrained. "
            f"When that is mended: aws autoscaling resume-processes --region {region} "
            f"--auto-scaling-group-name {shlex.quote(own_name)} --scaling-processes {process}"
            for process, why in hazards.items()
        ]

    def _client(self, region: str) -> Client:
        if region not in self._clients:
            access = self._access
            options = resolve_options(access.options["aws"] or {}, os.environ)
            if region:
                options["region"] = region
            self._clients[region] = Client(options, access.progress)
            self._clients[region].take_rules_from(access.client)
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


def _machine(instance: Instance, is_new: bool) -> Machine:
    return Machine(
        id=instance.id,
        zone=instance.zone,
        is_running=instance.is_in_service,
        is_outdated=instance.is_outdated,
        is_new=is_new,
        instance=instance.id,
        state=instance.state,
        is_set_aside=not instance.is_live and not instance.is_terminating,
    )
