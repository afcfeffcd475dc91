"""What an operator looks after, and the roll has touched, is no worse than before the roll."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from .._operators.operator import Managed
from .._plan.operators import problem_key
from .gate import ClusterView, Gate


class OperatorsGate(Gate):
    topic = "operators"
    heeds_accept_damage = True

    def __init__(self, cluster: ClusterView) -> None:
        super().__init__(cluster)
        self._first_checks: dict[str, str] = {}

    def problems(self) -> Iterator[str]:
        """The first of each come first, since only a few are shown."""
        touched = (each for each in self.cluster.managed if each.name in self.cluster.record.touched)
        return filter(None, itertools.chain(*itertools.zip_longest(*map(self._problems_of, touched))))

    def _problems_of(self, managed: Managed) -> Iterator[str]:
        known = self.cluster.record.baseline["operators"]
        for key, problem in managed.problems.items():
            if problem.size > known.get(problem_key(managed, key), 0):
                yield f"{managed.name}: {problem.text}"
        # This wait began after the nodes were back. No clock is compared with another.
        checked_at = managed.checked_at
        if checked_at and checked_at == self._first_checks.setdefault(managed.name, checked_at):
            yield f"{managed.name}: its status of {checked_at} is from before the nodes were back"

    def advice(self) -> Iterable[str]:
        return ["Rebuilding data can take longer than that. If a rebuild is under way, raise health_timeout."]
