"""Which hosts and Nodes a roll takes, where it calls the cluster from, and what it refuses."""

import pytest

from tests.sandbox.control_plane import free_port

from .scenes import FIRST, SECOND, THIRD, UNUSABLE, simulated


def test_selector_filter_and_target_narrow_a_roll_with_no_inventory(ansible, cluster):
    cluster.add_nodes(3, pool="web")
    cluster.add_nodes(1, pool="db")
    cluster.api.patch("nodes", f"{FIRST}/status", {"status": {"nodeInfo": {"kubeletVersion": "v1.35.0"}}})

    run = ansible.roll(
        selector="pool in (web)", node_filter="status.nodeInfo.kubeletVersion != 'v1.35.0'", target=f"all:!{THIRD}"
    )

    assert (run.status, cluster.labelled("noderoll/done")) == (0, [SECOND])


def test_hosts_are_matched_by_variable_name_short_name_or_address(ansible, cluster):
    for name in ("ip-1", "beta", "gamma.example.com", "delta", "lonely"):
        cluster.add_node(name)
    cluster.add_node("epsilon", address="127.0.0.55")
    hosts = {
        "alpha": {"kube_node_name": "IP-1"},
        "BETA": None,
        "Gamma": None,
        "delta.example.com": None,
        "other": {"ansible_host": "127.0.0.55"},
        "database": None,
    }

    run = ansible.roll(*ansible.inventory(hosts), batch=5, exec="echo {{ inventory_hostname }} > $KUBE_NODE_NAME")

    expected = {
        "ip-1": "alpha",
        "beta": "BETA",
        "gamma.example.com": "Gamma",
        "delta": "delta.example.com",
        "epsilon": "other",
    }
    assert {node: (ansible.folder / node).read_text().strip() for node in cluster.labelled("noderoll/done")} == expected
    assert "Hosts that match no Node, and are left alone: database " in run.text
    assert "Nodes that match no host in this run, and are left alone: lonely " in run.text


def test_limit_target_and_the_settings_of_a_group(ansible, cluster):
    cluster.add_nodes(5)
    workers = {"hosts": dict.fromkeys([FIRST, SECOND, THIRD]), "vars": {"rolling_node_update_batch": 2}}
    inventory = {"others": {"hosts": {"database": None, "node-04": None}}, "workers": workers}
    referee = cluster.referee()

    run = ansible.roll(
        "-i", ansible.write("hosts.yml", inventory), "--limit", f"others:{FIRST}:{THIRD}", target="workers"
    )

    assert (run.status, cluster.labelled("noderoll/done"), referee.catch_up().most_out) == (0, [FIRST, THIRD], 2)


@pytest.mark.simulated
def test_a_selection_that_matches_nothing_says_so(ansible, cluster):
    cluster.add_nodes(1)

    run = ansible.roll(selector="pool=none")

    assert (run.status, cluster.writes()) == (0, [])
    assert "The selection (selector=pool=none) matches no Node" in run.text


def test_cluster_calls_ignore_the_inventorys_become_and_python(ansible, cluster):
    cluster.add_nodes(1)
    hosts = ansible.inventory([FIRST, "localhost"], **UNUSABLE)
    ansible.write("check.yml", [{"ansible.builtin.debug": {}}])

    run = ansible.roll(*hosts, "--limit", FIRST, exec="true", node_filter="metadata.name", health_tasks="check.yml")

    assert (run.status, cluster.labelled("noderoll/done")) == (0, [FIRST])
    assert run.remote_commands == ""


