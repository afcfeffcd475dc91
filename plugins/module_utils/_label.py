"""The work of k8s_node_label."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from ._errors import InputError, reading
from ._kube.client import Client
from ._kube.nodes import edit_node, read_nodes
from ._kube.resources import NODES
from ._model.objects import Json, Node
from ._model.selectors import parse_selector
from ._model.syntax import Taint, parse_label_value, parse_node_names, parse_pairs, parse_taint, parse_text
from ._operation import Context, Params, Result
from ._values import parse_timeout

_ANNOTATION_BYTES = 256 * 1024


@dataclass(frozen=True)
class Wanted:
    """The change to make to each node. None stands for a key that must be absent."""

    labels: Mapping[str, str | None]
    annotations: Mapping[str, str | None]
    taints: tuple[Taint, ...]
    present: bool
    overwrite: bool

    @classmethod
    def parse(cls, params: Params) -> Wanted:
        present = params["state"] == "present"
        labels = _parse_entries("labels", params, parse_label_value if present else None)
        annotations = _parse_entries("annotations", params, parse_text if present else None)
        if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _ANNOTATION_BYTES:
            raise InputError("annotations: together they are above the 256 KiB that Kubernetes allows.")
        with reading("taints"):
            taints = tuple(map(parse_taint, params["taints"] or ()))
            for taint in taints:
                if present and not taint.effect:
                    raise InputError(f"{taint.key!r} needs an effect: NoSchedule, PreferNoSchedule or NoExecute.")
        return cls(labels, annotations, taints, present, params["overwrite"])

    def patch_for(self, node: Node) -> Json:
        metadata = {
            "labels": self._changes(node, "label", node.labels, self.labels),
            "annotations": self._changes(node, "annotation", node.annotations, self.annotations),
        }
        patch: Json = {}
        if any(metadata.values()):
            patch["metadata"] = {section: changes for section, changes in metadata.items() if changes}
        if (taints := self._taints_for(node)) != list(node.taints):
            patch["spec"] = {"taints": taints}
        return patch

    def _changes(self, node: Node, kind: str, current: Mapping[str, str], wanted: Mapping[str, str | None]) -> Json:
        changes = {key: value for key, value in wanted.items() if current.get(key) != value}
        for key in changes.keys() & current.keys():
            self._allow_overwrite(node, f"the {kind} {key}={current[key]}")
        return changes

    def _taints_for(self, node: Node) -> list[Json]:
        taints = list(node.taints)
        for taint in self.taints:
            # A taint is known by its key and its effect.
            same = [each for each in taints if each["key"] == taint.key and taint.effect in ("", each["effect"])]
            if self.present and same and same[0].get("value", "") == taint.value:
                continue
            if same:
                self._allow_overwrite(node, f"the taint {_taint_text(same[0])}")
            taints = [each for each in taints if each not in same]
            if self.present:
                taints.append({key: value for key, value in vars(taint).items() if value})
        return taints

    def _allow_overwrite(self, node: Node, what: str) -> None:
        if self.present and not self.overwrite:
            raise InputError(f"Node {node.name} already has {what}. Set overwrite=true to replace it.")


def _parse_entries(option: str, params: Params, parse_value: Callable[[Any], str] | None) -> dict[str, str | None]:
    entries: dict[str, str | None] = {}
    with reading(option):
        for key, value in parse_pairs(params[option]).items():
            with reading(key):
                entries[key] = parse_value(value) if parse_value else None
    return entries


def _taint_text(taint: Json) -> str:
    return str(Taint(taint["key"], taint.get("value", ""), taint["effect"]))


def _diff(node: Node, patch: Json) -> Json:
    before: Json = {}
    after: Json = {}
    for section, changes in patch.get("metadata", {}).items():
        before[section] = {key: value for key, value in getattr(node, section).items() if key in changes}
        after[section] = {key: value for key, value in changes.items() if value is not None}
    if "spec" in patch:
        before["taints"] = list(map(_taint_text, node.taints))
        after["taints"] = list(map(_taint_text, patch["spec"]["taints"]))
    return {"before_header": node.name, "after_header": node.name, "before": before, "after": after}


def _select(params: Params, context: Context[Client]) -> list[Node]:
    if params["name"] is not None:
        with reading("name"):
            names = parse_node_names(params["name"])
        return read_nodes(context.client, names)
    with reading("selector"):
        selector = parse_selector(params["selector"])
        if not selector.requirements:
            raise InputError("it is empty. To change every node, use the selector kubernetes.io/hostname.")
    return [Node.from_api(item) for item in context.client.items(NODES.where(labels=str(selector)))]


def label_nodes(params: Params, context: Context[Client]) -> Result:
    wanted = Wanted.parse(params)
    with reading("timeout"):
        context.client.patience = parse_timeout(params["timeout"])
    nodes = _select(params, context)
    # Every node is judged before any is changed.
    edits = [(node, patch) for node in nodes if (patch := wanted.patch_for(node))]
    changed = [node.name for node, _patch in edits]
    if not context.check_mode:
        for name in changed:
            edit_node(context.client, name, wanted.patch_for)
    return {
        "changed": bool(changed),
        "nodes": [node.name for node in nodes],
        "changed_nodes": changed,
        "diff": [_diff(node, patch) for node, patch in edits],
        "warnings": [] if nodes else ["No Node matches, so nothing was changed."],
    }
