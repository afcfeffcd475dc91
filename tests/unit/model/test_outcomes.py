import pytest

from ansible_collections.noderoll.core.plugins.module_utils._model.outcomes import Outcome, judge_exec, judge_tasks


@pytest.mark.parametrize(
    ("chosen", "error", "outcome", "retired"),
    [
        ("", "", "success", False),
        ("", "It broke.", "retry_hold", False),
        ("success", "It broke.", "retry_hold", False),
        (" Fail_Return ", "", "fail_return", False),
        ("fail_return", "It broke.", "fail_return", False),
        ("retired", "", "success", True),
        ("retired", "It broke.", "retry_hold", False),
        ("done", "", "retry_hold", False),
    ],
)
def test_tasks_can_choose_a_failure_but_cannot_talk_one_away(chosen, error, outcome, retired):
    verdict = judge_tasks(chosen, error, Outcome.RETRY_HOLD)

    assert (verdict.outcome, verdict.retired) == (outcome, retired)


@pytest.mark.parametrize(("status", "outcome"), [(3, "success"), (0, "fail_hold"), (None, "fail_hold")])
def test_a_mapping_of_exit_codes_replaces_the_whole_default(status, outcome):
    assert judge_exec(status, "", {3: "success"}, Outcome.FAIL_HOLD).outcome == outcome
