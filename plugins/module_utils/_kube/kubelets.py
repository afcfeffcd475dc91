"""The Node Leases, by which kubelets show that they live. A Node says Ready for most of a minute after its own dies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .client import Client, Json
from .nodes import mirror_by_name, named_one
from .resources import NODE_LEASES
from .watch import Inbox, load


class _Lease(NamedTuple):
    name: str
    renewed: str


def _parse(item: Json) -> _Lease:
    return _Lease(item["metadata"]["name"], item.get("spec", {}).get("renewTime", ""))


def nodes_with_a_lease(client: Client) -> set[str]:
    return {lease.name for lease in map(_parse, client.items(NODE_LEASES)) if lease.renewed}


def last_renewal(client: Client, name: str) -> str:
    return next((_parse(item).renewed for item in client.items(named_one(NODE_LEASES, name))), "")


class Renewals:
    """Tells which kubelets have renewed their Lease since their remediation ended."""

    def __init__(self, client: Client, inbox: Inbox, at_end: Mapping[str, str]) -> None:
        """`at_end` has each node's last renewal then. Where that is empty, it is the one that is found now."""
        self._mirrors = mirror_by_name(client, inbox, NODE_LEASES, at_end, _parse)
        load(self._mirrors.values())
        self._first = {name: known or self._renewed(name) for name, known in at_end.items()}

    def follow(self, names: Iterable[str]) -> None:
        for name in names:
            self._mirrors[name].follow()

    def has_renewed(self, name: str) -> bool:
        # The time is by the node's own clock, which a reboot may have set back. So any other time counts.
        return self._renewed(name) not in ("", self._first[name])

    def _renewed(self, name: str) -> str:
        return next((lease.renewed for lease in self._mirrors[name] if lease.name == name), "")
