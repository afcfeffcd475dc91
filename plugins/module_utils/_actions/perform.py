"""The cluster's side of each step of the role. It runs on the controller, or on the host that the user named."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from .._kube.client import Client
from .._kube.errors import ApiError
from .._kube.events import NodeEvents
from .._operation import Context, Params, Result
from .._providers.auto_scaling import AutoScaling
from .._settings.settings import parse_settings
from .claim import Claim
from .drain import Departure
from .groups import Capacity
from .journal import Journal
from .lifecycle import Lifecycle
from .newcomers import Newcomers
from .node_writer import Marker
from .returning import Arrival
from .survey import Survey
from .terminate import Retirement
from .wait import Gate

_READS: dict[str, Callable[..., Result]] = {
    "discover": Survey.discover,
    "look": Survey.look,
    "plan": Survey.plan,
    "phases": Survey.phases,
}
_WRITES: dict[str, tuple[type[Any], Callable[..., Result]]] = {
    "acquire": (Lifecycle, Lifecycle.acquire),
    "keep": (Lifecycle, Lifecycle.keep),
    "open": (Lifecycle, Lifecycle.open),
    "mark_waiting": (Lifecycle, Lifecycle.mark_waiting),
    "rest": (Claim, Claim.rest),
    "claim": (Claim, Claim.claim),
    "drain": (Departure, Departure.drain),
    "give_back": (Arrival, Arrival.give_back),
    "settle": (Arrival, Arrival.settle),
    "finish": (Arrival, Arrival.finish),
    "note_bastion": (Arrival, Arrival.note_bastion),
    "gate": (Gate, Gate.wait),
    "note_recovery": (Gate, Gate.note_recovery),
    "close": (Lifecycle, Lifecycle.close),
    "abort": (Lifecycle, Lifecycle.abort),
    "release": (Lifecycle, Lifecycle.release),
}
_CLOUD_WRITES: dict[str, tuple[type[Any], Callable[..., Result]]] = {
    "provide": (Capacity, Capacity.provide),
    "await_newcomers": (Newcomers, Newcomers.wait),
    "replace": (Retirement, Retirement.replace),
    "finish_retiring": (Retirement, Retirement.finish),
    "restore": (Capacity, Capacity.restore),
    "undo": (Capacity, Capacity.undo),
}


def run_step(params: Params, context: Context[Client]) -> Result:
    step, request, client = params["step"], params["request"], context.client
    settings = parse_settings(request["settings"])
    client.allow(request["patience"])
    client.is_known_good = request["is_known_good"]
    cloud = AutoScaling(params["aws"] or {}, context.progress, settings.terms, request["patience"])
    if step in _READS:
        survey = Survey(client, settings, cloud)
        try:
            return _READS[step](survey, **request["arguments"])
        except ApiError as error:
            raise (survey.explain_refusal(error) if error.lacks_permission else error) from None
    part, method = _WRITES.get(step) or _CLOUD_WRITES[step]
    with contextlib.closing(NodeEvents(client)) as events:
        journal = Journal(events, settings)
        marker = Marker(client, settings, request["run"], journal)
        worker = part(marker, context.progress, cloud) if step in _CLOUD_WRITES else part(marker, context.progress)
        reply = method(worker, **request["arguments"])
    return {**reply, "moves": list(map(list, journal.moves)), "event_error": events.error}
