"""Input as people type and save it, and stored state that they have edited."""

import codecs
import datetime
import json
import shutil

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._model.selectors import parse_selector
from tests.sandbox import manifests
from tests.sandbox.api import ApiError

from .runner import drain, label
from .scenes import FIRST, SECOND, Latch, marked, note, record, simulated


def test_a_variables_file_as_yaml_retypes_it(ansible, cluster):
    nodes = cluster.add_nodes(2, rack="7", spot="true")
    cluster.add_nodes(1, rack="8", spot="true")
    ansible.write("my tasks/do it.yml", [note("did")])
    variables = {
        "batch": '[1, " 50 % "]',
        "roll_id": datetime.date(2026, 12, 25),
        "selector": {"rack": 7, "spot": True},
        "success_label": {"patched": 202612},
        "remediation": "my tasks/do it.yml",
        "after_return": str(ansible.write("nothing yet.yml", "---\n# Later.\n")),
        "on_failure": "Fail_Return",
        "force": "No",
        "drain_timeout": "1H 30M",
        "drain_options": {"keep_one": "FALSE", "rules": [{"selector": "app", "action": "Skip"}]},
    }
    file = ansible.write("variables.yml", "")
    file.write_bytes(codecs.BOM_UTF8 + yaml.safe_dump(variables).replace("\n", "\r\n").encode())

    run = ansible.roll("-e", f"@{file}")

    assert (run.status, cluster.labelled("patched=202612"), record(cluster)["roll_id"]) == (0, nodes, "2026-12-25")
    assert ansible.lines() == [f"did {name}" for name in nodes]


BAD_FILES = {
    "empty.yml has no tasks": {"remediation": "empty.yml"},
    "role:hollow has no tasks": {"remediation": "role:hollow"},
    "play.yml is a playbook": {"remediation": "play.yml"},
    "before_drain: play.yml is a playbook": {"before_drain": "play.yml"},
}
BAD_VALUES = {
    "roll_id: it has 64 characters": {"roll_id": "x" * 64},
    "roll_id: 1.3 was read as a number": {"roll_id": 1.3},
    "and the limit is 100,000": {"exec": "x" * 100_001},
    "exec: it holds a NUL": {"exec": "true\0"},
    "rules: there is no option 'acton'. Did you mean 'action'?": {"drain_options": {"rules": [{"acton": "skip"}]}},
}


@pytest.mark.parametrize("message", [*BAD_FILES, *map(simulated, BAD_VALUES)])
def test_what_is_ambiguous_is_refused_with_its_cause(ansible, cluster, message):
    cluster.add_nodes(2)
    ansible.write("empty.yml", "---\n# Later.\n")
    ansible.write("roles/hollow/tasks/main.yml", "[]")
    ansible.write("play.yml", [{"name": "Patch", "hosts": "all", "tasks": [note("patch")]}])

    run = ansible.roll(**{**BAD_FILES, **BAD_VALUES}[message])

    assert (run.status, cluster.writes()) == (2, [])
    assert message in run.last_failure


def test_the_modules_take_what_the_role_takes(ansible, cluster, real_module):
    cluster.add_nodes(2)

    run = ansible.tasks(
        drain(FIRST, state="Cordon", timeout=" 1M "),
        drain(SECOND, force=" Yes ", rules=[{"selector": "app", "action": "SKIP"}]),
        label(name=FIRST, labels={"rack": 7, "spot": True}, state="Present"),
        drain(FIRST, delete_emptydir=True),
        real_module=real_module,
    )

    assert (cluster.cordoned(), cluster.labelled("rack=7,spot=true")) == ([FIRST, SECOND], [FIRST])
    assert run.last_failure.endswith("Did you mean 'delete_emptydir_data'?")


def test_kubeconfigs_as_they_are_saved(ansible, cluster):
    cluster.add_nodes(1)
    plane, home = cluster.plane, ansible.folder.parent
    user = {"token": plane.tokens["operator"]}
    config = plane.config(user)
    text = yaml.safe_dump(config)
    (home / "certs").mkdir()
    shutil.copy(plane.authority.certificate, home / "certs" / "ca.pem")
    files = {
        "bom": codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        "powershell": text.encode("utf-16"),
        "json": json.dumps(config, indent="\t").encode(),
        "relative": json.dumps(
            plane.config(user, {"server": plane.url, "certificate-authority": "certs/ca.pem"})
        ).encode(),
        "empty": b"",
        "users": json.dumps({"users": config["users"]}).encode(),
        "no users": json.dumps({**config, "users": None}).encode(),
        "no context": json.dumps({**config, "current-context": ""}).encode(),
    }
    for name, content in files.items():
        (home / name).write_bytes(content)
    good = ["~/bom", "~/powershell", "~/json", "~/relative", "~/missing:~/empty::~/users:~/no users:"]

    def touch(kubeconfig, **options):
        return {**label(name=FIRST, labels="seen=yes", **options), "environment": {"KUBECONFIG": kubeconfig}}

    run = ansible.tasks(*map(touch, good), touch("~/no context", context="sandbox"), touch("~/no context"))

    assert [result.get("nodes") or result["msg"] for result in run.results[:-1]] == [[FIRST]] * 6
    assert "it has no current context. Set context to one of: sandbox" in run.last_failure


