"""Which nodes may start now."""

from __future__ import annotations

from collections.abc import Sequence

from .._errors import listing
from .._kube.objects import Node
from .marks import Phase, is_out, phase_of
from .plan import takes_ordinary_pods
from .record import pause_command
from .settings import Settings


def reason_to_pause(settings: Settings, is_asked: bool, now: float) -> str:
    window = settings.pacing.window
    if is_asked:
        return f"An operator has paused it. To lift that: {pause_command(settings.home, lift=True)}"
    if window and not window.contains(now):
        return f"It is outside the maintenance window, {window.text}."
    return ""


def admit(
    candidates: Sequence[Node], limit: int, in_flight: Sequence[str], cluster: Sequence[Node]
) -> tuple[list[str], str]:
    """Return the candidates that may start, and why the others may not.

    `in_flight` are the other nodes that count against the limit. `cluster` may be empty while no node is held.
    """
    admitted = [node.name for node in candidates if is_out(node)]  # To work on these takes out nothing more.
    fresh = [node.name for node in candidates if not is_out(node)]
    room = max(0, limit - len(in_flight) - len(admitted))
    why = f"The batch of {limit} is taken up by {listing(in_flight)}, which an earlier run left in flight."
    fresh = fresh[:room]

    held = [node.name for node in cluster if phase_of(node) is Phase.HELD]
    workers = {node.name for node in cluster if takes_ordinary_pods(node) and not is_out(node)}
    if held and workers and workers <= set(fresh):
        last = [name for name in fresh if name in workers][-1]
        fresh.remove(last)
        why = f"Node {last} is the last worker that takes pods, and stays while these are held: {listing(held)}."
    return admitted + fresh, why
