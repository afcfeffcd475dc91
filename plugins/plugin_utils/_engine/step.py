"""One of the role's steps, while it runs: the parts that it has yet to do, and the answer that it waits for.

A part is a function of the run and the step. It may change the run, tell the operator, and ask one question. Other
steps may change the run before the answer comes, so the function that takes the answer is given the run afresh.
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Callable, TypeVar, Union

from ...module_utils._messages import Report, Request
from .questions import Call, Notice, PassedOver, Question, Say, Warn
from .state import SHARED, Run

R = TypeVar("R")
Part = Callable[[Run, "Step"], None]
Handler = Callable[[Run, "Step", R], None]
Query = Union[Request[R], Question[R]]


@dataclass(frozen=True)
class Play:
    """What Ansible knew when the step's task began."""

    host: str  # The one that runs it.
    hosts: Sequence[str]  # Those that it is for.
    present: Set[str] = frozenset()  # Those that are left of Ansible's batch.
    remaining: Set[str] = frozenset()  # Those that are left of the play.
    serial: int = 0


@dataclass
class StepResult:
    """What the role's tasks are to do next."""

    changed: bool = False
    publishes: bool = False
    calls: list[Call] = field(default_factory=list)
    to_remediate: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)  # The nodes of the batch that have.
    out: dict[str, str] = field(default_factory=dict)  # After the close, the phase of each node that keeps its mark.
    next_hosts: list[str] = field(default_factory=list)  # Of a further play, in which each goes alone.
    again: bool = False
    restores: bool = False  # A group has more to give back, once health_tasks have passed.
    has_slot: bool = False
    closes: bool = False
    error: str = ""  # It fails the task.


def ignore(run: Run, step: Step, answer: object) -> None:
    pass


def stop(run: Run, step: Step, error: str) -> None:
    """No task fails, so that the run still closes."""
    run.stop(error)


@dataclass(frozen=True)
class Awaited:
    query: Query[Any]
    on_answer: Handler[Any]
    on_error: Handler[str]


@dataclass
class Step:
    play: Play
    agenda: list[Part]
    key: str = SHARED  # Of its batch.
    now: float = 0
    awaited: Awaited | None = None
    notices: list[Notice] = field(default_factory=list)
    result: StepResult = field(default_factory=StepResult)

    def then(self, *parts: Part) -> None:
        """Do these next, after the answer if a question is open."""
        self.agenda[:0] = parts

    def ask(self, query: Query[R], on_answer: Handler[R] = ignore, on_error: Handler[str] = stop) -> None:
        self.awaited = Awaited(query, on_answer, on_error)

    def ask_about_nodes(self, request: Request[Report], on_report: Handler[Report] = ignore) -> None:
        """The run takes the report in. After an error, `on_report` gets an empty one."""

        def on_answer(run: Run, step: Step, report: Report) -> None:
            take_in(run, step, report)
            on_report(run, step, report)

        def on_error(run: Run, step: Step, error: str) -> None:
            run.stop(error)
            on_report(run, step, Report())

        self.ask(request, on_answer, on_error)

    def say(self, text: str) -> None:
        self.notices.append(Say(text))

    def warn(self, text: str) -> None:
        self.notices.append(Warn(text))


def take_in(run: Run, step: Step, report: Report) -> None:
    run.history.blockers += report.blockers
    run.history.budget_waits.update(report.budget_waits)
    run.history.kubelet_wait += report.kubelet_wait
    run.batch(step.key).returning += report.returning
    for name, why in report.passed_over.items():
        run.node(name).passed_over = why
    for name, verdict in report.verdicts.items():
        run.node(name).outcome = verdict.outcome
        run.node(name).reason = verdict.reason
    for name, error in report.errors.items():
        run.node(name).reason = error
        run.stop(error)
    for warning in report.warnings:
        step.warn(warning)
    if report.passed_over:
        step.notices.append(PassedOver(report.passed_over))
