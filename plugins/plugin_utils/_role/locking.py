"""Takes the lock for a run, and keeps it while no task of ours is running."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...module_utils._actions.lock import Tenure
from ...module_utils._errors import NoderollError
from .._engine.advice import flag
from .notes import Run
from .process import detach, has_left, new_holder
from .task_context import Stage


def size_up_holder(run: Run, found: dict[str, Any] | None) -> str:
    """Return why the lock cannot be had, if it cannot."""
    tenure = Tenure.from_json(found) if found else None
    if tenure and not (run.settings.take_over or has_left(tenure.holder)):
        return _refusal(run, tenure)
    run.replacing = tenure.holder.run if tenure else ""
    return ""


def acquire(stage: Stage, run: Run) -> None:
    holder = new_holder(run.awx_job)
    run.token = holder.run
    try:
        if rival := stage.ask_cluster(run, "acquire", holder=asdict(holder), replacing=run.replacing)["rival"]:
            raise NoderollError(_refusal(run, Tenure.from_json(rival)))
    except NoderollError:
        run.token = ""
        raise
    if run.given.get("api_host", "localhost") == "localhost":
        detach(lambda: _keep(stage, run))


def _keep(stage: Stage, run: Run) -> None:
    stage.task.no_log = True  # This process has no way to Ansible's display.
    stage.ask_cluster(run, "keep")


def _refusal(run: Run, tenure: Tenure) -> str:
    slicing = "\nWith job slicing, one slice runs and the others end here. Set it to 1." * bool(run.awx_job)
    return tenure.refusal(run.settings.home, flag(run, "take_over", True)) + slicing
