"""The gate before the first batch and after each one, and the user's own tasks in it."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import listing
from ...module_utils._messages import AwaitGates, GateResult, NoteRecovery, Rest
from ...module_utils._values import format_duration
from . import hooks, rounds, scheduler
from .questions import Call, Sleep
from .state import GateWait, Run
from .step import Step

_HOOK = "health_tasks"
_MOST_PROBLEMS = 20
# Each try is one more nested include, so there must not be too many.
_SHORTEST_WAIT_SECONDS = 1
_WAITS_IN_A_TIMEOUT = 15


def verify(run: Run, step: Step) -> None:
    batch = run.batch(step.key)
    if batch.owes_gate and not batch.gate:
        run.evidence.note_change()
        # Before the gate, so that the next batch starts on fresh evidence.
        if run.settings.pacing.batch_pause and run.may_start and rounds.goes_on(run, batch):
            step.ask(Rest(), _wake)
    step.then(_await_gates)


def _wake(run: Run, step: Step, reason_to_pause: str) -> None:
    run.evidence.note_change()
    if reason_to_pause:
        run.pause(reason_to_pause)


def _await_gates(run: Run, step: Step) -> None:
    batch = run.batch(step.key)
    if not run.may_start or run.is_verified(batch) or scheduler.has_nodes_out_to_come(run, step):
        _end_wait(run, step)
        return
    batch.gate = GateWait(batch.gate.began if batch.gate else step.now, run.evidence.changes)
    request = AwaitGates(_seconds_left(run, step), is_last_check=_HOOK not in run.job.work.hooks)
    step.ask(request, _take_result)


def _take_result(run: Run, step: Step, result: GateResult) -> None:
    batch = run.batch(step.key)
    run.history.note_primaries(result.primaries, step.now)
    if result.problems:
        _give_up(run, step, result)
    elif _HOOK not in run.job.work.hooks:
        _pass(run, step)
    elif batch.gate and not run.ending:
        batch.gate = replace(batch.gate, judged=tuple(result.judged))
        hooks.call_for_roll(run, step, _HOOK)


def review(run: Run, step: Step) -> None:
    step.ask(hooks.hear(run, step), _review)
    step.then(_say_whether_to_try_again)


def _review(run: Run, step: Step, errors: dict[Call, str]) -> None:
    error = " ".join(errors.values())
    timeout = run.settings.health_timeout
    gate = run.batch(step.key).gate
    if not error:
        step.ask(NoteRecovery(gate.judged if gate else ()))
        _pass(run, step)
    elif left := _seconds_left(run, step):
        step.say(f"Waiting for health_tasks to pass, for up to {format_duration(left)} more. {error}")
        step.ask(Sleep(min(left, timeout / _WAITS_IN_A_TIMEOUT, max(_SHORTEST_WAIT_SECONDS, timeout - left))))
    else:
        _give_up(run, step, GateResult([f"health_tasks did not pass. {error}"], judged=[]))


def _say_whether_to_try_again(run: Run, step: Step) -> None:
    step.result.again = bool(run.batch(step.key).gate) and not run.ending


def _seconds_left(run: Run, step: Step) -> float:
    gate = run.batch(step.key).gate
    return max(0, gate.began + run.settings.health_timeout - step.now) if gate else 0


def _pass(run: Run, step: Step) -> None:
    if gate := run.batch(step.key).gate:
        run.evidence.vouch(gate.changes)
    _end_wait(run, step)


def _end_wait(run: Run, step: Step) -> None:
    batch = run.batch(step.key)
    batch.gate = None
    batch.owes_gate = False


def _give_up(run: Run, step: Step, result: GateResult) -> None:
    """The cluster may need another batch's node back. Then that batch's gate decides, and none starts before."""
    _end_wait(run, step)
    peers = [peer for peer in run.peers(step.key) if peer.owes_gate and peer.hosts and not peer.wants_turn]
    if not peers:
        _stop(run, result)
        return
    run.evidence.note_change()  # Another gate may have passed meanwhile.
    batch = run.batch(step.key)
    batch.most_together = 1 if batch.queue else None
    nodes = [run.plan.node_of[peer.hosts[0]] for peer in peers]
    step.say(f"No node starts until the cluster is well. It may need {listing(nodes)} back: {result.problems[0]}")


def _stop(run: Run, result: GateResult) -> None:
    problems = result.problems
    lines = [f"The cluster was not well within the health_timeout of {format_duration(run.settings.health_timeout)}:"]
    lines += (f"- {each}" for each in problems[:_MOST_PROBLEMS])
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"- and {len(problems) - _MOST_PROBLEMS} more")
    lines += result.advice
    if out := list(filter(run.is_out, run.plan.todo)):
        lines.append(f"It may need these nodes back: {listing(out)}.")
    accept = f" To accept what the built-in checks found, add {run.job.commands.flag('accept_damage', True)}"
    lines.append("Mend that and continue." + (accept if result.has_damage else ""))
    run.stop("\n".join(lines))
