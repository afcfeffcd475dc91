import pytest

from ansible_collections.noderoll.core.plugins.module_utils._drain.snapshot import Snapshot
from ansible_collections.noderoll.core.plugins.module_utils._drain.volumes import lingering_volumes
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Attachment, Claim, Node
from tests.unit.factories import pod

ISCSI = "kubernetes.io/iscsi/disk"


@pytest.mark.parametrize(
    ("staying", "in_use", "waits"),
    [
        ([], (), True),
        ([], (ISCSI,), True),
        ([pod(claims=("data",))], (ISCSI,), False),
        ([pod(claims=("data",))], (), True),
    ],
)
def test_a_volume_with_no_attachment_object(staying, in_use, waits):
    node = Node("a", volumes_attached=(ISCSI,), volumes_in_use=in_use)
    snapshot = Snapshot([node], staying, claims={("ns", "data"): Claim("data", "pv", shareable=False)})

    assert bool(lingering_volumes(node, [], snapshot, [])) == waits


@pytest.mark.parametrize(("status", "final"), [("True", False), ("Unknown", True)])
def test_the_drivers_error_is_shown_and_an_unreachable_node_is_not_waited_for(status, final):
    node = Node("a", ready_status=status)

    (finding,) = lingering_volumes(node, [Attachment("csi-1", "a", "pv", "busy")], Snapshot([node], []), [])

    assert ("pv to detach: busy" in finding.message, finding.final) == (True, final)
