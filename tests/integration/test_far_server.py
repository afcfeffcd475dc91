"""What a roll asks of a server that is far away, busy or large, and of its credential plugin."""

import contextlib
import itertools
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._actions import survey
from tests.sandbox import manifests
from tests.sandbox.link import Link
from tests.sandbox.waiting import wait_until

from .logins import credential, exec_user
from .proxy import status
from .runner import drain, label
from .scenes import FIRST, LOG, SECOND, Latch, crowd_first_node


def test_a_roll_logs_in_once_and_leaves_its_token_in_no_file_and_no_child(ansible, cluster, tmp_path):
    nodes = cluster.add_nodes(4)
    token = cluster.plane.tokens["operator"]
    # Its own kubeconfig has the token, and is not under these folders.
    search = (
        f'! grep -rqsFf "$TEST_FOLDER/../../needle" "{tmp_path}" /proc/$$/environ && ! grep -q " rw-s " /proc/$$/maps'
    )
    (tmp_path.parent / "needle").write_text(token)
    with contextlib.closing(Link(cluster.plane, round_trip=0, login=0.1)) as link:
        run = ansible.roll(batch=2, sliding=True, exec=f"{LOG}; {search}", kubeconfig=str(link.kubeconfig))

        assert (run.status, sorted(ansible.lines()), link.logins) == (0, nodes, 1)


def test_forks_share_a_login_until_it_expires_or_is_rejected_and_another_environment_has_its_own(ansible, cluster):
    cluster.add_nodes(1)
    token = cluster.plane.tokens["operator"]
    replies = [
        credential("rejected"),
        credential(token, expirationTimestamp="2020-01-01T00:00:00.123456-07:00"),
        credential(token),
    ]
    ansible.write("replies", "\n".join([*replies, replies[-1], ""]))
    plugin = exec_user('echo >> "$TEST_FOLDER/calls"; sed -n "$(wc -l < "$TEST_FOLDER/calls")p" "$TEST_FOLDER/replies"')
    task = {
        **label(name=FIRST, labels={"a": "b"}, kubeconfig=str(ansible.write("config", cluster.plane.config(plugin)))),
        "delegate_to": "localhost",
    }
    tasks = [{**task, "run_once": True}, task, task, {**task, "environment": {"AWS_PROFILE": "other"}}]

    run = ansible.play({"hosts": "all", "tasks": tasks}, *ansible.inventory(["a", "b", "c", "d"]))

    assert (run.status, len(ansible.lines("calls"))) == (0, 4)


def test_forks_that_wait_for_a_plugin_share_its_failure(ansible, cluster):
    plugin = exec_user('echo >> "$TEST_FOLDER/calls"; sleep 3; exit 1')
    task = label(name=FIRST, labels={"a": "b"}, kubeconfig=str(ansible.write("config", cluster.plane.config(plugin))))

    run = ansible.play({"hosts": "all", "tasks": [{**task, "delegate_to": "localhost"}]}, *ansible.inventory("abc"))

    assert (run.text.count("failed with status 1") >= 3, len(ansible.lines("calls"))) == (True, 1)


def test_requests_go_side_by_side_and_no_more_than_sixteen_at_once(ansible, cluster, proxy):
    cluster.add_nodes(40)
    full, under_way, most = threading.Event(), set(), []

    def hold_until_full(method, path):
        if method == "PATCH":
            under_way.add(path)
            most.append(len(under_way))
            if len(under_way) >= 16:
                full.set()
            full.wait(10)
            time.sleep(0.05)  # Room for one too many to arrive.
            under_way.discard(path)

    proxy.fault = hold_until_full

    result = ansible.task(drain(list(cluster.nodes()), state="cordon", **proxy.options))

    assert (result["status"], len(cluster.cordoned()), max(most)) == ("ok", 40, 16)


