"""Runs one step of the os_patch role, and decides what the role's next tasks do."""

from __future__ import annotations

import math
import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import NoderollError, listing, one_line
from ..module_utils._operation import Result, failure
from ..module_utils._os.system import BOOT_ID, HostError, read
from ..module_utils._values import format_duration
from ..plugin_utils._in_process import plain
from ..plugin_utils._remediations.patch_policy import PREFIX, RESULT, parse_policy
from ..plugin_utils._remediations.patch_wording import describe_done, describe_pending

_LOCK_PAUSE_SECONDS = 2
_MOST_NAMES = 50


class ActionModule(ActionBase):  # type: ignore[misc]
    """Each step returns the whole of os_patch_result, with a `todo` for the tasks up to the next step."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        step = self._task.args["step"]
        self._host = str(self._task.delegate_to or self._variables["inventory_hostname"])
        self._result = _carried_over(self._task.args.get("so_far") or {})
        steps = {"survey": self._survey, "download": self._survey, "begin": self._begin, "review": self._review}
        try:
            names = (name for name in self._variables if name.startswith(PREFIX) and name != RESULT)
            given = {name.removeprefix(PREFIX): self._templar.template(self._variables[name]) for name in names}
            self._policy = parse_policy(plain(given), self._task.args["remediations"])
            if self._task.args.get("was_lost"):
                raise HostError("became unreachable in the middle of its work")
            # Even under ignore_errors, a host that was refused must not be rebooted.
            if step in ("review", "end") and self._task.args["so_far"].get("failed"):
                raise HostError("failed an earlier step")
            outcome = steps.get(step, self._end)()
        except HostError as error:
            outcome = {**failure(NoderollError(f"{self._host} {error}.")), "problem": str(error)}
        except NoderollError as error:
            outcome = failure(error)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return {"changed": False, **self._result, **outcome}

    def _survey(self) -> Result:
        """For a roll, before the drain."""
        found = self._look(self._task.args["step"])
        has_updates = found.get("pending") or found.get("is_interrupted")
        return {"has_work": bool(has_updates) or self._policy.reboots(self._result["reboot_required"])}

    def _begin(self) -> Result:
        policy = self._policy
        found = self._look("survey" if self._task.check_mode else "begin")
        if self._task.check_mode:
            return {}
        if names := [update["name"] for update in found.get("pending", ())]:
            self._say(f"installing {listing(names)}.")
        todo = {
            "repair": found.get("is_interrupted", False),
            "install": found["manager"] if names else "",
            "environment": found.get("environment", {}),
            "security": policy.updates == "security",
            "exclude": policy.exclude,
            "lock_timeout": math.ceil(policy.lock_timeout),
        }
        return {"todo": todo}

    def _review(self) -> Result:
        policy = self._policy
        result = self._result
        done = self._task.args["so_far"].get("todo", {})
        if done.get("install") or done.get("repair"):
            found = self._ask("review")
            result.update(packages=[*result["packages"], *found["packages"]], reboot_required=found["reboot_required"])
        if self._task.check_mode or not policy.reboots(result["reboot_required"]):
            return {}
        self._say(f"rebooting, and waiting for up to {format_duration(policy.reboot_timeout)}.")
        return {"todo": {"reboot": True, "reboot_timeout": math.ceil(policy.reboot_timeout)}}

    def _end(self) -> Result:
        result = self._result
        if self._task.check_mode:
            self._say(f"{describe_pending(result, _MOST_NAMES)}.")
            return {"changed": bool(result["pending"]) or self._policy.reboots(result["reboot_required"])}
        if self._task.args["so_far"].get("todo", {}).get("reboot"):
            result.update(rebooted=True, reboot_required=False, kernel_after=self._ask("identify")["kernel"])
        self._say(f"{describe_done(result)}.")
        if result["reboot_required"] and not self._task.args["remediations"]:
            Display().warning(f"{self._host} needs a reboot. To allow that, set {PREFIX}reboot=if_required.")
        return {"changed": bool(result["packages"] or result["rebooted"])}

    def _look(self, step: str) -> Result:
        policy = self._policy
        result = self._result
        # Any Linux can be rebooted.
        found = self._ask("identify" if (policy.updates, policy.reboot) == ("none", "always") else step)
        result.update({name: found[name] for name in ("pending", "held_back", "reboot_required") if name in found})
        result.update(kernel_before=result["kernel_before"] or found["kernel"], kernel_after=found["kernel"])
        return found

    def _ask(self, step: str) -> Result:
        policy = self._policy
        arguments = {"step": step, "updates": policy.updates, "exclude": policy.exclude, "controller": read(BOOT_ID)}
        deadline = time.monotonic() + policy.lock_timeout
        patience = format_duration(policy.lock_timeout)
        lock = ""
        while "lock" in (reply := self._call(arguments)):
            if time.monotonic() >= deadline:
                raise HostError(f"still has {reply['lock']} locked after the {PREFIX}lock_timeout of {patience}")
            if lock != (lock := reply["lock"]):
                self._say(f"waiting for up to {patience} for another process to unlock {lock}.")
            time.sleep(_LOCK_PAUSE_SECONDS)
        if "found" not in reply:
            cause = one_line(f"{reply.get('msg', '')} {reply.get('module_stderr', '')}")
            raise HostError(reply.get("problem") or f"cannot run a module: {cause}")
        found: Result = plain(reply["found"])
        return found

    def _call(self, arguments: dict[str, Any]) -> Result:
        try:
            reply: Result = self._execute_module(module_args=dict(arguments), task_vars=self._variables)
        except AnsibleConnectionFailure as error:
            # As a failure, because Ansible ends the playbook when all the hosts of a batch are unreachable.
            self._cleanup_remote_tmp = False
            raise HostError(f"is unreachable: {one_line(error)}") from None
        # Or Ansible would look for the host's Python again at each step.
        self._result.update({name: reply[name] for name in ("ansible_facts",) if name in reply})
        return reply

    def _say(self, text: str) -> None:
        Display().display(f"{self._host}: {text}")


def _carried_over(earlier: Result) -> Result:
    blank = {
        **{name: [] for name in ("pending", "held_back", "packages")},
        **dict.fromkeys(("reboot_required", "rebooted"), False),
        **dict.fromkeys(("kernel_before", "kernel_after"), ""),
    }
    return {**{name: plain(earlier.get(name, value)) for name, value in blank.items()}, "todo": {}}
