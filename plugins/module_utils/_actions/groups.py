"""Readies a node group before its nodes go out, and puts it back as it was after the last."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._errors import NoderollError, counted, listing
from .._kube.resources import NODES
from .._messages import GroupReply, PrepareGroups, RestoreGroup, TerminateSpares, UndoGroup
from .._model import marks
from .._model.groups import Group, NoSuchGroup, instance_of
from .._model.objects import Json, Node
from .._model.phases import Phase
from .._plan.surge import GroupNodes
from .._service import Withheld, always
from .cluster import Cluster
from .newcomers import wait_for_new_nodes
from .terminate import explain_lingering, terminate_spares, wait_until_gone
from .zones import spares_with_no_ties, suit_the_stand_ins


def prepare_groups(cluster: Cluster, request: PrepareGroups) -> GroupReply:
    if pause := cluster.reason_to_pause():
        return GroupReply(pause=pause)
    names = list(request.remaining)
    cluster.records.add(groups=names)
    for name in names:
        cluster.providers.of(name).open(name)
    if not cluster.settings.terms.resizes:
        return GroupReply(most=len(request.going))
    if wait_for_new_nodes(cluster, names):
        return GroupReply(has_changed=True)
    if notes := _end_reclaimed(cluster, names):
        return GroupReply(has_changed=True, notes=notes)

    groups = dict(zip(names, _read(cluster, names)))
    sizes = {
        name: each.size_for(request.going, request.remaining[name], request.batch) for name, each in groups.items()
    }
    coming = [*request.going, *request.later]
    if grown := {name: size for name, size in sizes.items() if groups[name].must_grow(size, coming)}:
        for name, size in grown.items():
            cluster.providers.of(name).grow_for(name, size, groups[name].models_for(size, coming))
        wait_for_new_nodes(cluster, list(grown))
        return GroupReply(
            has_changed=True, notes=[f"Group {name} has grown to {size}." for name, size in grown.items()]
        )

    if cluster.settings.pacing.approval == "surge":
        approved = cluster.records.require().approved
        if new := [name for name, each in groups.items() if each.surge != 0 and name not in approved]:
            cluster.records.add(approved=new)
            return GroupReply(
                pause=f"The new nodes of {listing(new)} are well. The next run approves, and drains the old."
            )
    first = groups[names[0]]
    return suit_the_stand_ins(cluster, first, request, first.most_at_once(request.going, request.batch))


def restore_group(cluster: Cluster, request: RestoreGroup) -> GroupReply:
    """Give back what was borrowed, even out the zones, and then close it."""
    name = request.name
    if not cluster.settings.terms.resizes:
        return _close(cluster, *_read(cluster, [name]))
    wait_for_new_nodes(cluster, [name])
    if notes := _end_reclaimed(cluster, [name]):
        return GroupReply(has_changed=True, notes=notes)
    (members,) = _read(cluster, [name])
    spares, obstacles = spares_with_no_ties(cluster, members, request.most_spares)
    if obstacles:
        return GroupReply(warnings=obstacles)
    has_improved = request.unevenness is None or members.unevenness < request.unevenness
    if not spares and not (members.can_even_out and has_improved):
        return _close(cluster, members)
    if pause := cluster.reason_to_pause():
        return GroupReply(pause=pause)
    if spares:
        return _choose_spares(cluster, members, spares)
    cluster.providers.of(name).grow(name, members.group.size + 1)
    note = f"Group {name} has too many machines in {members.zone_to_relieve}, so one moves."
    return GroupReply(has_changed=True, unevenness=members.unevenness, notes=[note])


def undo_group(cluster: Cluster, request: UndoGroup) -> GroupReply:
    name = request.name
    try:
        lost = cluster.providers.read(name).lost
    except NoSuchGroup as error:
        _forget(cluster, name)
        return GroupReply(is_closed=True, notes=[f"{error} The roll forgets it."])
    notes = _end_reclaimed(cluster, [name])
    cluster.providers.of(name).cancel_unfilled(name)
    while True:
        (members,) = _read(cluster, [name])
        machines, obstacles = spares_with_no_ties(cluster, members, 1)
        if not machines:
            break
        chosen = _choose_spares(cluster, members, machines)
        notes += chosen.notes
        for node in chosen.spares:
            cluster.nodes.edit(node, partial(cluster.nodes.in_phase, phase=Phase.SPARE))
            if errors := terminate_spares(cluster, TerminateSpares(name, chosen.spares, {}), is_gated=False).errors:
                raise NoderollError(errors[node])
            notes.append(f"Group {name} no longer needs {node}: terminated.")
        cluster.providers.of(name).cancel_unfilled(name)
    if members.strangers:
        notes.append(
            f"These machines of group {name} have not joined the cluster, and stay: {listing(members.strangers, 50)}"
        )
    closing = _close(cluster, members)
    notes += [*obstacles, *closing.notes, *closing.warnings]
    if not closing.is_closed and not obstacles:
        notes.append(f"To restore group {name}, abort again and release its nodes.")
    if lost:
        notes.append(f"These machines of group {name} are gone for good: {listing(lost, 50)}")
    return GroupReply(is_closed=closing.is_closed, notes=notes)


def _choose_spares(cluster: Cluster, members: GroupNodes, machines: Sequence[str]) -> GroupReply:
    """Those that never became Nodes need no drain, and are ended here."""
    name = members.group.name
    ended = []
    for machine in machines:
        if machine not in members.nodes:
            # One that has joined since may have pods by now, and is left for the next look.
            with contextlib.suppress(Withheld):
                cluster.providers.of(name).retire(name, machine, partial(_is_still_a_stranger, cluster, name, machine))
                ended.append(machine)
    _see_out(cluster, members.group, ended)
    nodes = (members.nodes[each] for each in machines if each in members.nodes)
    return GroupReply(
        has_changed=bool(ended) or not members.nodes.keys() & machines,
        spares={node.name: node.provider_id for node in nodes},
        notes=[f"Group {name} no longer needs {listing(ended)}: terminated."] if ended else [],
    )


def _is_still_a_stranger(cluster: Cluster, name: str, machine: str) -> bool:
    return not cluster.last_look(lambda: _node_of(cluster, cluster.providers.read(name), machine))


def _end_reclaimed(cluster: Cluster, names: Sequence[str]) -> list[str]:
    """With its health check suspended, a group goes on counting a Spot instance that has been taken back."""
    borrowed = cluster.records.require().borrowed
    notes = []
    for members in _read(cluster, names) if borrowed else ():
        group = members.group
        if dead := [each.id for each in members.reclaimed(borrowed)]:
            for machine in dead:
                cluster.providers.of(group.name).retire(group.name, machine, always)
            _see_out(cluster, group, dead)
            notes.append(f"Group {group.name} has lost {listing(dead)}, which the roll had borrowed.")
    return notes


def _see_out(cluster: Cluster, group: Group, machines: Sequence[str]) -> None:
    """Of those that were ended with no drain. One may have become a Node at the last moment, or have left one."""
    if lingering := wait_until_gone(cluster, [group.name] if machines else [], lambda each: each.id in machines):
        raise NoderollError(" ".join(explain_lingering(cluster, each) for each in lingering))
    for machine in machines:
        if item := _node_of(cluster, group, machine):
            cluster.client.delete(NODES.named(item["metadata"]["name"]), item["metadata"]["uid"])


def _close(cluster: Cluster, members: GroupNodes) -> GroupReply:
    group = members.group
    if group.is_open and members.count_out():
        return GroupReply(notes=[f"Group {group.name} is not restored while a node of it is out."])
    retiring = set(map(instance_of, cluster.records.require().retiring.values()))
    if group.is_open and (ending := [each.id for each in group.existing if each.instance in retiring]):
        return GroupReply(
            notes=[f"Group {group.name} is not restored until these machines have gone: {listing(ending)}."]
        )
    if group.is_open and group.extras:
        return GroupReply(notes=[f"Group {group.name} still has {counted(group.extras, 'extra machine')}."])
    for node in members.nodes.values():
        if marks.phase_of(node) is Phase.JOINED:
            cluster.nodes.edit(node.name, _unprotected)
    warnings = cluster.providers.of(group.name).close(group.name)
    _forget(cluster, group.name)
    note = f"Group {group.name} is restored, at its size of {group.original_size}."
    return GroupReply(is_closed=True, notes=[note], warnings=warnings)


def _forget(cluster: Cluster, name: str) -> None:
    cluster.records.update(lambda record: replace(record, groups=[each for each in record.groups if each != name]))


def _read(cluster: Cluster, names: Sequence[str]) -> list[GroupNodes]:
    groups = [cluster.providers.read(name) for name in names]
    nodes = cluster.all_nodes()
    return [GroupNodes.of(group, nodes, cluster.settings) for group in groups]


def _node_of(cluster: Cluster, group: Group, machine: str) -> Json | None:
    instance = next((each.instance for each in group.machines if each.id == machine), "")
    items = cluster.client.items(NODES) if instance else ()
    return next((item for item in items if instance_of(Node.from_api(item).provider_id) == instance), None)


def _unprotected(node: Node) -> Node:
    return marks.unmarked(node) if marks.phase_of(node) is Phase.JOINED else node
