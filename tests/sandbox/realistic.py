"""A cluster as kubeadm and the usual add-ons leave it, with an application, Ceph and databases on it."""

from tests.operators.databases import CloudNativePG
from tests.operators.storage import Ceph

from . import manifests

ZONE = "topology.kubernetes.io/zone"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
ZONES = ("zone-a", "zone-b", "zone-c")
WORKERS = 7
STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")

NODE_CRITICAL = {"priorityClassName": "system-node-critical"}
CLUSTER_CRITICAL = {"priorityClassName": "system-cluster-critical"}
EVERY_TAINT = [{"operator": "Exists"}]
# As Calico's operator and Typha have them: the cordon is tolerated, and PreferNoSchedule is not.
HARD_TAINTS = [{"operator": "Exists", "effect": effect} for effect in ("NoSchedule", "NoExecute")]
GIVES_UP_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


def build(cluster):
    _add_nodes(cluster)
    with cluster.in_namespace("kube-system"):
        _add_system(cluster)
    with cluster.in_namespace("calico-system"):
        _add_network(cluster)
    _add_applications(cluster)
    with cluster.in_namespace("rook-ceph"):
        ceph = Ceph(cluster, [f"worker-{number}" for number in range(1, 7)], zones=ZONES * 2)
    orders = CloudNativePG(cluster, "orders", ["worker-1", "worker-2", "worker-3"])
    accounts = CloudNativePG(cluster, "accounts", ["worker-5", "worker-7"])
    for stand_in in (ceph, orders, accounts):
        stand_in.start()


def _add_nodes(cluster):
    for number, zone in enumerate(ZONES, 1):
        name = cluster.add_node(f"control-{number}", {CONTROL_PLANE: "", ZONE: zone}, cpus=4)
        cluster.api.patch("nodes", name, {"spec": {"taints": [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]}})
    for number in range(WORKERS):
        cluster.add_node(f"worker-{number + 1}", {ZONE: ZONES[number % len(ZONES)]}, cpus=4)


def _add_system(cluster):
    members = [cluster.node(name) for name in cluster.labelled(CONTROL_PLANE)]
    for component in STATIC_PODS:
        for node in members:
            cluster.create("pods", manifests.static_pod(component, node, hostNetwork=True, **NODE_CRITICAL))
    for component in STATIC_PODS:
        cluster.wait_ready(component, len(members))
    on_the_control_plane_too = [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]
    cluster.deploy(
        manifests.daemon_set("kube-proxy", tolerations=EVERY_TAINT, hostNetwork=True, **NODE_CRITICAL),
        manifests.daemon_set("node-exporter", tolerations=EVERY_TAINT, containers=manifests.listening(9100)),
        manifests.deployment("coredns", 2, tolerations=on_the_control_plane_too, **CLUSTER_CRITICAL),
        # Its own manifest lacks the annotation, and a roll then asks for delete_emptydir_data.
        manifests.deployment(
            "metrics-server",
            1,
            annotations={GIVES_UP_VOLUMES: "tmp-dir"},
            volumes=[{"name": "tmp-dir", "emptyDir": {}}],
            containers=manifests.asking(cpu="100m", memory="200Mi"),
            **CLUSTER_CRITICAL,
        ),
    )


def _add_network(cluster):
    on_the_host = {"tolerations": HARD_TAINTS, "hostNetwork": True}
    cluster.deploy(
        manifests.deployment("tigera-operator", 1, **on_the_host),
        manifests.daemon_set("calico-node", **on_the_host, **NODE_CRITICAL),
        manifests.deployment(
            "calico-typha", 3, containers=manifests.listening(5473), **on_the_host, **CLUSTER_CRITICAL
        ),
    )
    cluster.protect("calico-typha", maxUnavailable=1)


def _add_applications(cluster):
    mesh = {
        "initContainers": [{"name": "proxy", "image": "proxy", "restartPolicy": "Always"}],
        "volumes": [{"name": "proxy", "emptyDir": {"medium": "Memory"}}],
    }
    cluster.deploy(
        manifests.deployment(
            "web",
            12,
            containers=manifests.asking(cpu="500m"),
            topologySpreadConstraints=manifests.spread("web", ZONE),
            **mesh,
        ),
        manifests.stateful_set(
            "db", 3, containers=manifests.asking(cpu="1"), topologySpreadConstraints=manifests.spread("db", ZONE)
        ),
    )
    cluster.protect("web", maxUnavailable=2)
    cluster.protect("db", maxUnavailable=1)
