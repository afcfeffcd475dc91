"""The real attach/detach controller, with the test in the part of a CSI driver."""

from tests.sandbox import manifests
from tests.sandbox.waiting import wait_until

from .runner import drain
from .scenes import FIRST, bound_claim, reasons


def attachment_of(cluster, volume):
    found = (
        each
        for each in cluster.api.list("volumeattachments")
        if each["spec"]["source"]["persistentVolumeName"] == volume
    )
    return next(found, None)


def test_it_waits_for_the_volumes_of_evicted_pods_only(ansible, cluster):
    cluster.add_nodes(1)
    volumes = {}
    for name, labels in (("db", {}), ("stays", {"cluster.x-k8s.io/drain": "skip"})):
        volumes[name], mounts = bound_claim(cluster, name)
        cluster.deploy(manifests.pod(name, FIRST, labels=labels, volumes=mounts))
        attachment = wait_until(lambda name=name: attachment_of(cluster, volumes[name]), "the attachment")["metadata"][
            "name"
        ]
        cluster.api.patch("volumeattachments", attachment, {"metadata": {"finalizers": ["example.com/driver"]}})
        cluster.api.patch("volumeattachments", f"{attachment}/status", {"status": {"attached": True}})

    def attached():
        return cluster.node(FIRST)["status"].get("volumesAttached", [])

    wait_until(lambda: len(attached()) == 2, "the Node to show both")
    run = ansible.start_tasks(drain(FIRST, force=True))
    run.wait_for(f"{cluster.namespace}/db waits for volume {volumes['db']} to detach")

    # The Node drops it when the detach begins. A second drain, which never saw the pod, must still wait.
    wait_until(lambda: len(attached()) == 1, "the detach to begin")
    second, ignoring = ansible.tasks(drain(FIRST, wait=False), drain(FIRST, wait_for_volumes=False)).results
    assert (second["drained"], reasons(second["blockers"]), ignoring["drained"]) == (False, {"": "volume"}, True)

    attachment = attachment_of(cluster, volumes["db"])["metadata"]["name"]
    cluster.api.patch("volumeattachments", attachment, {"metadata": {"finalizers": None}})
    assert run.wait().result["drained"]
    assert attachment_of(cluster, volumes["stays"])
