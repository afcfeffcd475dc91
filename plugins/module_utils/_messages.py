"""What the controller asks of the cluster's side, and what it hears back. That side may be on a bastion."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Optional, TypeVar

from ._errors import NoderollError
from ._model.health import Portrait
from ._model.objects import Json
from ._model.outcomes import Verdict
from ._model.phases import Move
from ._model.record import Record, Status
from ._model.tenure import Holder, LockLost, Tenure
from ._model.waits import Wait
from ._plan.admission import Limits
from ._plan.matching import Host
from ._plan.plan import Plan
from ._plan.roster import Sight

R = TypeVar("R")


class Request(Generic[R]):
    """`R` is the type of its reply."""


class GroupRequest(Request[R]):
    """It edits a group, which has no conditional write, so these go one at a time."""


@dataclass(frozen=True)
class Envelope:
    request: Request[Any]
    settings: Mapping[str, Any]  # As the user gave them.
    run: str  # Empty for a run that only reads.
    patience: float  # For how long a request to the cluster rides out an outage.
    operators: Mapping[str, str] = field(default_factory=dict)  # Those that the plan found, with their API's version.


@dataclass(frozen=True)
class Answer:
    reply: Any = None
    moves: Sequence[Move] = ()
    waits: Sequence[Wait] = ()
    event_error: str = ""
    lost_lock: str = ""  # If so there is no reply, and this says who has the lock.


# Reading


@dataclass(frozen=True)
class Overview:
    cluster: str
    record: Record | None
    is_paused: bool
    tenure: Tenure | None


@dataclass(frozen=True)
class Phases:
    by_node: dict[str, str]
    marked: list[str]


@dataclass(frozen=True)
class DiscoverHosts(Request[list[Host]]):
    pass


@dataclass(frozen=True)
class MatchHosts(Request[list[str]]):
    """The reply is the names of their Nodes."""

    hosts: Sequence[Host]


@dataclass(frozen=True)
class Look(Request[Overview]):
    pass


@dataclass(frozen=True)
class MakePlan(Request[Plan]):
    sight: Sight
    past: Record | None
    served_operators: Mapping[str, str] | None = None  # As an earlier plan of this run found them.


@dataclass(frozen=True)
class OrderNodes(Request[list[str]]):
    """By where the databases' primaries are now."""

    nodes: Sequence[str]


@dataclass(frozen=True)
class ListPhases(Request[Phases]):
    newest_node: int
    targeted: Sequence[str] = ()  # If there are any, no other node is pending.


# The lock and the record


@dataclass(frozen=True)
class Opened:
    out: dict[str, str]  # The phase of each node that keeps its mark.
    started: str


@dataclass(frozen=True)
class Closed:
    out: dict[str, str]
    record: Record | None


@dataclass(frozen=True)
class AcquireLock(Request[Optional[Tenure]]):
    """The reply is the rival that has it."""

    holder: Holder
    replacing: str  # The run from which it may be taken.


@dataclass(frozen=True)
class KeepLock(Request[None]):
    pass


@dataclass(frozen=True)
class ReleaseLock(Request[None]):
    pass


@dataclass(frozen=True)
class OpenRoll(Request[Opened]):
    record: Record
    planned_from: Record | None
    retried: Sequence[str]
    todo: Sequence[str]


@dataclass(frozen=True)
class CloseRoll(Request[Closed]):
    status: Status
    reason: str
    succeeded: Sequence[str]
    done: int
    vacated: Sequence[str] = ()  # The node that the successor of the run's pod must keep off, if there is to be one.


@dataclass(frozen=True)
class AbortRoll(Request[None]):
    release: Sequence[str]  # Of the nodes that are unsafe, only these return.


@dataclass(frozen=True)
class NoteBastion(Request[None]):
    host: str


# A node's way, in order


@dataclass
class Report:
    """What became of each node of a request."""

    advanced: list[str] = field(default_factory=list)  # Ready for the next request.
    passed_over: dict[str, str] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    returning: list[str] = field(default_factory=list)  # In service, and waiting for the hook after_return.
    deferred: list[str] = field(default_factory=list)  # Given back, because a peer's pods need them.
    portraits: dict[str, Portrait] = field(default_factory=dict)
    unwell: list[str] = field(default_factory=list)  # Held, because they did not pass their gate.
    errors: dict[str, str] = field(default_factory=dict)
    blockers: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    budget_waits: dict[str, float] = field(default_factory=dict)
    kubelet_wait: float = 0  # For how many seconds nothing was missing but a kubelet's sign of life.

    def add(self, other: Report) -> None:
        for name, value in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, {**own, **value} if isinstance(value, dict) else own + value)

    @contextlib.contextmanager
    def about(self, name: str) -> Iterator[None]:
        """One node's trouble must not strand its peers."""
        try:
            yield
        except LockLost:
            raise
        except NoderollError as error:
            self.errors[name] = str(error)


@dataclass(frozen=True)
class Claimed:
    report: Report = field(default_factory=Report)
    pause: str = ""
    has_waited: bool = False  # Then nothing is claimed, since the gate's verdict is stale.
    obstacle: str = ""  # Why no node could start.
    facts: dict[str, dict[str, str]] = field(default_factory=dict)  # By node, for exec.
    ahead: dict[str, str] = field(default_factory=dict)  # The nodes that others are emptying, each with its claim.
    put_off: list[str] = field(default_factory=list)  # To take these now would cost a database another failover.
    primaries: dict[str, str] = field(default_factory=dict)  # The pod, by database.


