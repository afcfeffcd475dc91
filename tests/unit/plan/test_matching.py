import pytest

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Node
from ansible_collections.noderoll.core.plugins.module_utils._plan.matching import Host, match_hosts


def node(name, *addresses):
    return Node(name, addresses=tuple(("InternalIP", address) for address in addresses))


NODES = [node("web.paris", "10.0.0.1", "10.9.9.9"), node("db", "fd00::2", "10.9.9.9"), node("db.old"), node("10")]


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        (Host("WEB.Paris."), "web.paris"),
        (Host("web"), "web.paris"),
        (Host("db"), "db"),
        (Host("db.example.com"), "db"),
        (Host("web.tokyo"), None),
        (Host("10.0.0.1"), "web.paris"),
        (Host("10.0.0.2"), None),
        (Host("x", address="FD00:0::2"), "db"),
        (Host("db", address="10.9.9.9"), "db"),
        (Host("db", node_name="web.paris"), "web.paris"),
        (Host("db", node_name="typo"), None),
    ],
)
def test_matches(host, expected):
    assert match_hosts([host], NODES).get(host.name) == expected


@pytest.mark.parametrize(
    "hosts", [[Host("x", address="10.9.9.9")], [Host("db", address="10.0.0.1")], [Host("web"), Host("10.0.0.1")]]
)
def test_ambiguity_is_an_error(hosts):
    with pytest.raises(InputError, match="ambiguous"):
        match_hosts(hosts, NODES)
