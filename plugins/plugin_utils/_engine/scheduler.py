"""Says which nodes may start, and which are still to come.

Planned batches, the sliding window and a user's `serial` differ only in the job's policy, and only this file reads it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...module_utils._errors import InputError, listing
from ...module_utils._messages import ClaimNodes, OrderNodes
from ...module_utils._plan import batching
from ...module_utils._plan.admission import Limits
from ...module_utils._settings.settings import Settings
from .._remediations.work import UserWork
from .job import Job, Policy
from .questions import VetBatch
from .state import SHARED, Batch, Run
from .step import Step

# The policy


@dataclass(frozen=True)
class Layout:
    """What the policy makes of a plan, for the operator and for the playbook's play."""

    batches: Sequence[batching.Batch]  # None of the plan's, where the play makes its own.
    serial: Sequence[int | str]
    strategy: str = "ansible.builtin.linear"
    is_in_step: bool = True  # Whether one host takes each step for its whole batch.
    needs_forks: bool = False  # One for each node that is out.
    refuses_blockers_now: bool = True  # Or else as each batch comes.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def choose_policy(settings: Settings, work: UserWork, of_play: Policy | None) -> Policy:
    """`of_play` is what a user's own play dictates."""
    if not settings.sliding:
        return of_play or Policy()
    if of_play:
        raise InputError(
            "sliding: in your own play, `serial` makes the batches. Use the playbook noderoll.core.roll_nodes."
        )
    for where, what in work.lockstep.items():
        if what:
            way_out = "Use wait_for with a timeout" if what == "pause" else "Remove it"
            raise InputError(
                f"sliding: {where} uses `{what}`, which needs the hosts of a batch in step. {way_out}, or do not slide."
            )
    return Policy(opens_slots_alone=True)


def may_wait_for_slots(job: Job) -> bool:
    return job.policy.opens_slots_alone


def lay_out(run: Run) -> Layout:
    job = run.job
    layout = Layout(run.plan.batches, [len(batch.nodes) for batch in run.plan.batches], needs_forks=job.has_tasks)
    if _slides(run):
        note = "Sliding: these batches give the order, and how many may be out. A node starts as soon as one is back."
        pinned = "ansible.builtin.host_pinned"
        return replace(layout, serial=["100%"], strategy=pinned, is_in_step=False, needs_forks=True, notes=[note])
    if not job.policy.play_makes_batches:
        return layout
    warnings = []
    if job.work.may_end_early:
        warnings.append(
            "The remediation can end its host early. If each host of the last batch does, the role cannot settle "
            "or fail them, and their nodes stay out until the next run. Use `when` instead."
        )
    if job.policy.play_may_skip_batches and "roll_id" not in job.given:
        warnings.append(
            "This play may keep a batch from the role, so the roll is closed after each one. If the play then stops "
            "between batches, the next run starts over. Set rolling_node_update_roll_id to prevent that."
        )
    return replace(layout, batches=(), refuses_blockers_now=not job.policy.play_may_skip_batches, warnings=warnings)


def _slides(run: Run) -> bool:
    """Where each node goes alone, batches come to the same."""
    return run.job.policy.opens_slots_alone and any(len(batch.nodes) > 1 for batch in run.plan.batches)


# Who may start


def open_batch(run: Run, step: Step) -> None:
    last = run.batch(step.key)
    batch = Batch(list(step.play.hosts), returning=last.returning, owes_gate=last.owes_gate)
    run.batches[step.key] = batch
    run.seen.update(batch.hosts)
    if not run.job.policy.play_makes_batches:
        batch.queue = [run.plan.node_of[host] for host in batch.hosts]
        batch.limit = run.plan.batch_of[batch.queue[0]].limit
        return
    batch.limit = step.play.serial
    if run.has_lock:
        step.ask(VetBatch(), _queue_up)


def _queue_up(run: Run, step: Step, nodes: list[str]) -> None:
    run.batch(step.key).queue = nodes


def next_nodes(run: Run, batch: Batch) -> list[str]:
    """Until the gate has passed, only nodes that are out already. The cluster may need them back to be well."""
    nodes = startable(run, batch)
    if not run.is_verified(batch):
        nodes = [name for name in nodes if name in run.plan.bastions or run.is_out(name)]
    return nodes[: batch.most_together]


