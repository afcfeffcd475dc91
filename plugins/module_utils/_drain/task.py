"""The work of k8s_node_drain."""

from __future__ import annotations

from collections.abc import Sequence

from .._errors import InputError, counted, listing, reading
from .._kube.client import Client
from .._kube.errors import ApiError
from .._kube.nodes import edit_node, read_nodes, require_nodes
from .._kube.parallel import for_each
from .._model.objects import Json, Node
from .._model.syntax import parse_node_names
from .._operation import Context, Params, Result
from .drain import Drain
from .handover import take_back
from .options import DrainOptions, parse_options
from .outcome import NodeOutcome, Outcome


def drain_nodes(params: Params, context: Context[Client]) -> Result:
    options = parse_options(params)
    with reading("name"):
        names = parse_node_names(params["name"])
        if not names:
            raise InputError("it is empty. Give at least one Node.")
    context.client.patience = options.timeout
    if params["state"] == "drain":
        return _drain(names, options, params["wait"], context)
    cordon = params["state"] == "cordon"
    switched = _switch(read_nodes(context.client, names), cordon, context)
    if not cordon and not context.check_mode:
        _end_handovers(names, context)
    outcome = Outcome({name: NodeOutcome() for name in names}, options.timeout)
    return _result(outcome, switched, cordon, f"{listing(names)}: {params['state']}ed.", context)


def _drain(names: list[str], options: DrainOptions, wait: bool, context: Context[Client]) -> Result:
    drain = Drain(context.client, context.progress, names, options)
    require_nodes(context.client, [name for name in names if not drain.node(name)])
    outcome = drain.outcome
    if refused := drain.refuse():
        message = f"{outcome.explain(refused)}\nNothing was cordoned or evicted."
        return {**_result(outcome, [], True, message, context), "failed": True}

    switched = _switch([node for node in map(drain.node, names) if node], True, context)
    if context.check_mode:
        drain.predict()
    else:
        drain.run(wait)

    total = outcome.total(names)
    must_finish = wait and not context.check_mode
    failed = [
        name
        for name, node in outcome.nodes.items()
        if not node.drained and (must_finish or node.is_hopeless or outcome.error)
    ]
    if failed:
        return {**_result(outcome, switched, True, outcome.explain(failed), context), "failed": True}
    evicted = f"{counted(len(total.evicted), 'pod')} {'would be ' if context.check_mode else ''}evicted"
    state = "drained" if total.drained else f"not drained yet, {counted(len(total.blockers), 'blocker')}"
    return _result(outcome, switched, True, f"{listing(names)}: {state}, {evicted}.", context)


def _switch(nodes: Sequence[Node], cordon: bool, context: Context[Client]) -> list[str]:
    """Cordon or uncordon, and return the names of the nodes that needed it."""

    def change(node: Node) -> Json:
        return {} if node.cordoned == cordon else {"spec": {"unschedulable": cordon}}

    names = [node.name for node in nodes if change(node)]
    if not context.check_mode:
        for_each(lambda name: edit_node(context.client, name, change), names)
    return names


def _end_handovers(names: Sequence[str], context: Context[Client]) -> None:
    try:
        for name in names:
            take_back(context.client, name)
    except ApiError as error:
        # An account that may only uncordon has handed nothing over.
        if not error.lacks_permission:
            raise


def _result(outcome: Outcome, switched: Sequence[str], cordon: bool, message: str, context: Context[Client]) -> Result:
    total = outcome.total(outcome.nodes).as_result()
    # To Ansible, a result with the key `skipped` is that of a skipped task.
    total["skipped_pods"] = total.pop("skipped")
    diff = []
    for name, node in outcome.nodes.items():
        before: Json = {"unschedulable": not cordon} if name in switched else {}
        after: Json = {"unschedulable": cordon} if name in switched else {}
        if node.evicted:
            before["pods"] = sorted(each.pod for each in node.evicted)
            after["pods"] = []
        if before:
            diff.append({"before_header": name, "after_header": name, "before": before, "after": after})
    return {
        **total,
        "changed": bool(diff) or context.client.has_written,
        "nodes": {name: node.as_result() for name, node in outcome.nodes.items()},
        "msg": message,
        "result": message,
        "diff": diff,
        "warnings": outcome.warnings,
    }
