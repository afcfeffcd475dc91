"""How large a group should be, whether its new machines have proved themselves, and which of them to give back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from .._model.groups import Group, Machine, instance_of
from .._model.marks import is_out
from .._model.objects import Node
from .._settings.settings import Settings


@dataclass(frozen=True)
class GroupNodes:
    """A group, and those of its machines that are Nodes."""

    group: Group
    nodes: Mapping[str, Node]  # By machine.
    settings: Settings
    uncounted: Mapping[str, Machine] = field(default_factory=dict)  # The group's others, by the name of their Node.

    @classmethod
    def of(cls, group: Group, nodes: Iterable[Node], settings: Settings) -> GroupNodes:
        known = {instance_of(node.provider_id): node for node in nodes if node.provider_id}
        counted = {each.id: known[each.instance] for each in group.machines if each.instance in known}
        uncounted = {known[each.instance].name: each for each in group.others if each.instance in known}
        return cls(group, counted, settings, uncounted)

    @cached_property
    def surge(self) -> int | None:
        """None stands for the batch. An extra member of the control plane would change etcd's quorum."""
        nodes = list(self.nodes.values())
        settings = self.settings
        if any(node.is_control_plane for node in nodes):
            return 0
        size = settings.pool(nodes[0].labels.get(settings.pool_label, "") if nodes else "").surge
        return size.rounded_up(self.group.original_size) if size else None

    @cached_property
    def outdated(self) -> set[str]:
        return {self.nodes[each.id].name for each in self.group.machines if each.is_outdated and each.id in self.nodes}

    @property
    def strangers(self) -> list[str]:
        return [each.id for each in self.group.machines if each.id not in self.nodes]

    @property
    def launches_in_any_zone(self) -> bool:
        """In a mixed group, each stand-in is in the zone of its node."""
        return len(self._zones) > 1 and not self.group.is_mixed

    def reclaimed(self, borrowed: Collection[str]) -> list[Machine]:
        """Of the instances that were `borrowed` and well, those that have died. Their group is not replacing any."""
        return [each for each in self.group.machines if each.instance in borrowed and self._is_dead(each)]

    @property
    def awaited(self) -> list[Machine]:
        """Those that must be well before a node goes. With no other proof of a version, an earlier try at it counts."""
        is_doubtful = not any(map(self._is_proof, self.group.machines))
        return [each for each in self.group.machines if each.is_new or (is_doubtful and not each.is_outdated)]

    @property
    def is_proven(self) -> bool:
        """With replace_all, something may have changed that the provider cannot see."""
        return any(
            self._is_proof(each) and (each.is_new or not self.settings.replace_all) for each in self.group.machines
        )

    def count_out(self, ignoring: Collection[str] = ()) -> int:
        """Each of these keeps a stand-in."""
        return sum(is_out(node) and node.name not in ignoring for node in self.nodes.values())

    def surge_for(self, batch: int) -> int:
        if self.surge is not None:
            return self.surge
        group = self.group
        room = batch if group.largest_size is None else group.largest_size - group.original_size
        return max(1, min(batch, room))  # Without room, growing fails. That is better than draining with no surge.

    def size_for(self, going: Collection[str], remaining: int, batch: int) -> int:
        """`remaining` counts the nodes that this run has yet to roll here, with those that are `going` now."""
        extra = min(self.surge_for(batch), remaining)
        if not extra:
            return self.group.original_size
        return self.group.original_size + self.count_out(going) + (extra if self.is_proven else 1)

    def must_grow(self, size: int, coming: Sequence[str]) -> bool:
        if self.group.is_mixed:
            return not self._covered.issuperset(self.models_for(size, coming))
        return size > self.group.size

    def models_for(self, size: int, coming: Sequence[str]) -> list[str]:
        """The machines that are to have a stand-in like themselves: those of nodes that are out, and then the next."""
        group = self.group
        if not group.is_mixed:
            return []
        machine_of = {node.name: machine for machine, node in self.nodes.items()}
        out = (node.name for node in self.nodes.values() if is_out(node))
        in_line = [machine_of[name] for name in dict.fromkeys([*out, *coming]) if name in machine_of]
        if self.settings.terms.replaces:
            return in_line[: size - group.original_size]
        return [each for each in in_line if each not in self._covered][: max(0, size - group.size)]

    def most_at_once(self, going: Collection[str], batch: int) -> int:
        if not self.settings.terms.replaces:
            return batch
        if self.surge == 0:
            return batch if self.is_proven else 1
        if self.group.is_mixed:
            lacking = {node.name for machine, node in self.nodes.items() if machine not in self._covered}
            return min(self.surge_for(batch), len(list(takewhile(lambda name: name not in lacking, going))))
        return max(0, min(self.surge_for(batch), self.group.extras - self.count_out(going)))

    def spares(self, most_nodes: int, keeping: Collection[str] = ()) -> list[str]:
        """The machines to give back next: all that never joined, and then Nodes, so that the zones end even."""
        group = self.group
        zones = Counter(each.zone for each in group.machines)
        candidates = [each for each in group.machines if each.is_new and not self._is_out(each)]
        if group.is_mixed:
            out = {each.id for each in group.machines if self._is_out(each)}
            candidates = [each for each in candidates if each.stands_in_for and each.stands_in_for not in out]
        chosen: list[str] = []

        def rank(machine: Machine) -> tuple[bool, bool, int, float]:
            node = self.nodes.get(machine.id)
            return not node, not (node and node.ready), zones[machine.zone], node.created if node else 0

        candidates = [each for each in candidates if each.id not in keeping]
        while candidates and len(chosen) < group.extras - self.count_out():
            spare = max(candidates, key=rank)
            if spare.id in self.nodes and sum(each in self.nodes for each in chosen) >= most_nodes:
                break
            candidates.remove(spare)
            zones[spare.zone] -= 1
            chosen.append(spare.id)
        return chosen

    def may_grow_for_a_zone(self, batch: int) -> bool:
        """A launch goes to the emptiest zone, so each of the others may have to catch up, and then win a tie."""
        group = self.group
        most = self.surge_for(batch) + 2 * (len(self._zones) - 1)
        has_room = group.largest_size is None or group.size < group.largest_size
        return has_room and group.size - group.original_size - self.count_out() < most

    @property
    def can_even_out(self) -> bool:
        """By one more machine, which goes to the emptiest zone, and one less in a crowded one."""
        group = self.group
        has_room = self.surge != 0 and (group.largest_size is None or group.size < group.largest_size)
        is_at_rest = len(group.machines) == group.original_size and not self.count_out()
        return has_room and is_at_rest and bool(self.zone_to_relieve)

    @property
    def zone_to_relieve(self) -> str:
        """Only a machine that the roll has launched is the roll's to move."""
        zones_of_the_new = {each.zone for each in self.group.machines if each.is_new}
        return next((zone for zone in self.group.crowded_zones if zone in zones_of_the_new), "")

    @property
    def unevenness(self) -> int:
        return sum(count**2 for count in Counter(each.zone for each in self.group.machines).values())

    @cached_property
    def _covered(self) -> set[str]:
        return {each.stands_in_for for each in self.group.machines}

    def _is_proof(self, machine: Machine) -> bool:
        return not machine.is_outdated and machine.id in self.nodes and self.nodes[machine.id].ready

    @property
    def _zones(self) -> set[str]:
        return {node.zone for node in self.nodes.values()}

    def _is_dead(self, machine: Machine) -> bool:
        """A Node that is merely not Ready may have pods that run on."""
        node = self.nodes.get(machine.id)
        return not node or not (node.ready or machine.is_running)

    def _is_out(self, machine: Machine) -> bool:
        return machine.id in self.nodes and is_out(self.nodes[machine.id])
