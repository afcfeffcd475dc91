"""A node is replaced only when the pods that are tied to its zone have somewhere to go."""

import itertools

import pytest

from tests.cloud.moto_server import REGION
from tests.sandbox import manifests

from .scenes import bound_claim, marked, record

ZONE = "topology.kubernetes.io/zone"


def three_zones(aws, cluster, order, name="workers"):
    """One node in each. `order` is AWS's between zones that are equally empty."""
    group = aws.add_group(name, 3, zones="abc").publish()
    for zone in group.zones:
        cluster.deploy(manifests.stateful_set(f"{name}-{zone}", 1, nodeSelector={ZONE: zone, "group": name}))
    group.zone_order = [REGION + letter for letter in order]
    return group


def note_fewest_in_a_zone(aws, group):
    seen = []
    aws.on_write = lambda *_: seen.append(min(group.by_zone.values()))
    return seen


@pytest.mark.simulated
@pytest.mark.parametrize("order", ["".join(each) for each in itertools.permutations("abc")])
@pytest.mark.parametrize("how", [{}, {"batch": 2}, {"batch": 2, "sliding": True}], ids=str)
def test_no_zone_loses_its_only_node_wherever_the_stand_ins_land(ansible, cluster, aws, order, how):
    group = three_zones(aws, cluster, order)
    before, fewest = group.settings, note_fewest_in_a_zone(aws, group)

    run = ansible.roll(remediation="replace", health_timeout=60, **how)

    assert (run.status, list(group.by_zone.values()), min(fewest)) == (0, [1, 1, 1], 1)
    assert (group.versions, group.settings, marked(cluster), record(cluster)["done"]) == ([2, 2, 2], before, [], 3)


def test_the_node_in_the_zone_of_the_stand_in_goes_first_and_a_volume_is_a_tie(ansible, cluster, aws):
    group = aws.add_group("workers", 2, zones="ab").publish()
    first, second = group.originals
    group.zone_order = group.zones[::-1]
    volume, volumes = bound_claim(cluster, "data", {"nfs": {"server": "nfs", "path": "/"}})  # Nothing to detach.
    tie = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [first.zone]}]}
    cluster.api.patch(
        "persistentvolumes", volume, {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [tie]}}}}
    )
    cluster.deploy(manifests.stateful_set("db", 1, volumes=volumes))
    fewest = note_fewest_in_a_zone(aws, group)

    run = ansible.roll(remediation="replace", health_timeout=60)

    assert (run.status, group.terminated[:2], min(fewest)) == (0, [second, first], 1)
    assert f"Node {first.node} goes later" in run.output


@pytest.mark.simulated
def test_a_group_does_not_wait_behind_the_next(ansible, cluster, aws):
    early, late = (three_zones(aws, cluster, "cba", name) for name in ("early", "late"))
    fewest = note_fewest_in_a_zone(aws, early)

    run = ansible.roll(remediation="replace")

    assert (run.status, min(fewest), len(early.launched), late.versions) == (0, 1, 3, [2, 2, 2])
    assert run.output.index("/early is restored") < run.output.index(f"Beginning on group {REGION}/late")


@pytest.mark.simulated
@pytest.mark.parametrize(("most", "limit"), [(8, {}), (4, {"exceed_max_size": False})])
def test_a_zone_that_gets_no_stand_in_keeps_its_node_until_the_operator_says_try(ansible, cluster, aws, most, limit):
    group = three_zones(aws, cluster, "abc")
    kept, group.full_zones, group.max = group.originals[0], {f"{REGION}a"}, 4
    roll = {"remediation": "replace", "health_timeout": 30, **limit}

    runs = [ansible.roll(**roll), ansible.roll(**roll)]

    assert ([run.status for run in runs], cluster.cordoned(), group.most_desired) == ([2, 2], [], most)
    assert (kept in group.live, f"no other node in {kept.zone}" in runs[1].last_failure) == (True, True)

    assert "by an estimate" in ansible.roll(**roll, on_blocked="try").text
    assert kept in group.terminated


@pytest.mark.simulated
def test_a_borrowed_node_that_is_the_only_home_of_a_pod_is_not_given_back(ansible, cluster, aws):
    group = aws.add_group("workers", 1, zones="ab")
    before, roll = group.settings, {"exec": "true", "surge": 1, "approval": "surge"}
    assert ansible.roll(**roll).status == 0
    cluster.deploy(manifests.stateful_set("db", 1, nodeSelector={ZONE: f"{REGION}b"}))

    runs = [ansible.roll(**roll), ansible.abort()]

    assert (group.terminated, [f"no other node in {REGION}b" in run.text for run in runs]) == ([], [True, True])

    cluster.api.patch("statefulsets", "db", {"spec": {"replicas": 0}}, cluster.namespace)

    assert (ansible.abort().status, group.terminated, group.settings) == (0, group.launched, before)


@pytest.mark.simulated
def test_zones_are_evened_out_before_rebalancing_resumes(ansible, cluster, aws):
    group = aws.add_group("workers", 2, zones="ab").publish()
    group.zone_order = group.zones[::-1]  # So that both replacements land in the second zone.
    cluster.deploy(manifests.deployment("web", 2))
    before = group.settings

    run = ansible.roll(remediation="replace", selector=f"topology.kubernetes.io/zone={REGION}a")

    assert (run.status, f"too many machines in {REGION}b" in run.output) == (0, True)
    assert (list(group.by_zone.values()), group.settings, group.fewest_nodes) == ([1, 1], before, 2)


@pytest.mark.simulated
@pytest.mark.parametrize("order", ["abc", "cba"])
def test_zones_are_evened_out_whichever_of_the_fullest_has_the_new_machine(ansible, cluster, aws, order):
    group = aws.add_group("workers", 4, zones="abc").publish()
    group.zone_order = [REGION + letter for letter in order]
    before, (second, third) = group.settings, group.originals[1:3]

    run = ansible.roll(remediation="replace", target=(third if order == "abc" else second).node)

    assert (run.status, sorted(group.by_zone.values()), group.settings) == (0, [1, 1, 2], before)


@pytest.mark.simulated
def test_rebalancing_stays_suspended_where_a_zone_has_no_capacity(ansible, cluster, aws):
    group = aws.add_group("workers", 2, zones="ab").publish()
    group.full_zones = {f"{REGION}a"}

    run = ansible.roll(remediation="replace")

    assert (run.status, group.versions, group.settings) == (0, [2, 2], ((1, 2, 2), ["AZRebalance"], {}))
    assert "keeps AZRebalance suspended, because its zones are uneven" in run.text
