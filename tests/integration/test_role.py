"""The role in a user's own play."""

import pytest

from tests.sandbox.control_plane import free_port

from .scenes import FIRST, ROLE, SECOND, THIRD, Latch, lease, marked, note, own_play, record


def test_a_failed_node_is_held_its_peer_returns_and_max_fail_percentage_stops_the_play(ansible, cluster):
    nodes = cluster.add_nodes(6)
    ansible.write("break.yml", [{"ansible.builtin.fail": {}, "when": f"inventory_hostname == '{THIRD}'"}])
    referee = cluster.referee()

    run = ansible.play(own_play(2, {"max_fail_percentage": 0}, remediation="break.yml"), *ansible.inventory(nodes))

    assert (run.status, referee.catch_up().most_out) == (2, 2)
    assert (cluster.cordoned(), cluster.labelled("noderoll/failed")) == ([THIRD], [THIRD])
    assert cluster.labelled("noderoll/done") == [FIRST, SECOND, "node-04"]
    labels = [node["metadata"]["labels"] for node in cluster.nodes().values()]
    assert len({each["noderoll/done"] for each in labels if "noderoll/done" in each}) == 1, "each batch had its own id"


@pytest.mark.parametrize("keyword", ["ignore_errors", "ignore_unreachable", "any_errors_fatal"])
def test_the_plays_error_keywords_neither_hide_a_failure_nor_strand_a_peer(ansible, cluster, keyword):
    cluster.add_nodes(3)
    task = {"ansible.builtin.raw": f"[ {{{{ inventory_hostname }}}} != {FIRST} ]"}
    ansible.write("break.yml", [task, note("after")])
    hosts = {FIRST: {"ansible_host": "lost" if keyword == "ignore_unreachable" else FIRST}, SECOND: None}

    ansible.play(own_play(2, {keyword: True}, remediation="break.yml"), *ansible.inventory(hosts))

    assert (cluster.labelled("noderoll/failed"), cluster.labelled("noderoll/done")) == ([FIRST], [SECOND])


@pytest.mark.simulated
def test_under_max_fail_percentage_the_play_goes_on(ansible, cluster):
    nodes = cluster.add_nodes(3)
    play = own_play(2, {"max_fail_percentage": 50}, exec=f"[ $KUBE_NODE_NAME != {FIRST} ]")

    assert ansible.play(play, *ansible.inventory(nodes)).status == 2
    assert (cluster.cordoned(), cluster.labelled("noderoll/done")) == ([FIRST], [SECOND, THIRD])


@pytest.mark.simulated
def test_a_forgotten_serial_is_refused_unless_the_play_means_it(ansible, cluster):
    workers = cluster.add_nodes(3)
    cluster.add_node("master", {"node-role.kubernetes.io/control-plane": ""})
    taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    cluster.api.patch("nodes", "master", {"spec": {"taints": [taint]}})
    hosts = ansible.inventory(workers)

    refused = ansible.play(own_play(), *hosts)
    assert (refused.status, cluster.writes()) == (2, [])
    assert "Set `serial` on the play" in refused.text

    assert ansible.play(own_play(allow_all_at_once=True), *hosts).status == 0
    assert cluster.labelled("noderoll/done") == workers


def test_the_plays_handlers_defaults_and_facts_are_used_and_its_proxy_is_not(ansible, cluster):
    nodes = cluster.add_nodes(2)
    ansible.write("patch.yml", [{**note("patch"), "notify": "restart"}])
    handler = {**note("handler"), "name": "restart", "vars": {"kube_node_name": "{{ inventory_hostname }}"}}
    keywords = {
        "become": True,
        "environment": {"KUBECONFIG": "/the/wrong/cluster", "https_proxy": f"http://127.0.0.1:{free_port()}"},
        "module_defaults": {"group/noderoll.core.k8s": {"kubeconfig": str(cluster.plane.kubeconfig())}},
        "pre_tasks": [{"ansible.builtin.set_fact": {"rolling_node_update_remediation": "patch.yml"}}],
        "handlers": [handler],
    }

    run = ansible.play(own_play(1, keywords, exec="echo exec >> log"), *ansible.inventory(nodes))

    assert (run.status, cluster.labelled("noderoll/done")) == (0, nodes)
    expected = [line for node in nodes for line in (f"patch {node}", f"handler {node}", "exec")]
    assert (ansible.folder / "log").read_text().splitlines() == expected


@pytest.mark.parametrize("how", ["import_role", "include_role"])
def test_only_the_hosts_that_pass_a_when_are_drained(ansible, cluster, how):
    nodes = cluster.add_nodes(3)
    task = {f"ansible.builtin.{how}": {"name": ROLE}, "when": f"inventory_hostname == '{SECOND}'"}
    referee = cluster.referee()

    run = ansible.play({"hosts": "all", "tasks": [task]}, *ansible.inventory(nodes))

    assert (run.status, referee.catch_up().taken, cluster.labelled("noderoll/done")) == (0, [SECOND], [SECOND])


@pytest.mark.parametrize("source", ["vars", "set_fact"])
def test_the_play_may_name_each_hosts_node(ansible, cluster, source):
    cluster.add_nodes(3)
    naming = {"kube_node_name": "{{ alias }}"}
    keywords = {"vars": naming} if source == "vars" else {"pre_tasks": [{"ansible.builtin.set_fact": naming}]}
    hosts = ansible.inventory({FIRST: {"alias": SECOND}, "other": {"alias": THIRD}})

    assert (ansible.play(own_play(1, keywords), *hosts).status, cluster.labelled("noderoll/done")) == (
        0,
        [SECOND, THIRD],
    )


