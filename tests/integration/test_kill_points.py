"""A roll survives a kill after any write that it makes, and the loss of the API server in any phase."""

import threading

import pytest

from tests.sandbox import manifests
from tests.sandbox.waiting import wait_until

from .scenes import (
    FIRST,
    SECOND,
    THIRD,
    Latch,
    appearance,
    crowd_first_node,
    kind_of_write,
    lease,
    marked,
    note,
    place,
    record,
)

# In the order of their first appearance in the roll below. One test holds this list to what the roll does.
WRITES = [
    "create lease",
    "create record: running",
    "node: leaving",
    "event",
    "node: waiting",
    "record: owing",
    "node: draining",
    "evict",
    "node: remediating",
    "record: troubled",
    "node: held",
    "node: returning",
    "node: done",
    "record: running",
    "hand over",
    "release lease",
    "record: finished",
]
AGAIN = [
    "node: leaving",
    "node: waiting",
    "node: draining",
    "evict",
    "node: remediating",
    "node: returning",
    "node: done",
]
KILL_POINTS = [(write, 1) for write in WRITES] + [(write, 2) for write in AGAIN]
OTHER_ENDINGS = [
    ("fail and pause", "node: failed"),
    ("fail and pause", "node: cleared"),
    ("fail and pause", "record: paused"),
    ("retry", "node: cleared"),
    ("abort", "record: aborted"),
]

# The second node needs a second try. Each remediation lists the pods that it finds on its node.
EXEC = (
    "echo $KUBE_NODE_NAME >> log; "
    'until kubectl get pods -A -o name -l app!=agent --field-selector "spec.nodeName=$KUBE_NODE_NAME" >> found; '
    "do sleep 0.2; done; "
    f"[ $KUBE_NODE_NAME != {SECOND} -o -e tried ] || {{ touch tried; exit 21; }}"
)


def after(proxy, write, occurrence, action):
    """Act once the server has carried out that write, before the roll hears of it."""
    happened, one_at_a_time, writes = threading.Event(), threading.Lock(), []

    def on_write(method, path, body):
        with one_at_a_time:
            writes.append(kind_of_write(method, path, body))
            if writes.count(write) == occurrence and not happened.is_set():
                action()
                happened.set()

    proxy.on_write = on_write
    return happened


class Scene:
    def __init__(self, ansible, cluster, proxy, sliding):
        self._ansible, self._cluster, self._proxy, self._sliding = ansible, cluster, proxy, sliding
        self.nodes = cluster.add_nodes(4)
        cluster.deploy(manifests.daemon_set("agent"))
        cluster.deploy(manifests.deployment("web", 4))
        cluster.protect("web", minAvailable=3)
        place(cluster, manifests.deployment("single", 1), THIRD)
        for hook in ("before_drain", "after_return"):
            ansible.write(f"{hook}.yml", [note(hook)])
        self._before, self._referee = appearance(cluster), cluster.referee()

    def start(self):
        return self._ansible.start_roll(
            batch=2,
            sliding=self._sliding,
            exec=EXEC,
            before_drain="before_drain.yml",
            after_return="after_return.yml",
            drain_options={"handover": True},
            rolling_node_update_lock_duration="1h",
            environment=self._proxy.environment,
        )

    def assert_rolled_safely(self):
        cluster, log, referee = self._cluster, self._ansible.lines(), self._referee.catch_up()
        assert referee.most_out <= 2
        assert (referee.fewest_ready["web"] >= 3, referee.fewest_ready["single"]) == (True, 1)
        assert self._ansible.lines("found") == [], "a node had pods during its remediation"
        assert cluster.labelled(f"noderoll/done={record(cluster)['roll_id']}") == self.nodes
        assert (appearance(cluster), marked(cluster)) == (self._before, [])
        assert (record(cluster)["status"], lease(cluster).get("holderIdentity")) == ("finished", None)
        for name in self.nodes:
            story = [line.removesuffix(name).strip() or "exec" for line in log if line.endswith(name)]
            assert (story[0], "exec" in story, story[-1]) == ("before_drain", True, "after_return"), name


def cases(points, real):
    """Each point in batches and in a window. One is played on the real control plane, and the rest are simulated."""
    everything = [(*point, sliding) for point in points for sliding in (False, True)]
    return [pytest.param(*each, marks=[] if each == real else [pytest.mark.simulated]) for each in everything]


@pytest.fixture
def scene(ansible, cluster, proxy, sliding):
    return Scene(ansible, cluster, proxy, sliding)


