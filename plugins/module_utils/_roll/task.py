"""The cluster's side of each step of the role. It runs on the controller, or on the host that the user named."""

from __future__ import annotations

from dataclasses import asdict

from .._kube.objects import Node
from .._kube.resources import NODES
from .._operation import Context, Params, Result
from .matching import Host
from .phases import Phases
from .plan import make_plan
from .settings import Settings, parse_settings

# Nothing has been changed yet, so a cluster that does not answer is refused rather than waited for.
_PLANNING_SECONDS = 3
_ADDRESS_TYPES = ("InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname")


def run_step(params: Params, context: Context) -> Result:
    step, request = params["step"], params["request"]
    settings = parse_settings(request["settings"])
    if step in ("discover", "plan"):
        context.client.allow(_PLANNING_SECONDS)
        return _discover(context) if step == "discover" else _plan(request, settings, context)
    context.client.is_known_good = True  # It answered for the plan.
    phases = Phases(context.client, context.progress, settings)
    return {"report": asdict(phases.drain(request["nodes"]) if step == "drain" else phases.settle(request["errors"]))}


def _discover(context: Context) -> Result:
    nodes = map(Node.from_api, context.client.items(NODES))
    return {"hosts": [{"name": node.name, "address": _address(node)} for node in nodes]}


def _address(node: Node) -> str:
    return next((address for wanted in _ADDRESS_TYPES for kind, address in node.addresses if kind == wanted), node.name)


def _plan(request: Params, settings: Settings, context: Context) -> Result:
    nodes, selected = [], set()
    for item in context.client.items(NODES):
        nodes.append(node := Node.from_api(item))
        if settings.selector.matches(node.labels) and (not settings.node_filter or settings.node_filter.matches(item)):
            selected.add(node.name)
    plan = make_plan([Host(**host) for host in request["hosts"]], nodes, selected, settings, request["other_hosts"])
    return {"plan": asdict(plan), "cluster": context.client.address}
