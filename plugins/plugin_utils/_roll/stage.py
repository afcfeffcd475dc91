"""What each step of the role has to hand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from ...module_utils._operation import Result
from .scratch import Run


@dataclass(frozen=True)
class Stage:
    task: Any
    task_vars: Mapping[str, Any]
    templar: Any
    environment: Callable[[], Mapping[str, str]]
    say: Callable[[str], None]
    match_pattern: Callable[[str], list[str]]
    ask_cluster: Callable[[Run, str, dict[str, Any]], Result]

    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def play_id(self) -> str:
        return str(self.task.get_play()._uuid)