@pytest.mark.simulated
@pytest.mark.parametrize("sliding", [False, True])
def test_the_kill_points_are_each_kind_of_write_that_the_roll_makes(scene, proxy):
    writes = set()
    proxy.on_write = lambda *request: writes.add(kind_of_write(*request))

    assert scene.start().wait().status == 0

    assert writes - {"renew lease"} == set(WRITES)
    scene.assert_rolled_safely()


@pytest.mark.parametrize(("write", "occurrence", "sliding"), cases(KILL_POINTS, real=("evict", 2, True)))
def test_a_kill_after_any_write_is_recovered_by_the_same_command(scene, ansible, cluster, proxy, write, occurrence):
    killed = after(proxy, write, occurrence, lambda: ansible.runs[-1].kill())
    scene.start()
    wait_until(killed.is_set, f"the write {write!r}", timeout=120)
    done, logged = cluster.labelled("noderoll/done"), len(ansible.lines())

    # The roll's last write finishes it. After that, the same command would be a new roll.
    if write != "record: finished":
        assert scene.start().wait().status == 0

    scene.assert_rolled_safely()
    assert not [line for line in ansible.lines()[logged:] if line.split()[-1] in done], "a finished node was touched"


@pytest.mark.simulated
@pytest.mark.parametrize(("stage", "write"), OTHER_ENDINGS)
def test_so_is_a_kill_while_a_roll_fails_pauses_retries_or_aborts(ansible, cluster, proxy, stage, write):
    nodes = cluster.add_nodes(5)
    before, referee = appearance(cluster), cluster.referee()
    roll = {"roll_id": "r", "exec": f"[ -e mended -o $KUBE_NODE_NAME != {FIRST} ] || exit 10", "max_fail": 1}
    stages = {
        "fail and pause": lambda **more: ansible.roll(**roll, max_nodes=1, **more),
        "retry": lambda **more: ansible.roll(**roll, max_nodes=1, retry_failed=True, **more),
        "abort": ansible.abort,
    }
    for name, run in stages.items():
        if name == stage:
            killed = after(proxy, write, 1, lambda: ansible.runs[-1].kill())
            run(environment=proxy.environment)
            assert killed.wait(60)
        run()
        assert (marked(cluster), cluster.cordoned()) == ([], [])
        ansible.write("mended", "")

    assert (record(cluster)["status"], ansible.roll(**roll).status) == ("aborted", 0)
    assert (cluster.labelled("noderoll/done=r"), appearance(cluster), referee.catch_up().most_out) == (nodes, before, 1)


@pytest.mark.parametrize(("write", "sliding"), cases([(write,) for write in WRITES[:-1]], real=None))
def test_the_api_server_may_go_away_after_any_write(scene, world, cluster, proxy, write):
    down = after(proxy, write, 1, lambda: setattr(cluster, "down_until", world.clock.now + 20))

    assert (scene.start().wait().status, down.is_set()) == (0, True)
    scene.assert_rolled_safely()


def test_the_real_api_server_may_go_away_during_a_drain(ansible, cluster, proxy):
    crowd_first_node(cluster, manifests.deployment("web", 3))
    cluster.protect("web", minAvailable=2)
    down, referee = after(proxy, "evict", 1, lambda: cluster.plane.kill("kube-apiserver")), cluster.referee()
    run = ansible.start_roll(target=FIRST, environment=proxy.environment)
    try:
        wait_until(down.is_set, "an eviction", timeout=120)
        proxy.requests.clear()
        wait_until(lambda: len(proxy.requests) >= 3 or run.has_ended, "the roll to meet the outage")
    finally:
        if down.is_set():
            cluster.plane.start_api_server()
            cluster.plane.restart_controllers()

    assert (run.wait().status, cluster.labelled("noderoll/done"), marked(cluster)) == (0, [FIRST], [])
    assert (referee.catch_up().fewest_ready["web"], cluster.pods(node=FIRST)) == (2, [])


def test_the_only_control_plane_node_may_take_the_api_server_down_with_it(ansible, cluster):
    nodes = cluster.add_nodes(1, **{"node-role.kubernetes.io/control-plane": ""}) + cluster.add_nodes(1)
    latch = Latch(ansible, FIRST)
    run = ansible.start_roll(exec=latch.command, rolling_node_update_lock_duration=3)
    latch.wait_for_arrival()
    cluster.plane.kill("kube-apiserver")
    try:
        latch.open()
        run.wait_for("Waiting for the API server")
    finally:
        cluster.plane.start_api_server()
        cluster.plane.restart_controllers()

    assert (run.wait().status, ansible.lines(), marked(cluster)) == (0, nodes, [])
