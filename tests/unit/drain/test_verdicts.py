import pytest

from ansible_collections.noderoll.core.plugins.module_utils._drain.options import DrainOptions, Rule
from ansible_collections.noderoll.core.plugins.module_utils._drain.verdicts import Action, judge
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Owner
from tests.unit.factories import DAEMON_SET, pod


@pytest.mark.parametrize(
    ("fields", "options", "action", "overrides"),
    [
        ({}, {}, Action.EVICT, []),
        ({"controller": DAEMON_SET, "emptydirs": ("data",)}, {}, Action.SKIP, []),
        ({"controller": DAEMON_SET}, {"ignore_daemonsets": False}, Action.REFUSE, ["ignore_daemonsets"]),
        ({"controller": DAEMON_SET, "phase": "Failed"}, {"ignore_daemonsets": False}, Action.EVICT, []),
        ({"controller": Owner("apps/v1", "DaemonSet", "gone", "1")}, {}, Action.REFUSE, ["force"]),
        ({"controller": Owner("example.com/v1", "DaemonSet", "gone", "1")}, {}, Action.EVICT, []),
        ({"controller": None, "annotations": {"kubernetes.io/config.mirror": ""}}, {}, Action.SKIP, []),
        ({"controller": None, "emptydirs": ("data",)}, {}, Action.REFUSE, ["delete_emptydir_data", "force"]),
        ({"controller": None, "emptydirs": ("data",)}, {"force": True}, Action.REFUSE, ["delete_emptydir_data"]),
        ({"controller": None, "emptydirs": ("data",), "phase": "Succeeded"}, {}, Action.EVICT, []),
        ({"controller": None}, {"rules": (Rule(action="wait"), Rule(action="skip"))}, Action.WAIT, []),
        ({"labels": {"cluster.x-k8s.io/drain": "skip"}}, {"rules": (Rule(order=1),)}, Action.SKIP, []),
    ],
)
def test_verdicts(fields, options, action, overrides):
    verdict = judge(pod(**fields), DrainOptions(**options), {("ns", "gone")})

    assert (verdict.action, [each.option for each in verdict.objections]) == (action, overrides)


def test_critical_pods_go_last_unless_a_rule_says_otherwise():
    def wave(critical, order=None):
        return judge(pod(critical=critical), DrainOptions(rules=(Rule(order=order),)), ()).wave

    assert wave(True, -1) < wave(False) < wave(False, 5) < wave(True, 5) < wave(True) < wave(False, 2000)
