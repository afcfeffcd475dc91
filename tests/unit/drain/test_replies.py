import json

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._drain.replies import Kind, read_refusal
from ansible_collections.noderoll.core.plugins.module_utils._kube.errors import ApiError


def error(code, message, cause=None):
    details = {"causes": [{"reason": cause, "message": "why"}]} if cause else {}
    return ApiError("evict", code, json.dumps({"kind": "Status", "message": message, "details": details}).encode())


@pytest.mark.parametrize(
    ("refusal", "kind"),
    [
        (error(404, "not found"), Kind.GONE),
        (error(409, "Precondition failed"), Kind.CONFLICT),
        (error(429, "Cannot evict", "DisruptionBudget"), Kind.BUDGET),
        (ApiError("evict", 429, b"Too many requests"), Kind.THROTTLED),
        (error(403, "forbidden", "NamespaceTerminating"), Kind.LEAVING),
        (error(403, 'poddisruptionbudget.policy "web" is forbidden: DisruptedPods map too big'), Kind.BUDGET),
        (error(403, 'admission webhook "x" denied the request: see its PodDisruptionBudget'), Kind.DENIED),
        (error(500, "This pod has more than one PodDisruptionBudget, which ..."), Kind.OVERLAP),
        (error(500, "etcd timed out"), Kind.UNKNOWN),
        (ApiError("evict", 502, b"<html>\xff"), Kind.UNKNOWN),
    ],
)
def test_replies(refusal, kind):
    assert (read_refusal(refusal).kind, refusal.lacks_permission) == (kind, False)
