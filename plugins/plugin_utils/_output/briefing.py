"""What the operator reads before a roll: the plan, and why it may not begin."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from ansible import context

from ...module_utils._drain.findings import Finding, grouped
from ...module_utils._errors import counted, listing
from ...module_utils._model.record import pause_command
from ...module_utils._plan.batching import Batch
from ...module_utils._plan.node_groups import GROUP
from ...module_utils._plan.plan import CONTROLLER, Plan
from ...module_utils._settings.declared import DEFAULTS
from .._engine.advice import flag, refused_command
from .._role.notes import Exam, Run
from .narration import describe_exams, describe_passed_over

_MOST_BATCHES = 20
_MOST_CAUSES = 50
_MOST_NODES = 5
_NOT_TO_TRY = (CONTROLLER, GROUP)
_DRAIN_RISKS = ("force", "delete_emptydir_data", "disable_eviction", "allow_unreachable")


def describe_plan(run: Run, plan: Plan, exams: Mapping[str, Exam], is_resumed: bool) -> str:
    settings, work = run.settings, run.work_names
    lines = [
        f"{'Continuing roll' if is_resumed else 'Roll'} {run.roll_id} on {run.cluster}: "
        f"{counted(len(plan.todo) - len(plan.bastions), 'node')} to roll, of {plan.size} selected.",
        f"Remediation: {', '.join(work)}"
        if work
        else "This is a rehearsal: with no remediation and no exec, each node is only drained, put back "
        f"and labelled {settings.success_label}.",
    ]
    if selection := _selection(run):
        lines.append(f"Selection: {selection}")
    if risks := [name for name in _DRAIN_RISKS if getattr(settings.drain, name)]:
        lines.append(f"The drain runs with: {', '.join(risks)}")
    lines += _groups(run, plan)
    lines += _batches(run, plan)
    lines += describe_exams(exams)
    lines += describe_passed_over(plan.passed_over)
    if plan.unmatched_hosts:
        lines.append(f"Hosts that match no Node, and are left alone: {listing(plan.unmatched_hosts, 50)}")
    if plan.unmatched_nodes:
        lines.append(f"Nodes that match no host in this run, and are left alone: {listing(plan.unmatched_nodes, 50)}")
    lines += _findings(run, plan, is_resumed)
    if len(plan.todo) > 1:
        lines.append(f"To pause it from outside: {pause_command(settings.home)}")
    return "\n".join([*(f"Warning: {doubt}" for doubt in run.doubts), "\n  ".join(lines)])


def _groups(run: Run, plan: Plan) -> Iterator[str]:
    groups, terms = {name: group for name, group in plan.groups.items() if group.nodes}, run.settings.terms
    for name, group in groups.items() if terms.resizes else ():
        surge = {None: "a surge of one batch", 0: "no surge"}.get(group.surge, f"a surge of {group.surge}")
        verb = "replace" if terms.replaces else "roll"
        yield f"Group {name}: {len(group.nodes)} of {group.size} to {verb}, with {surge}."
    if groups and terms.protects:
        yield f"Health checks will replace no machine during the turn of: {listing(groups)}"


def _batches(run: Run, plan: Plan) -> Iterator[str]:
    if not run.from_playbook:
        yield from filter(None, [_describe_pods(plan, plan.todo)])
        return
    if run.slides:
        yield "Sliding: these batches give the order, and how many may be out. A node starts as soon as one is back."
    for number, batch in enumerate(plan.batches[:_MOST_BATCHES], 1):
        yield f"Batch {number}: {_describe_batch(plan, batch)}"
    if len(plan.batches) > _MOST_BATCHES:
        yield f"and {len(plan.batches) - _MOST_BATCHES} more. The report has them all."
    if later := plan.todo[sum(len(batch.nodes) for batch in plan.batches) :]:
        yield f"Left for a later run, by max_nodes: {listing(later)}"


def _describe_batch(plan: Plan, batch: Batch) -> str:
    if batch.nodes[0] in plan.bastions:
        return f"{batch.nodes[0]} (a bastion, not drained)"
    shrunk = f" (shrunk {batch.shrunk})" if batch.shrunk else ""
    return " - ".join(filter(None, (listing(batch.nodes) + shrunk, _describe_pods(plan, batch.nodes))))


def _describe_pods(plan: Plan, nodes: Collection[str]) -> str:
    counts = Counter[str]()
    for name in nodes:
        counts.update(plan.workloads.get(name, {}))
    most = listing((f"{count} of {workload}" for workload, count in counts.most_common()), 3)
    return f"{counted(sum(counts.values()), 'pod')} will move: {most}" if counts else ""


def _findings(run: Run, plan: Plan, is_resumed: bool) -> Iterator[str]:
    if plan.broken and plan.todo:
        is_excused = not is_resumed or run.settings.accept_damage
        yield f"{'Broken before the roll, which will not block it' if is_excused else 'Broken now'}:"
        yield from (f"- {each}" for each in plan.broken[:_MOST_CAUSES])
    if plan.failing_checks:
        yield "These health_checks fail now, and no node goes until they pass:"
        yield from (f"- {each}" for each in plan.failing_checks[:_MOST_CAUSES])
    elif plan.failing_checks is not None:
        yield "All health_checks pass now."
    yield from (f"Warning: {line}." for line in grouped(plan.warnings, _MOST_CAUSES))
    if run.settings.on_blocked != "stop" or run.closes_each_batch:  # Otherwise the refusal lists them.
        yield from (f"Blocker: {line}." for line in grouped(plan.blockers, _MOST_CAUSES))
    if plan.blocked:
        yield f"Set aside for their blockers: {listing(plan.blocked, 50)}"


def refusal_for_blockers(run: Run, nodes: Collection[str]) -> str:
    """`nodes` are those that were not set aside. A missing permission is no one node's, and neither is a bastion."""
    tries, wanted = run.settings.on_blocked == "try", {"", *nodes}
    blockers = [each for each in run.plan.blockers if each.node in wanted and (not tries or each.reason in _NOT_TO_TRY)]
    if not blockers:
        return ""
    causes = (f"- {line}" for line in grouped(blockers, _MOST_CAUSES))
    return "\n".join(["The plan has blockers:", *causes, *_ways_past(run, blockers)])


