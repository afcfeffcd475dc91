"""Which group in the cloud each Node is in, and what that means for the plan."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .._drain.findings import Finding
from .._errors import MissingPackage, NoderollError, listing, one_line
from .._model.groups import Cloud, Group
from .._model.objects import Node
from .._settings.settings import Settings
from .surge import Crew

GROUP = "group"  # The reason of a blocker.


@dataclass(frozen=True)
class GroupPlan:
    nodes: list[str]  # Those to roll.
    size: int
    surge: int | None  # None stands for the batch.
    strangers: list[str]  # Its machines that are no Nodes.


@dataclass(frozen=True)
class Estate:
    crews: Mapping[str, Crew] = field(default_factory=dict)  # By node.
    refusals: Mapping[str, str] = field(default_factory=dict)  # By group.
    warnings: Sequence[str] = ()

    def group_of(self, node: str) -> str:
        return self.crews[node].group.name if node in self.crews else ""

    def surge_of(self, node: str) -> int | None:
        return self.crews[node].surge if node in self.crews else 0

    def is_up_to_date(self, node: str) -> bool:
        return node in self.crews and node not in self.crews[node].outdated

    def blockers(self, nodes: Sequence[Node], settings: Settings) -> Iterator[Finding]:
        for node in nodes if settings.terms.resizes else ():
            if crew := self.crews.get(node.name):
                if why := self.refusals.get(crew.group.name) or _lack_of_room(crew):
                    yield Finding(node.name, "", GROUP, f"is in group {crew.group.name}, which {why}")
            elif settings.terms.replaces or not node.is_control_plane:
                message = "is in no group in the cloud, by its provider ID. If its machine is gone, delete the Node"
                yield Finding(node.name, "", GROUP, message)

    def plans(self, todo: Sequence[str]) -> dict[str, GroupPlan]:
        plans: dict[str, GroupPlan] = {}
        for name in filter(self.crews.__contains__, (*todo, *self.crews)):
            if (crew := self.crews[name]).group.name not in plans:
                nodes = [each for each in todo if self.crews.get(each) is crew]
                plans[crew.group.name] = GroupPlan(nodes, crew.group.original_size, crew.surge, crew.strangers)
        return plans


def covers(surge: int | None, batch: Collection[str], settings: Settings) -> bool:
    """Whether each node that is out has a stand-in. A batch that is replaced never outruns its surge."""
    return surge is None or surge >= (1 if settings.terms.replaces else len(batch))


def survey_estate(cloud: Cloud, nodes: Sequence[Node], wanted: Collection[str], settings: Settings) -> Estate:
    """A roll that only protects groups goes on without those that it cannot."""
    terms = settings.terms
    provider_ids = [node.provider_id for node in nodes if node.name in wanted and cloud.machine_id(node.provider_id)]
    if not provider_ids or not (terms.resizes or terms.protects):
        return Estate()
    try:
        groups = [cloud.read(name) for name in cloud.groups_of(provider_ids)]
        refusals = {group.name: why for group in groups if (why := cloud.refusal(group.name))}
    except NoderollError as error:
        if terms.resizes:
            raise
        cause = f"The package {error} is not installed" if isinstance(error, MissingPackage) else one_line(error)
        return Estate(warnings=[_unprotected("its group", cause)])
    usable = [group for group in groups if terms.resizes or group.name not in refusals]
    crews = [Crew.of(group, nodes, cloud, settings) for group in usable]
    return Estate(
        crews={node.name: crew for crew in crews for node in crew.nodes.values()},
        refusals=refusals,
        warnings=[
            *(_unprotected(f"group {name}", f"That {why}") for name, why in refusals.items() if not terms.resizes),
            *(_strangers(crew.group, crew.strangers) for crew in crews if crew.strangers and terms.resizes),
        ],
    )


def _lack_of_room(crew: Crew) -> str:
    group, surge = crew.group, 1 if crew.surge is None else crew.surge
    if group.largest_size is None or group.original_size + surge <= group.largest_size:
        return ""
    return f"may not grow past {group.largest_size}. Surge by less, or set exceed_max_size=true"


def _unprotected(group: str, cause: str) -> str:
    return (
        f"A node that reboots may be replaced by the health check of {group}, and the roll cannot prevent that. "
        f"{cause}. To go without this warning, set protect_groups=false."
    )


def _strangers(group: Group, machines: Sequence[str]) -> str:
    return f"These machines of group {group.name} never became Nodes, and are left alone: {listing(machines, 50)}."
