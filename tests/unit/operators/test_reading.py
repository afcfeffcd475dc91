"""What the stand-ins do not show: other shapes of the operators' objects."""

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Owner
from ansible_collections.noderoll.core.plugins.module_utils._operators.operator import Reading
from ansible_collections.noderoll.core.plugins.module_utils._operators.registry import OPERATORS
from tests.unit.factories import pod


def item(name="main", **parts):
    return {"metadata": {"name": name, "namespace": "ns", "uid": name}, **parts}


def read(name, pods=(), replaces=False, **objects):
    operator = OPERATORS[name]
    (managed,) = operator.read(Reading({**dict.fromkeys(operator.plurals, ()), **objects}, pods, replaces))
    return managed


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("parts", [{}, {"spec": None, "status": None}, {"spec": {}, "status": {}}])
def test_an_object_that_its_operator_has_yet_to_fill_in_is_read(name, parts):
    operator = OPERATORS[name]

    found = list(operator.read(Reading({plural: [item(**parts)] for plural in operator.plurals}, [])))

    assert [(each.members, each.holds) for each in found] == ([] if name == "strimzi" else [([], {})])


def osd(node, zone, **fields):
    labels = {"app": "rook-ceph-osd", "topology-location-zone": zone, "topology-location-rack": f"rack-{node}"}
    return pod(f"osd-{node}", node, labels=labels, **fields)


@pytest.mark.parametrize(
    ("block", "filesystem", "domain"),
    [
        ("zone", {"metadataPool": {"failureDomain": "zone"}, "dataPools": [{"failureDomain": "zone"}]}, "z"),
        ("zone", {"metadataPool": {"failureDomain": "zone"}, "dataPools": [{"failureDomain": "rack"}]}, "rack-a"),
        ("zone", {"metadataPool": {"replicated": {"size": 3}}}, ""),
        ("osd", {"metadataPool": {"failureDomain": "zone"}}, ""),
    ],
)
def test_cephs_failure_domain_is_the_smallest_of_any_pool(block, filesystem, domain):
    pools = {"cephblockpools": [item(spec={"failureDomain": block})], "cephfilesystems": [item(spec=filesystem)]}

    assert read("rook", [osd("a", "z")], cephclusters=[item()], **pools).members[0].domain == domain


@pytest.mark.parametrize(
    ("down", "check", "held"), [("a", "PG_DEGRADED", "c"), ("", "PG_DEGRADED", "abc"), ("a", "OSD_DOWN", "")]
)
def test_while_ceph_lacks_copies_only_the_domain_that_is_down_may_go(down, check, held):
    pods = [osd(node, zone, ready=node != down) for node, zone in zip("abc", "xxy")]
    cluster = item(status={"ceph": {"details": {check: {"message": "some"}}}})

    managed = read("rook", pods, cephclusters=[cluster], cephblockpools=[item(spec={"failureDomain": "zone"})])

    assert "".join(managed.holds) == held


@pytest.mark.parametrize(("count", "down", "held"), [(3, 0, 0), (3, 1, 2), (5, 1, 0), (5, 2, 3), (1, 0, 0)])
def test_cephs_monitors_keep_their_quorum(count, down, held):
    pods = [pod(f"m{at}", f"n{at}", labels={"app": "rook-ceph-mon"}, ready=at >= down) for at in range(count)]

    assert len(read("rook", pods, cephclusters=[item()]).holds) == held


def test_an_osd_on_the_machines_own_disks_is_not_replaced():
    pods = [osd("a", "x"), osd("b", "y", claims=("data",))]

    assert [list(read("rook", pods, each, cephclusters=[item()]).holds) for each in (False, True)] == [
        [],
        ["a"],
    ]


@pytest.mark.parametrize(
    ("policy", "wanted", "replaces", "stays"),
    [
        ("block-if-contains-last-replica", 1, False, True),
        ("always-allow", 1, False, False),
        ("always-allow", 1, True, True),
        ("always-allow", 2, False, True),
        ("block-for-eviction-if-contains-last-replica", 1, True, False),
    ],
)
def test_longhorns_last_replica_even_of_a_detached_volume_whose_other_machine_has_gone(policy, wanted, replaces, stays):
    replicas = [item(node, spec={"volumeName": "main", "nodeID": node, "healthyAt": "then"}) for node in ("a", "gone")]
    volume = item(spec={"numberOfReplicas": wanted}, status={"state": "detached", "robustness": "unknown"})
    settings = [item("node-drain-policy", value=policy)]

    managed = read("longhorn", [pod(node="a")], replaces, volumes=[volume], replicas=replicas, settings=settings)

    assert (list(managed.holds), managed.problems) == (["a"] if stays else [], {})


@pytest.mark.parametrize(
    ("spec", "is_stuck"),
    [
        ({}, True),
        ({"enablePDB": False}, False),
        ({"nodeMaintenanceWindow": {"inProgress": True}}, False),
        ({"nodeMaintenanceWindow": {"inProgress": True, "reusePVC": False}}, True),
    ],
)
def test_a_lone_cloudnativepg_instance(spec, is_stuck):
    pods = [pod(labels={"cnpg.io/cluster": "main"})]

    assert bool(read("cnpg", pods, clusters=[item(spec={"instances": 1, **spec})]).blockers) == is_stuck


@pytest.mark.parametrize(
    ("own", "usual", "can_migrate", "verdict"),
    [
        (None, "LiveMigrate", False, "blocker"),
        ("LiveMigrateIfPossible", "LiveMigrate", False, "loss"),
        ("LiveMigrateIfPossible", None, True, ""),
        ("External", None, False, ""),
        (None, None, True, "loss"),
    ],
)
def test_a_virtual_machine_takes_the_clusters_strategy_unless_it_has_its_own(own, usual, can_migrate, verdict):
    conditions = [{"type": "LiveMigratable", "status": str(can_migrate)}]
    machine = item(spec={"evictionStrategy": own}, status={"conditions": conditions})
    pods = [pod(controller=Owner("kubevirt.io/v1", "VirtualMachineInstance", "main", "main"))]
    kubevirt = item(spec={"configuration": {"evictionStrategy": usual}})

    managed = read("kubevirt", pods, virtualmachineinstances=[machine], kubevirts=[kubevirt])

    assert (bool(managed.blockers), bool(managed.losses)) == (verdict == "blocker", verdict == "loss")
