"""Asks the cluster on behalf of a batch. An error stops the roll but fails no task, so that the run still closes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ...module_utils._actions.node_writer import Report
from ...module_utils._errors import NoderollError
from ...module_utils._operation import Result
from .._output.narration import describe_passed_over
from .notes import Run
from .task_context import Stage


@contextlib.contextmanager
def stopping_on_error(run: Run) -> Iterator[None]:
    try:
        yield
    except NoderollError as error:
        run.tally.stop(str(error))


def ask(stage: Stage, run: Run, step: str, **arguments: Any) -> Result:
    """The reply is empty after an error."""
    reply: Result = {}
    with stopping_on_error(run):
        reply = stage.ask_cluster(run, step, **arguments)
    if reply.get("pause"):
        run.tally.pause(reply["pause"])
    return reply


def take_report(stage: Stage, run: Run, reply: Result) -> Report:
    report = Report.from_json(reply["report"]) if "report" in reply else Report()
    run.tally.take_in(report)
    for line in describe_passed_over(report.passed_over):
        stage.say(line)
    return report
