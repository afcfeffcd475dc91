import pytest

from ansible_collections.noderoll.core.plugins.module_utils._kube.pools import choose_proxy

PROXY = "http://proxy.invalid:3128"


@pytest.mark.parametrize(
    ("host", "chosen", "expected"),
    [
        ("api.invalid", None, PROXY),
        ("api.inside.invalid", None, None),
        ("localhost", None, None),
        ("LOCALHOST", None, None),
        ("127.0.0.2", None, None),
        ("[::1]", None, None),
        ("127.0.0.1", "chosen.invalid:80", "http://chosen.invalid:80"),
    ],
)
def test_which_servers_are_reached_through_a_proxy(monkeypatch, host, chosen, expected):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "inside.invalid")

    assert choose_proxy(f"https://{host}:6443", chosen) == expected
