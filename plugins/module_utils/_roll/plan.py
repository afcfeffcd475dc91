"""Which nodes a roll takes, and in which batches."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass

from .._errors import InputError, listing
from .._kube.objects import Node
from .._values import Size
from .marks import IN_FLIGHT, UNSAFE, Phase, has_our_cordon, is_marked, is_out, mark_of, phase_of, relabelled
from .matching import Host, match_hosts
from .outcomes import Outcome
from .record import Record
from .settings import PREFIX, Settings


@dataclass(frozen=True)
class Sight:
    """What this run can see of the roll."""

    hosts: Sequence[Host]
    other_hosts: Sequence[str] = ()  # In the inventory, but not in this run.
    is_narrowed: bool = False  # By --limit, say, to less than the roll began with.


@dataclass(frozen=True)
class Plan:
    node_of: dict[str, str]  # By host, for each selected node.
    todo: list[str]  # The nodes that are still to be rolled, in order.
    batches: list[list[str]]  # Of those that this run means to take.
    limits: list[int]  # For each batch, the most nodes that may be in flight.
    size: int  # What a percentage is of.
    finished: int
    passed_over: dict[str, str]  # Why, by node.
    earlier: dict[str, str]  # The outcomes that earlier runs left, and that stand.
    retried: list[str]  # Their fail labels are to be cleared.
    in_flight: list[str]  # Under this lock, whether or not this run takes them.
    held: list[str]  # Under any lock.
    left_out: list[str]  # Those of both that are under this lock, and that this run does not take.
    beyond: list[str]  # Unfinished nodes of the roll that this run cannot see.
    is_untidy: bool
    unmatched_hosts: list[str]
    unmatched_nodes: list[str]
    workers: list[str]  # The nodes of the whole cluster that take ordinary pods.
    newest_node: int

    @property
    def host_of(self) -> dict[str, str]:
        return {name: host for host, name in self.node_of.items()}


def make_plan(nodes: Sequence[Node], selected: Set[str], sight: Sight, settings: Settings, past: Record | None) -> Plan:
    """`past` is the record of the roll, if an earlier run began it."""
    lock, troubled = str(settings.home), set(past.troubled if past else ())
    # A remediation may have changed what its node was selected by, or have registered it anew.
    begun = troubled | {node.name for node in nodes if _is_in_roll(node, settings)}
    late = {node.name for node in nodes if past and node.created > past.newest_node} - begun
    members = {node.name: node for node in nodes if node.name in selected or node.name in begun}
    matched = match_hosts(sight.hosts, nodes, sight.other_hosts)
    node_of = {host: name for host, name in matched.items() if name in members}
    visible = dict.fromkeys(node_of.values())

    retried = [name for name in visible if settings.retry_failed and settings.fail_label.is_in(members[name].labels)]
    members.update({name: relabelled(members[name], {settings.fail_label.key: None}) for name in retried})
    reasons = {name: reason_to_pass_over(node, settings) for name, node in members.items()}
    reasons.update({name: "joined after the roll began" for name in late if reasons.get(name) == ""})
    todo = _order([members[name] for name in visible if not reasons[name]], troubled | set(retried), settings)
    taken = {node.name for node in todo}

    done = {node.name for node in nodes if settings.success_label.is_in(node.labels)}
    size = len(visible.keys() - late)
    no_longer_selected = min(past.total - size, len(done - visible.keys())) if past and not sight.is_narrowed else 0
    size += max(0, no_longer_selected)
    finished = [members[name] for name in visible if past and name in done]
    ramp = _sizes(settings.batch, size, max(0, no_longer_selected) + sum(not n.is_control_plane for n in finished))
    most = max(1, settings.pacing.max_nodes.of(size)) if settings.pacing.max_nodes else len(todo)
    batches = list(_split(todo[:most], ramp))

    out = [members.get(node.name, node) for node in nodes if is_out(node)]
    in_flight = [node.name for node in out if _is_in_flight(node, settings)]
    left_out = [node.name for node in out if is_marked(node, lock) and node.name not in taken]
    return Plan(
        node_of=node_of,
        todo=[node.name for node in todo],
        batches=[batch for batch, _ in batches],
        limits=[limit for _, limit in batches],
        size=size,
        finished=max(0, no_longer_selected) + len(finished),
        passed_over={name: reasons[name] for name in visible if reasons[name]},
        earlier={
            name: outcome.value
            for name, node in members.items()
            if name not in taken and (name in visible or name in begun) and (outcome := _earlier(node, settings))
        },
        retried=retried,
        in_flight=in_flight,
        held=[node.name for node in out if phase_of(node) is Phase.HELD],
        left_out=left_out,
        beyond=[
            name
            for name in members
            if name not in visible and not reasons[name] and (sight.is_narrowed or name in begun)
        ],
        is_untidy=any(is_marked(node, lock) and not is_out(node) for node in nodes),
        unmatched_hosts=[host.name for host in sight.hosts if host.name not in matched],
        unmatched_nodes=sorted(members.keys() - matched.values()),
        workers=[node.name for node in nodes if takes_ordinary_pods(node) and node.name not in left_out],
        newest_node=int(max((node.created for node in nodes), default=0)),
    )


def _is_in_roll(node: Node, settings: Settings) -> bool:
    mark = mark_of(node)
    return mark is not None and (mark.lock, mark.roll_id) == (str(settings.home), settings.roll_id)


def _is_in_flight(node: Node, settings: Settings) -> bool:
    # By labelling it, the operator can give up on a node that was cut off.
    given_up = any(label.is_in(node.labels) for label in (settings.success_label, settings.fail_label))
    return is_marked(node, str(settings.home)) and phase_of(node) in IN_FLIGHT and not given_up


def _earlier(node: Node, settings: Settings) -> Outcome | None:
    if settings.success_label.is_in(node.labels):
        return Outcome.SUCCESS
    if settings.fail_label.is_in(node.labels):
        return Outcome.FAIL_HOLD if is_out(node) else Outcome.FAIL_RETURN
    return Outcome.RETRY_HOLD if phase_of(node) is Phase.HELD and _is_in_roll(node, settings) else None


def _order(todo: Sequence[Node], troubled: Set[str], settings: Settings) -> list[Node]:
    def rank(node: Node) -> tuple[float, ...]:
        age = node.created if settings.pacing.oldest_first else 0
        return (
            phase_of(node) not in IN_FLIGHT,
            not is_out(node),
            node.name not in troubled,
            not node.is_control_plane,
            age,
        )

    return sorted(todo, key=rank)


def _sizes(ramp: Sequence[Size], size: int, finished: int) -> Iterator[int]:
    """The ramp, from where the nodes that are finished have brought it."""
    *early, last = (max(1, each.of(size)) for each in ramp)
    for limit in early:
        finished -= limit
        if finished < 0:
            yield limit
    while True:
        yield last


def _split(todo: list[Node], sizes: Iterator[int]) -> Iterator[tuple[list[str], int]]:
    while todo:
        limit = 1 if todo[0].is_control_plane else next(sizes)
        end = next((at for at in range(1, min(limit, len(todo))) if todo[at].is_control_plane), limit)
        yield [node.name for node in todo[:end]], limit
        todo = todo[end:]


def reason_to_pass_over(node: Node, settings: Settings) -> str:
    for label in (settings.success_label, settings.fail_label):
        if label.is_in(node.labels):
            return f"has the label {label}"
    mark = mark_of(node)
    if mark and mark.lock != str(settings.home):
        return f"is in the roll {mark.roll_id}, under the lock {mark.lock}"
    if mark and mark.phase is not Phase.WAITING:
        unfinished = settings.is_rehearsal and mark.roll_id != settings.roll_id and mark.phase in UNSAFE
        return "needs its remediation, which a rehearsal does not run" if unfinished else ""
    return "" if settings.take_unavailable else _why_unavailable(node)


def _why_unavailable(node: Node) -> str:
    if node.is_being_removed:
        return "is being removed"
    if node.cordoned and not has_our_cordon(node):
        return "was cordoned by someone else"
    return "" if node.ready else "is not Ready"


def refuse_all_at_once(batch: Collection[str], workers: Collection[str], way_out: str) -> None:
    if len(batch) > 1 and workers and set(workers) <= set(batch):
        raise InputError(
            f"One batch would take every working node of the cluster out at once: {listing(batch)}. "
            f"{way_out} If you mean it, set {PREFIX}allow_all_at_once=true."
        )


def takes_ordinary_pods(node: Node) -> bool:
    """Or will again, once the roll has done with it."""
    reserved = any(
        taint["key"].startswith("node-role.kubernetes.io/") and taint["effect"] != "PreferNoSchedule"
        for taint in node.taints
    )
    return not (node.is_control_plane and reserved) and not _why_unavailable(node)
