"""What a run was asked to do. None of it changes once the run has a plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._settings.declared import REPLACE
from ...module_utils._settings.settings import Settings
from .._remediations.work import UserWork
from .advice import Commands


@dataclass(frozen=True)
class Policy:
    """How slots are given out. Only the scheduler reads it."""

    opens_slots_alone: bool = False  # Or else with their batch.
    play_makes_batches: bool = False  # By its `serial`. Or else the plan does.
    play_may_skip_batches: bool = False  # Then any batch may be the role's last, and must leave the cluster tidy.
    play_stops_above: float | None = None  # The percentage of a batch's hosts that may fail.
    play_counts_failures: bool = False  # In place of max_fail.


@dataclass(frozen=True)
class Job:
    key: str  # Of the run's notes.
    given: Mapping[str, Any]  # The settings as the user gave them.
    settings: Settings
    work: UserWork = field(default_factory=UserWork)
    policy: Policy = Policy()
    commands: Commands = field(default_factory=Commands)
    doubts: Sequence[str] = ()  # About the command line. They head the plan.
    forks: int = 5
    is_check: bool = False
    cluster: str = ""
    is_narrowed: bool = False  # By --limit, say, to less than the roll began with.

    @property
    def roll_id(self) -> str:
        return self.settings.roll_id

    @property
    def api_host(self) -> str:
        return str(self.given.get("api_host", "localhost"))

    @property
    def work_names(self) -> list[str]:
        names = self.work.names
        if "exec" in self.given:
            names.append("exec")
        if self.settings.terms.replaces:
            names.append(REPLACE)
        return names

    @property
    def host_work(self) -> str:
        """The names of what runs for each host. The roll itself does the replacing."""
        return ", ".join(name for name in self.work_names if name != REPLACE)

    @property
    def has_tasks(self) -> bool:
        """For each host, between its drain and what the roll itself then does."""
        return bool(self.work.items) or "exec" in self.given

    @property
    def examines(self) -> bool:
        return bool(self.work.built_in) or "only_if" in self.given

    @property
    def returns_with_hooks(self) -> bool:
        return not self.work.hooks.keys().isdisjoint(("after_return", "on_node_failure", "health_tasks"))

    @property
    def opens_with_hooks(self) -> bool:
        return not self.work.hooks.keys().isdisjoint(("before_roll", "health_tasks"))

    @property
    def closes_with_hooks(self) -> bool:
        return self.returns_with_hooks or "after_roll" in self.work.hooks
