"""A stand-in for KubeVirt, with one virtual machine."""

from typing import ClassVar

from tests.sandbox.api import is_ready

from .stand_in import HOSTNAME, StandIn, scratch


class VirtualMachine(StandIn):
    """A migration takes `lag` seconds."""

    api_version = "kubevirt.io/v1"
    kinds: ClassVar = {"virtualmachineinstances": "VirtualMachineInstance", "kubevirts": "KubeVirt"}

    def __init__(self, cluster, name, node, strategy="LiveMigrate", obstacle="", **timing):
        super().__init__(cluster, name, **timing)
        self.copies = {name: node}
        self.migrations = 0
        self._strategy, self._obstacle, self._is_evacuating = strategy, obstacle, False
        migratable = {"type": "LiveMigratable", "status": str(not obstacle), "message": obstacle}
        status = {"phase": "Running", "conditions": [migratable]}
        self._owner = self.create("virtualmachineinstances", name, spec={"evictionStrategy": strategy}, status=status)
        cluster.add_eviction_webhook("virt-launcher-eviction-interceptor.kubevirt.io", self._admit)
        self._launch(self._launcher(), nodeSelector={HOSTNAME: node})

    def _launcher(self, ahead=0):
        return f"virt-launcher-{self.name}-{self.migrations + ahead}"

    def _launch(self, name, **place):
        labels = {"kubevirt.io": "virt-launcher"}
        self.ensure_pod(name, self._owner, labels=labels, restartPolicy="Never", volumes=scratch("sockets"), **place)

    def pod_of(self, copy):
        return self.pod(self._launcher())

    def foul(self):
        return "it was shut down" if self._strategy == "LiveMigrate" else ""

    def is_well(self):
        return True

    def reconcile(self):
        if not self._is_evacuating:
            return
        self._launch(target := self._launcher(1))
        if self.late(target, bool(self.pod(target) and is_ready(self.pod(target)))):
            self.cluster.api.patch(
                "pods", f"{self._launcher()}/status", {"status": {"phase": "Succeeded"}}, self.namespace
            )
            with self._lock:
                self.migrations += 1
                self._is_evacuating = False

    def _admit(self, name):
        with self._lock:
            if name != self._launcher() or self._strategy != "LiveMigrate":
                return None
            if self._obstacle:
                return 429, f"VMI {self.name} is configured with an eviction strategy but is not live-migratable"
            was_evacuating, self._is_evacuating = self._is_evacuating, True
        words = "Evacuation in progress:" if was_evacuating else "Eviction triggered evacuation of VMI"
        return 429, f'{words} "{self.namespace}/{self.name}"'
