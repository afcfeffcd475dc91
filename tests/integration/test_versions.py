"""What `make test-matrix` runs on each supported combination of versions."""

import re

import pytest

from tests.sandbox import manifests

from .runner import drain
from .scenes import FIRST, LOG, SECOND, THIRD, Latch, crowd_first_node, marked, note

AWKWARD = """{{ 6 * 7 }} {% raw %} $(touch hacked) `touch hacked` "it's\""""


@pytest.fixture(autouse=True)
def no_deprecation(ansible):
    """Ansible's own warnings do not say whose fault they are, so any counts. Python's name the file."""
    # Python warns of each of Ansible's forks that "This process" has threads.
    ansible.environment["PYTHONWARNINGS"] = "always::DeprecationWarning,always::FutureWarning,ignore:This process"
    yield
    for run in ansible.runs:
        assert "DEPRECATION WARNING" not in run.output
        assert not re.findall(r"\S*plugins/(?:\w+_utils|action/_|callback/quiet)\S*: \w+Warning.*", run.output)


@pytest.mark.parametrize("sliding", [True, False])
def test_a_roll_in_which_text_stays_text(ansible, cluster, sliding):
    nodes = [cluster.add_node(FIRST, address=AWKWARD), *cluster.add_nodes(1)]
    cluster.add_nodes(1)
    cluster.deploy(manifests.deployment("web", 3))
    cluster.protect("web", minAvailable=2)
    ansible.write("awkward", AWKWARD)
    ansible.write("work.yml", [{"ansible.builtin.debug": {"msg": "at {{ ansible_host }}"}}])
    ansible.write("back.yml", [note("back"), {"ansible.builtin.debug": {"var": "rolling_node_update_hook"}}])
    ansible.write(
        "my settings.yml",
        "word: \"{{ '{{ 6 * 7 }}' }}\"\n"
        "exec: !unsafe cat awkward; echo '{{ word }}' \"$KUBE_NODE_ADDRESS\"\n"
        'report: "{{ word }}.json"\n',
    )

    run = ansible.roll(
        "-e",
        "@my settings.yml",
        batch=2,
        sliding=sliding,
        remediation="work.yml",
        after_return="back.yml",
        target=nodes,
    )

    assert (run.status, cluster.labelled("noderoll/done"), marked(cluster), len(ansible.lines())) == (0, nodes, [], 2)
    assert f"at {AWKWARD}" in [result.get("msg") for result in run.results]
    (ansible.folder / "{{ 6 * 7 }}.json").rename(ansible.folder / "report.json")
    assert ansible.report()["nodes"][FIRST]["exec"]["stdout"] == f"{AWKWARD}{{{{ word }}}} {AWKWARD}"
    assert not (ansible.folder / "hacked").exists()


def test_with_the_default_callback_a_failure_ends_in_its_cause_and_the_next_command(ansible, cluster):
    """It leans on Ansible's internals."""
    cluster.add_nodes(1)
    ansible.leave_the_checkout()
    ansible.write("work.yml", [{"name": "Mine", "ansible.builtin.debug": {"msg": "Hello"}}])

    run = ansible.roll(remediation="work.yml", exec="echo The disk is full >&2; exit 1")
    refused = ansible.status("--limit", FIRST)

    assert re.findall(r"^(?:PLAY|TASK).*?(\w+)\]? \*", run.output, re.MULTILINE) == ["Mine"]
    assert f"{FIRST}: exec exited with status 1.\n  The disk is full\n" in run.output
    assert not re.search(r"fatal:|skipping:|ERROR|\.yml:\d", run.output)
    assert f"{FIRST}: exec exited with status 1." in run.output.partition("has stopped")[2]
    assert (run.status, run.output.splitlines()[-1].startswith("  To retry the failed nodes: ")) == (2, True)
    assert (refused.status, refused.text.endswith("--limit has no meaning here. Remove it.")) == (4, True)


def test_the_second_host_of_a_later_batch_gets_its_second_try(ansible, cluster):
    nodes = cluster.add_nodes(3)

    run = ansible.roll(batch="1,2", exec=f"{LOG}; [ $KUBE_NODE_NAME$NODEROLL_ATTEMPT != {THIRD}1 ] || exit 20")

    assert (run.status, sorted(ansible.lines()), cluster.labelled("noderoll/done")) == (0, [*nodes, THIRD], nodes)


def test_a_resume(ansible, cluster):
    nodes = cluster.add_nodes(1)
    latch = Latch(ansible, FIRST)
    latch.cut_off()

    assert (ansible.roll(exec=latch.command).status, ansible.lines(), marked(cluster)) == (0, nodes, [])


def test_a_drain_whose_blocker_quotes_the_cluster(ansible, cluster, real_module):
    crowd_first_node(cluster, manifests.deployment("web", 3))
    cluster.protect("web", maxUnavailable=1)
    stuck = cluster.add_nodes(1)[0]
    cluster.deploy(manifests.pod("stuck", stuck))
    waiting = {"name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 0}
    status = {"conditions": [], "containerStatuses": [{**waiting, "state": {"waiting": {"reason": AWKWARD}}}]}
    cluster.deploy(manifests.pod("peer", SECOND, labels={"pair": "yes"}))
    cluster.patch("pods", "stuck", {"metadata": {"labels": {"pair": "yes"}}})
    cluster.patch("pods", "stuck/status", {"status": status})
    cluster.protect("peer", selector={"matchLabels": {"pair": "yes"}}, minAvailable=1)
    blocked = {**drain(SECOND, force=True, timeout=1, pod_selectors="pair"), "register": "blocked"}
    quote = {"ansible.builtin.debug": {"msg": "{{ blocked.blockers[0].message }}"}}

    drained, _, quoted = ansible.tasks(drain(FIRST), blocked, quote, real_module=real_module).results

    assert (drained["drained"], cluster.pods(node=FIRST), quoted["msg"].endswith(AWKWARD)) == (True, [], True)
