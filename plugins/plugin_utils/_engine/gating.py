"""The gate before the first batch and after each one, and the user's own tasks in it."""

from __future__ import annotations

import time

from ...module_utils._errors import listing
from ...module_utils._operation import Result
from ...module_utils._values import format_duration
from .._role import own_play
from .._role.asking import ask
from .._role.driver import letting_go
from .._role.notes import Run
from .._role.process import ending_with_the_playbook
from .._role.task_context import Stage
from . import groups, hooks
from . import returning as arrivals
from .advice import flag
from .state import SHARED

_HOOK = "health_tasks"
_MOST_COMPLAINTS = 20
# Each try is one more nested include, so there must not be too many.
_SHORTEST_WAIT_SECONDS, _WAITS_IN_A_TIMEOUT = 1, 15


def verify(stage: Stage, run: Run) -> Result:
    arrivals.finish(stage, run)
    tally = run.tally
    if run.token and not tally.ending and not tally.batch.is_verified:
        groups.catch_up(stage, run)
    _rest(stage, run)
    if not run.token or tally.ending or tally.batch.is_verified or _has_nodes_out_to_come(stage, run):
        return hooks.NO_CALLS
    tally.batch.gate_began, tally.lanes[SHARED].is_verified = tally.batch.gate_began or time.time(), False
    reply = ask(stage, run, "gate", seconds=_time_left(run), is_last_check=_HOOK not in run.work.hooks)
    if reply.get("complaints"):
        _give_up(stage, run, reply["complaints"])
    if tally.ending or reply["complaints"]:
        return hooks.NO_CALLS
    tally.batch.judged = reply["judged"]
    if _HOOK not in run.work.hooks:
        _note_pass(run)
    return hooks.call_for_roll(stage, run, _HOOK)


def review(stage: Stage, run: Run) -> Result:
    error, timeout = hooks.take_error(run, _HOOK), run.settings.health_timeout
    if not error:
        _note_pass(run)
        ask(stage, run, "note_recovery", judged=run.tally.batch.judged)
    elif left := _time_left(run):
        wait = min(left, timeout / _WAITS_IN_A_TIMEOUT, max(_SHORTEST_WAIT_SECONDS, timeout - left))
        stage.say(f"Waiting for health_tasks to pass, for up to {format_duration(left)} more. {error}")
        with letting_go(run), ending_with_the_playbook():
            time.sleep(wait)
    else:
        _give_up(stage, run, [f"health_tasks did not pass. {error}"])
    return {"again": bool(run.tally.batch.gate_began) and not run.tally.ending}


def _rest(stage: Stage, run: Run) -> None:
    """Before the gate, so that the next batch starts on fresh evidence."""
    tally, settings = run.tally, run.settings
    is_due, tally.owes_rest = tally.owes_rest and settings.pacing.batch_pause, False
    if is_due and run.token and not tally.ending and tally.goes_on(run.plan, settings):
        ask(stage, run, "rest")


def _note_pass(run: Run) -> None:
    tally, batch = run.tally, run.tally.batch
    # A gate that began later knows of more.
    tally.lanes[SHARED].is_verified = all(peer.gate_began <= batch.gate_began for peer in tally.peers)
    batch.is_verified, batch.gate_began, batch.claimed_at = True, 0, 0


def _has_nodes_out_to_come(stage: Stage, run: Run) -> bool:
    """They go first, because the cluster may need them back to be well."""
    tally, plan = run.tally, run.plan
    hosts = plan.node_of if run.from_playbook else stage.batch_hosts
    unseen = {plan.node_of.get(host) for host in set(hosts) - set(tally.seen)}
    planned = (name for batch in plan.batches for name in batch.nodes) if run.from_playbook else plan.todo
    coming = tally.startable(plan, run.settings) or [name for name in planned if name in unseen]
    if not coming and not tally.attempts:  # A user's play is passing the batches that an earlier run finished.
        coming = list(own_play.nodes_to_come(stage, run) & set(plan.todo))
    return any(tally.is_out(name, plan) for name in coming)


def _time_left(run: Run) -> float:
    return max(0, run.tally.batch.gate_began + run.settings.health_timeout - time.time())


def _give_up(stage: Stage, run: Run, complaints: list[str]) -> None:
    """In a sliding window the cluster may need a peer back. Then that peer's gate decides, and none starts before."""
    batch = run.tally.batch
    batch.gate_began = batch.claimed_at = 0
    if peers := [
        run.plan.node_of[peer.hosts[0]] for peer in run.tally.peers if peer.claimed_at and not peer.wants_turn
    ]:
        batch.width = 1 if batch.queue else None
        stage.say(f"No node starts until the cluster is well. It may need {listing(peers)} back: {complaints[0]}")
    else:
        _stop(run, complaints)


def _stop(run: Run, complaints: list[str]) -> None:
    timeout, rest = format_duration(run.settings.health_timeout), len(complaints) - _MOST_COMPLAINTS
    lines = [*complaints[:_MOST_COMPLAINTS], *[f"and {rest} more"] * (rest > 0)]
    out = [name for name in run.plan.todo if run.tally.is_out(name, run.plan)]
    run.tally.stop(
        "\n- ".join([f"The cluster was not well within the health_timeout of {timeout}:", *lines])
        + f"\nIt may need these nodes back: {listing(out)}." * bool(out)
        + f"\nMend that and continue. To accept what the built-in checks found, add {flag(run, 'accept_damage', True)}"
    )
