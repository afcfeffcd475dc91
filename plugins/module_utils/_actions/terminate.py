"""Ends machines, waits until they have gone, and then deletes their Nodes.

The intent goes on the Node and in the record first, so that the next run can finish it, even with no Node left.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Callable, NamedTuple

from .._drain.drain import Drain
from .._drain.snapshot import NO_PEERS, Peers
from .._errors import ASK_THE_AUDIT_LOG, NoderollError, listing
from .._kube.resources import NODES
from .._messages import AwaitTermination, FinishRetiring, Report, TerminateNodes, TerminateSpares
from .._model.groups import Machine, instance_of
from .._model.marks import is_out, phase_of, unmarked
from .._model.objects import Json, Node
from .._model.outcomes import Outcome, Verdict
from .._model.phases import DONE, DOOMED, Phase
from .._model.record import Record
from .._providers.provider import poll_pause
from .._service import Deadline, Withheld
from .._values import format_duration
from .cluster import Cluster
from .drain import explain_failure, let_connections_close, peers_ahead
from .operators import drain_options
from .wait import note_departure

_REPLACED = Verdict(Outcome.SUCCESS, "It was replaced.", retired=True)


def terminate_nodes(cluster: Cluster, request: TerminateNodes) -> Report:
    """Those that advance have yet to be seen gone."""

    def retiring(node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(_released(node.name))
        return cluster.nodes.in_phase(node, Phase.RETIRING)

    termination = _Termination(cluster)
    report = termination.report
    for name in request.provider_ids:
        with report.about(name):
            cluster.nodes.edit_ours(name, retiring)
    marked = {name: each for name, each in request.provider_ids.items() if name not in report.errors}
    _note_retiring(cluster, marked)
    report.advanced += termination.retire(marked)
    return report


def await_termination(cluster: Cluster, request: AwaitTermination) -> Report:
    termination = _Termination(cluster)
    termination.see_out(request.provider_ids)
    return termination.report


def terminate_spares(cluster: Cluster, request: TerminateSpares, is_gated: bool = True) -> Report:
    cluster.progress.status = f"Giving back {listing(request.provider_ids)}"
    let_connections_close(cluster, request.provider_ids)
    termination = _Termination(cluster, [request.group], peers_ahead(request.ahead, will_return=False), is_gated)
    termination.see_out(termination.retire(request.provider_ids))
    return termination.report


def finish_retiring(cluster: Cluster, request: FinishRetiring) -> Report:
    termination = _Termination(cluster)
    marked = [node for node in cluster.marked_nodes() if phase_of(node) in DOOMED]
    _note_retiring(cluster, {node.name: node.provider_id for node in marked if phase_of(node) is Phase.RETIRING})
    doomed = {**cluster.records.require().retiring, **{node.name: node.provider_id for node in marked}}
    running = [name for name, each in doomed.items() if termination.is_running(each)]
    if not request.terminates:
        termination.see_out({name: each for name, each in doomed.items() if name not in running})
        _forget(cluster, doomed)
        return termination.report
    released = [name for name in running if _is_released(_item(cluster, name, doomed[name]))]
    _forget(cluster, released)
    termination.see_out(termination.retire({name: each for name, each in doomed.items() if name not in released}))
    return termination.report


def wait_until_gone(cluster: Cluster, groups: Sequence[str], is_awaited: Callable[[Machine], bool]) -> list[Machine]:
    """Return those that outlast the health_timeout."""
    started = time.monotonic()
    deadline = Deadline(cluster.settings.health_timeout)
    while True:
        left = {name: list(filter(is_awaited, cluster.providers.read(name).existing)) for name in groups}
        groups = [name for name in groups if left[name]]
        machines = [each for name in groups for each in left[name]]
        if not machines or deadline.has_passed:
            cluster.progress.status = ""
            return machines
        cluster.progress.status = f"Waiting for machines to go: {listing([_describe(each) for each in machines], 3)}"
        time.sleep(min(poll_pause(started), deadline.left))


def explain_lingering(cluster: Cluster, machine: Machine) -> str:
    timeout = format_duration(cluster.settings.health_timeout)
    return f"The machine {_describe(machine)}, after the health_timeout of {timeout}. The next run waits for its end."


class _Found(NamedTuple):
    group: str
    machine: Machine
    is_running: bool  # Nobody has asked for its end.


class _Termination:
    def __init__(
        self, cluster: Cluster, groups: Sequence[str] = (), peers: Peers = NO_PEERS, is_gated: bool = True
    ) -> None:
        self.report = Report()
        self._cluster = cluster
        self._groups = groups or cluster.records.require().groups
        self._peers = peers
        self._is_gated = is_gated

    @cached_property
    def _existing(self) -> dict[str, _Found]:
        """By instance. With the wrong account this fails, where a search would find them all gone."""
        return {
            each.instance: _Found(group.name, each, each.is_set_aside or each in group.machines)
            for group in map(self._cluster.providers.read, self._groups)
            for each in group.existing
        }

    def is_running(self, provider_id: str) -> bool:
        found = self._existing.get(instance_of(provider_id))
        return found is not None and found.is_running

    def retire(self, provider_ids: Mapping[str, str]) -> dict[str, str]:
        """Return those that are on their way out, or have gone."""
        cluster = self._cluster
        errors = self.report.errors
        self._empty(
            [name for name, each in provider_ids.items() if self.is_running(each) and _item(cluster, name, each)]
        )
        for name in [name for name in provider_ids if name not in errors]:
            with self.report.about(name):
                self._retire_one(name, provider_ids[name])
        return {name: each for name, each in provider_ids.items() if name not in errors}

    def see_out(self, provider_ids: Mapping[str, str]) -> None:
        if not provider_ids:
            return
        cluster = self._cluster
        instances = set(map(instance_of, provider_ids.values()))
        machines = wait_until_gone(cluster, self._groups, lambda machine: machine.instance in instances)
        lingering = {each.instance: each for each in machines}
        for name, provider_id in provider_ids.items():
            with self.report.about(name):
                if machine := lingering.get(instance_of(provider_id)):
                    raise NoderollError(f"Node {name} has not gone. {explain_lingering(cluster, machine)}")
                self._require_ended(name, instance_of(provider_id))
                self._note_gone(name, provider_id)

    def _retire_one(self, name: str, provider_id: str) -> None:
        cluster = self._cluster
        found = self._existing.get(instance_of(provider_id))
        if not found:
            return

        def is_wanted() -> bool:
            return not _is_released(cluster.last_look(lambda: _item(cluster, name, provider_id)))

        try:
            cluster.providers.of(found.group).retire(found.group, found.machine.id, is_wanted)
        except Withheld:
            _forget(cluster, [name])
            raise NoderollError(_released(name)) from None

    def _require_ended(self, name: str, instance: str) -> None:
        """A machine that has left its group alive is beyond the roll's reach, and so the operator's."""
        cluster = self._cluster
        for group in self._groups:
            if how := cluster.providers.of(group).how_it_left(group, instance):
                cluster.nodes.edit(name, self._let_be)
                _forget(cluster, [name])
                raise NoderollError(
                    f"Node {name} was not terminated: its machine {instance} {how}. "
                    "Terminate that yourself, delete the Node, and run the same command again."
                )

    def _let_be(self, node: Node) -> Node:
        return unmarked(node) if phase_of(node) is Phase.SPARE else self._spared(node)

    def _note_gone(self, name: str, provider_id: str) -> None:
        cluster = self._cluster
        if item := _item(cluster, name, provider_id):
            cluster.client.delete(NODES.named(name), item["metadata"]["uid"])
        why = f"Its machine {instance_of(provider_id)} was terminated, and its Node deleted."
        cluster.nodes.journal.note(name, DONE, why)
        if name in cluster.records.require().retiring:  # A spare is not, and has no outcome.
            cluster.records.update(lambda record: _counted_as_done(record, name))
            self.report.verdicts[name] = _REPLACED
        self.report.advanced.append(name)

    def _empty(self, names: Sequence[str]) -> None:
        """Even a node that was drained, because time has passed since."""
        if not names:
            return
        cluster = self._cluster
        drain = Drain(cluster.client, cluster.progress, names, drain_options(cluster), self._peers)
        drain.refuse()
        if self._is_gated and (leaving := drain.pods_to_evict()):
            note_departure(cluster, leaving, {})
        drain.run()
        cluster.lock.confirm()
        for name, outcome in drain.outcome.nodes.items():
            if not outcome.drained:
                self.report.errors[name] = f"Node {name} was not terminated. {explain_failure(drain, name)}"
                _forget(cluster, [name])
                cluster.nodes.edit(name, self._spared)

    def _spared(self, node: Node) -> Node:
        if phase_of(node) is Phase.SPARE:
            return self._cluster.nodes.in_phase(node, Phase.JOINED)
        return self._cluster.nodes.held(node, Outcome.RETRY_HOLD) if is_out(node) else node


def _note_retiring(cluster: Cluster, provider_ids: Mapping[str, str]) -> None:
    cluster.records.update(lambda record: replace(record, retiring={**record.retiring, **provider_ids}))


def _forget(cluster: Cluster, names: Collection[str]) -> None:
    cluster.records.update(lambda record: _without(record, names))


def _counted_as_done(record: Record, name: str) -> Record:
    """No label is left to count. One write does both, so that neither a kill nor a lost reply upsets the sum."""
    return replace(_without(record, [name]), done=record.done + 1) if name in record.retiring else record


def _without(record: Record, names: Collection[str]) -> Record:
    return replace(record, retiring={name: each for name, each in record.retiring.items() if name not in names})


def _item(cluster: Cluster, name: str, provider_id: str) -> Json | None:
    """A new machine may have got an old one's address, and so its name."""
    item = cluster.client.get(NODES.named(name))
    return item if item and Node.from_api(item).provider_id == provider_id else None


def _is_released(item: Json | None) -> bool:
    return item is not None and phase_of(Node.from_api(item)) not in DOOMED


def _describe(machine: Machine) -> str:
    return f"{machine.id} is {machine.state or 'still there'}"


def _released(name: str) -> str:
    return f"Someone uncordoned node {name}, so it was not terminated. {ASK_THE_AUDIT_LOG}"
