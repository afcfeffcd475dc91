"""What the operator reads during a roll."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._drain.findings import failure_message
from ...module_utils._errors import listing
from ...module_utils._model.outcomes import Outcome
from ...module_utils._values import format_duration
from .._role.notes import Exam, Run

_MOST_NAMES = 50


def describe_passed_over(reasons: Mapping[str, str]) -> list[str]:
    return [f"Passed over ({why}): {listing(names, _MOST_NAMES)}" for why, names in _by_text(reasons)]


def describe_exams(exams: Mapping[str, Exam]) -> list[str]:
    pending = {host: exam.pending for host, exam in exams.items() if exam.pending}
    return [f"On {listing(hosts, _MOST_NAMES)}: {what}." for what, hosts in _by_text(pending)]


def _by_text(texts: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    for text in dict.fromkeys(texts.values()):
        yield text, [name for name in texts if texts[name] == text]


def describe_count(run: Run) -> str:
    idle = len(run.tally.idle(run.plan))
    return f"{run.tally.count_done(run.plan)} of {run.plan.size} done" + f", {idle} with nothing to do" * bool(idle)


def describe_batch(run: Run, nodes: Sequence[str], now: float) -> str:
    """One line, and then the reason for each node that did not succeed."""
    tally = run.tally
    failed = [name for name in nodes if tally.outcomes[name] != Outcome.SUCCESS]
    kinds = {"finished": [name for name in nodes if name not in failed], "failed": failed}
    what = "; ".join(f"{listing(names)} {kind}" for kind, names in kinds.items() if names)
    elapsed, left = now - (tally.began or now), _batches_left(run)
    place = "" if run.slides else f"Batch {tally.batches_over} of {tally.batches_over + left}: "
    # A batch takes about as long whatever its size.
    estimate = f", about {format_duration(elapsed / tally.batches_over * left)} left"
    line = (
        f"{place}{what}. "
        f"{describe_count(run)}, {format_duration(elapsed)} so far{estimate if left and not tally.ending else ''}."
    )
    return "\n".join([line, *describe_failures(run, failed).values()]).replace("\n", "\n  ")


def _batches_left(run: Run) -> int:
    pending = run.tally.pending(run.plan)
    if run.slides:  # Each node is a batch.
        return len(run.plan.batch_of.keys() & pending)
    if run.from_playbook:
        waiting = set(pending) - set(run.tally.batch.queue)
        return sum(not waiting.isdisjoint(batch.nodes) for batch in run.plan.batches)
    return math.ceil(len(pending[: run.tally.room_under_max_nodes(run.plan, run.settings)]) / run.tally.batch.limit)


def describe_failures(run: Run, nodes: Sequence[str]) -> dict[str, str]:
    """By host."""
    host_of = run.plan.host_of
    return {host_of[name]: _describe_failure(run, name) for name in nodes if name in host_of}


def _describe_failure(run: Run, name: str) -> str:
    if name in run.plan.blocked:
        return failure_message(f"Node {name} was set aside:", (each for each in run.plan.blockers if each.node == name))
    if name in run.plan.bastions:
        return f"The bastion {name} failed. {run.tally.reasons[name]}"
    outcome = Outcome(run.tally.outcomes.get(name) or run.plan.earlier[name])
    where = "It stays out of service" if outcome.holds else "It is in service"
    label = "unlabelled" if outcome.retries else f"with the label {run.settings.fail_label}"
    why = run.tally.reasons.get(name, "That was in an earlier run.")
    return f"Node {name} failed ({outcome.value}). {why}\n{where}, {label}."
