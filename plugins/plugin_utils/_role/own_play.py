"""What the role has to know of a user's play: what is in a batch, and when Ansible will not come back to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ansible.release import __version__
from ansible.utils.helpers import pct_to_int

from ...module_utils._errors import InputError, listing
from ...module_utils._operation import Result
from ...module_utils._plan.plan import refuse_two_of_the_control_plane, too_many_at_once
from .._engine.job import Policy
from .._engine.scheduler import will_see_every_batch
from .._engine.state import SHARED, Run
from .._notes import Note
from .._output.briefing import refusal_for_blockers
from .command_line import is_selected, only_tags, start_at_task, tag_options
from .inputs import Inputs
from .task_analysis import may_end_early
from .task_context import TaskContext

# Before ansible-core 2.17, any_errors_fatal ends the play without running `rescue`.
_RESCUES_FATAL_ERRORS = tuple(map(int, __version__.split(".")[:2])) >= (2, 17)


def heed_tags(context: TaskContext) -> Result:
    """This step runs whatever the tags. The role's other tasks have none of their own, so all of them run or none."""
    task = context.task
    includes = [each for each in _ancestors(task) if not getattr(each, "statically_loaded", True)]
    givers = [context.play, *task.get_dep_chain(), *(each for each in _ancestors(task) if each not in includes)]
    inherits_always = any("always" in each.tags for each in givers)
    if inherits_always or is_selected(set(task.tags) - {"always"}):
        return {}
    if any(only_tags().intersection(each.tags) for each in includes):
        raise InputError(
            f"{tag_options()} chooses the task that includes the role, and none of the role's own. "
            "Use import_role, or give the tags under `apply` too."
        )
    return {"warnings": [f"No node is rolled here, because {tag_options()} leaves the roll out."]}


def _refuse_a_late_start(context: TaskContext, policy: Policy) -> None:
    """--start-at-task applies to a play's first batch, which would be passed over."""
    first = context.task_vars["ansible_play_hosts"][0] if will_see_every_batch(policy) else context.host
    if start_at_task() and not Note("enlisted", context.play_id, first).read():
        raise InputError(
            "--start-at-task has skipped the role, or a part of it, for the first batch. "
            "Start before the role: it continues a roll where it stopped."
        )


def enlist(context: TaskContext) -> Result:
    """Under a `when`, only some hosts of a user's batch run the role. Only those may be drained."""
    if str(context.play.strategy).endswith(("free", "host_pinned")):
        raise InputError(
            "The role works on a whole batch at once, which needs the linear strategy. Remove `strategy`, "
            "or use the playbook noderoll.core.roll_nodes with sliding=true."
        )
    Note("enlisted", context.play_id, context.host).write(True)
    return {}


def vet_batch(context: TaskContext, run: Run) -> list[str]:
    """Return the nodes of the batch. Each is vetted as it comes, because the play may set facts on it."""
    plan = run.plan
    hosts = [host for host in context.batch_hosts if Note("enlisted", context.play_id, host).read()]
    hosts = [host for host in hosts if plan.node_of.get(host) in plan.todo]
    Inputs(context, from_playbook=False).require_everywhere(hosts, run.job.given)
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


def batch_limit(context: TaskContext) -> int:
    """The last batch may be smaller than `serial`."""
    hosts = len(context.task_vars["ansible_play_hosts_all"])
    least = min((pct_to_int(size, hosts) for size in context.play.serial), default=0)
    return max(int(least), len(context.batch_hosts))


def read_policy(context: TaskContext, given: Mapping[str, Any]) -> Policy:
    play = context.play
    is_conditional = any(each.when for each in (context.task, *_ancestors(context.task)))
    policy = Policy(
        play_makes_batches=True,
        play_may_skip_batches=is_conditional or may_end_early(play.compile()),
        play_stops_above=0 if play.any_errors_fatal else play.max_fail_percentage,
        play_counts_failures=play.max_fail_percentage is not None and "max_fail" not in given,
    )
    _refuse_a_late_start(context, policy)
    return policy


def _ancestors(task: Any) -> Iterator[Any]:
    while task := task._parent:
        yield task


def can_catch_loss(context: TaskContext, run: Run, work: str) -> bool:
    """Whether tasks/lone.yml can be used. With a peer, or with tasks that handle errors, it would do harm."""
    if not _RESCUES_FATAL_ERRORS or context.play.max_fail_percentage is not None:
        return False
    batch = run.batch(SHARED)
    if work in run.job.work.may_swallow_errors or not context.task.run_once or context.batch_hosts != batch.hosts:
        return False
    # In a user's play, a peer may have been kept from the role.
    return len(batch.hosts) == 1 and (context.setup.from_playbook or batch.limit == 1)