def test_a_setting_whose_template_differs_between_hosts_is_refused(ansible, cluster):
    cluster.add_nodes(3)
    hosts = ansible.inventory({FIRST: {"os": "deb"}, SECOND: {"os": "rpm"}})
    ansible.write("deb.yml", [note("deb")])

    run = ansible.play(own_play(2, remediation="{{ os }}.yml"), *hosts)

    assert (run.status, cluster.writes()) == (2, [])
    assert "remediation is a setting of the whole roll" in run.last_failure


@pytest.mark.simulated
def test_check_mode_writes_nothing(ansible, cluster):
    hosts = ansible.inventory(cluster.add_nodes(2))

    run = ansible.play(own_play(1, exec="touch ran"), *hosts, "--check")

    assert (run.status, cluster.writes(), (ansible.folder / "ran").exists()) == (0, [], False)


def test_the_free_strategy_is_refused(ansible, cluster):
    run = ansible.play(own_play(1, {"strategy": "free"}), *ansible.inventory(cluster.add_nodes(2)))

    assert (run.status, cluster.writes()) == (2, [])
    assert "needs the linear strategy" in run.text


@pytest.mark.simulated
def test_the_same_play_resumes_and_a_node_left_in_flight_counts_against_serial(ansible, cluster):
    nodes = cluster.add_nodes(5)
    latch = Latch(ansible, "node-05")
    latch.cut_off(*ansible.inventory(nodes[::-1]))
    referee = cluster.referee()

    run = ansible.play(own_play(2, exec=latch.command), *ansible.inventory(nodes))

    assert (run.status, ansible.lines(), referee.catch_up().most_out) == (0, nodes, 2)
    assert (record(cluster)["status"], marked(cluster), lease(cluster).get("holderIdentity")) == ("finished", [], None)


def test_a_pause_ends_the_play_well_with_its_hooks_and_post_tasks(ansible, cluster):
    nodes = cluster.add_nodes(4)
    for hook in ("before_roll", "after_return", "after_roll"):
        ansible.write(f"{hook}.yml", [note(hook)])
    post_tasks = [{**note("post"), "vars": {"kube_node_name": "{{ inventory_hostname }}"}}]
    hooks = {hook: f"{hook}.yml" for hook in ("before_roll", "after_return", "after_roll")}

    run = ansible.play(own_play(2, {"post_tasks": post_tasks}, max_nodes=1, **hooks), *ansible.inventory(nodes))

    assert (run.status, cluster.labelled("noderoll/done"), marked(cluster)) == (0, [FIRST], [])
    assert ansible.lines()[:3] == ["before_roll", f"after_return {FIRST}", "after_roll"]
    assert (sorted(ansible.lines()[3:]), record(cluster)["status"]) == ([f"post {name}" for name in nodes], "paused")


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("keywords", "settings", "taken"),
    [({}, {}, 2), ({}, {"max_fail": 1}, 4), ({"max_fail_percentage": 50}, {"max_fail": 0}, 2)],
)
def test_max_fail_stops_a_play_of_ones_own(ansible, cluster, keywords, settings, taken):
    nodes = cluster.add_nodes(6)
    command = f"echo $KUBE_NODE_NAME >> log; [ $KUBE_NODE_NAME != {FIRST} -a $KUBE_NODE_NAME != {THIRD} ] || exit 10"

    run = ansible.play(own_play(2, keywords, exec=command, **settings), *ansible.inventory(nodes))

    assert (run.status, sorted(ansible.lines())) == (2, nodes[:taken])
    assert (record(cluster)["status"], marked(cluster)) == ("stopped", [])


def test_a_lost_host_counts_against_max_fail_percentage(ansible, cluster):
    nodes = cluster.add_nodes(4)
    ansible.write("patch.yml", [{"ansible.builtin.raw": "true"}])
    hosts = ansible.inventory({**dict.fromkeys(nodes), FIRST: {"ansible_host": "lost"}})

    ansible.play(own_play(2, {"max_fail_percentage": 0}, remediation="patch.yml"), *hosts)

    assert (cluster.labelled("noderoll/done"), marked(cluster)) == ([SECOND], [FIRST])


@pytest.mark.parametrize("how", ["roles", "import_role", "include_role", "end_host"])
def test_a_play_that_skips_its_last_batch_still_finishes_the_roll(ansible, cluster, how):
    nodes = cluster.add_nodes(2)
    wanted = f"inventory_hostname != '{SECOND}'"
    keywords = {
        "roles": {"roles": [{"role": ROLE, "when": wanted}]},
        "end_host": {"pre_tasks": [{"ansible.builtin.meta": "end_host", "when": f"not ({wanted})"}], "roles": [ROLE]},
    }.get(how, {"tasks": [{f"ansible.builtin.{how}": {"name": ROLE}, "when": wanted}]})

    run = ansible.play({"hosts": "all", "serial": 1, **keywords}, *ansible.inventory(nodes))

    assert (run.status, cluster.labelled(f"noderoll/done={record(cluster)['roll_id']}")) == (0, [FIRST])
    assert (record(cluster)["status"], marked(cluster), lease(cluster).get("holderIdentity")) == ("finished", [], None)


@pytest.mark.simulated
def test_nodes_in_flight_in_a_later_batch_do_not_stop_the_play_for_ever(ansible, cluster):
    nodes = cluster.add_nodes(3)
    latch = Latch(ansible, SECOND)
    latch.cut_off(*ansible.inventory([SECOND, FIRST, THIRD]))
    play, referee = own_play(1, exec=latch.command), cluster.referee()

    assert [ansible.play(play, *ansible.inventory(nodes)).status for _ in range(2)] == [2, 0]
    assert (ansible.lines(), referee.catch_up().most_out) == ([SECOND, THIRD, FIRST], 1)
