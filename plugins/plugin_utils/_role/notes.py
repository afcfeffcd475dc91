"""What the steps of one ansible-playbook run tell each other.

Each task runs in a fork, and facts would be copied to every host, cached, and open to templating. These files are
in Ansible's private folder for the run, which it removes. Nothing that a later run needs is kept here.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._errors import NoderollError
from ...module_utils._model.record import Record
from ...module_utils._plan.plan import Plan
from ...module_utils._settings.declared import REPLACE
from ...module_utils._settings.settings import Settings, parse_settings
from .._engine.state import SHARED, Tally
from .loading import UserWork


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


@functools.cache
def _settings(text: str) -> Settings:
    return parse_settings(json.loads(text))


class Note:
    def __init__(self, *key: str) -> None:
        self.path = Path(constants.DEFAULT_LOCAL_TMP) / f"noderoll-{digest(*key)}"

    def write(self, value: Any) -> None:
        """Whole or not at all, to whoever reads it meanwhile."""
        draft = self.path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self.path)

    def read(self) -> Any:
        return pickle.loads(self.path.read_bytes()) if self.path.exists() else None

    def pop(self) -> Any:
        value = self.read()
        self.path.unlink(missing_ok=True)
        return value


@dataclass(frozen=True)
class Exam:
    """What a host said before its drain."""

    is_idle: bool = False
    complaint: str = ""  # Continues a sentence that begins with the host.
    pending: str = ""


@dataclass(frozen=True)
class Draft:
    """What the plan's first step found, for the one that follows the check of the hosts."""

    past: Record | None
    locked: str
    obstacle: str
    pause: str
    hosts: list[str]  # To be checked.


@dataclass
class Run:
    key: str
    from_playbook: bool
    given: dict[str, Any]  # The settings as the user gave them.
    roll_id: str
    work: UserWork
    hosts: list[str]  # Those that may be Nodes.
    bastions: list[str]
    location: dict[str, Any]
    discovers: bool
    closes_each_batch: bool
    awx_job: str
    doubts: list[str]  # About the command line. They head the plan.
    cluster: str = ""
    identities: dict[str, dict[str, str]] = field(default_factory=dict)  # What the plan matched each host by.
    planned: Plan | None = None
    draft: Draft | None = None
    probed: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By host, a blocker's reason and message, if any.
    idle: list[str] = field(default_factory=list)  # Hosts with nothing to do.
    refusal: str = ""  # Why the run may not begin. It waits until the artifacts are published.
    record: Record | None = None  # As this run will write it.
    stored: Record | None = None  # As the plan found it.
    is_narrowed: bool = False
    replacing: str = ""  # The run whose lock may be taken.
    token: str = ""  # Set while this run has the lock.
    has_opened: bool = False
    owes_after_roll: bool = False
    has_marked_waiting: bool = False
    has_lost_an_event: bool = False
    has_ended: bool = False
    in_flight: list[str] = field(default_factory=list)  # What earlier runs left.
    has_finished_retiring: bool = False
    open_groups: dict[str, bool] = field(default_factory=dict)  # Each with whether it has yet to be restored.
    warnings: list[str] = field(default_factory=list)  # For the result of the current step.
    tally: Tally = field(default_factory=Tally)

    @classmethod
    def load(cls, key: str, lane: str = SHARED) -> Run | None:
        run: Run | None = Note("run", key).read()
        if run:
            run.tally.lane = lane
        return run

    def save(self) -> None:
        Note("run", self.key).write(self)

    @property
    def raw_settings(self) -> dict[str, Any]:
        return {**self.given, "roll_id": self.roll_id}

    @property
    def settings(self) -> Settings:
        return _settings(json.dumps(self.raw_settings))

    @property
    def work_names(self) -> list[str]:
        return self.work.names + ["exec"] * ("exec" in self.given) + [REPLACE] * self.settings.terms.replaces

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
    def slides(self) -> bool:
        """Where each node goes alone, batches come to the same."""
        return self.settings.sliding and any(len(batch.nodes) > 1 for batch in self.plan.batches)

    def roll_size(self, plan: Plan) -> int:
        """Even of the nodes that this run cannot see."""
        return max(plan.size, self.record.total if self.record else 0)

    @property
    def plan(self) -> Plan:
        if not self.planned:
            raise NoderollError("The roll has no plan. Run the role from its beginning.")
        return self.planned
