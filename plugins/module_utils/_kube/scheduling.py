"""What a pod asks of a node, as far as an estimate of where it can go needs it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .objects import Json, Node
from .selectors import Selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NAME_FIELD = "metadata.name"


@functools.cache
def parse_amount(quantity: str) -> int:
    """In thousandths."""
    from kubernetes.utils import parse_quantity  # Only a plan needs it, and the import is slow.

    return int(parse_quantity(quantity) * 1000)


def amounts(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({resource: parse_amount(quantity) for resource, quantity in quantities.items()})


@dataclass(frozen=True)
class NodeChoice:
    """A node must match one of the terms."""

    terms: tuple[Selector, ...]

    @classmethod
    def from_api(cls, selector: Json) -> NodeChoice:
        listed = (
            [*term.get("matchExpressions", ()), *term.get("matchFields", ())] for term in selector["nodeSelectorTerms"]
        )
        return cls(tuple(Selector.from_api({"matchExpressions": each}) for each in listed if each))

    def allows(self, node: Node) -> bool:
        labels = {**node.labels, _NAME_FIELD: node.name}
        return any(term.matches(labels) for term in self.terms)


@dataclass(frozen=True)
class Company:
    """Pods that must, or must not, be in the same zone, host or other domain."""

    selector: Selector
    namespaces: tuple[str, ...]  # Empty for all. A namespace selector is taken to match all.
    topology_key: str


@dataclass(frozen=True)
class Needs:
    requests: tuple[tuple[str, int], ...] = (("pods", 1000),)
    choices: tuple[NodeChoice, ...] = ()
    tolerations: tuple[tuple[str, str | None, str], ...] = ()  # Key, value and effect. An empty one matches any.
    friends: tuple[Company, ...] = ()
    foes: tuple[Company, ...] = ()

    @classmethod
    def from_api(cls, item: Json) -> Needs:
        spec, namespace = item["spec"], item["metadata"]["namespace"]
        affinity = spec.get("affinity", {})
        choices = (
            [NodeChoice((Selector.from_api({"matchLabels": spec["nodeSelector"]}),))] if "nodeSelector" in spec else []
        )
        if required := affinity.get("nodeAffinity", {}).get(_REQUIRED):
            choices.append(NodeChoice.from_api(required))
        return cls(
            requests=tuple(sorted(_requests(spec).items())),
            choices=tuple(choices),
            tolerations=tuple(
                (
                    each.get("key", ""),
                    None if each.get("operator") == "Exists" else each.get("value", ""),
                    each.get("effect", ""),
                )
                for each in spec.get("tolerations", ())
            ),
            friends=_companies(affinity.get("podAffinity", {}).get(_REQUIRED, ()), namespace),
            foes=_companies(affinity.get("podAntiAffinity", {}).get(_REQUIRED, ()), namespace),
        )

    def allows(self, node: Node) -> bool:
        """By labels and taints alone."""
        barring = (taint for taint in node.taints if taint["effect"] != "PreferNoSchedule")
        return all(choice.allows(node) for choice in self.choices) and all(map(self._tolerates, barring))

    def _tolerates(self, taint: Json) -> bool:
        return any(
            key in ("", taint["key"]) and value in (None, taint.get("value", "")) and effect in ("", taint["effect"])
            for key, value, effect in self.tolerations
        )


def _requests(spec: Json) -> Counter[str]:
    def of(part: Json) -> Counter[str]:
        return amounts(part.get("resources", {}).get("requests", {}))

    first = spec.get("initContainers", ())
    sidecars = [each for each in first if each.get("restartPolicy") == "Always"]
    total = sum(map(of, [*spec["containers"], *sidecars]), Counter(pods=1000))
    for part in (*first, spec):
        total |= of(part)
    return total + amounts(spec.get("overhead", {}))


def _companies(terms: Iterable[Json], namespace: str) -> tuple[Company, ...]:
    return tuple(
        Company(
            Selector.from_api(term["labelSelector"]),
            () if "namespaceSelector" in term else tuple(term.get("namespaces") or [namespace]),
            term["topologyKey"],
        )
        for term in terms
        if "labelSelector" in term
    )


@dataclass(frozen=True)
class Volume:
    namespace: str
    claim: str
    choice: NodeChoice | None
    is_local: bool

    @classmethod
    def from_api(cls, item: Json) -> Volume:
        spec = item["spec"]
        claim, required = spec.get("claimRef", {}), spec.get("nodeAffinity", {}).get("required")
        choice = NodeChoice.from_api(required) if required else None
        keys = (each.key for term in (choice.terms if choice else ()) for each in term.requirements)
        # CSI drivers of local disks have keys of their own, such as topology.topolvm.io/node.
        is_local = "local" in spec or any(key.endswith(("hostname", "node", "nodename", _NAME_FIELD)) for key in keys)
        return cls(claim.get("namespace", ""), claim.get("name", ""), choice, is_local)
