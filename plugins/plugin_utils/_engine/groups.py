"""The role's dealings with groups in the cloud: before a batch, after it, and when a group has had its last."""

from __future__ import annotations

from collections import Counter

from ...module_utils._actions.node_writer import Report
from ...module_utils._errors import listing
from ...module_utils._operation import Result
from .._role.asking import ask, take_report
from .._role.notes import Run
from .._role.task_context import Stage


def provide(stage: Stage, run: Run, nodes: list[str]) -> list[str]:
    """Return those of the nodes that may go now. After new nodes have come that is none, until the gate has passed."""
    settings, group_of = run.settings, run.plan.group_of
    if settings.terms.resizes:
        nodes = [name for name in nodes if group_of.get(name) == group_of.get(nodes[0])]
    names = list(dict.fromkeys(group_of[name] for name in nodes if name in group_of))
    if not names:
        return nodes
    remaining = _remaining(run)
    # The control plane comes first even so, because a kubelet may not be newer than its API server.
    if settings.surge_all_groups and nodes[0] not in run.plan.control_plane:
        names += [name for name in remaining if name not in names and run.plan.groups[name].surge != 0]
    if settings.terms.resizes and (fresh := [name for name in names if name not in run.open_groups]):
        stage.say(f"Beginning on group {listing(fresh)}.")
    run.open_groups.update(dict.fromkeys(names, True))
    wanted = {name: remaining[name] for name in names}
    reply = _ask(stage, run, "provide", remaining=wanted, going=nodes, batch=run.tally.batch.limit)
    if not reply and not settings.terms.resizes:
        run.tally.stop("To roll without suspending the group's health check, set protect_groups=false.")
    return nodes[: reply.get("most", 0)]


def replace(stage: Stage, run: Run, nodes: list[str]) -> Report:
    stage.say(f"Terminating {listing(nodes)}.")
    provider_ids = {name: run.tally.batch.facts[name]["provider_id"] for name in nodes}
    return take_report(stage, run, ask(stage, run, "replace", provider_ids=provider_ids))


def catch_up(stage: Stage, run: Run) -> None:
    """Before a gate. The pods of a node that had no stand-in are waiting for its replacement."""
    if run.plan.doomed and not run.has_finished_retiring:
        run.has_finished_retiring = True
        stage.say(f"Finishing the retirement of {listing(run.plan.doomed)}.")
        take_report(stage, run, ask(stage, run, "finish_retiring", terminates=True))
    names = [name for name in _due(run) if name in run.plan.groups and run.plan.groups[name].surge == 0]
    if names and run.settings.terms.replaces and not run.tally.ending:
        ask(stage, run, "await_newcomers", groups=names)


def restore(stage: Stage, run: Run) -> None:
    """Each group in which this run has no more to roll."""
    tally, settings = run.tally, run.settings
    if not run.token or tally.ending or not tally.batch.is_verified or not _due(run):
        return
    remaining, limit = _remaining(run), tally.batch.limit or 1
    width = min(limit, settings.most_unavailable(run.roll_size(run.plan)) or limit)
    for name in _due(run):
        if not remaining[name] and not tally.ending:
            _restore(stage, run, name, width)


def unprotect(stage: Stage, run: Run) -> None:
    """When a run ends early. A group that was resized waits for the next run or the abort, since it needs a drain."""
    for name in _due(run) if run.token and not run.settings.terms.resizes else ():
        _restore(stage, run, name, width=0)


def _restore(stage: Stage, run: Run, name: str, width: int) -> None:
    run.open_groups[name] = False
    if _ask(stage, run, "restore", name=name, width=width).get("is_closed"):
        del run.open_groups[name]


def _due(run: Run) -> list[str]:
    return [name for name, is_due in run.open_groups.items() if is_due]


def _remaining(run: Run) -> Counter[str]:
    """Where the play may keep later batches from the role, each batch is taken to be the last."""
    tally, plan, group_of = run.tally, run.plan, run.plan.group_of
    nodes = tally.startable(plan, run.settings) if run.closes_each_batch else tally.upcoming(plan, run.settings)
    nodes += (plan.node_of[host] for peer in tally.peers for host in peer.hosts)
    return Counter(group_of[name] for name in nodes if name in group_of)


def _ask(stage: Stage, run: Run, step: str, **arguments: object) -> Result:
    reply = ask(stage, run, step, **arguments)
    for line in reply.get("notes", ()):
        stage.say(line)
    run.warnings += reply.get("cautions", ())
    run.tally.batch.is_verified &= not reply.get("has_waited")
    return reply
