"""Reads and edits Nodes without losing anyone else's edit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Callable

from .._errors import InputError, NoderollError, listing, suggestion
from .client import Client, Json
from .objects import Node
from .resources import NODES
from .watch import Inbox, Mirror


def read_nodes(client: Client, names: Iterable[str]) -> list[Node]:
    found = {name: client.get(NODES.named(name)) for name in names}
    require_nodes(client, [name for name, item in found.items() if not item])
    return [Node.from_api(item) for item in found.values() if item]


def require_nodes(client: Client, missing: list[str]) -> None:
    if missing:
        known = (item["metadata"]["name"] for item in client.items(NODES))
        raise InputError(
            f"The cluster at {client.address} has no Node {listing(missing)}.{suggestion(missing[0], known)}"
        )


def mirror_node(client: Client, inbox: Inbox, name: str) -> Mirror[Node]:
    return Mirror(client, inbox, NODES.where(fields=f"metadata.name={name}"), Node.from_api)


def edit_node(client: Client, name: str, change: Callable[[Node], Json]) -> None:
    if not client.edit(NODES.named(name), lambda item: change(Node.from_api(item))):
        raise NoderollError(f"Cannot change node {name}: it has been deleted.")