def claim_request(run: Run, step: Step, nodes: Sequence[str], are_spares: bool = False) -> ClaimNodes:
    """The cluster's side admits as many of the nodes as these limits, and the Nodes as they are then, allow."""
    # What an earlier run left in flight counts until this one has settled it.
    left = [name for name in run.left_in_flight if name not in nodes and not run.has_started(name)]
    limits = Limits(
        batch=max(1, run.batch(step.key).limit),
        in_flight=[*left, *run.at_work_beside(step.key)],
        unavailable=run.settings.most_unavailable(run.size),
    )
    any_held = bool(run.plan.held) or any(outcome.holds for outcome in run.outcomes.values())
    run.claims += 1
    is_hopeless = bool(run.postponed and _out_to_come(run, step))
    return ClaimNodes(nodes, limits, run.claims, any_held, are_spares, reorderable(run, nodes), waits=not is_hopeless)


def reorderable(run: Run, nodes: Sequence[str]) -> list[str]:
    """A user's play has its own order, and a node that is tried again has had its place."""
    if not run.plan.reorderable or run.job.policy.play_makes_batches:
        return []
    waiting = {name for name in run.pending if not run.has_started(name)}
    to_come = [name for name in run.plan.reorderable if name in waiting]
    return to_come if set(nodes) <= set(to_come) else []


def put_off(run: Run, step: Step, nodes: Sequence[str], why: str) -> None:
    """Until the others have gone."""
    batch = run.batch(step.key)
    batch.queue = [name for name in batch.queue if name not in nodes]
    for name in nodes:
        run.node(name).is_put_off = True
        step.say(f"Node {name} goes later, since {why}.")


def order_again(run: Run, step: Step) -> None:
    """Ansible's batches are fixed once their play begins, so the nodes that were put off have a play of their own."""
    if run.may_start and (nodes := [name for name in run.pending if run.node(name).is_put_off]):
        step.ask(OrderNodes(nodes), _take_order)


def _take_order(run: Run, step: Step, nodes: list[str]) -> None:
    batches = [batching.Batch([name], run.plan.batch_of[name].limit) for name in nodes]
    run.plan = replace(run.plan, batches=batches, reorderable=[])
    step.result.next_hosts = [run.plan.host_of[name] for name in nodes]
    run.seen.difference_update(step.result.next_hosts)


def slots_for_spares(run: Run, step: Step) -> int:
    """They are drained in the slots that the batch has."""
    slots = max(1, run.batch(step.key).limit) if step.key == SHARED else 1
    return min(slots, run.settings.most_unavailable(run.size) or slots)


def expects_peers(run: Run, step: Step) -> bool:
    """Whether other nodes of this run may be out during the batch's drain, and come back without it."""
    batch = run.batch(step.key)
    may_be_joined = _slides(run) and not batch.most_together and run.plan.batch_of[batch.claimed[0]].width > 1
    return may_be_joined or bool(run.at_work_beside(step.key))


def wait_for_peers(run: Run, step: Step) -> bool:
    """Have a batch that has found no room try again once it is alone. False if it is alone already."""
    batch = run.batch(step.key)
    if not run.at_work_beside(step.key) and (batch.most_together or step.key == SHARED):
        return False
    batch.most_together = 1
    return True


def meet_obstacle(run: Run, step: Step, obstacle: str) -> None:
    if wait_for_peers(run, step):
        return
    batch = run.batch(step.key)
    # The play may come only later to the nodes that are in the way. To stop before them would be to stop for ever.
    if out := _out_to_come(run, step):
        step.say(f"Left for the next run, because an earlier one left {listing(out)} out: {listing(batch.queue)}")
        for name in batch.queue:
            run.node(name).is_postponed = True
        batch.queue = []
    else:
        run.stop(obstacle)


def _out_to_come(run: Run, step: Step) -> list[str]:
    to_come = _nodes_to_come(run, step)
    return [name for name in run.pending if name in to_come and run.is_out(name)]


def startable(run: Run, batch: Batch) -> list[str]:
    """Those of the batch's queue that max_nodes allows."""
    new = [name for name in batch.queue if not run.has_started(name) and name not in run.plan.bastions]
    return [name for name in batch.queue if name not in new] + new[: room_left(run)]


def room_left(run: Run) -> int | None:
    """Under max_nodes."""
    most = run.settings.pacing.most_nodes(run.plan.size)
    return most - count_started(run) if most else None


def count_started(run: Run) -> int:
    return sum(run.has_started(name) and name not in run.plan.bastions for name in run.nodes)


# What is to come


def will_see_every_batch(policy: Policy) -> bool:
    return not policy.play_may_skip_batches


