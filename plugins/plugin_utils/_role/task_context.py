"""What each step of the role has to hand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from ...module_utils._actions.journal import Move
from ...module_utils._operation import Result
from .._engine.state import SHARED
from .driver import letting_go
from .notes import Run
from .process import ending_with_the_playbook

_PLANNING_SECONDS, _FAULT_SECONDS = 3, 60


@dataclass(frozen=True)
class Stage:
    task: Any
    task_vars: Mapping[str, Any]
    templar: Any
    environment: Callable[[], Mapping[str, str]]
    say: Callable[[str], None]
    match_pattern: Callable[[str, Mapping[str, list[str]] | None], list[str]]  # Among these groups, or the inventory's.
    connection_options: Callable[[], Mapping[str, Any]]
    send: Callable[[Run, str, dict[str, Any]], Result]
    run_on_host: Callable[[str], str]  # Returns a shell command's output.

    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def play(self) -> Any:
        return self.task.get_play()

    @property
    def extra_vars(self) -> Mapping[str, Any]:
        variables: Mapping[str, Any] = self.task.get_variable_manager().extra_vars
        return variables

    @property
    def play_id(self) -> str:
        return str(self.play._uuid)

    @property
    def slides(self) -> bool:
        return str(self.play.strategy).endswith(("free", "host_pinned"))

    @property
    def lane(self) -> str:
        return self.host if self.slides else SHARED

    @property
    def hosts_in_play(self) -> set[str]:
        """Of Ansible's batch, when this task began."""
        return set(map(str, self.task_vars["ansible_play_batch"]))

    @property
    def batch_hosts(self) -> list[str]:
        """Those that are still in the play. Ansible no longer lists a host that tasks/lone.yml has kept."""
        hosts = () if self.slides else self.task_vars["ansible_play_batch"]
        return list(map(str, hosts)) or [self.host]

    @property
    def failed_task(self) -> str:
        """In a rescue. The message of a user's task is not repeated: Ansible has shown it, or hidden it for no_log."""
        task = self.task_vars.get("ansible_failed_task")
        if task and task.get("action", "").endswith("._os_patch"):
            result = self.task_vars["ansible_failed_result"]
            return f"Its host {result['complaint']}." if "complaint" in result else str(result["msg"])
        name = task and not task.get("no_log") and task.get("name")  # A secret may be templated into it.
        return f"The task '{name or task.get('action')}' failed." if task else ""

    def variables_of(self, host: str) -> Mapping[str, Any]:
        """Before templating."""
        variables: Mapping[str, Any] = self.task_vars["hostvars"].raw_get(host)
        return variables

    def ask_cluster(self, run: Run, step: str, **arguments: Any) -> Result:
        """A run that has begun rides out an outage. Before that, nothing is lost by saying so at once."""
        patience = run.settings.health_timeout if run.token else _PLANNING_SECONDS
        request = {
            "arguments": arguments,
            "settings": run.raw_settings,
            "run": run.token,
            "patience": min(patience, _FAULT_SECONDS) if run.tally.is_fault else patience,
            "is_known_good": bool(run.token),
        }
        with letting_go(run), ending_with_the_playbook():
            reply = self.send(run, step, request)
        run.tally.moves += (Move(*each) for each in reply.get("moves", ()))
        if reply.get("event_error") and not run.has_lost_an_event:
            run.has_lost_an_event = True
            run.warnings.append(f"The roll goes on without some of its Events. {reply['event_error']}")
        return reply
