"""What a drain has done so far, and so when each pod is due for another try."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._model.pods import Budget, Pod
from .budgets import needs_room, predict
from .replies import Kind, Reply

# A change of the budget is what brings a retry. This one is for operators that act on each attempt.
_BUDGET_RETRY_SECONDS = 15
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 10
# Evictions under one budget go in turn, or they would conflict in the server. A slow one loses its turn.
_TURN_SECONDS = 1
_RETURNS_ALLOWED = 3
FRESH_SECONDS = 1  # For that long a decision to evict stands without another look.


@dataclass
class Attempt:
    pod: Pod
    budgets: tuple[Budget, ...]
    sent_at: float
    tries: int = 1
    in_flight: bool = True
    reply: Reply | None = None  # The last one, also while a retry is in flight.
    retry_at: float = 0


class Ledger:
    def __init__(self, first_seen: Iterable[Pod] = ()) -> None:
        self.attempts: dict[str, Attempt] = {}
        self.evicted: dict[str, Pod] = {}
        self._evicted_by_node: dict[str, dict[str, Pod]] = {}
        self.handed_over: set[str] = set()
        self._first_seen = {pod.uid: _origin(pod) for pod in first_seen}
        self._residents = Counter(self._first_seen.values())
        self._returns: Counter[tuple[str, ...]] = Counter()
        self._spent: Counter[Budget] = Counter()

    def record_sent(self, pod: Pod, budgets: Sequence[Budget], now: float) -> None:
        attempt = Attempt(pod, tuple(budgets), now)
        if earlier := self.attempts.get(pod.uid):
            attempt.tries = earlier.tries + 1
            attempt.reply = earlier.reply
        self.attempts[pod.uid] = attempt

    def record_reply(self, pod: Pod, reply: Reply, now: float) -> None:
        attempt = self.attempts[pod.uid]
        attempt.in_flight = False
        attempt.reply = reply
        if reply.kind is Kind.ACCEPTED:
            self.evicted[pod.uid] = pod
            self._evicted_by_node.setdefault(pod.node, {})[pod.uid] = pod
            self._spent.update(budget for budget in attempt.budgets if needs_room(pod, budget))
            if pod.uid not in self._first_seen:
                self._returns[_origin(pod)] += 1
        elif reply.kind in (Kind.BUDGET, Kind.OVERLAP):
            attempt.retry_at = now + _BUDGET_RETRY_SECONDS
        else:
            pause = min(_FIRST_RETRY_SECONDS * 2 ** min(attempt.tries - 1, 10), _LONGEST_RETRY_SECONDS)
            attempt.retry_at = now + max(pause, reply.retry_after)

    def record_withheld(self, pod: Pod) -> None:
        """It was not sent after all, and is due again."""
        attempt = self.attempts[pod.uid]
        attempt.in_flight = False
        attempt.tries -= 1
        if not attempt.tries:
            del self.attempts[pod.uid]

    @property
    def is_awaiting_replies(self) -> bool:
        return any(attempt.in_flight for attempt in self.attempts.values())

    def is_in_hand(self, pod: Pod, now: float) -> bool:
        attempt = self.attempts.get(pod.uid)
        is_just_sent = attempt is not None and attempt.in_flight and now < attempt.sent_at + FRESH_SECONDS
        return is_just_sent or pod.uid in self.evicted

    def evicted_from(self, node: str) -> list[Pod]:
        return list(self._evicted_by_node.get(node, {}).values())

    def last_reply(self, pod: Pod) -> Reply | None:
        attempt = self.attempts.get(pod.uid)
        return attempt.reply if attempt else None

    def leaving(self) -> set[str]:
        """The UIDs of pods that may be on their way out, though no view shows it yet."""
        return {
            uid
            for uid, attempt in self.attempts.items()
            if attempt.in_flight or (attempt.reply and attempt.reply.kind in (Kind.ACCEPTED, Kind.GONE, Kind.UNKNOWN))
        }

    def busy_budgets(self, now: float) -> set[str]:
        recent = (each for each in self.attempts.values() if each.in_flight and now < each.sent_at + _TURN_SECONDS)
        return {budget.full_name for attempt in recent for budget in attempt.budgets}

    def expected_reply(self, pod: Pod, budgets: Sequence[Budget]) -> Kind:
        return predict(pod, budgets, used=sum(self._spent[budget] for budget in budgets))

    def is_due(self, pod: Pod, budgets: Sequence[Budget], now: float) -> bool:
        attempt = self.attempts.get(pod.uid)
        if not attempt:
            return True
        if attempt.in_flight or not attempt.reply:
            return False
        if now >= attempt.retry_at:
            return True
        changed = (pod.version, tuple(budgets)) != (attempt.pod.version, attempt.budgets)
        refused_by_budget = attempt.reply.kind in (Kind.BUDGET, Kind.OVERLAP)
        return refused_by_budget and changed and self.expected_reply(pod, budgets) is Kind.ACCEPTED

    def keeps_returning(self, pod: Pod) -> bool:
        allowed = _RETURNS_ALLOWED * max(1, self._residents[_origin(pod)])
        return pod.uid not in self._first_seen and self._returns[_origin(pod)] >= allowed


def _origin(pod: Pod) -> tuple[str, ...]:
    return pod.node, pod.namespace, pod.controller.uid if pod.controller else ""
