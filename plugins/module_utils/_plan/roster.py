"""Which nodes are in a roll, and where each of them stands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._errors import InputError
from .._model.health import version_problems
from .._model.marks import has_our_cordon, is_marked, is_out, mark_of, phase_of, relabelled
from .._model.objects import Node
from .._model.outcomes import Outcome
from .._model.phases import DOOMED, IN_FLIGHT, NEWCOMERS, UNSAFE, Phase
from .._model.record import Record
from .._settings.settings import Settings
from .batching import Headcount, pool_of
from .matching import Host, match_hosts
from .snapshot import Snapshot

NOTHING_TO_DO = "has nothing to do"
DELETED = "has been deleted"


@dataclass(frozen=True)
class Sight:
    """What this run can see of the roll."""

    hosts: Sequence[Host]
    other_hosts: Sequence[str] = ()  # In the inventory, but not in this run.
    is_narrowed: bool = False  # By --limit, say, to less than the roll began with.
    bastions: Sequence[str] = ()  # Among the hosts.
    idle: Sequence[str] = ()  # The hosts that have nothing to do.
    unfit: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By host, a blocker's reason and messages.
    own_boot_id: str = ""  # The controller's, where the work on its Node would cut the run off.
    own_pod: str = ""  # The UID of the controller's, where a successor can take the roll over.


class Roster:
    def __init__(self, snapshot: Snapshot, sight: Sight, settings: Settings, past: Record | None) -> None:
        """`past` is the record of the roll, if an earlier run began it."""
        self._nodes = snapshot.nodes
        self._sight = sight
        self._settings = settings
        self._past = past
        self.matched = match_hosts(sight.hosts, snapshot.nodes, sight.other_hosts)
        for host in sight.bastions:
            if host in self.matched or any(node.name == host for node in snapshot.nodes):
                raise InputError(f"bastions: {host} is a Node, and must not be worked on undrained. Leave it out.")

        troubled = set(past.troubled if past else ())
        # A remediation may have changed what its node was selected by, or have registered it anew.
        ours = [node for node in snapshot.nodes if self._is_marked_for_roll(node)]
        newcomers = {node.name for node in ours if phase_of(node) in NEWCOMERS}
        self.cut_off = [node.name for node in snapshot.nodes if self._has_registered_again(node)]
        troubled.update(self.cut_off)
        self._begun = troubled | {node.name for node in ours} - newcomers
        included = {*snapshot.selected, *self._begun}
        self.members = {node.name: node for node in snapshot.nodes if node.name in included}
        self._late = {node.name for node in snapshot.nodes if past and node.created > past.newest_node} - self._begun
        self._late |= newcomers
        self.visible = dict.fromkeys(name for name in self.matched.values() if name in self.members)

        failed = [name for name in self.visible if settings.fail_label.is_in(self.members[name].labels)]
        self.retried = failed if settings.retry_failed else []
        self.troubled = troubled | set(self.retried)
        for name in self.retried:
            self.members[name] = relabelled(self.members[name], {settings.fail_label.key: None})
        # Only its remediation shows that a node which failed, or was cut off, is fit to serve.
        idle = {self.matched.get(host) for host in sight.idle}
        if settings.terms.replaces and not settings.replace_all:
            idle.update(name for name in self.members if snapshot.node_groups.is_up_to_date(name))
        if settings.only_upgrades and (target := settings.upgrade_to):
            members = self.members.items()
            idle.update(name for name, node in members if not version_problems(node, snapshot.pods_on(name), target))
        idle -= {*self.retried, *self.cut_off}
        self._idle = {name for name, node in self.members.items() if name in idle and not is_out(node)}
        self._reasons = {name: self._reason_to_pass_over(node) for name, node in self.members.items()}

    @property
    def to_roll(self) -> list[Node]:
        return [self.members[name] for name in self.visible if not self._reasons[name]]

    @property
    def passed_over(self) -> dict[str, str]:
        return {name: self._reasons[name] for name in self.visible if self._reasons[name]}

    @property
    def beyond(self) -> list[str]:
        """Unfinished nodes of the roll that this run cannot see."""
        hidden = (name for name in self.members if name not in self.visible and not self._reasons[name])
        return [name for name in hidden if self._sight.is_narrowed or name in self._begun]

    @property
    def in_flight(self) -> list[str]:
        """By labelling a node that was cut off, the operator gives up on it."""
        settings = self._settings
        return [
            node.name
            for node in (self.members.get(node.name, node) for node in self._nodes)
            if is_marked(node, str(settings.home)) and phase_of(node) in IN_FLIGHT
            if not settings.success_label.is_in(node.labels) and not settings.fail_label.is_in(node.labels)
        ]

    @property
    def earlier(self) -> dict[str, str]:
        """The outcomes that earlier runs left, and that this run will not change."""
        known = (name for name in self.members if self._reasons[name] or name not in self.visible)
        outcomes = {
            name: self._outcome(self.members[name]) for name in known if name in self.visible or name in self._begun
        }
        vanished = self._past.vanished if self._past and not self._settings.retry_failed else ()
        outcomes.update({name: Outcome.FAIL_HOLD for name in vanished if name not in self.members})
        return {name: outcome.value for name, outcome in outcomes.items() if outcome}

    def headcounts(self) -> dict[str, Headcount]:
        """By pool."""
        settings = self._settings
        counted = self._counted()
        done = [node for node in counted if self._past and settings.success_label.is_in(node.labels)]
        sizes = Counter(pool_of(node, settings) for node in counted)
        finished = Counter(pool_of(node, settings) for node in done if not node.is_control_plane)
        deleted = 0 if settings.pool_label else self.count_done() - self._count_labelled()
        return {pool: Headcount(size + deleted, finished[pool] + deleted) for pool, size in sizes.items()}

    def count_done(self) -> int:
        """The record remembers those whose remediation deleted them."""
        return max(self._count_labelled(), self._past.done if self._past and not self._sight.is_narrowed else 0)

    def _count_labelled(self) -> int:
        return sum(self._settings.success_label.is_in(node.labels) for node in self._counted())

    def _counted(self) -> list[Node]:
        """Finished nodes count, even those that their remediation took out of the selection."""
        counted = [self.members[name] for name in self.visible if name not in self._late]
        if not self._past or self._sight.is_narrowed:
            return counted
        done = [node for node in self._nodes if self._settings.success_label.is_in(node.labels)]
        return (
            counted
            + [node for node in done if node.name not in self.visible][: max(0, self._past.total - len(counted))]
        )

    def _reason_to_pass_over(self, node: Node) -> str:
        if why := reason_to_pass_over(node, self._settings):
            return why
        if node.name in self._late:
            return "joined after the roll began"
        return NOTHING_TO_DO if node.name in self._idle else ""

    def _has_registered_again(self, node: Node) -> bool:
        if not self._past or self._settings.success_label.is_in(node.labels):
            return False
        return self._past.has_registered_again(node)

    def _is_marked_for_roll(self, node: Node) -> bool:
        mark = mark_of(node)
        return mark is not None and (mark.lock, mark.roll_id) == (str(self._settings.home), self._settings.roll_id)

    def _outcome(self, node: Node) -> Outcome | None:
        if self._settings.success_label.is_in(node.labels):
            return Outcome.SUCCESS
        if self._settings.fail_label.is_in(node.labels):
            return Outcome.FAIL_HOLD if is_out(node) else Outcome.FAIL_RETURN
        return Outcome.RETRY_HOLD if phase_of(node) is Phase.HELD and self._is_marked_for_roll(node) else None


def reason_to_pass_over(node: Node, settings: Settings) -> str:
    for label in (settings.success_label, settings.fail_label):
        if label.is_in(node.labels):
            return f"has the label {label}"
    mark = mark_of(node)
    if mark and mark.lock != str(settings.home):
        return f"is in the roll {mark.roll_id}, under the lock {mark.lock}"
    if mark and mark.phase in DOOMED:
        return "is being retired"
    if mark and is_out(node):
        unfinished = settings.is_rehearsal and mark.roll_id != settings.roll_id and mark.phase in UNSAFE
        return "needs its remediation, which a rehearsal does not run" if unfinished else ""
    return "" if settings.take_unavailable else why_unavailable(node)


def why_unavailable(node: Node) -> str:
    if node.is_being_removed:
        return "is being removed"
    if node.cordoned and not has_our_cordon(node):
        return "was cordoned by someone else"
    return "" if node.ready else "is not Ready"


def takes_ordinary_pods(node: Node) -> bool:
    """Or will again, once the roll has done with it."""
    reserved = any(
        taint["key"].startswith("node-role.kubernetes.io/") and taint["effect"] != "PreferNoSchedule"
        for taint in node.taints
    )
    return not (node.is_control_plane and reserved) and not why_unavailable(node)


def is_unavailable(node: Node) -> bool:
    """Out of service for any reason. A node that only waits for its turn is not."""
    return is_out(node) or bool(why_unavailable(node))
