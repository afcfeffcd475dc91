"""Reads and edits Nodes without losing anyone else's edit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Callable

from .._errors import InputError, NoderollError, listing, suggestion
from .client import Client, Json
from .objects import Node
from .resources import NODES
from .watch import Inbox, Mirror


def find_node(client: Client, name: str) -> Node | None:
    item = client.get(NODES.named(name))
    return Node.from_api(item) if item else None


def read_nodes(client: Client, names: Iterable[str]) -> list[Node]:
    found = {name: find_node(client, name) for name in names}
    require_nodes(client, [name for name, node in found.items() if not node])
    return [node for node in found.values() if node]


def require_nodes(client: Client, missing: list[str]) -> None:
    if missing:
        known = (item["metadata"]["name"] for item in client.items(NODES))
        raise InputError(
            f"The cluster at {client.address} has no Node {listing(missing)}.{suggestion(missing[0], known)}"
        )


def mirror_node(client: Client, inbox: Inbox, name: str) -> Mirror[Node]:
    return Mirror(client, inbox, NODES.where(fields=f"metadata.name={name}"), Node.from_api)


def edit_node(client: Client, name: str, change: Callable[[Node], Json]) -> tuple[Node, Json]:
    """Return the node as it was, and the patch that `change` made of it."""
    edited = client.edit(NODES.named(name), lambda item: change(Node.from_api(item)))
    if not edited:
        raise NoderollError(f"Cannot change node {name}: it has been deleted.")
    return Node.from_api(edited[0]), edited[1]
