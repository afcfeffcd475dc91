"""The collection as users get it, and the Molecule scenario."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.conda import ROOT

from .scenes import note


@pytest.mark.parametrize("origin", ["tarball", "git"])
def test_an_installed_copy_rolls_with_a_tasks_file_from_the_current_folder(ansible, cluster, source, origin):
    nodes = cluster.add_nodes(1)
    ansible.environment["ANSIBLE_CONFIG"] = str(ansible.write("ansible.cfg", ""))
    location = f"git+file://{source}"
    if origin == "tarball":
        assert ansible.start("ansible-galaxy", "collection", "build", source).wait().status == 0
        (location,) = ansible.folder.glob("*.tar.gz")
    assert ansible.start("ansible-galaxy", "collection", "install", "--offline", location).wait().status == 0
    shutil.rmtree(source)
    ansible.write("patch.yml", [note("patch")])

    run = ansible.start(
        "ansible-playbook", "noderoll.core.roll_nodes", "-e", "batch=50%", "-e", "remediation=patch.yml"
    )

    assert (run.wait().status, cluster.labelled("noderoll/done")) == (0, nodes)
    assert (ansible.folder / "log").read_text().splitlines() == [f"patch {node}" for node in nodes]
    installed = Path(ansible.environment["HOME"], ".ansible/collections/ansible_collections/noderoll/core")
    assert not {"tests", "collections", ".tools"} & {each.name for each in installed.iterdir()}


def test_ansible_doc_renders_each_page(ansible):
    modules = ["noderoll.core.k8s_node_drain", "noderoll.core.k8s_node_label"]

    output = ansible.start("ansible-doc", "--json", *modules).wait().output
    pages = json.loads(output[output.index("{") :])
    role = ansible.start("ansible-doc", "--type", "role", "noderoll.core.rolling_node_update").wait()

    assert all("kubeconfig" in pages[name]["doc"]["options"] and pages[name]["return"] for name in modules)
    assert "rolling_node_update_remediation" in role.output


def test_molecule_scenario_with_its_idempotence_step(ansible, cluster):
    nodes = cluster.add_nodes(3)
    ansible.folder = ROOT

    run = ansible.start(sys.executable, "-m", "molecule", "test").wait()

    assert (run.status, cluster.labelled("noderoll/done=molecule")) == (0, nodes)
    assert "idempotence: Executed: Successful" in run.text
