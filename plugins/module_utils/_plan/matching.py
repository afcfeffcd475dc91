"""Which inventory host is which Node. A wrong answer would drain one machine and reboot another."""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._errors import InputError, listing
from .._model.objects import Node


@dataclass(frozen=True)
class Host:
    name: str
    address: str = ""  # ansible_host
    node_name: str = ""  # kube_node_name


def match_hosts(hosts: Sequence[Host], nodes: Sequence[Node], other_hosts: Sequence[str] = ()) -> dict[str, str]:
    """Return the name of each matched host's Node, in the hosts' order.

    `other_hosts` are in the inventory but not in this run. Leaving a host out does not make its rival's match certain.
    """
    index = _Index(nodes)
    matched: dict[str, str] = {}
    hosts_of: dict[str, list[str]] = defaultdict(list)
    problems = []
    for host in hosts:
        found = sorted(index.candidates(host))
        if len(found) > 1:
            problems.append(f"host {host.name} could be any of the Nodes {listing(found)}")
        elif found:
            matched[host.name] = found[0]
            hosts_of[found[0]].append(host.name)
    guessed = {
        matched[host.name] for host in hosts if host.name in matched and index.is_guess(host, matched[host.name])
    }
    for other in other_hosts:
        for node in index.candidates(Host(other)) & guessed:
            hosts_of[node].append(other)
    problems += [f"hosts {listing(names)} all match Node {node}" for node, names in hosts_of.items() if len(names) > 1]
    if problems:
        raise InputError(f"The match of hosts to Nodes is ambiguous: {listing(problems)}. Set kube_node_name on each.")
    return matched


class _Index:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._names: set[str] = set()
        self._by_short_name: dict[str, set[str]] = defaultdict(set)
        self._by_address: dict[str, set[str]] = defaultdict(set)
        for node in nodes:
            self._names.add(node.name)
            self._by_short_name[_short(node.name)].add(node.name)
            self._by_address[node.name].add(node.name)
            for _kind, address in node.addresses:
                self._by_address[_normal(address)].add(node.name)

    def is_guess(self, host: Host, node: str) -> bool:
        """Whether only a short name ties the host to the node."""
        names = (_normal(host.name), _normal(host.address))
        return not host.node_name and not any(node in self._by_address.get(name, ()) for name in names)

    def candidates(self, host: Host) -> set[str]:
        if host.node_name:
            return {_normal(host.node_name)} & self._names
        name = _normal(host.name)
        # A short name stands for a long one, but web.paris is not web.tokyo.
        named = ({name} & self._names) or self._by_short_name.get(name) or ({_short(name)} & self._names)
        addressed = self._by_address.get(_normal(host.address or name), set())
        return (named & addressed) or (named | addressed) or self._by_address.get(name, set())


def _normal(text: str) -> str:
    text = text.strip().lower().rstrip(".")
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return text


def _short(name: str) -> str:
    first = name.partition(".")[0]
    return name if first.isdecimal() else first