@dataclass(frozen=True)
class Remediated:
    verdict: Verdict
    portrait: Portrait
    host_boot_id: str = ""  # Empty unless its host rebooted.
    is_leased: bool = False  # Whether its kubelet must show a sign of life.
    last_renewal: str = ""  # Of its Lease when the remediation ended, if that was read.


@dataclass(frozen=True)
class GateResult:
    problems: list[str]
    judged: list[str]  # The nodes that it vouches for, if there are none.
    advice: list[str] = field(default_factory=list)
    primaries: dict[str, str] = field(default_factory=dict)
    has_damage: bool = False  # Whether accept_damage would excuse any of the problems.


@dataclass(frozen=True)
class MarkWaiting(Request[None]):
    nodes: Sequence[str]


@dataclass(frozen=True)
class ClaimNodes(Request[Claimed]):
    nodes: Sequence[str]
    limits: Limits
    number: int  # No two claims of a run have the same.
    any_held: bool = False
    are_spares: bool = False
    to_come: Sequence[str] = ()  # The nodes, with these, whose order may yet change.
    waits: bool = True  # For room. Not if an earlier batch has waited in vain.


@dataclass(frozen=True)
class DrainNodes(Request[Report]):
    nodes: Sequence[str]
    ahead: Mapping[str, str]
    peers_will_return: bool


@dataclass(frozen=True)
class GiveBack(Request[Report]):
    """Undo the claim on nodes that were not drained. One with no reason has not failed."""

    reasons: Mapping[str, str]


@dataclass(frozen=True)
class NoteUnfit(Request[None]):
    """These nodes have failed before their claim, and stay in service."""

    reasons: Mapping[str, str]


@dataclass(frozen=True)
class ConfirmEmpty(Request[dict[str, Verdict]]):
    """The reply has a verdict on each node whose remediation may not start. With no nodes, only the lock counts."""

    portraits: Mapping[str, Portrait]


@dataclass(frozen=True)
class ReadRenewal(Request[str]):
    node: str


@dataclass(frozen=True)
class ReturnNodes(Request[Report]):
    nodes: Mapping[str, Remediated]


@dataclass(frozen=True)
class LabelNodes(Request[Report]):
    """Once their hook after_return has run."""

    outcomes: Mapping[str, str]


@dataclass(frozen=True)
class Rest(Request[str]):
    """For batch_pause. The reply is the reason to pause, if one came up."""


@dataclass(frozen=True)
class AwaitGates(Request[GateResult]):
    seconds: float
    is_last_check: bool  # If not, NoteRecovery follows the caller's own.


@dataclass(frozen=True)
class KeepSilences(Request[None]):
    """Those of these nodes, and no others of the roll's."""

    roll: str
    nodes: Sequence[str]
    seconds: float


@dataclass(frozen=True)
class NoteRecovery(Request[None]):
    judged: Sequence[str]


# Node groups


@dataclass(frozen=True)
class GroupReply:
    most: int = 0  # How many nodes may go.
    staying: Sequence[str] = ()  # Not these, for now: their pods have nowhere to go.
    put_off: Sequence[str] = ()  # These go last, since the stand-ins suit later nodes.
    pause: str = ""
    has_changed: bool = False  # Then the gate is due.
    spares: dict[str, str] = field(default_factory=dict)  # The nodes to give back next, each with its provider ID.
    unevenness: int | None = None  # Of its zones, before a machine was added to even them out.
    is_closed: bool = False
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class PrepareGroups(GroupRequest[GroupReply]):
    """Take the next step towards letting nodes go."""

    remaining: Mapping[str, int]  # By group. The first is that of those that are going.
    going: Sequence[str]
    starting: Sequence[str]  # Those of them that this batch is about to claim.
    alternatives: Sequence[str]  # Later nodes of their group, which may go first.
    batch: int
    later: Sequence[str] = ()  # The other nodes that remain in these groups, in their order.


@dataclass(frozen=True)
class AwaitNewNodes(GroupRequest[GroupReply]):
    groups: Sequence[str]


@dataclass(frozen=True)
class TerminateNodes(GroupRequest[Report]):
    """After their remediation, which may have deleted the Node."""

    provider_ids: Mapping[str, str]


@dataclass(frozen=True)
class AwaitTermination(Request[Report]):
    """It edits no group, so other slots go on meanwhile."""

    provider_ids: Mapping[str, str]


@dataclass(frozen=True)
class TerminateSpares(GroupRequest[Report]):
    group: str
    provider_ids: Mapping[str, str]
    ahead: Mapping[str, str]


@dataclass(frozen=True)
class FinishRetiring(GroupRequest[Report]):
    """Take up what an earlier run left."""

    terminates: bool  # If not, it only sees out the machines that are ending already.


@dataclass(frozen=True)
class RestoreGroup(GroupRequest[GroupReply]):
    """Take the next step towards the group as it was."""

    name: str
    most_spares: int
    unevenness: int | None  # From the last reply that had one.


@dataclass(frozen=True)
class UndoGroup(GroupRequest[GroupReply]):
    """For an abort. It waits for no new machine, and for no gate."""

    name: str
