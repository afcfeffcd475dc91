"""The JSON report of a roll."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from ...module_utils._drain.findings import grouped
from ...module_utils._errors import InputError
from ...module_utils._roll.record import Status
from ...module_utils._stored import FORMAT
from .scratch import Note, Run


def require_writable(run: Run) -> None:
    if path := _path(run):
        if path.exists() and not path.is_file():
            raise InputError(f"report: {path} is not a file. Name one, such as roll.json.")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"report: there is no folder {path.parent} that can be written to. Create it.")


def write_report(run: Run, status: Status = Status.RUNNING) -> None:
    """A full disk must not strand a batch, so a failure is only noted."""
    path = _path(run)
    if not path:
        return
    try:
        # Whole or not at all, whenever the run is killed.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
            json.dump(_report(run, status), draft, indent=1)
        os.replace(draft.name, path)
    except OSError as error:
        run.warnings.append(f"The report {path} could not be written: {error.strerror}.")


def _path(run: Run) -> Path | None:
    return Path(os.path.expanduser(str(run.given["report"]))).resolve() if "report" in run.given else None


def _report(run: Run, status: Status) -> dict[str, Any]:
    tally, plan = run.tally, run.plan
    to_come = ([name for name in batch.nodes if name not in tally.attempts] for batch in plan.batches)
    return {
        "format": FORMAT,
        "roll_id": run.roll_id,
        "status": status.value,
        "reason": tally.why,
        "batches": [*tally.rounds, *filter(None, to_come)],
        "nodes": {
            name: {**_node(run, name), "host": host, "pods": plan.pods.get(name, [])}
            for host, name in plan.node_of.items()
        },
        "blockers": [*(each.as_result() for each in plan.blockers), *tally.blockers],
        "warnings": [each.as_result() for each in plan.warnings],
    }


def _node(run: Run, name: str) -> dict[str, Any]:
    tally, plan = run.tally, run.plan
    if name in tally.attempts and name not in tally.passed_over:
        output = Note("output", run.key, name).read()
        return {
            "outcome": tally.outcomes.get(name, "pending"),
            "reason": tally.reasons.get(name, ""),
            "attempts": tally.attempts[name],
            **({"exec": output} if output else {}),
        }
    if causes := [each for each in plan.blockers if each.node == name and run.settings.on_blocked != "try"]:
        return {"outcome": "blocked", "reason": "; ".join(grouped(causes))}
    why = tally.passed_over.get(name) or plan.passed_over.get(name)
    return {"outcome": plan.earlier.get(name, "skipped" if why else "pending"), "reason": f"It {why}." if why else ""}
