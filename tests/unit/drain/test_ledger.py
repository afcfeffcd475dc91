import pytest

from ansible_collections.noderoll.core.plugins.module_utils._drain.budgets import predict
from ansible_collections.noderoll.core.plugins.module_utils._drain.ledger import Ledger
from ansible_collections.noderoll.core.plugins.module_utils._drain.replies import Kind, Reply
from tests.unit.factories import budget, pod

FULL = budget(version="1", allowed=0, healthy=2, desired=2)
FREE = budget(version="2", allowed=1, healthy=3, desired=2)


@pytest.mark.parametrize(
    ("fields", "budgets", "kind"),
    [
        ({}, [FULL], Kind.BUDGET),
        ({}, [FREE], Kind.ACCEPTED),
        ({}, [budget(allowed=1, stale=True)], Kind.BUDGET),
        ({}, [FREE, FREE], Kind.OVERLAP),
        ({"phase": "Pending", "ready": False}, [FULL, FULL], Kind.ACCEPTED),
        ({"ready": False}, [FULL], Kind.ACCEPTED),
        ({"ready": False}, [budget(healthy=1, desired=2)], Kind.BUDGET),
        ({"ready": False}, [budget(healthy=1, desired=2, lets_unready_go=True)], Kind.ACCEPTED),
    ],
)
def test_predictions(fields, budgets, kind):
    assert predict(pod(**fields), budgets) is kind


def answered(ledger, target, budgets, reply):
    ledger.record_sent(target, budgets, 0)
    ledger.record_reply(target, reply, 0)
    return ledger


def test_a_budgets_refusal_is_retried_when_it_has_room_whatever_retry_after_says():
    ledger = answered(Ledger(), pod(), [FULL], Reply(Kind.BUDGET, retry_after=10))

    assert not ledger.is_due(pod(), [budget(version="3")], 1)
    assert ledger.is_due(pod(), [FREE], 1)
    assert ledger.is_due(pod(), [FULL], 15)


def test_room_that_we_have_just_used_is_not_used_again():
    ledger = answered(Ledger(), pod(), [FULL], Reply(Kind.BUDGET))
    answered(ledger, pod("other"), [FREE], Reply(Kind.ACCEPTED))

    assert not ledger.is_due(pod(), [FREE], 1)


def test_throttling_is_retried_after_the_time_asked_for():
    ledger = answered(Ledger(), pod(), [], Reply(Kind.THROTTLED, retry_after=7))

    assert [ledger.is_due(pod(), [], now) for now in (6, 7)] == [False, True]
