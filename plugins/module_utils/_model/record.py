"""The ConfigMap that says which roll is under way, so that the next run can continue it."""

from __future__ import annotations

import enum
import re
from dataclasses import asdict, dataclass, field
from typing import Callable

from .._errors import InputError, NoderollError
from .._kube.client import Client
from .._kube.resources import CONFIG_MAPS
from .._settings.settings import Home, parse_settings
from .objects import Json
from .stored import dump_stored, load_stored

PAUSE = "noderoll/pause"
_KEY = "record"


class Status(str, enum.Enum):
    PLANNED = "planned"  # Only in the report of check mode.
    RUNNING = "running"
    PAUSED = "paused"
    STOPPED = "stopped"
    UNFINISHED = "unfinished"  # The run did all it could, and nodes remain.
    FINISHED = "finished"
    ABORTED = "aborted"


@dataclass(frozen=True)
class Record:
    roll_id: str
    work: Json  # The remediation's items, and a digest of exec.
    selection: Json  # The settings that say which nodes are in the roll.
    limit: str = ""
    play_hosts: str = ""  # The pattern of a user's own play.
    status: str = Status.RUNNING.value
    reason: str = ""
    run: str = ""
    started: str = ""
    newest_node: int = 0  # When it was created. Later ones are not in the roll.
    total: int = 0
    done: int = 0  # When the last run closed, or a node was replaced.
    # Nodes that ended without success. Their remediation may have changed what they were selected by.
    troubled: list[str] = field(default_factory=list)
    bastions: list[str] = field(default_factory=list)  # Those that are done. They have no Node to label.
    groups: list[str] = field(default_factory=list)  # Those in the cloud that may have a change of ours.
    approved: list[str] = field(default_factory=list)  # Groups whose new nodes the roll has paused for.
    baseline: Json = field(default_factory=dict)  # What was broken before the roll.
    # Until the gate after their batch has passed: the workloads that lost a pod, and each node's earlier ailments.
    debts: list[Json] = field(default_factory=list)
    unchecked: dict[str, list[str]] = field(default_factory=dict)

    @property
    def settings(self) -> Json:
        """Those that tell the nodes of this roll from others."""
        chosen = {name: value for name, value in self.selection.items() if value and name != "replace_all"}
        return {**chosen, "roll_id": self.roll_id}

    @property
    def is_closed(self) -> bool:
        return self.status in (Status.FINISHED, Status.ABORTED)


_NAMES = [str]
_SHAPE = {
    **{name: type(value) for name, value in vars(Record("", {}, {})).items()},
    **dict.fromkeys(("troubled", "bastions", "approved"), _NAMES),
    "work": {"remediation": str, "exec": str},
    "selection": dict.fromkeys(
        ("target", "selector", "node_filter", "replace_all", "success_label", "fail_label"), str
    ),
    "status": set(Status),
    "groups": [re.compile(r"[a-z0-9-]+/.+").fullmatch],
    "baseline": {
        **dict.fromkeys(("nodes", "control_plane", "daemons", "namespaces"), _NAMES),
        "pods": {str: int},
        "static_pods": {str: _NAMES},
    },
    "debts": [{"lineage": (str, str, str, str), "available": int, "min_ready_seconds": int, "nodes": _NAMES}],
    "unchecked": {str: _NAMES},
}


class RecordStore:
    def __init__(self, client: Client, home: Home) -> None:
        self._client, self._home = client, home
        self._ref = CONFIG_MAPS.named(home.name, home.namespace)

    def read(self) -> tuple[Record | None, bool]:
        """Return the record, and whether the operator has asked for a pause."""
        item = self._client.get(self._ref) or {}
        return self._parse(item), item.get("metadata", {}).get("annotations", {}).get(PAUSE, "false").lower() != "false"

    def require(self) -> Record:
        if not (record := self.read()[0]):
            raise NoderollError(f"The {self._ref} has been removed. To continue its roll, run again with the roll_id.")
        return record

    def edit(self, change: Callable[[Record | None], Record | None]) -> Record | None:
        """Store and return what `change` makes of the record. None leaves it as it is."""
        after = None

        def patch_for(item: Json) -> Json:
            nonlocal after
            before = self._parse(item)
            after = change(before)
            return {"data": {_KEY: dump_stored(**asdict(after))}} if after and after != before else {}

        self._client.create_or_edit(self._ref, patch_for)
        return after

    def _parse(self, item: Json) -> Record | None:
        if _KEY not in item.get("data", {}):
            return None
        way_out = (
            f"Remove it: kubectl -n {self._home.namespace} delete configmap {self._home.name}. "
            "To continue its roll, then give the roll_id."
        )
        stored = load_stored(item["data"][_KEY], _SHAPE, f"The {self._ref}", way_out)
        record = Record(**{name: stored[name] for name in _SHAPE})
        try:
            parse_settings(record.settings)
        except InputError as error:
            raise NoderollError(f"The {self._ref} cannot be read. {error} {way_out}") from None
        return record


def pause_command(home: Home, lift: bool = False) -> str:
    return f"kubectl -n {home.namespace} annotate configmap {home.name} {PAUSE}{'-' if lift else '=true --overwrite'}"