def test_selectors_match_what_the_server_matches(cluster):
    for number, labels in enumerate([{}, {"a": "1"}, {"a": "b", "b": ""}, {"a": "2", "b": "1"}, {"in": "a"}]):
        cluster.add_node(f"node-{number}", labels)
    nodes = {name: node["metadata"]["labels"] for name, node in cluster.nodes().items()}
    words, space = st.sampled_from(["a", "b", "1", "in", ""]), st.sampled_from(["", " ", "\t"])
    values = st.lists(st.tuples(space, words, space).map("".join), max_size=3).map(",".join)
    requirement = st.one_of(
        st.tuples(space, st.sampled_from(["", "!"]), space, words, space),
        st.tuples(words, space, st.sampled_from(["=", "==", "!=", "<", ">"]), space, words, space),
        st.tuples(words, st.sampled_from([" in", " notin"]), space, st.just("("), values, st.just(")")),
    ).map("".join)

    @settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(requirement, min_size=1, max_size=2).map(",".join))
    def compare(text):
        try:
            theirs = cluster.labelled(text)
        except ApiError:
            return
        try:
            selector = parse_selector(text)
        except InputError as error:
            pytest.fail(f"the server takes {text!r}: {error}")
        assert sorted(name for name in nodes if selector.matches(nodes[name])) == theirs
        assert cluster.labelled(str(selector)) == theirs

    compare()


def edit_record(cluster):
    data = {"record": json.dumps({**record(cluster), "baseline": {}})}
    cluster.api.patch("configmaps", "noderoll-default", {"data": data}, "kube-system")


def edit_mark(cluster):
    cluster.api.patch("nodes", FIRST, {"metadata": {"annotations": {"noderoll/state": "done"}}})


def edit_lease(cluster):
    cluster.api.patch("leases", "noderoll-default", {"metadata": {"annotations": None}}, "kube-system")


EDITS = [edit_record, edit_mark, edit_lease]


@pytest.mark.parametrize(
    "edits",
    [*(simulated([each]) for each in EDITS), EDITS],
    ids=lambda edits: "-".join(each.__name__ for each in edits),
)
def test_edited_state_is_refused_with_a_way_out_that_works(ansible, cluster, edits):
    nodes = cluster.add_nodes(1)
    latch = Latch(ansible, FIRST)
    latch.cut_off(roll_id="r")
    for edit in edits:
        edit(cluster)

    for _ in edits:
        run = ansible.roll(exec=latch.command, roll_id="r")

        assert (run.status, "cannot be read" in run.last_failure, "Traceback" in run.output) == (2, True, False)
        way_out = run.last_failure.partition("kubectl")[2].partition(". To")[0].split()
        assert ansible.start("kubectl", *way_out).wait().status == 0

    cluster.cordon(FIRST, False)
    assert (ansible.roll(exec=latch.command, roll_id="r").status, cluster.labelled("noderoll/done")) == (0, nodes)


@pytest.mark.parametrize(("plural", "message"), [("configmaps", "has been removed"), ("leases", "Lease was removed")])
@pytest.mark.simulated
def test_state_that_is_deleted_in_mid_roll_stops_it_and_the_next_run_goes_on(ansible, cluster, plural, message):
    nodes = cluster.add_nodes(2)
    cluster.deploy(manifests.deployment("web", 2))
    latch = Latch(ansible, FIRST)
    run = ansible.start_roll(exec=latch.command, roll_id="r")
    latch.wait_for_arrival()
    cluster.api.delete(plural, "noderoll-default", "kube-system")
    latch.open()

    assert (run.wait().status, message in run.text, "Traceback" in run.output, ansible.lines()) == (
        2,
        True,
        False,
        [FIRST],
    )
    assert ansible.roll(exec=latch.command, roll_id="r").status == 0
    assert (cluster.labelled("noderoll/done"), marked(cluster)) == (nodes, [])
