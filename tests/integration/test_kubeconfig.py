"""A kubeconfig means to us what it means to kubectl. The audit log says who each of the two was."""

import contextlib
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._kube import exec_plugin
from ansible_collections.noderoll.core.plugins.module_utils._kube.credentials import load_credentials
from tests.sandbox.api import tls_context
from tests.sandbox.pki import Authority
from tests.sandbox.waiting import wait_until

from .logins import account_token, credential, encoded, exec_user, make_account_an_admin
from .oidc import Provider
from .proxy import relay
from .runner import label
from .scenes import FIRST, LOG

MASTERS = ["system:masters"]


def read_node(kubeconfig, node=FIRST, **environment):
    return {**label(name=node, labels="seen=yes", kubeconfig=str(kubeconfig)), "environment": environment}


def kubectl(ansible, kubeconfig, node=FIRST, **environment):
    command = ("kubectl", "--kubeconfig", kubeconfig, "get", "--raw", f"/api/v1/nodes/{node}")
    return ansible.start(*command, environment=environment).wait()


def identities(cluster, agent):
    """By the Node that it read."""
    return {
        event["objectRef"]["name"]: (event["user"]["username"], event.get("impersonatedUser"))
        for event in cluster.audit_events()
        if event["stage"] == "ResponseComplete" and event["userAgent"].startswith(agent) and "objectRef" in event
    }


def test_each_user_is_who_it_is_to_kubectl(ansible, cluster):
    plane = cluster.plane
    ann, bob = plane.tokens["ann"], plane.tokens["bob"]
    certificate, key = plane.authority.issue("bob", "system:masters")
    keys = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    ansible.write("kube/bob.token", f"{bob}\n")
    ansible.write("ann.json", credential(ann))
    ansible.write("bob.json", credential(clientCertificateData=certificate.read_text(), clientKeyData=key.read_text()))
    ansible.write("kube/bin/log-in", "#!/bin/sh\ncat ann.json").chmod(0o755)
    extra = {"example.com/Reason Why": ["patching", "night"], "scopes": ["a"]}
    knows_cluster = f'case "$KUBERNETES_EXEC_INFO" in *{plane.url}*certificate-authority-data*) cat ann.json; esac'
    users = {
        "as": ({"token": ann, "as": "žofia", "as-groups": MASTERS}, "ann"),
        "as-all": ({**keys, "as": "cy", "as-uid": "7", "as-groups": ["a b", *MASTERS], "as-user-extra": extra}, "bob"),
        "as-nobody": ({"token": ann, "as": "", "as-groups": []}, "ann"),
        "as-with-a-plugin": ({**exec_user("cat ann.json"), "as": "cy", "as-groups": MASTERS}, "ann"),
        "token-and-file": ({"token": ann, "tokenFile": "bob.token"}, "bob"),
        "token-and-plugin": ({"token": bob, **exec_user("cat ann.json")}, "bob"),
        "certificate-and-plugin": ({**keys, **exec_user("exit 1")}, "bob"),
        "plugin-by-a-relative-path": (exec_user("", command="bin/log-in"), "ann"),
        "plugin-with-a-certificate": (exec_user("cat bob.json"), "bob"),
        "plugin-with-a-variable": (exec_user("cat $WHO.json", env=[{"name": "WHO", "value": "ann"}]), "ann"),
        "plugin-told-of-the-cluster": (exec_user(knows_cluster, provideClusterInfo=True), "ann"),
    }
    files = {name: ansible.write(f"kube/{name}", plane.config(user)) for name, (user, _who) in users.items()}
    for name, file in files.items():
        assert kubectl(ansible, file, cluster.add_node(name)).status == 0

    run = ansible.tasks(*(read_node(file, name) for name, file in files.items()))

    assert [result.get("nodes") or result["msg"] for result in run.results] == [[name] for name in users]
    wait_until(lambda: len(identities(cluster, "noderoll")) == len(users), "the audit log")
    ours = identities(cluster, "noderoll")
    assert ours == identities(cluster, "kubectl")
    assert {name: who for name, (who, _as) in ours.items()} == {name: who for name, (_user, who) in users.items()}
    assert (ours["as-all"][1]["uid"], len(ours["as-all"][1]["extra"]), ours["as-nobody"][1]) == ("7", 2, None)


def test_what_kubectl_may_not_do_we_may_not_either(ansible, cluster):
    cluster.add_nodes(1)
    token = cluster.plane.tokens["ann"]
    users = {
        'User "viewer" cannot get': {"token": token, "as": "viewer"},
        "need a user to act as": {"token": token, "as-groups": ["viewers"]},
        "Groups and extras are lists": {"token": token, "as": "viewer", "as-groups": "system:masters"},
        "cannot be run: No such file or directory. Get it here": exec_user("", command="no", installHint="Get it here"),
        "printed no ExecCredential": exec_user(f"echo {token}"),
        "auth-provider 'other' gives no token": {"auth-provider": {"name": "other"}},
    }
    files = [ansible.write(f"config-{at}", cluster.plane.config(user)) for at, user in enumerate(users.values())]

    run = ansible.tasks(*map(read_node, files))

    assert [cause for cause, result in zip(users, run.results) if cause in result.get("msg", "")] == list(users)
    assert (cluster.labelled("seen"), token in run.output) == ([], False)
    assert [kubectl(ansible, file).status for file in files] == [1] * len(files)


