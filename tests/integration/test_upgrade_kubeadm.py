"""The real kubeadm takes a cluster from one minor version to the next, with real apt, dnf and etcd."""

import contextlib
import subprocess

import pytest

from tests.hosts.repository import debs, rpms
from tests.sandbox import manifests
from tests.sandbox.binaries import BIN
from tests.sandbox.cluster import running_cluster
from tests.sandbox.waiting import wait_until
from tests.upgrades.kubeadm import NAMES, NEW, OLD, KubeadmCluster
from tests.upgrades.nodes import Nodes, calls, disk_of, upgrades

from .scenes import FIRST, marked, record

REMOVED_API = "admissionregistration.k8s.io/v1beta1"
UPGRADE = {"remediation": "upgrade", "upgrade_to": NEW, "report": "report.json", "batch": 2}
CRI_O = "deb [trusted=yes] copy:/srv/repository/cri-o/v1.33/deb/ /"


@pytest.fixture
def sandbox():
    options = [f"--runtime-config={REMOVED_API}"]
    with running_cluster(0.2, 0.4, version="1.33", api_options=options, threads=1) as cluster:
        yield cluster


@pytest.fixture
def nodes(fleet):
    with contextlib.closing(Nodes(fleet)) as made:
        yield made


def test_a_killed_upgrade_goes_on_and_applies_on_one_node_only(ansible, cluster, fleet, nodes):
    kubeadm, plane = KubeadmCluster(nodes), cluster.plane
    first, second = kubeadm.add_control_plane(), kubeadm.add_control_plane()
    with_apt, with_dnf = kubeadm.add_worker(), kubeadm.add_worker(dnf=True)
    with_apt.sh(f"echo '{CRI_O}' > /etc/apt/sources.list.d/cri-o.list")
    second.sh("mkdir /etc/kubernetes/patches")
    cluster.deploy(manifests.deployment("web", 2))
    cluster.api.call("GET", f"apis/{REMOVED_API}/validatingadmissionpolicies")

    def restart_the_api_server(image):
        if image.endswith(f"kube-apiserver:v{NEW}") and plane.version != "1.34":
            plane.kill("kube-apiserver")
            plane.version, plane.api_options = "1.34", ()
            plane.start_api_server()
            plane.restart_controllers()

    nodes.on_new_image = restart_the_api_server
    first.sh("touch /halt")

    killed = ansible.start_roll(**UPGRADE)
    wait_until(lambda: upgrades(first) or killed.has_ended, "kubeadm to start", timeout=180)
    killed.kill()

    assert f"validatingadmissionpolicies in {REMOVED_API}" in killed.text
    assert (cluster.cordoned(), record(cluster)["applier"]) == ([FIRST], FIRST)
    assert (debs(first)["kubeadm"], debs(first)["kubelet"]) == (f"{NEW}-1.1", f"{OLD}-1.1")
    assert any("config images pull" in line for line in calls(second))

    # All was downloaded. The first node's kubeadm is still at work, and the next run has the hosts in another order.
    fleet.repository.withdraw("../core:")
    with_dnf.sh("rm -r /srv/core:")
    fleet.hosts.reverse()
    run = ansible.start_roll(*fleet.inventory(), **UPGRADE)
    run.wait_for("Checking 4 hosts")
    first.sh("rm /halt")

    assert (run.wait().status, nodes.versions(), marked(cluster)) == (0, [f"v{NEW}"] * 4, [])
    assert cluster.api.call("GET", "version")["gitVersion"] == f"v{NEW}"
    assert [line.partition(" --yes")[0] for line in upgrades(first)] == [f"kubeadm upgrade apply v{NEW}"] * 2
    assert upgrades(second) == ["kubeadm upgrade node --patches=/etc/kubernetes/patches"]
    for worker in (with_apt, with_dnf):
        assert (upgrades(worker), calls(worker)[-1]) == (["kubeadm upgrade node"], "systemctl restart kubelet")
        assert "clusterDomain" in worker.sh("cat /var/lib/kubelet/config.yaml; ! ls /var/lib/noderoll/upgrade")
    assert {pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in control_plane(cluster)} == {f"v{NEW}"}
    assert ({debs(with_apt)[name] for name in NAMES}, {rpms(with_dnf)[name] for name in NAMES}) == (
        {f"{NEW}-1.1"},
        {NEW},
    )
    assert [host.sh("apt-mark showhold").split() for host in (first, with_apt)] == [["kubeadm", "kubelet"]] * 2
    assert with_apt.sh("cat /etc/apt/sources.list.d/*").splitlines() == [
        CRI_O,
        "deb [trusted=yes] copy:/srv/repository/core:/stable:/v1.34/deb/ /",
    ]
    assert with_dnf.sh("cat /etc/yum.repos.d/k8s.repo").endswith("/v1.34/rpm/\ngpgcheck=0\nexclude=kube*")
    snapshot = ansible.report()["snapshot"]
    assert (snapshot["node"], first.sh("stat -c %a /var/backups/noderoll")) == (FIRST, "700")
    assert f"etcdutl snapshot restore {snapshot['path']}" in (ansible.folder / "report.html").read_text()
    restore = [BIN / "etcdctl", "snapshot", "restore", disk_of(first) / snapshot["path"][1:]]
    subprocess.run(restore, cwd=ansible.folder, check=True, capture_output=True)

    cluster.forget_requests()
    again = ansible.roll(**UPGRADE)

    assert (again.status, cluster.writes()) == (0, [])
    assert "0 of 4 done, 4 with nothing to do" in again.output


def control_plane(cluster):
    return cluster.api.list("pods", "kube-system", labelSelector="tier=control-plane,component!=etcd")
