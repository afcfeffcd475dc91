"""The record, which says which roll is under way, so that the next run can continue it."""

from __future__ import annotations

import enum
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from .._errors import NoderollError
from .health import Displaced
from .marks import mark_of
from .objects import Json, Node
from .stored import Added, dump_stored, load_stored
from .tenure import Home

PAUSE = "noderoll/pause"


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
    groups: list[str] = field(default_factory=list)  # Those that may have a change of ours.
    approved: list[str] = field(default_factory=list)  # Groups whose new nodes the roll has paused for.
    borrowed: list[str] = field(default_factory=list)  # The instances, of a surge in place, that have been well.
    # The provider ID of each node whose machine is being terminated. Its provider may delete the Node, with its mark.
    retiring: dict[str, str] = field(default_factory=dict)
    baseline: Json = field(default_factory=dict)  # What was broken before the roll, and what the control plane had.
    # Until the gate after their batch has passed: the workloads that lost a pod, and each node's earlier problems.
    displaced: list[Displaced] = field(default_factory=list)  # Stored as `debts`.
    unchecked: dict[str, list[str]] = field(default_factory=dict)
    drained_machines: dict[str, str] = field(default_factory=dict)  # The provider ID of each of those that was drained.
    touched: dict[str, list[str]] = field(default_factory=dict)  # What operators look after, with its nodes that went.
    left_cordoned: list[str] = field(default_factory=list)  # Someone set a cordon of their own in place of ours.
    vanished: list[str] = field(default_factory=list)  # They ended without success, and with no Node left to label.
    reasons: dict[str, str] = field(default_factory=dict)  # Why each of the latest nodes failed.
    job: str = ""  # The UID of the last Job whose pod worked on the roll.
    vacated: list[str] = field(default_factory=list)  # The nodes that a pod of that Job has left to its successor.
    applier: str = ""  # The one node on which `kubeadm upgrade apply` may run.
    snapshot: dict[str, str] = field(default_factory=dict)  # Of etcd, before an upgrade: `node`, `path` and `restore`.

    def with_reasons(self, reasons: Mapping[str, str]) -> Record:
        older = [(name, why) for name, why in self.reasons.items() if name not in reasons]
        newer = [(name, why[:_LONGEST_NODE_REASON]) for name, why in reasons.items()]
        return replace(self, reasons=dict([*older, *newer][-_MOST_REASONS:]))

    def has_registered_again(self, node: Node) -> bool:
        """Between its drain and its gate, and so lost its mark. A replacement that took its name is another node."""
        is_same_machine = self.drained_machines.get(node.name) == node.provider_id
        return is_same_machine and node.created > self.newest_node and not mark_of(node)

    @property
    def settings(self) -> Json:
        """Those that tell the nodes of this roll from others."""
        chosen = {name: value for name, value in self.selection.items() if value and name != "replace_all"}
        return {**chosen, "roll_id": self.roll_id}

    @property
    def is_closed(self) -> bool:
        return self.status in (Status.FINISHED, Status.ABORTED)


_NAMES = [str]
_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)?")
_SHAPE = {
    **dict.fromkeys(("roll_id", "limit", "play_hosts", "reason", "run", "started"), str),
    **dict.fromkeys(("newest_node", "total", "done"), int),
    **dict.fromkeys(("troubled", "bastions", "approved"), _NAMES),
    "work": {"remediation": str, "exec": str, "upgrade_to": Added(str, "")},
    "selection": dict.fromkeys(
        ("target", "selector", "node_filter", "replace_all", "success_label", "fail_label"), str
    ),
    "status": set(Status),
    "groups": [re.compile(r"[a-z0-9-]+/.+").fullmatch],
    "baseline": {
        **dict.fromkeys(("nodes", "control_plane", "daemons", "namespaces"), _NAMES),
        "pods": {str: int},
        "static_pods": {str: _NAMES},
        "operators": Added({str: int}, {}),
        "alerts": Added({str: str}, {}),
        "alerts_at": Added(_TIME.fullmatch, ""),
    },
    "debts": [
        {
            "lineage": (str, str, str, str),
            "available": int,
            "min_ready_seconds": int,
            "nodes": _NAMES,
            "selector": Added(str, ""),
        }
    ],
    "unchecked": {str: _NAMES},
    "drained_machines": Added({str: str}, {}),
    "borrowed": Added(_NAMES, []),
    "retiring": Added({str: str}, {}),
    "touched": Added({str: _NAMES}, {}),
    "left_cordoned": Added(_NAMES, []),
    "vanished": Added(_NAMES, []),
    "reasons": Added({str: str}, {}),
    "job": Added(str, ""),
    "vacated": Added(_NAMES, []),
    "applier": Added(str, ""),
    "snapshot": Added({str: str}, {}),
}
_MOST_BYTES = 1_000_000  # A ConfigMap takes 1 MiB.
_LONGEST_REASON = 10_000
_LONGEST_NODE_REASON = 1_000
_MOST_REASONS = 100


def load_record(text: str, where: str, way_out: str) -> Record:
    stored = load_stored(text, _SHAPE, where, way_out)
    fields = {name: stored[name] for name in _SHAPE}
    return Record(displaced=list(map(Displaced.from_json, fields.pop("debts"))), **fields)


def dump_record(record: Record) -> str:
    """Where it would be too large, it excuses fewer of the problems from before the roll. That errs towards a stop."""
    fields = asdict(replace(record, reason=record.reason[:_LONGEST_REASON]))
    fields["debts"] = fields.pop("displaced")
    excuses = [fields["baseline"].get(key, []) for key in ("pods", "daemons", "nodes", "operators", "alerts")]
    excuses += fields["unchecked"].values()
    while len(text := dump_stored(**fields)) > _MOST_BYTES:
        if not (longest := max(map(len, excuses))):
            raise NoderollError("The roll's record would not fit in a ConfigMap. Roll fewer nodes at a time.")
        for each in excuses:
            _keep_first(each, longest // 2)
    return text


def _keep_first(items: list[str] | dict[str, int], count: int) -> None:
    while len(items) > count:
        if isinstance(items, dict):
            items.popitem()
        else:
            items.pop()


def pause_command(home: Home, lift: bool = False) -> str:
    return f"kubectl -n {home.namespace} annotate configmap {home.name} {PAUSE}{'-' if lift else '=true --overwrite'}"
