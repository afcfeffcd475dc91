"""What the role has to know of a user's play: what is in a batch, and when Ansible will not come back to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ansible.release import __version__
from ansible.utils.helpers import pct_to_int

from ...module_utils._errors import InputError, listing
from ...module_utils._operation import Result
from ...module_utils._plan.plan import refuse_two_of_the_control_plane, too_many_at_once
from .._output.briefing import refusal_for_blockers
from .command_line import is_selected, only_tags, start_at_task, tag_options
from .inputs import Inputs
from .notes import Note, Run
from .task_analysis import may_end_early
from .task_context import Stage

# Before ansible-core 2.17, any_errors_fatal ends the play without running `rescue`.
_RESCUES_FATAL_ERRORS = tuple(map(int, __version__.split(".")[:2])) >= (2, 17)


def heed_tags(stage: Stage) -> Result:
    """This step runs whatever the tags. The role's other tasks have none of their own, so all of them run or none."""
    task = stage.task
    includes = [each for each in _ancestors(task) if not getattr(each, "statically_loaded", True)]
    givers = [stage.play, *task.get_dep_chain(), *(each for each in _ancestors(task) if each not in includes)]
    inherits_always = any("always" in each.tags for each in givers)
    if inherits_always or is_selected(set(task.tags) - {"always"}):
        return {}
    if any(only_tags().intersection(each.tags) for each in includes):
        raise InputError(
            f"{tag_options()} chooses the task that includes the role, and none of the role's own. "
            "Use import_role, or give the tags under `apply` too."
        )
    return {"warnings": [f"No node is rolled here, because {tag_options()} leaves the roll out."]}


def refuse_a_late_start(stage: Stage, skips_batches: bool) -> None:
    """--start-at-task applies to a play's first batch, which would be passed over."""
    first = stage.host if skips_batches else stage.task_vars["ansible_play_hosts"][0]
    if start_at_task() and not Note("enlisted", stage.play_id, first).read():
        raise InputError(
            "--start-at-task has skipped the role, or a part of it, for the first batch. "
            "Start before the role: it continues a roll where it stopped."
        )


def enlist(stage: Stage) -> Result:
    """Under a `when`, only some hosts of a user's batch run the role. Only those may be drained."""
    if stage.slides:
        raise InputError(
            "The role works on a whole batch at once, which needs the linear strategy. Remove `strategy`, "
            "or use the playbook noderoll.core.roll_nodes with sliding=true."
        )
    Note("enlisted", stage.play_id, stage.host).write(True)
    return {}


def vet_batch(stage: Stage, run: Run) -> list[str]:
    """Return the nodes of the batch. Each is vetted as it comes, because the play may set facts on it."""
    plan = run.plan
    hosts = [host for host in stage.batch_hosts if Note("enlisted", stage.play_id, host).read()]
    hosts = [host for host in hosts if plan.node_of.get(host) in plan.todo]
    Inputs(stage, from_playbook=False).require_everywhere(hosts, run.given)
    nodes = [plan.node_of[host] for host in hosts]
    refuse_two_of_the_control_plane(nodes, plan.control_plane)
    if len(nodes) > 1 and set(nodes) & set(plan.bastions):
        raise InputError(
            f"A bastion goes alone, and this batch has {listing(nodes)}. Begin `serial` with a 1 for each."
        )
    crowded = too_many_at_once(nodes, plan.workers, "Set `serial` on the play, or make it smaller.")
    if crowded and not run.settings.allow_all_at_once and not plan.has_stand_ins(nodes, run.settings):
        raise InputError(crowded)
    if why := refusal_for_blockers(run, nodes):
        raise InputError(why)
    return nodes


def batch_limit(stage: Stage) -> int:
    """The last batch may be smaller than `serial`."""
    hosts = len(stage.task_vars["ansible_play_hosts_all"])
    least = min((pct_to_int(size, hosts) for size in stage.play.serial), default=0)
    return max(int(least), len(stage.batch_hosts))


def may_skip_batches(stage: Stage) -> bool:
    """Then any batch may be the role's last, so each must leave the cluster tidy."""
    is_conditional = any(each.when for each in (stage.task, *_ancestors(stage.task)))
    return is_conditional or may_end_early(stage.play.compile())


def _ancestors(task: Any) -> Iterator[Any]:
    while task := task._parent:
        yield task


def hosts_to_come(stage: Stage, run: Run) -> set[str]:
    return set(stage.task_vars["ansible_play_hosts"]) - set(run.tally.seen)


def nodes_to_come(stage: Stage, run: Run) -> set[str]:
    node_of = run.plan.node_of
    return {node_of[host] for host in hosts_to_come(stage, run) if host in node_of}


def is_last_batch(stage: Stage, run: Run) -> bool:
    return not hosts_to_come(stage, run)


def can_catch_loss(stage: Stage, run: Run, work: str) -> bool:
    """Whether tasks/lone.yml can be used. With a peer, or with tasks that handle errors, it would do harm."""
    if not _RESCUES_FATAL_ERRORS or stage.slides:
        return False
    batch = run.tally.batch
    is_alone = len(batch.hosts) == 1 and (run.from_playbook or batch.limit == 1) and stage.batch_hosts == batch.hosts
    return is_alone and stage.play.max_fail_percentage is None and work not in run.work.may_swallow_errors


def counts_failures_itself(stage: Stage, run: Run) -> bool:
    return not run.from_playbook and stage.play.max_fail_percentage is not None and "max_fail" not in run.given


def reason_to_stop(stage: Stage, run: Run) -> str:
    """Ansible is about to stop the play, or should be: its keyword does not count hosts that were lost."""
    hosts, most = run.tally.batch.hosts, 0 if stage.play.any_errors_fatal else stage.play.max_fail_percentage
    failed = [host for host in hosts if run.plan.node_of.get(host) in run.tally.failed]
    if most is not None and 100 * len(failed) > most * len(hosts):
        return f"{len(failed)} of the batch's {len(hosts)} hosts failed, which is more than the play allows."
    return "Every host of the batch failed, and Ansible then ends the play." if failed and failed == hosts else ""
