"""Takes a batch out of service. It takes one round, or more if a node is tried again or not all may start at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...module_utils._errors import listing
from ...module_utils._messages import Claimed, DrainNodes, GiveBack, MarkWaiting, NoteUnfit, Report
from ...module_utils._model.outcomes import Outcome, Verdict
from ...module_utils._plan.roster import NOTHING_TO_DO
from ...module_utils._plan.upgrade import describe_overtaking
from . import groups, hooks, returning, rounds, scheduler
from .questions import Exam, HearExams
from .state import Chore, Run
from .step import Step, take_in


def begin_round(run: Run, step: Step) -> None:
    """Nodes that are still at work belong to hosts that were lost, or ended early, and never came to settle them."""
    has_strays = bool(run.batch(step.key).at_work)
    if run.seen.issuperset(step.play.hosts):
        if has_strays:
            step.then(returning.settle, rounds.count_failures)
        return
    step.then(scheduler.open_batch, _hear_exams)
    if has_strays:
        step.then(returning.settle, _drop_queue, rounds.count_failures, rounds.pace, rounds.tell_of_batch)


def _drop_queue(run: Run, step: Step) -> None:
    run.batch(step.key).queue = []


def _hear_exams(run: Run, step: Step) -> None:
    if run.job.examines:
        step.ask(HearExams(step.play.hosts), _heed_exams)


def _heed_exams(run: Run, step: Step, exams: dict[str, Exam]) -> None:
    """A node with nothing to do stays in service, and so does one whose host could not get ready."""
    report = Report()
    for host, exam in exams.items():
        name = run.plan.node_of[host]
        if exam.problem:
            report.verdicts[name] = Verdict(Outcome.RETRY_RETURN, f"Its host {exam.problem}. It was not drained.")
        elif exam.is_idle:
            report.passed_over[name] = NOTHING_TO_DO
    take_in(run, step, report)
    batch = run.batch(step.key)
    batch.queue = [name for name in batch.queue if name not in report.verdicts and name not in report.passed_over]
    reasons = {name: verdict.reason for name, verdict in report.verdicts.items() if name not in run.plan.bastions}
    if reasons and run.has_lock:
        step.ask(NoteUnfit(reasons))


def claim(run: Run, step: Step) -> None:
    nodes = scheduler.next_nodes(run, run.batch(step.key)) if run.may_start else []
    if why := _why_too_early(run, nodes):
        run.stop(why)
    elif nodes:
        groups.prepare(run, step, nodes, on_ready=_claim)


def _why_too_early(run: Run, nodes: Sequence[str]) -> str:
    """The plan's order is not enough: a node ahead may have failed, and a user's play has an order of its own."""
    if upgrade := run.plan.upgrade:
        for name in nodes:
            if late := [each for each in upgrade.ahead_of(name) if run.outcomes.get(each) is not Outcome.SUCCESS]:
                return f"Node {name} would be {describe_overtaking(upgrade, late)}."
    return ""


def _claim(run: Run, step: Step, names: Sequence[str]) -> None:
    bastions = [name for name in names if name in run.plan.bastions]
    request = scheduler.claim_request(run, step, [name for name in names if name not in bastions])
    step.ask(request, partial(_take_claim, bastions=bastions))


def _take_claim(run: Run, step: Step, claimed: Claimed, bastions: Sequence[str]) -> None:
    if claimed.pause:
        run.pause(claimed.pause)
        return
    if claimed.has_waited:
        run.evidence.note_change()
        return
    report = claimed.report
    take_in(run, step, report)
    started = [*bastions, *report.advanced, *report.returning]
    batch = run.batch(step.key)
    gone = {*started, *report.passed_over}
    batch.queue = [name for name in batch.queue if name not in gone]
    run.history.note_primaries(claimed.primaries, step.now)
    scheduler.put_off(run, step, claimed.put_off, "it now has a primary whose replicas' nodes are still to go")
    batch.claimed = [*bastions, *report.advanced]
    batch.ahead = claimed.ahead
    if claimed.obstacle:
        scheduler.meet_obstacle(run, step, claimed.obstacle)
    for name in started:
        run.node(name).attempts += 1
        run.node(name).facts = claimed.facts.get(name, {})
    if started:
        batch.owes_gate = True
        run.history.rounds.append(started)
        run.history.began = run.history.began or step.now
    if report.advanced and run.may_start and run.take_chore(Chore.MARK_WAITING):
        _mark_waiting(run, step)


def _mark_waiting(run: Run, step: Step) -> None:
    waiting = [name for name in run.pending if not run.has_started(name) and name not in run.plan.bastions]
    if waiting and run.settings.waiting_nodes != "leave" and scheduler.will_see_every_batch(run.job.policy):
        step.ask(MarkWaiting(waiting))


def call_before_drain(run: Run, step: Step) -> None:
    for name in _claimed_nodes(run, step):
        hooks.call_for_node(run, step, "before_drain", name)


def give_back(run: Run, step: Step) -> None:
    """Those that are not to be drained after all."""
    nodes = _claimed_nodes(run, step)
    step.result.changed = bool(nodes)
    step.result.publishes = bool(run.batch(step.key).claimed)
    if run.ending:
        reasons = dict.fromkeys(nodes, "")
    else:
        lost = [name for name in nodes if run.plan.host_of[name] not in step.play.hosts]
        reasons = dict.fromkeys(lost, returning.LEFT_EARLY)
    if reasons:
        step.ask_about_nodes(GiveBack(reasons), partial(_unclaim, nodes=list(reasons)))


def _unclaim(run: Run, step: Step, report: Report, nodes: Sequence[str]) -> None:
    batch = run.batch(step.key)
    batch.claimed = [name for name in batch.claimed if name not in nodes]


def drain(run: Run, step: Step) -> None:
    if nodes := _claimed_nodes(run, step):
        step.say(f"Draining {listing(nodes)}.")
        request = DrainNodes(nodes, run.batch(step.key).ahead, scheduler.expects_peers(run, step))
        step.ask_about_nodes(request, partial(_take_drain, nodes=nodes))


def _take_drain(run: Run, step: Step, report: Report, nodes: Sequence[str]) -> None:
    _unclaim(run, step, report, nodes)
    run.batch(step.key).drained = report.advanced
    for name, portrait in report.portraits.items():
        run.node(name).portrait = portrait
    if report.deferred:
        step.say(f"A pod that is needed has no node to go to, so these go later: {listing(report.deferred)}.")
        _defer(run, step, report.deferred)


def _defer(run: Run, step: Step, nodes: Sequence[str]) -> None:
    """They were given back through no fault of theirs, so the attempt does not count."""
    history = run.history
    for name in nodes:
        run.node(name).attempts -= 1
        run.node(name).was_given_back = True
        next(each for each in reversed(history.rounds) if name in each).remove(name)
    history.rounds = list(filter(None, history.rounds))
    batch = run.batch(step.key)
    batch.queue[:0] = nodes
    batch.most_together = max(1, len(batch.drained))


def start_remediation(run: Run, step: Step) -> None:
    """What is still claimed is a bastion, which has no Node to drain."""
    batch = run.batch(step.key)
    batch.drained = batch.at_work if run.has_lock else []
    batch.claimed = []
    step.result.to_remediate = list(batch.drained)
    if batch.drained and run.job.has_tasks:
        step.say(f"Running {run.job.host_work} on {listing(batch.drained)}.")


def _claimed_nodes(run: Run, step: Step) -> list[str]:
    return [name for name in run.batch(step.key).claimed if name not in run.plan.bastions]
