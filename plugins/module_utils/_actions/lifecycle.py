"""Opens and closes a run's work on a roll: the lock, the record, and the marks on nodes that are not in a batch."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Callable

from .._drain.handover import take_back
from .._errors import NoderollError
from .._kube.parallel import for_each, meanwhile
from .._messages import (
    AbortRoll,
    AcquireLock,
    Closed,
    CloseRoll,
    KeepLock,
    MarkWaiting,
    NoteBastion,
    Opened,
    OpenRoll,
    ReleaseLock,
)
from .._model import marks
from .._model.objects import Node
from .._model.outcomes import Outcome
from .._model.phases import UNSAFE, Phase
from .._model.record import Record, Status
from .._model.syntax import format_timestamp
from .._model.tenure import LockLost, Tenure
from .._plan.roster import reason_to_pass_over
from .cluster import Cluster
from .lock import HANDOVER_SECONDS, RENEWALS_A_LEASE


def acquire_lock(cluster: Cluster, request: AcquireLock) -> Tenure | None:
    rival = cluster.lock.acquire(request.holder, cluster.settings.lock_duration, request.replacing)
    # A Job replaces a pod that was deleted by force, whose processes may still run.
    may_be_alive = cluster.settings.take_over or request.holder.is_of_a_job
    if not rival and request.replacing and may_be_alive:
        cluster.progress.status = "Waiting for the last writes of the run that had the lock"
        time.sleep(HANDOVER_SECONDS)
    return rival


def keep_lock(cluster: Cluster, request: KeepLock) -> None:
    """Renew the lease until the lock is released or lost."""
    interval = cluster.settings.lock_duration / RENEWALS_A_LEASE
    cluster.client.patience = interval
    while True:
        time.sleep(interval)
        try:
            cluster.lock.renew()
        except LockLost:
            return
        except NoderollError:
            continue  # The run's own next step will meet the same trouble, and can say so.


def release_lock(cluster: Cluster, request: ReleaseLock) -> None:
    with contextlib.suppress(NoderollError):  # It is on the way to reporting another error.
        cluster.lock.release()


def open_roll(cluster: Cluster, request: OpenRoll) -> Opened:
    started = request.record.started or format_timestamp(cluster.client.server_time)

    def opened(current: Record | None) -> Record:
        if current and current.run == cluster.run:
            return current
        if current != request.planned_from:
            raise NoderollError(
                "Another run worked on the roll while this one was planning. Run the same command again."
            )
        return replace(request.record, run=cluster.run, started=started)

    cluster.records.edit(opened)
    for node in cluster.nodes_named(request.record.drained_machines):
        cluster.nodes.count_new_cordon(node, request.record)
    out = _tidy(cluster, sparing=set(request.todo))
    for name in request.retried:
        cluster.nodes.edit(name, lambda node: marks.relabelled(node, {cluster.settings.fail_label.key: None}))
    return Opened(out, started)


def mark_waiting(cluster: Cluster, request: MarkWaiting) -> None:
    def waiting(node: Node) -> Node:
        is_spared = marks.is_out(node) or reason_to_pass_over(node, cluster.settings)
        return node if is_spared else cluster.nodes.in_phase(node, Phase.WAITING)

    wanted = set(request.nodes)
    _edit_each(cluster, waiting, [node for node in cluster.all_nodes() if node.name in wanted])


def note_bastion(cluster: Cluster, request: NoteBastion) -> None:
    cluster.records.add(bastions=[request.host])


def close_roll(cluster: Cluster, request: CloseRoll) -> Closed:
    def closed(record: Record | None) -> Record | None:
        if not record or record.run != cluster.run:
            return None
        return replace(
            record,
            status=request.status.value,
            reason=request.reason,
            done=max(request.done, record.done),
            troubled=sorted(set(record.troubled) - set(request.succeeded)),
            reasons={name: why for name, why in record.reasons.items() if name not in request.succeeded},
            vanished=sorted(set(record.vanished) - set(request.succeeded)),
            vacated=sorted({*record.vacated, *request.vacated}),
        )

    def vacated(node: Node) -> Node:
        return marks.vacated(node if marks.mark_of(node) else cluster.nodes.in_phase(node, Phase.WAITING))

    stored = meanwhile(cluster.records.read)
    out = _tidy(cluster)
    for name in request.vacated:
        cluster.nodes.edit(name, vacated)
    stored()
    cluster.lock.release()
    # Last: until this write, the same command continues this roll rather than starting another.
    return Closed(out, cluster.records.edit(closed))


def abort_roll(cluster: Cluster, request: AbortRoll) -> None:
    def ended(node: Node) -> Node:
        mark = marks.mark_of(node)
        if not mark or mark.phase not in UNSAFE or node.name in request.release:
            return _let_go(cluster, node)
        held = replace(mark, phase=Phase.HELD, run="", outcome=mark.outcome or Outcome.RETRY_HOLD)
        return marks.marked(node, held, cluster.settings.waiting_nodes)

    def aborted(record: Record | None) -> Record | None:
        return replace(record, status=Status.ABORTED.value, reason="") if record and not record.is_closed else None

    _edit_each(cluster, ended, cluster.marked_nodes())
    cluster.records.edit(aborted)


def _tidy(cluster: Cluster, sparing: Collection[str] = ()) -> dict[str, str]:
    """Take our marks off each node that is fit to serve, and return the phase of each of the others."""
    fit = [Phase.WAITING]
    if "after_return" not in cluster.settings.hooks:  # Where a hook has to put a node back, only a batch can.
        fit += [Phase.LEAVING, Phase.DRAINING]
    out: dict[str, str] = {}

    def tidied(node: Node) -> Node:
        phase = marks.phase_of(node)
        if not phase or phase in fit:
            return _let_go(cluster, node)
        if phase is not Phase.JOINED:  # It keeps its protection from autoscalers until its group is closed.
            out[node.name] = phase.value
        return node

    _edit_each(cluster, tidied, [node for node in cluster.marked_nodes() if node.name not in sparing])
    return dict(sorted(out.items()))


def _edit_each(cluster: Cluster, change: Callable[[Node], Node], nodes: Iterable[Node]) -> None:
    for_each(lambda node: cluster.nodes.edit(node.name, change, node), nodes)


def _let_go(cluster: Cluster, node: Node) -> Node:
    if not marks.is_marked(node, str(cluster.settings.home)):
        return node
    mark = marks.mark_of(node)
    if mark and mark.phase in (Phase.DRAINING, Phase.SPARE):
        take_back(cluster.client, node.name)
    is_remediated = mark and mark.phase is Phase.RETURNING and mark.roll_id == cluster.settings.roll_id
    return cluster.nodes.finished(node, mark.outcome if mark and is_remediated else "")
