"""The Lease that lets one run at a time work under a lock's name."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass

from .._errors import NoderollError
from .._kube.client import Client
from .._kube.resources import LEASES
from .._model.objects import Json
from .._model.stored import dump_stored, load_stored
from .._model.syntax import format_timestamp, parse_timestamp
from .._settings.settings import Home
from .._values import format_duration

_HOLDER = "noderoll/holder"


class LockLost(NoderollError):
    """Another run has the lock now, and with it the nodes."""


@dataclass(frozen=True)
class Holder:
    run: str  # Random. It also goes on the record, and on each node that the run takes.
    name: str  # For people.
    machine: str  # Where `process` means something.
    process: str


@dataclass(frozen=True)
class Tenure:
    holder: Holder
    since: str
    seconds_left: float

    @classmethod
    def from_json(cls, fields: Json) -> Tenure:
        return cls(**{**fields, "holder": Holder(**fields["holder"])})

    def __str__(self) -> str:
        return f"{self.holder.name} since {self.since}"

    def refusal(self, home: Home, take_over: str) -> str:
        return (
            f"The lock {home} is held by {self}. If that run is dead, its lease expires in "
            f"{format_duration(self.seconds_left)}. To take the lock now, which stops that run, add: {take_over}"
        )


class Lock:
    def __init__(self, client: Client, home: Home) -> None:
        self._client, self._home = client, home
        self._ref = LEASES.named(home.name, home.namespace)

    def tenure(self) -> Tenure | None:
        """None if the lock is free, or its lease has expired."""
        return self._unexpired(self._client.get(self._ref) or {})

    def acquire(self, holder: Holder, seconds: float, replacing: str) -> Tenure | None:
        """Take the lock if it is free or the run `replacing` has it. Otherwise, return who does."""
        rival = None

        def change(lease: Json) -> Json:
            nonlocal rival
            tenure = self._unexpired(lease)
            rival = tenure if tenure and tenure.holder.run not in (holder.run, replacing) else None
            now = self._now()
            spec = {
                "holderIdentity": holder.name,
                "acquireTime": now,
                "renewTime": now,
                "leaseDurationSeconds": math.ceil(seconds),
            }
            return (
                {} if rival else {"metadata": {"annotations": {_HOLDER: dump_stored(**asdict(holder))}}, "spec": spec}
            )

        self._client.create_or_edit(self._ref, change)
        return rival

    def renew(self, run: str) -> None:
        """A lease that expired during an outage is still ours if nobody has taken it."""

        def change(lease: Json) -> Json:
            tenure = self._tenure(lease)
            if not tenure or tenure.holder.run != run:
                now = f"It is held by {tenure}." if tenure else "Another run took it, or its Lease was removed."
                raise LockLost(f"This run has lost the lock {self._home}, and starts no further node. {now}")
            return {"spec": {"renewTime": self._now()}}

        if not self._client.edit(self._ref, change):
            change({})

    def release(self, run: str) -> None:
        def change(lease: Json) -> Json:
            tenure = self._tenure(lease)
            ours = tenure and tenure.holder.run == run
            return {"metadata": {"annotations": {_HOLDER: None}}, "spec": {"holderIdentity": None}} if ours else {}

        self._client.edit(self._ref, change)

    def _now(self) -> str:
        return format_timestamp(self._client.server_time, "microseconds")

    def _unexpired(self, lease: Json) -> Tenure | None:
        tenure = self._tenure(lease)
        return tenure if tenure and tenure.seconds_left > 0 else None

    def _tenure(self, lease: Json) -> Tenure | None:
        spec = lease.get("spec", {})
        if not spec.get("holderIdentity"):
            return None
        shape = dict.fromkeys(Holder.__annotations__, str)
        way_out = f"If no roll is running, remove it: kubectl -n {self._home.namespace} delete lease {self._home.name}"
        stored = load_stored(
            lease["metadata"].get("annotations", {}).get(_HOLDER, ""), shape, f"The {self._ref}", way_out
        )
        created = lease["metadata"]["creationTimestamp"]
        # Two more seconds, for the two readings of the server's clock.
        expires = parse_timestamp(spec.get("renewTime", created)) + spec.get("leaseDurationSeconds", 0) + 2
        return Tenure(
            Holder(**{key: stored[key] for key in shape}),
            since=format_timestamp(parse_timestamp(spec.get("acquireTime", created))),
            seconds_left=expires - self._client.server_time,
        )
