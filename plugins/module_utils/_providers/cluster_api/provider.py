"""Cluster API as a roll's provider. A group is named KIND/NAMESPACE/NAME."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from ..._errors import NoderollError, listing
from ..._model.groups import EC2_PROVIDER_ID, Group, instance_of
from ..._model.objects import Node
from ..._service import IsWanted
from ..provider import Access, Provider
from .deployment import DeploymentGroup
from .groups import MachineGroup
from .management import ELSEWHERE, Management
from .objects import DEPLOYMENT

_MACHINE = "cluster.x-k8s.io/machine"
_NAMESPACE = "cluster.x-k8s.io/cluster-namespace"
_OWNER_KIND = "cluster.x-k8s.io/owner-kind"
_GROUP_NAME = re.compile(r"[a-z0-9]+/[a-z0-9-]+/[a-z0-9.-]+")


class ClusterApi(Provider):
    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self._management = Management(access)

    @staticmethod
    def owns(node: Node) -> bool:
        """A MachinePool on AWS is an Auto Scaling group, and is rolled as one."""
        if node.annotations.get(_OWNER_KIND) == "MachinePool" and EC2_PROVIDER_ID.fullmatch(node.provider_id):
            return False
        return _MACHINE in node.annotations and _NAMESPACE in node.annotations

    @staticmethod
    def owns_group(name: str) -> bool:
        return bool(_GROUP_NAME.fullmatch(name))

    def groups_of(self, nodes: Sequence[Node]) -> list[str]:
        """By provider ID, because another management cluster may have Machines of the same names."""
        instances = defaultdict(set)
        for node in nodes:
            instances[node.annotations[_NAMESPACE]].add(instance_of(node.provider_id))
        names: set[str] = set()
        for namespace, wanted in instances.items():
            self._management.require_permissions(namespace, self.permissions())
            machines = self._management.machines(namespace)
            names.update(each.group for each in machines if each.instance and each.instance in wanted)
        if not names:
            address = self._management.client.address
            raise NoderollError(
                f"There are no Machines for {listing([node.name for node in nodes], 3)} at {address}. {ELSEWHERE}."
            )
        return sorted(names)

    def permissions(self) -> dict[str, list[str]]:
        """The verbs for each kind, in the namespace of the Machines."""
        needed = {"machines": ["list"], "machinesets": ["list"], "machinedeployments": ["get"]}
        if self._terms.protects:
            needed["machines"].append("patch")
        if self._terms.resizes:
            needed["machines"].append("delete")
            needed["machinesets"].append("patch")
            needed["machinedeployments"].append("patch")
            needed["clusters"] = ["get"]
        return needed

    def read(self, name: str) -> Group:
        return self._group(name).describe()

    def refusal(self, name: str) -> str:
        return self._group(name).refusal()

    def warnings(self, name: str) -> list[str]:
        return self._group(name).warnings()

    def launch_failure(self, name: str) -> str:
        return self._group(name).launch_failure()

    def open(self, name: str) -> None:
        self._group(name).open()

    def grow(self, name: str, size: int) -> None:
        self._group(name).grow(size)

    def retire(self, name: str, machine_id: str, is_wanted: IsWanted) -> None:
        self._group(name).retire(machine_id, is_wanted)

    def cancel_unfilled(self, name: str) -> None:
        self._group(name).cancel_unfilled()

    def close(self, name: str) -> list[str]:
        return self._group(name).close()

    def _group(self, name: str) -> MachineGroup:
        """As it is now."""
        kind = DeploymentGroup if name.startswith(f"{DEPLOYMENT}/") else MachineGroup
        return kind(self._management, name, self._access.settings)