BAD_VALUES = {
    "batch: '0' would roll no node": {"batch": "0"},
    "batch: '-1' is below 0": {"batch": "-1"},
    "batch: '150%' is above 100%": {"batch": "150%"},
    "batch: 'abc' is not a size": {"batch": "abc"},
    "every working node of the cluster out at once": {"batch": 5},
    "selector: 'pool in web' is not a label requirement": {"selector": "pool in web"},
    "node_filter: it is not JMESPath": {"node_filter": "status.["},
    "node_filter: it compares with a field called 'v1'": {"node_filter": 'status.nodeInfo.kubeletVersion != "v1"'},
    "drain_options: there is no option 'wait'": {"drain_options": {"wait": False}},
    "target: it is an empty list": {"target": []},
    "report: there is no folder": {"report": "nowhere/report.json"},
    "exec: it must be text": {"exec": ["ls"]},
    "is for tasks to set": {"rolling_node_update_outcome": "success"},
}


def bad_surroundings():
    nowhere = f"https://127.0.0.1:{free_port()}"
    return {
        "there is no tasks file 'pach.yml'": {"remediation": "pach.yml"},
        "typo.yml cannot be loaded": {"remediation": "patch.yml,typo.yml"},
        "role 'nowhere' cannot be loaded": {"remediation": "role:nowhere"},
        "is unreachable (Connection refused)": {"environment": {"K8S_AUTH_HOST": nowhere}},
        "rejected the credentials": {"environment": {"K8S_AUTH_API_KEY": "not-a-token"}},
        "Use -e rolling_node_update_selector=VALUE": {"rolling_node_update_selecter": "pool=web"},
        "Both context and the variable K8S_AUTH_HOST": {
            "context": "sandbox",
            "environment": {"K8S_AUTH_HOST": nowhere},
        },
        "before_drain: there is no tasks file 'pach.yml'": {"before_drain": "pach.yml"},
        "it has no context 'prod'": {"context": "prod"},
    }


@pytest.mark.parametrize("message", [*map(simulated, BAD_VALUES), *bad_surroundings()])
def test_refused_before_any_write(ansible, cluster, message):
    cluster.add_nodes(2)
    ansible.write("patch.yml", [{"ansible.builtin.debug": {}}])
    ansible.write("typo.yml", [{"ansible.builtin.debgu": {}}])

    run = ansible.roll(**{**BAD_VALUES, **bad_surroundings()}[message])

    assert (run.status, cluster.writes()) == (2, [])
    assert message in run.last_failure


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        simulated({"web": None}, "host web could be any of the Nodes web.paris, web.tokyo"),
        simulated(
            {"a": {"kube_node_name": "web.paris"}, "web.paris": None}, "hosts a, web.paris all match Node web.paris"
        ),
        ({"web.paris": {"rolling_node_update_force": True}, "web.tokyo": None}, "force is a setting of the whole roll"),
        ({"web.paris": {"force": True}}, "If it is meant for the roll, call it rolling_node_update_force"),
        ({"web.paris": {"rolling_node_update_api_host": "lost"}, "lost": None}, "Cannot reach lost"),
    ],
)
def test_an_inventory_is_refused_before_any_write(ansible, cluster, hosts, message):
    cluster.add_node("web.paris")
    cluster.add_node("web.tokyo")

    run = ansible.roll(*ansible.inventory(hosts))

    assert (run.status, cluster.writes()) == (2, [])
    assert message in run.last_failure


@pytest.mark.simulated
def test_limit_does_not_settle_an_ambiguous_match(ansible, cluster):
    cluster.add_node("web")

    run = ansible.roll(*ansible.inventory(["web.paris", "web.tokyo"]), "--limit", "web.tokyo")

    assert (run.status, cluster.writes()) == (2, [])
    assert "hosts web.tokyo, web.paris all match Node web" in run.last_failure


def test_a_value_that_ansible_split_at_a_space_is_refused(ansible, cluster):
    cluster.add_nodes(1)

    run = ansible.roll("-e", "exec=true --but-then-patch")

    assert (run.status, cluster.writes()) == (2, [])
    assert "Give it as JSON" in run.last_failure


def test_limit_without_an_inventory_is_refused(ansible, cluster):
    cluster.add_nodes(1)

    run = ansible.roll("--limit", FIRST)

    assert (run.status != 0, cluster.writes()) == (True, [])
    assert "--limit needs an inventory" in run.text