def nodes_left(run: Run, step: Step) -> set[str]:
    """Those that this run is sure to work on yet."""
    now = startable(run, run.batch(step.key))
    of_peers = [name for peer in run.peers(step.key) for name in (*peer.queue, *peer.at_work)]
    if not will_see_every_batch(run.job.policy):
        return {*now, *of_peers}
    taken = {*run.batch(step.key).queue, *run.postponed}
    later = [name for name in run.pending if name not in taken and not run.has_started(name)]
    room = room_left(run)
    if room is not None:
        room -= sum(not run.has_started(name) for name in now)
    return {*now, *of_peers, *later[:room]}


def has_nodes_out_to_come(run: Run, step: Step) -> bool:
    """They go before the gate, because the cluster may need them back to be well."""
    return any(map(run.is_out, startable(run, run.batch(step.key)) or _next_in_line(run, step)))


def _next_in_line(run: Run, step: Step) -> list[str]:
    plan = run.plan
    if not run.job.policy.play_makes_batches:
        return [name for name in plan.batch_of if plan.host_of[name] not in run.seen]
    arriving = {plan.node_of.get(host) for host in step.play.hosts if host not in run.seen}
    if nodes := [name for name in plan.todo if name in arriving]:
        return nodes
    # The play may be passing the batches that an earlier run finished.
    return [] if any(map(run.has_started, run.nodes)) else list(_nodes_to_come(run, step) & set(plan.todo))


def _nodes_to_come(run: Run, step: Step) -> set[str]:
    node_of = run.plan.node_of
    return {node_of[host] for host in step.play.remaining - run.seen if host in node_of}


def is_last_batch(run: Run, step: Step) -> bool:
    """Asked at the close. The playbook comes to that only once."""
    return not run.job.policy.play_makes_batches or step.play.remaining <= run.seen


def may_be_the_plays_last(run: Run, step: Step) -> bool:
    """Then the role must close the roll, since a user's play has no later place for that."""
    policy = run.job.policy
    return policy.play_makes_batches and (policy.play_may_skip_batches or is_last_batch(run, step))


class Outlook(NamedTuple):
    batches_left: int
    together: int = 1  # How many of them run side by side.
    is_numbered: bool = True


def look_ahead(run: Run, batch: Batch, node: str) -> Outlook:
    """From a batch that has ended, and one of its nodes."""
    pending = run.pending
    if _slides(run):  # Each node is a batch.
        planned = run.plan.batch_of.get(node)
        return Outlook(len(run.plan.batch_of.keys() & pending), planned.width if planned else 1, is_numbered=False)
    if run.job.policy.play_makes_batches:
        return Outlook(math.ceil(len(pending[: room_left(run)]) / batch.limit))
    waiting = set(pending) - set(batch.queue)
    return Outlook(sum(not waiting.isdisjoint(each.nodes) for each in run.plan.batches))


# What the policy adds to the reasons to end


def needs_approval(run: Run) -> bool:
    """Before the next host in line. A window takes one planned batch for each approval."""
    approval = run.settings.pacing.approval
    if approval != "each" and (approval != "first" or run.plan.finished):
        return False
    if not _slides(run) or not (head := head_of_line(run)):
        return True
    mates = run.plan.batch_of[run.plan.node_of[head]].nodes
    return not any(run.has_started(name) or run.plan.host_of[name] in run.batches for name in mates)


def head_of_line(run: Run) -> str:
    hosts = (run.plan.host_of[name] for name in run.plan.batch_of)
    return next((host for host in hosts if host not in run.seen and host not in run.batches), "")


def heeds_max_fail(run: Run) -> bool:
    return not run.job.policy.play_counts_failures


def why_the_play_stops(run: Run, batch: Batch) -> str:
    """Ansible is about to stop it, or should be: its keyword does not count hosts that were lost."""
    policy = run.job.policy
    failed = [host for host in batch.hosts if run.plan.node_of.get(host) in run.failed]
    if not policy.play_makes_batches or not failed:
        return ""
    if policy.play_stops_above is not None and 100 * len(failed) > policy.play_stops_above * len(batch.hosts):
        return (
            f"{len(failed)} of the batch's {len(batch.hosts)} hosts failed, which is more than the play's "
            f"max_fail_percentage or any_errors_fatal allows: {listing(failed)}."
        )
    if failed == batch.hosts:
        return f"Every host of the batch failed, and Ansible then ends the play: {listing(failed)}."
    return ""
