"""What the role has to know of a user's play: how large a batch may be, and when Ansible will not come back to it."""

from __future__ import annotations

from ansible.utils.helpers import pct_to_int

from .remediation import may_end_early
from .scratch import Run
from .stage import Stage


def batch_limit(stage: Stage) -> int:
    """The last batch may be smaller than `serial`."""
    hosts = len(stage.task_vars["ansible_play_hosts_all"])
    least = min((pct_to_int(size, hosts) for size in stage.play.serial), default=0)
    return max(int(least), len(stage.batch_hosts))


def may_skip_batches(stage: Stage) -> bool:
    """Then any batch may be the role's last, so each must leave the cluster tidy."""
    parent = stage.task._parent
    while parent:
        if parent.when:
            return True
        parent = parent._parent
    return bool(stage.task.when) or may_end_early([*stage.play.pre_tasks, *stage.play.tasks])


def is_last_batch(stage: Stage, run: Run) -> bool:
    return set(stage.task_vars["ansible_play_hosts"]) <= set(run.tally.seen)


def counts_failures_itself(stage: Stage, run: Run) -> bool:
    return not run.from_playbook and stage.play.max_fail_percentage is not None and "max_fail" not in run.given


def reason_to_stop(stage: Stage, run: Run) -> str:
    """Ansible is about to stop the play, or should be: its keyword does not count hosts that were lost."""
    hosts, most = run.tally.batch.hosts, 0 if stage.play.any_errors_fatal else stage.play.max_fail_percentage
    failed = [host for host in hosts if run.plan.node_of.get(host) in run.tally.failed]
    if most is not None and 100 * len(failed) > most * len(hosts):
        return f"{len(failed)} of the batch's {len(hosts)} hosts failed, which is more than the play allows."
    return "Every host of the batch failed, and Ansible then ends the play." if failed and failed == hosts else ""