def test_after_a_request_is_throttled_none_is_sent_until_retry_after(ansible, cluster, proxy):
    crowd_first_node(cluster, manifests.deployment("web", 40))
    sent_at, numbers = [], itertools.count()

    def throttle_the_first(method, path):
        if path.endswith("/eviction"):
            sent_at.append(time.monotonic())
            if next(numbers) == 0:
                return *status(429, "Too many requests"), {"Retry-After": "3"}
            time.sleep(0.5)  # Those that are under way stay so, until the refusal has arrived.
        return None

    proxy.fault = throttle_the_first

    assert ansible.task(drain(FIRST, **proxy.options))["drained"]
    assert sorted(sent_at)[16] >= sent_at[0] + 3


def test_in_a_large_cluster_a_gate_reads_only_what_concerns_it_and_still_sees_damage_elsewhere(ansible, cluster, proxy):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.add_node, (f"node-{number:02}" for number in range(1, 61))))
    cluster.deploy(manifests.daemon_set("agent", priorityClassName="system-node-critical"))
    script = f"{LOG}; until [ -e open-$KUBE_NODE_NAME ]; do sleep 0.1; done"
    run = ansible.start_roll(target=f"{FIRST},{SECOND}", exec=script, health_timeout=2, environment=proxy.environment)
    wait_until(lambda: ansible.lines() == [FIRST], "the first node's exec")
    proxy.requests.clear()
    ansible.write(f"open-{FIRST}", "")
    wait_until(lambda: ansible.lines() == [FIRST, SECOND], "the second node's exec")

    lists = [unquote(path) for _method, path, _body in proxy.requests if "limit=500&" in f"{path}&"]
    of_few = ("metadata.name=", "spec.nodeName=", "labelSelector=")
    assert [path for path in lists if re.search("/(nodes|pods)", path) and not any(map(path.count, of_few))] == []

    # As the node controller does it, which leaves the containers ready.
    (agent,) = cluster.pod_names("agent", "node-50")
    cluster.patch("pods", f"{agent}/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    cluster.set_ready("node-40", "False")
    wait_until(lambda: cluster.api.get("daemonsets", "agent", cluster.namespace)["status"]["numberReady"] < 60, "it")
    ansible.write(f"open-{SECOND}", "")

    assert run.wait().status == 2
    assert "node node-40 is not Ready" in run.last_failure
    assert f"system-critical pod {cluster.namespace}/{agent}" in run.last_failure


def test_large_replies_are_compressed(ansible, cluster):
    for number in range(4):
        cluster.add_node(name := f"node-{number}")
        cluster.api.patch("nodes", name, {"metadata": {"annotations": {"ballast": "x" * 200_000}}})
    with contextlib.closing(Link(cluster.plane, round_trip=0, login=0)) as link:
        assert ansible.roll("--check", kubeconfig=str(link.kubeconfig)).status == 0
        assert link.bytes < 200_000


@pytest.mark.simulated
def test_a_roll_past_the_limit_is_refused_before_any_pod_is_read(ansible, cluster, monkeypatch):
    monkeypatch.setattr(survey, "MOST_NODES", 3)
    monkeypatch.setattr(survey, "_pods", None)
    cluster.add_nodes(4)

    run = ansible.roll()

    assert (run.status, cluster.writes()) == (2, [])
    assert "would have 4 nodes, and the most is 3. Split it by a label" in run.last_failure


@pytest.mark.simulated
def test_the_wait_for_a_kubelet_is_counted_apart_and_overlaps_the_work_on_slower_peers(ansible, world, cluster):
    cluster.add_nodes(3)
    latch = Latch(ansible, SECOND)
    script = f"{latch.command}; [ $KUBE_NODE_NAME != {SECOND} ] || exit 11"
    run = ansible.start_roll(target=f"{FIRST},{SECOND}", batch=2, exec=script, report="report.json", max_fail=1)
    latch.wait_for_arrival()
    world.clock.sleep(5)

    latch.open()

    assert (run.wait().status, cluster.labelled("noderoll/done"), ansible.report()["kubelet_wait"]) == (2, [FIRST], 0)
    ansible.abort(release="all")
    cluster.kubelets.kill(FIRST)
    run = ansible.start_roll(target=FIRST, exec="true", report="report.json")
    run.wait_for("has not renewed its Lease")
    world.clock.sleep(7)
    cluster.kubelets.start(FIRST)

    assert (run.wait().status, round(ansible.report()["kubelet_wait"])) == (0, 7)