def _ways_past(run: Run, blockers: Sequence[Finding]) -> Iterator[str]:
    nodes = dict.fromkeys(each.node for each in blockers if each.node and each.node not in run.plan.bastions)
    if nodes:
        skip = f"To set {listing(nodes, _MOST_NODES)} aside, add {flag(run, 'on_blocked', 'skip')}"
        # What an option overrides, the drain would refuse again.
        is_worth_a_try = all(each.reason not in _NOT_TO_TRY and not each.option for each in blockers)
        yield f"{skip}, or try anyway with {flag(run, 'on_blocked', 'try')}" if is_worth_a_try else skip
    options = dict.fromkeys(each.option for each in blockers if each.option)
    if others := [option for option in options if option not in DEFAULTS]:
        yield f"Set {listing(others)} in drain_options."
    if settings := [option for option in options if option in DEFAULTS]:
        yield f"To accept the loss, run: {refused_command(run, **dict.fromkeys(settings, True))}"


def plan_warnings(run: Run, plan: Plan) -> list[str]:
    warnings = list(plan.cautions)
    if plan.left_out:
        warnings.append(f"An earlier run left {listing(plan.left_out)} out, and this run does not take them.")
    if run.work.may_end_early and not run.from_playbook:
        warnings.append(
            "The remediation can end its host early. If each host of the last batch does, the role cannot settle "
            "or fail them, and their nodes stay out until the next run. Use `when` instead."
        )
    if run.closes_each_batch and "roll_id" not in run.given:
        warnings.append(
            "This play may keep a batch from the role, so the roll is closed after each one. If the play then stops "
            "between batches, the next run starts over. Set rolling_node_update_roll_id to prevent that."
        )
    if not plan.node_of:
        warnings.append(
            f"The selection ({_selection(run) or 'these hosts'}) matches no Node, so there is nothing to roll."
        )
    return warnings


def forks_warnings(run: Run, widest: int) -> list[str]:
    """The cluster's side serves a whole batch from one fork. Tasks and exec take one for each host."""
    forks, widest = context.CLIARGS["forks"], min(widest, len(run.plan.todo))
    if forks >= widest or not (run.has_tasks or run.slides):
        return []
    way_out = f"Set Forks to {widest} in the job template" if run.awx_job else f"Add --forks {widest}"
    return [f"{widest} nodes may be out together, but Ansible's forks lets it work on {forks} at a time. {way_out}."]


def _selection(run: Run) -> str:
    return ", ".join(f"{name}={run.given[name]}" for name in ("target", "selector", "node_filter") if name in run.given)
