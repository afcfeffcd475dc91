"""Sends evictions from a few threads, so that a slow reply holds up no other pod.

An eviction may wait for a thread, for a throttled server or for a look at the lock. It goes only if the drain's latest
pass still allows it, and that pass is recent. Otherwise a later pass decides anew.
"""

from __future__ import annotations

import time
from collections.abc import Set
from concurrent.futures import Future, ThreadPoolExecutor

from .._kube.client import Client
from .._kube.errors import ApiError, Unreachable
from .._kube.parallel import MOST_IN_FLIGHT
from .._kube.resources import PODS
from .._kube.watch import Inbox
from .._model.objects import Json
from .._model.pods import Pod
from .._service import Withheld
from .ledger import Ledger
from .options import DrainOptions
from .replies import Kind, Reply, read_refusal


class Evictor:
    def __init__(self, client: Client, inbox: Inbox, ledger: Ledger, options: DrainOptions) -> None:
        self._client = client
        self._inbox = inbox
        self._ledger = ledger
        self._options = options
        self._pool = ThreadPoolExecutor(MOST_IN_FLIGHT)
        self._sent: dict[Future[Reply | None], Pod] = {}
        self._allowed: Set[str] = set()
        self._allowed_until = 0.0

    def allow(self, uids: Set[str], seconds: float) -> None:
        self._allowed = uids
        self._allowed_until = time.time() + seconds  # The monotonic clock stands still while a laptop sleeps.

    def send(self, pod: Pod) -> None:
        future = self._pool.submit(self._evict, pod, self._preconditions(pod))
        self._sent[future] = pod
        future.add_done_callback(lambda done: self._inbox.post(lambda: self._record(done)))

    def close(self) -> None:
        """Send nothing more, and hear the replies that are still to come."""
        self.allow(set(), 0)
        self._pool.shutdown(cancel_futures=True)
        for future in list(self._sent):
            if not future.cancelled() and not future.exception():
                self._record(future)

    def _record(self, future: Future[Reply | None]) -> None:
        if not (pod := self._sent.pop(future, None)):
            return
        if reply := future.result():
            self._ledger.record_reply(pod, reply, time.time())
        else:
            self._ledger.record_withheld(pod)

    def _evict(self, pod: Pod, preconditions: Json) -> Reply | None:
        """None if it was not sent."""

        def is_wanted() -> bool:
            return time.time() < self._allowed_until and pod.uid in self._allowed

        delete_options: Json = {"preconditions": preconditions}
        if self._options.grace_period is not None:
            delete_options["gracePeriodSeconds"] = self._options.grace_period
        try:
            if self._options.disable_eviction:
                ref = PODS.named(pod.name, pod.namespace)
                self._client.write_once(f"delete {ref}", "DELETE", ref, delete_options, is_wanted=is_wanted)
            else:
                ref = PODS.named(pod.name, pod.namespace, "eviction")
                eviction = {
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": pod.name, "namespace": pod.namespace},
                    "deleteOptions": delete_options,
                }
                self._client.write_once(f"evict {ref}", "POST", ref, eviction, is_wanted=is_wanted)
        except Withheld:
            return None
        except ApiError as error:
            if error.lacks_permission:
                raise
            return read_refusal(error)
        except Unreachable as error:
            return Reply(Kind.UNKNOWN, str(error))
        return Reply(Kind.ACCEPTED)

    def _preconditions(self, pod: Pod) -> Json:
        # Without the UID, a new pod of the same name could be hit, on another node.
        preconditions = {"uid": pod.uid}
        may_turn_ready = not (pod.ready or pod.terminating or pod.finished)
        is_kept = self._options.keep_one and not self._ledger.attempts[pod.uid].budgets
        if is_kept and may_turn_ready:  # Another node's drain could then count on it.
            preconditions["resourceVersion"] = pod.version
        return preconditions
