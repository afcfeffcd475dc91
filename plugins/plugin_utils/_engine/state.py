"""How a run stands: what each node came to, what is left of the batch, and whether the run must end."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._actions.journal import Move
from ...module_utils._actions.node_writer import Report
from ...module_utils._errors import counted, listing
from ...module_utils._model.outcomes import Outcome
from ...module_utils._model.record import Status
from ...module_utils._plan.plan import Plan
from ...module_utils._plan.roster import NOTHING_TO_DO
from ...module_utils._settings.settings import Settings

SHARED = ""  # The lane of every step, but for those that a host takes by itself in a sliding window.


@dataclass
class Batch:
    """Its nodes pass through the lists in order. Those that must be tried again go round."""

    hosts: list[str] = field(default_factory=list)
    limit: int = 0
    queue: list[str] = field(default_factory=list)
    claimed: list[str] | None = None  # None until the round has made its claim.
    drained: list[str] = field(default_factory=list)
    returning: list[str] = field(default_factory=list)
    width: int | None = None  # How many may start together, once more have been seen to deadlock.
    portraits: dict[str, dict[str, Any]] = field(default_factory=dict)
    facts: dict[str, dict[str, str]] = field(default_factory=dict)  # By node, for exec.
    is_told: bool = False  # Whether the operator has read how it ended.
    calls: list[tuple[str, str]] = field(default_factory=list)  # Hooks that are running, each with its node.
    at_work: list[str] = field(default_factory=list)  # From their claim until they are settled.
    claimed_at: float = 0  # Until its gate has passed, or has been left to a peer's.
    is_verified: bool = False  # Whether the gate has passed since its last node went out.
    gate_began: float = 0
    judged: list[str] = field(default_factory=list)  # By the gate, which health_tasks has yet to confirm.
    wants_turn: bool = False


@dataclass
class Tally:
    lanes: dict[str, Batch] = field(default_factory=lambda: {SHARED: Batch()})  # Each other key is a host with a slot.
    lane: str = SHARED  # The current step's.
    turn: str = ""  # The host that may claim its node.
    seen: list[str] = field(default_factory=list)  # Hosts whose batch has begun.
    rounds: list[list[str]] = field(default_factory=list)  # The nodes that started together.
    attempts: dict[str, int] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # What os_patch did.
    moves: list[Move] = field(default_factory=list)
    budget_waits: Counter[str] = field(default_factory=Counter)  # In seconds.
    passed_over: dict[str, str] = field(default_factory=dict)
    blockers: list[dict[str, str]] = field(default_factory=list)
    postponed: list[str] = field(default_factory=list)  # For want of room, in a play that could not reorder them.
    deferred: set[str] = field(default_factory=set)  # Given back undrained, at some time.
    announced: list[str] = field(default_factory=list)  # Failed nodes whose hook has been called.
    began: float = 0  # When its first node started.
    batches_over: int = 0
    owes_rest: bool = False
    ending: str = ""  # A status, once the run may start no further node.
    why: str = ""
    is_fault: bool = False  # Whether something other than its nodes' failures stopped it.

    @property
    def batch(self) -> Batch:
        """A host that has lost its slot has nothing left to do."""
        return self.lanes.get(self.lane) or Batch(is_verified=True)

    @property
    def peers(self) -> list[Batch]:
        """The other batches of a sliding window, each of one node."""
        return [batch for lane, batch in self.lanes.items() if lane not in (SHARED, self.lane)]

    @property
    def peers_at_work(self) -> list[str]:
        return [name for peer in self.peers for name in peer.at_work]

    def take_in(self, report: Report) -> None:
        self.passed_over.update(report.passed_over)
        self.blockers += report.blockers
        self.budget_waits.update(report.budget_waits)
        self.batch.returning += report.returning
        for name, verdict in report.verdicts.items():
            self.outcomes[name], self.reasons[name] = verdict.outcome.value, verdict.reason
        for name, error in report.errors.items():
            self.reasons[name] = error
            self.stop(error)

    def pause(self, why: str) -> None:
        if not self.ending:
            self.ending, self.why = Status.PAUSED.value, why

    def stop(self, why: str, is_fault: bool = True) -> None:
        earlier = self.why.splitlines() if self.ending == Status.STOPPED else []
        self.ending, self.why = Status.STOPPED.value, "\n".join(dict.fromkeys([*earlier, *why.splitlines()]))
        self.is_fault |= is_fault

    @property
    def succeeded(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == Outcome.SUCCESS]

    @property
    def failed(self) -> list[str]:
        """The nodes that ended without success in this run."""
        queued = (name for batch in self.lanes.values() for name in batch.queue if not self.ending)
        trying = {*queued, *self.peers_at_work}
        return [name for name, outcome in self.outcomes.items() if outcome != Outcome.SUCCESS and name not in trying]

    def count_done(self, plan: Plan) -> int:
        return plan.finished + len(set(self.succeeded) - set(plan.bastions) - plan.earlier.keys())

    def idle(self, plan: Plan) -> list[str]:
        return [name for name, why in {**plan.passed_over, **self.passed_over}.items() if why == NOTHING_TO_DO]

    def all_failed(self, plan: Plan) -> list[str]:
        earlier = [name for name, outcome in plan.earlier.items() if outcome != Outcome.SUCCESS]
        return list(dict.fromkeys([*earlier, *self.failed]))

    def pending(self, plan: Plan) -> list[str]:
        return [name for name in plan.todo if name not in self.outcomes and name not in self.passed_over]

    def awaiting_retry(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if Outcome(outcome).retries]

    def room_under_max_nodes(self, plan: Plan, settings: Settings) -> int | None:
        most = settings.pacing.most_nodes(plan.size)
        return most - self._count_started(plan) if most else None

    def _count_started(self, plan: Plan) -> int:
        return len(self.attempts.keys() - plan.bastions)

    def startable(self, plan: Plan, settings: Settings) -> list[str]:
        """Those of the batch's queue that max_nodes allows."""
        new = [name for name in self.batch.queue if name not in self.attempts and name not in plan.bastions]
        return [name for name in self.batch.queue if name not in new] + new[: self.room_under_max_nodes(plan, settings)]

    def upcoming(self, plan: Plan, settings: Settings) -> list[str]:
        """Those, and then the later nodes that it allows."""
        now, room = self.startable(plan, settings), self.room_under_max_nodes(plan, settings)
        later = [name for name in self.pending(plan) if name not in self.batch.queue and name not in self.postponed]
        return now + later[: room and room - len(set(now) - self.attempts.keys())]

    def is_out(self, name: str, plan: Plan) -> bool:
        if name in self.outcomes:
            return Outcome(self.outcomes[name]).holds
        return name in plan.held or (name in plan.in_flight and name not in self.deferred)

    def defer(self, names: list[str]) -> None:
        """They were given back through no fault of theirs, so the attempt does not count."""
        for name in names:
            self.attempts[name] -= 1
            next(each for each in reversed(self.rounds) if name in each).remove(name)
        self.attempts = {name: count for name, count in self.attempts.items() if count}
        self.rounds = list(filter(None, self.rounds))
        self.deferred.update(names)
        self.batch.queue[:0] = names
        self.batch.width = max(1, len(self.batch.drained))

    def pace(self, plan: Plan, settings: Settings) -> None:
        if why := self._reason_to_pause(plan, settings):
            self.pause(why)

    def goes_on(self, plan: Plan, settings: Settings) -> bool:
        """Whether this run means to start another node."""
        return bool(
            self.startable(plan, settings) or (self.pending(plan) and not self._reason_to_pause(plan, settings))
        )

    def _reason_to_pause(self, plan: Plan, settings: Settings) -> str:
        """After a batch, if the settings ask for it and nodes remain."""
        if not self._count_started(plan) or not self.pending(plan):
            return ""
        approval = settings.pacing.approval
        if self.room_under_max_nodes(plan, settings) == 0:
            return f"It has reached max_nodes, with {counted(self._count_started(plan), 'node')} in this run."
        if approval == "each" or (approval == "first" and not plan.finished):
            return "It waits for approval, which the next run gives."
        return ""


def over_max_fail(failed: list[str], settings: Settings, size: int) -> str:
    most = settings.max_fail.of(size)
    if len(failed) <= most:
        return ""
    return f"{counted(len(failed), 'node')} ended without success, and max_fail allows {most}: {listing(failed)}."