@pytest.fixture
def front(cluster, tmp_path):
    """A load balancer whose certificate is from an intermediate authority. Yields its address, and that authority."""
    intermediate = Authority(tmp_path, "intermediate", parent=Authority(tmp_path, "root"))
    ours = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ours.load_cert_chain(*intermediate.issue("front"))
    theirs = tls_context(cluster.plane.authority.certificate)

    def serve(client):
        upstream = socket.create_connection(("127.0.0.1", cluster.plane.port))
        with contextlib.suppress(OSError), client, theirs.wrap_socket(upstream, server_hostname="127.0.0.1") as api:
            relay(ours.wrap_socket(client, server_side=True), api)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}", intermediate
        listener.shutdown(socket.SHUT_RDWR)


def test_an_intermediate_authority_is_enough_and_loopback_is_reached_without_the_proxy(ansible, cluster, front, proxy):
    cluster.add_nodes(1)
    url, intermediate = front

    def trusting(authority):
        entry = {"server": url, "certificate-authority": str(authority.certificate)}
        return ansible.write(
            authority.certificate.stem, cluster.plane.config({"token": cluster.plane.tokens["ann"]}, entry)
        )

    files = trusting(intermediate), trusting(cluster.plane.authority)
    trusted, untrusted = ansible.tasks(*(read_node(file, HTTPS_PROXY=proxy.url) for file in files)).results

    assert (trusted["nodes"], "is not trusted" in untrusted["msg"]) == ([FIRST], True)
    assert [kubectl(ansible, file, HTTPS_PROXY=proxy.url).status for file in files] == [0, 1]
    assert proxy.tunnels == []


@pytest.fixture
def provider(cluster):
    """Its ID token is a service account's, which the sandbox takes with no OIDC set up."""
    make_account_an_admin(cluster)
    with contextlib.closing(Provider(cluster.plane.authority, account_token(cluster, 600))) as server:
        yield server


def expire(file, provider):
    """The ID token alone."""
    config = yaml.safe_load(file.read_text())
    expired = provider.user()["auth-provider"]["config"]["id-token"]
    config["users"][0]["user"]["auth-provider"]["config"]["id-token"] = expired
    file.write_text(json.dumps(config))


@pytest.mark.parametrize(("secret", "where"), [("", "form"), ("s3cret: &+", "header"), ("s3cret: &+", "form")])
def test_we_and_kubectl_take_turns_with_a_refresh_token_that_rotates(ansible, cluster, provider, secret, where):
    cluster.add_nodes(1)
    provider.secret, provider.secret_in = secret, where
    config = cluster.plane.config(provider.user())
    config["contexts"] += [{**config["contexts"][0], "name": name} for name in ("012345678901", "1e5", "y")]
    file = ansible.write("kube/real", json.dumps(config))
    file.chmod(0o600)
    link = ansible.folder / "config"
    link.symlink_to(file)
    assert kubectl(ansible, link).status == 0
    expire(file, provider)

    run = ansible.tasks(read_node(link), read_node(link))

    assert ([result.get("nodes") for result in run.results], provider.refreshes) == ([[FIRST]] * 2, 2)
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o600)
    assert kubectl(ansible, link).status == 0
    expire(file, provider)
    assert (kubectl(ansible, link).status, provider.refreshes) == (0, 3)


def test_logins_side_by_side_spend_the_refresh_token_once(ansible, cluster, provider):
    file = ansible.write("config", cluster.plane.config(provider.user()))

    with ThreadPoolExecutor(8) as pool:
        logins = list(pool.map(load_credentials, [{"kubeconfig": str(file)}] * 8))

    assert {login.headers for login in logins} == {(("Authorization", f"Bearer {provider.id_token}"),)}
    assert provider.refreshes == 1


def test_without_persist_config_the_file_stays_and_a_spent_token_is_named(ansible, cluster, provider):
    file = ansible.write("config", cluster.plane.config(provider.user()))
    before, options = file.read_text(), {"kubeconfig": str(file), "persist_config": False}

    assert (load_credentials(options).context, file.read_text()) == ("sandbox", before)
    with pytest.raises(InputError, match=r"did not renew the token \(400: invalid_grant\). Log in again"):
        load_credentials(options)


def test_a_plugin_that_hangs_is_ended(cluster, monkeypatch):
    """Not through Ansible, where the test would have to outwait the real timeout."""
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 1)
    config = cluster.plane.config(exec_user("echo Open your browser >&2; exec sleep 600"))

    with pytest.raises(InputError, match="did not answer in 1s: Open your browser"):
        load_credentials({"kubeconfig": config})


def test_a_login_that_fails_in_mid_roll_is_tried_again(ansible, cluster):
    nodes = cluster.add_nodes(2)
    ansible.write("good", credential(cluster.plane.tokens["operator"], expirationTimestamp="2020-01-01T00:00:00Z"))
    ansible.write("rejected", credential("not-a-token"))
    # After the first node's exec: one login that fails, and two that the server rejects.
    script = (
        "[ -e log ] || exec cat good; echo >> logins; "
        "case $(grep -c '' logins) in 1) exit 1;; 2|3) cat rejected;; *) cat good;; esac"
    )

    run = ansible.roll(exec=LOG, kubeconfig=str(ansible.write("config", cluster.plane.config(exec_user(script)))))

    assert (run.status, cluster.labelled("noderoll/done"), len(ansible.lines("logins")) > 3) == (0, nodes, True)
