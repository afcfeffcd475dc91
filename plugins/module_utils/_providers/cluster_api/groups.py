"""Machines that have one owner, such as a control plane. They can be protected, and only a deployment can grow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Callable

from ..._errors import NoderollError
from ..._kube.parallel import for_each
from ..._model import groups as model
from ..._model.objects import Json
from ..._service import IsWanted
from ..._settings.settings import Settings
from .management import ELSEWHERE, Management
from .objects import DEPLOYMENT_NAME, SKIP_REMEDIATION, Machine, Object

ANOTHER_ROLL = "is in use by another roll. Finish or abort that roll"
_OURS = "noderoll:"


class MachineGroup:
    """As it was at the last look."""

    def __init__(self, management: Management, name: str, settings: Settings) -> None:
        self.name = name
        self._kind, self._namespace, self._own_name = name.split("/")
        self._management = management
        self._settings = settings
        self._terms = settings.terms
        self._signature = _OURS + settings.terms.owner
        self.look()

    def look(self) -> None:
        others = self._management.machines(self._namespace, f"!{DEPLOYMENT_NAME}")
        self._machines = [each for each in others if each.group == self.name]
        if not self._machines:
            raise self._absence()

    def describe(self) -> model.Group:
        size = len(self._live)
        return model.Group(
            name=self.name,
            size=size,
            original_size=size,
            machines=[self._portray(each) for each in self._live],
            is_open=bool(self._protected),
            others=[self._portray(each) for each in self._machines if each.is_being_deleted],
        )

    def refusal(self) -> str:
        return next(self._refusals(), "")

    def warnings(self) -> list[str]:
        return []

    def launch_failure(self) -> str:
        return ""

    def open(self) -> None:
        self._require_rollable()
        self._protect()

    def grow(self, size: int) -> None:
        raise NoderollError(f"Group {self.name} is not a MachineDeployment, and cannot grow. Set surge=0.")

    def retire(self, name: str, is_wanted: IsWanted) -> None:
        raise NoderollError(
            f"Group {self.name} is not a MachineDeployment, so its Machine {name} was not deleted. Leave its nodes out."
        )

    def cancel_unfilled(self) -> None:
        """It never grew."""

    def close(self) -> list[str]:
        for_each(partial(self._unmark, "machines", SKIP_REMEDIATION), self._protected)
        return []

    @property
    def _live(self) -> list[Machine]:
        return [each for each in self._machines if not each.is_being_deleted]

    @property
    def _protected(self) -> list[Machine]:
        return [each for each in self._machines if self._is_ours(each, SKIP_REMEDIATION)]

    def _is_outdated(self, machine: Machine) -> bool:
        return machine.condition("UpToDate").get("status") == "False"

    def _portray(self, machine: Machine, is_new: bool = False) -> model.Machine:
        return model.Machine(
            id=machine.name,
            zone=machine.zone,
            is_running=machine.is_running,
            is_outdated=self._is_outdated(machine),
            is_new=is_new,
            instance=machine.instance,
            state=machine.phase,
        )

    def _refusals(self) -> Iterator[str]:
        if self._is_protected_by_another_roll:
            yield ANOTHER_ROLL
        is_control_plane = any(each.is_control_plane for each in self._machines)
        if is_control_plane and self._terms.replaces:
            yield (
                "is a control plane that rolls itself. Have it do so with `clusterctl alpha rollout restart`, "
                "and leave it out with -e 'selector=!node-role.kubernetes.io/control-plane'"
            )
        if not is_control_plane and self._terms.resizes:
            yield "is not a MachineDeployment, and so cannot be resized. Leave its nodes out with a selector"

    @property
    def _is_protected_by_another_roll(self) -> bool:
        """That roll would take the protection away while we need it."""
        values = {each.annotations.get(SKIP_REMEDIATION, "") for each in self._machines}
        return any(value.startswith(_OURS) for value in values - {self._signature})

    def _require_rollable(self) -> None:
        model.raise_refusal(self.name, self.refusal())

    def _protect(self) -> None:
        """A MachineHealthCheck would take a node that reboots for a broken one."""
        if self._terms.protects:
            for_each(partial(self._mark, "machines", SKIP_REMEDIATION), self._live)

    def _is_ours(self, target: Object, key: str) -> bool:
        return target.annotations.get(key) == self._signature

    def _mark(self, plural: str, key: str, target: Object) -> None:
        """Unless someone else has."""

        def change(item: Json) -> Json:
            return {} if key in Object(item).annotations else annotating({key: self._signature})

        self._edit(plural, target, change)

    def _unmark(self, plural: str, key: str, target: Object) -> None:
        self._edit(plural, target, lambda item: self._without(Object(item), key))

    def _without(self, target: Object, key: str) -> Json:
        return annotating({key: None}) if self._is_ours(target, key) else {}

    def _edit(self, plural: str, target: Object, change: Callable[[Json], Json]) -> None:
        ref = self._management.ref(plural, self._namespace, target.name)
        self._management.client.edit(ref, change, seen=target.item)

    def _absence(self) -> NoderollError:
        """An abort forgets a group that has gone, and must not do so because it asked the wrong cluster."""
        address = self._management.client.address
        if self._management.machines(self._namespace):
            return model.NoSuchGroup(f"There is no group {self.name} at {address}.")
        return NoderollError(f"There are no Machines in {self._namespace} at {address}. {ELSEWHERE}.")


def annotating(annotations: Mapping[str, str | None]) -> Json:
    return {"metadata": {"annotations": dict(annotations)}}
