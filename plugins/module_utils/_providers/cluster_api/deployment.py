"""A MachineDeployment, which grows by its replicas and must shrink by a Machine of our choice.

To lower its replicas shrinks its oldest MachineSet, whichever Machine is annotated or deleted. So the deployment and
its sets are paused, the Machine is deleted, and each is given the number of Machines that it has left. Then
Cluster API has nothing to choose, and whoever finds our pause can finish the work by counting again.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._errors import NoderollError, counted, one_line
from ..._model import groups as model
from ..._model.objects import Json, dig
from ..._service import IsWanted, Withheld
from .groups import ANOTHER_ROLL, MachineGroup, annotating
from .objects import DEPLOYMENT_NAME, PAUSED, SURGE, Deployment, Machine, Object, Scalable, Surge

_DEPLOYMENTS = "machinedeployments"
_SETS = "machinesets"


class DeploymentGroup(MachineGroup):
    def look(self) -> None:
        management = self._management
        item = management.client.get(management.ref(_DEPLOYMENTS, self._namespace, self._own_name))
        if not item:
            raise self._absence()
        labels = f"{DEPLOYMENT_NAME}={self._own_name}"
        self._deployment = Deployment(item)
        self._sets = list(map(Scalable, management.items(_SETS, self._namespace, labels)))
        self._machines = management.machines(self._namespace, labels)

    def describe(self) -> model.Group:
        deployment = self._deployment
        surge = self._surge_of(deployment)
        originals = set(surge.machines)
        return model.Group(
            name=self.name,
            # A shrinking that was cut off will end at this size, and nothing is launched until it has.
            size=min(deployment.replicas, len(self._live)) if self._is_shrinking else deployment.replicas,
            original_size=surge.original,
            machines=[self._portray(each, is_new=each.name not in originals) for each in self._live],
            is_open=bool(deployment.surge or self._protected),
            largest_size=None if self._terms.exceeds_max_size else deployment.autoscaler_limit,
            lost=sorted(originals - {each.name for each in self._live}),
            others=[self._portray(each) for each in self._machines if each.is_being_deleted],
        )

    def warnings(self) -> list[str]:
        if not self._settings.surges or self._deployment.autoscaler_limit is None:
            return []
        return [
            f"The cluster autoscaler sets the replicas of group {self.name} too. A number that it sets during the "
            "roll is kept, and if that is lower, Cluster API chooses the Machine that goes. Stop the autoscaler for "
            "the roll, or set surge=0."
        ]

    def launch_failure(self) -> str:
        messages = (each.condition("ScalingUp").get("message", "") for each in self._sets)
        words = next(filter(None, messages), "")
        return f"Cluster API says: {one_line(words)}" if words else ""

    def open(self) -> None:
        self._finish_shrinking()
        self._require_rollable()
        if self._terms.resizes:
            self._edit(_DEPLOYMENTS, self._deployment, lambda item: self._resized(Deployment(item)))
        self._protect()

    def grow(self, size: int) -> None:
        self._finish_shrinking()
        self._require_rollable()
        limit = self.describe().largest_size
        if limit is not None and size > max(limit, self._deployment.replicas):
            raise NoderollError(
                f"Group {self.name} would need {size} Machines, and its autoscaler's limit is {limit}. "
                f"{model.HOW_TO_GROW}."
            )

        def change(item: Json) -> Json:
            return self._resized(deployment := Deployment(item), max(size, deployment.replicas))

        self._edit(_DEPLOYMENTS, self._deployment, change)

    def retire(self, name: str, is_wanted: IsWanted) -> None:
        machine = next((each for each in self._live if each.name == name), None)
        if machine:
            model.raise_refusal(self.name, next(self._obstacles(), ""))
            if self._has_grown:
                self._pause()
            ref = self._management.ref("machines", self._namespace, name)
            try:
                self._management.client.delete(ref, machine.uid, is_wanted)
            except Withheld:
                self._finish_shrinking()
                raise
            self.look()
        self._finish_shrinking()

    def cancel_unfilled(self) -> None:
        if self._has_grown and self._deployment.replicas > len(self._live):
            self._pause()
        self._finish_shrinking()

    def close(self) -> list[str]:
        self.cancel_unfilled()
        surge = self._deployment.surge
        if surge and surge.owner == self._terms.owner:
            if self._has_grown:
                raise NoderollError(f"Group {self.name} has just got another Machine. Run the same command again.")
            self._edit(_DEPLOYMENTS, self._deployment, lambda _item: annotating({SURGE: None}))
        warnings = super().close()
        if surge and surge.edited:
            warnings.append(model.describe_resizing_by_others(self.name, surge.original))
        return warnings

    # What it is like

    def _surge_of(self, deployment: Deployment) -> Surge:
        """As it would begin, if it has not."""
        size = deployment.replicas
        return deployment.surge or Surge(size, size, [each.name for each in self._live], self._terms.owner)

    @property
    def _has_grown(self) -> bool:
        surge = self._surge_of(self._deployment)
        return surge.owner == self._terms.owner and surge.ours > surge.original

    @property
    def _is_shrinking(self) -> bool:
        return any(self._is_ours(each, PAUSED) for each in (self._deployment, *self._sets))

    def _is_outdated(self, machine: Machine) -> bool:
        """The condition lags behind a change of template, and the template says nothing of `rollout.after`."""
        template = self._deployment.template
        is_of_an_old_set = any(each.name == machine.owner and each.template != template for each in self._sets)
        return is_of_an_old_set or super()._is_outdated(machine)

    def _refusals(self) -> Iterator[str]:
        deployment = self._deployment
        if self._is_protected_by_another_roll or self._surge_of(deployment).owner != self._terms.owner:
            yield ANOTHER_ROLL
        if not self._terms.resizes:
            return
        yield from self._obstacles()
        if not deployment.surge and len(self._live) > deployment.replicas:
            yield (
                f"has {counted(len(self._live), 'Machine')} and wants {deployment.replicas}, "
                "so Cluster API is about to delete one. Wait for that"
            )
        if self._settings.surges and not deployment.condition("Paused"):
            yield "does not report the condition Paused, which a surge needs. Use Cluster API 1.9 or later, or surge=0"
        if self._settings.surges and deployment.is_sized_by(self._cluster()):
            yield (
                "has its replicas set by a ClusterClass, which would undo a surge. Set surge=0, "
                "or let Cluster API roll it with the strategy RollingUpdate"
            )

    def _obstacles(self) -> Iterator[str]:
        """To the deletion of a Machine. They hold for an abort too."""
        deployment = self._deployment
        if deployment.is_being_deleted:
            yield "is being deleted"
        for each in (deployment, *self._sets, *self._live):
            if PAUSED in each.annotations and not self._is_ours(each, PAUSED):
                yield f"is paused. Remove the annotation {PAUSED} from {each.name}"
        for kind, each in (("MachineDeployment", deployment), ("Cluster", self._cluster())):
            if dig(each.item, "spec.paused"):
                yield f"is paused. Set spec.paused to false in the {kind} {each.name}"
        if deployment.rolls_itself and any(map(self._is_outdated, self._live)):
            yield "is rolling by itself. Wait for its end, or set its strategy to OnDelete to leave that to the roll"

    def _cluster(self) -> Object:
        ref = self._management.ref("clusters", self._namespace, self._deployment.cluster)
        return Object(self._management.client.get(ref) or {})

    # Its size

    def _resized(self, deployment: Deployment, replicas: int | None = None) -> Json:
        surge = self._surge_of(deployment)
        if surge.owner != self._terms.owner:
            raise NoderollError(f"Group {self.name} {ANOTHER_ROLL}.")
        size = deployment.replicas if replicas is None else replicas
        stored = replace(surge, ours=size).dump()
        if size == deployment.replicas:
            return {} if stored == deployment.annotations.get(SURGE) else annotating({SURGE: stored})
        return {**annotating({SURGE: stored}), "spec": {"replicas": size}}

    def _pause(self) -> None:
        """The deployment first, or it would scale a set behind our back."""
        self._wait_until_seen()  # Or a condition that is left from the last pause would pass for this one's.
        self._mark(_DEPLOYMENTS, PAUSED, self._deployment)
        self._wait_until_seen()
        for each in self._sets:
            if each.replicas:
                self._mark(_SETS, PAUSED, each)
        self._wait_until_seen()

    def _finish_shrinking(self) -> None:
        if not self._is_shrinking:
            return
        self._pause()
        for each in self._sets:
            self._edit(_SETS, each, self._set_shrunk)
        self._wait_until_seen()
        self._edit(_DEPLOYMENTS, self._deployment, self._deployment_shrunk)
        self.look()

    def _set_shrunk(self, item: Json) -> Json:
        machine_set = Scalable(item)
        patch = self._without(machine_set, PAUSED)
        left = sum(each.owner == machine_set.name for each in self._live)
        return {**patch, "spec": {"replicas": min(left, machine_set.replicas)}} if patch else {}

    def _deployment_shrunk(self, item: Json) -> Json:
        deployment = Deployment(item)
        wanted = sum(each.replicas for each in self._sets)
        patch = self._resized(deployment, max(self._surge_of(deployment).original, min(deployment.replicas, wanted)))
        if self._is_ours(deployment, PAUSED):
            return {**patch, **annotating({**dig(patch, "metadata.annotations", {}), PAUSED: None})}
        return patch

    def _wait_until_seen(self) -> None:
        """The controllers work from a cache. Their status shows that it has each pause and each deletion."""

        def is_seen() -> bool:
            self.look()
            pauses = all(map(_reports_its_pause, (self._deployment, *self._sets)))
            return pauses and all(each.phase.startswith("Delet") for each in self._machines if each.is_being_deleted)

        self._management.wait(is_seen, f"notice the changes to {self.name}")


def _reports_its_pause(target: Object) -> bool:
    return (PAUSED in target.annotations) == (target.condition("Paused").get("status") == "True")
