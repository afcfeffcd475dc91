"""Ends machines and deletes their Nodes. The intent goes on the Node first, so that the next run can finish it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from .._drain.drain import Drain
from .._errors import NoderollError, listing
from .._kube.resources import NODES
from .._model.groups import Cloud
from .._model.marks import DOOMED, Phase, is_marked, is_out, phase_of
from .._model.objects import Json, Node
from .._model.outcomes import Outcome, Verdict
from .._model.record import RecordStore
from .._plan.surge import Crew
from .._progress import Progress
from .drain import how_to_override
from .journal import DONE
from .node_writer import Marker, Report
from .wait import Gate

_REPLACED = Verdict(Outcome.SUCCESS, "It was replaced.", retired=True)


class Retirement:
    def __init__(self, marker: Marker, progress: Progress, cloud: Cloud) -> None:
        self._marker, self._progress, self._cloud = marker, progress, cloud
        self._client, self._settings = marker.client, marker.settings
        self._store = RecordStore(self._client, self._settings.home)
        self._gate = Gate(marker, progress)
        self._report = Report()

    def replace(self, provider_ids: Mapping[str, str]) -> Json:
        """By node. Its remediation has succeeded, and may have deleted the Node."""
        self._marker.confirm_lock()
        for name in provider_ids:
            with self._report.about(name):
                self._marker.edit_ours(name, self._retiring)
        marked = {name: each for name, each in provider_ids.items() if name not in self._report.errors}
        self._end(marked, self._living(), replaces=True)
        return {"report": asdict(self._report)}

    def finish(self, terminates: bool) -> Json:
        """Take up what an earlier run left. Without `terminates`, only delete the Nodes whose machine has gone."""
        self._marker.confirm_lock()
        nodes = (
            node for node in map(Node.from_api, self._client.items(NODES)) if is_marked(node, str(self._settings.home))
        )
        doomed = [node for node in nodes if phase_of(node) in DOOMED]
        living = self._living()
        if not terminates:
            doomed = [node for node in doomed if self._cloud.machine_id(node.provider_id) not in living]
        for phase in DOOMED:
            if some := {node.name: node.provider_id for node in doomed if phase_of(node) is phase}:
                self._end(some, living, replaces=phase is Phase.RETIRING)
        return {"report": asdict(self._report)}

    def give_back(self, crew: Crew, machines: Sequence[str], is_gated: bool) -> None:
        for machine in machines:
            # One that has joined since may have pods by now, and is left for the caller's next look.
            if machine not in crew.nodes and not self._is_a_node(machine):
                self._cloud.retire(crew.group.name, machine)
        if nodes := [crew.nodes[each] for each in machines if each in crew.nodes]:
            for node in nodes:
                self._marker.edit(node.name, partial(self._marker.in_phase, phase=Phase.SPARE))
            self._progress.status = f"Giving back {listing(node.name for node in nodes)}"
            time.sleep(self._settings.load_balancer_delay)
            living = self._living([crew.group.name])
            self._end({node.name: node.provider_id for node in nodes}, living, replaces=False, is_gated=is_gated)
            if self._report.errors:
                raise NoderollError("\n".join(self._report.errors.values()))
            if is_gated:
                self._pass_gate()

    def _end(
        self, provider_ids: Mapping[str, str], living: Mapping[str, str], replaces: bool, is_gated: bool = True
    ) -> None:
        machines = {name: self._cloud.machine_id(each) for name, each in provider_ids.items()}
        self._empty(
            [name for name in machines if machines[name] in living and self._item(name, provider_ids[name])], is_gated
        )
        self._marker.confirm_lock()
        for name in [name for name in machines if name not in self._report.errors]:
            with self._report.about(name):
                item, machine = self._item(name, provider_ids[name]), machines[name]
                if machine in living:
                    if item and phase_of(Node.from_api(item)) not in DOOMED:
                        raise NoderollError(_released(name))
                    self._cloud.retire(living[machine], machine)
                self._client.allow(self._settings.health_timeout)
                if item:
                    self._client.delete(NODES.named(name), item["metadata"]["uid"])
                self._marker.journal.note(name, DONE, f"Its machine {machine} was terminated, and its Node deleted.")
                if replaces:
                    self._report.verdicts[name] = _REPLACED
                    self._count_one_done()

    def _count_one_done(self) -> None:
        """No label is left to count. The sum is made first, so that a lost reply does not add twice."""
        done = self._store.require().done + 1
        self._store.edit(lambda record: record and replace(record, done=done))

    def _empty(self, names: Sequence[str], is_gated: bool) -> None:
        """Even a node that was drained, because time has passed since."""
        if not names:
            return
        drain = Drain(self._client, self._progress, names, self._settings.drain)
        drain.refuse()
        if is_gated and (leaving := drain.pods_to_evict()):
            self._gate.note_departure(leaving, {})
        drain.run()
        self._client.allow(self._settings.health_timeout)
        for name, outcome in drain.outcome.nodes.items():
            if not outcome.drained:
                why = drain.outcome.explain([name]) + how_to_override(outcome.blockers)
                self._report.errors[name] = f"Node {name} was not terminated. {why}"
                self._marker.edit(name, self._spared)

    def _pass_gate(self) -> None:
        if complaints := self._gate.wait(self._settings.health_timeout)["complaints"]:
            raise NoderollError(f"The cluster was not well after nodes were given back: {listing(complaints)}.")

    def _retiring(self, node: Node) -> Node:
        if not is_out(node):
            raise NoderollError(_released(node.name))
        return self._marker.in_phase(node, Phase.RETIRING)

    def _spared(self, node: Node) -> Node:
        if phase_of(node) is Phase.SPARE:
            return self._marker.in_phase(node, Phase.JOINED)
        return self._marker.held(node, Outcome.RETRY_HOLD) if is_out(node) else node

    def _living(self, groups: Sequence[str] = ()) -> dict[str, str]:
        """The group of each machine. With the wrong account this fails, where a search would find them all gone."""
        names = groups or self._store.require().groups
        return {each.id: name for name in names for each in self._cloud.read(name).machines}

    def _item(self, name: str, provider_id: str) -> Json | None:
        """A new machine may have got an old one's address, and so its name."""
        item = self._client.get(NODES.named(name))
        return item if item and Node.from_api(item).provider_id == provider_id else None

    def _is_a_node(self, machine: str) -> bool:
        nodes = map(Node.from_api, self._client.items(NODES))
        return any(self._cloud.machine_id(node.provider_id) == machine for node in nodes)


def _released(name: str) -> str:
    return f"Someone uncordoned node {name}, so it was not terminated."
