"""Each control-plane node still has the static pods that it had before the roll."""

from __future__ import annotations

from collections.abc import Iterator

from .._model import health
from .gate import Gate


class ControlPlaneGate(Gate):
    topic = "control plane"
    heeds_accept_damage = True

    def problems(self) -> Iterator[str]:
        return health.missing_static_pods(self.cluster.nodes, self.cluster.pods, self.cluster.record.baseline)
