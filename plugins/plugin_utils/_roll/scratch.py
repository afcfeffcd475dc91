"""What the steps of one ansible-playbook run tell each other.

Each task runs in a fork, and facts would be copied to every host, cached, and open to templating. These files are
in Ansible's own folder for the run, which it removes. Nothing that a later run needs is kept here.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ansible import constants


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class Note:
    def __init__(self, *key: str) -> None:
        self._path = Path(constants.DEFAULT_LOCAL_TMP) / f"noderoll-{digest(*key)}.json"

    def write(self, value: Any) -> None:
        self._path.write_text(json.dumps(value))

    def read(self) -> Any:
        return json.loads(self._path.read_text()) if self._path.exists() else None

    def pop(self) -> Any:
        value = self.read()
        self._path.unlink(missing_ok=True)
        return value


@dataclass
class Run:
    key: str
    from_playbook: bool
    given: dict[str, Any]  # The settings as the user gave them.
    fallback_id: str
    remediation: list[dict[str, str]]
    hosts: list[str]  # Those that may be Nodes.
    discovers: bool
    identities: dict[str, dict[str, str]] = field(default_factory=dict)  # What the plan matched each host by.
    plan: dict[str, Any] | None = None
    in_flight: list[str] = field(default_factory=list)  # Hosts that were drained and have not been settled.
    failures: dict[str, str] = field(default_factory=dict)  # Of the current batch, by host.
    done: int = 0
    total: int = 0

    @classmethod
    def load(cls, key: str) -> Run | None:
        fields = Note("run", key).read()
        return cls(**fields) if fields else None

    def save(self) -> None:
        Note("run", self.key).write(asdict(self))

    @property
    def settings(self) -> dict[str, Any]:
        return {"roll_id": self.fallback_id, **self.given}
