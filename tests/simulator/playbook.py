"""One ansible-playbook. It takes the role's steps in the order of the role's tasks, and loses hosts as Ansible does."""

import json
import re
import shlex
from dataclasses import dataclass, field
from types import SimpleNamespace

import yaml
from ansible import context

from tests.conda import ROOT

from .clock import Process, Semaphore
from .product import Step, matching

OK, FAILED, UNREACHABLE, ENDED = "ok", "failed", "unreachable", "ended"  # How a host comes out of the user's tasks.
OUTCOME = "rolling_node_update_outcome"
STEP_TASK = yaml.safe_load((ROOT / "roles/rolling_node_update/tasks/step.yml").read_text())[0]
_MOST_STEPS, _LONGEST_RUN_SECONDS = 3000, 6 * 3600


@dataclass
class Command:
    playbook: str = "roll_nodes"  # Or roll_status or roll_abort. Ignored where there is a `play`.
    variables: dict = field(default_factory=dict)
    inventory: dict = field(default_factory=dict)  # Each host's variables.
    play: dict | None = None  # The keywords of a user's own, with the role's settings under `vars`.
    limit: str = ""
    check: bool = False
    forks: int = 5
    task_timeout: float = 0
    machine: str = "controller"
    words: tuple = ()  # The options, as the product would find them.


class _Exit(Exception):
    """Its argument is the status."""


class _Hostvars(dict):
    def raw_get(self, host):
        return self.setdefault(host, {})


class Run:
    def __init__(self, world, command):
        self.world, self.command, self.machine = world, command, command.machine
        self.number = len(world.runs)
        self.process = Process(world.clock, run=self)
        self.status = None
        self.latches = {}
        self.notes, self.tokens, self.lines, self.failures = {}, [], [], []
        self.hostvars = _Hostvars({host: dict(own or {}) for host, own in command.inventory.items()})
        self._clock, self._groups = world.clock, {"all": list(command.inventory)}
        self._forks = Semaphore(world.clock, command.forks)
        self._setup, self._steps, self._lost = {}, 0, set()
        world.runs.append(self)
        world.clock.spawn(self._main, self.process)

    # What a test does and asks

    @property
    def output(self):
        return "\n".join(self.lines)

    @property
    def text(self):
        return " ".join(self.output.split())

    @property
    def last_failure(self):
        return self.failures[-1]

    def command_after(self, words):
        return shlex.split(re.search(rf"{re.escape(words)}\s*(.*)", self.output)[1])

    @property
    def has_ended(self):
        return self.status is not None

    def wait(self):
        has_ended = self._clock.run_until(lambda: self.status is not None, _LONGEST_RUN_SECONDS)
        assert has_ended, f"run {self.number} waits without a deadline: {self.lines[-1]}"
        return self

    def wait_for(self, text):
        self._clock.run_until(lambda: self.status is not None or text in self.output, 600)
        assert text in self.output, self.output

    def kill(self):
        self._end(-9)
        if not self._clock.process:
            self._clock.sleep(0)  # Its threads unwind.

    def suspend(self):
        self.process.suspend()

    def resume(self):
        self.process.resume()

    def say(self, text):
        self.lines.append(text)
        self.world.note(f"run {self.number} says: {text.strip()}")

    def execute(self, command, environment):
        return self.world.execute(self, command, environment)

    # The playbooks

    def _main(self):
        self._clock.sleep(1)  # Ansible's start.
        try:
            playbook = self._own_play if self.command.play else getattr(self, f"_{self.command.playbook}")
            playbook(matching(self.command.limit or "all", self._groups["all"]))
            raise _Exit(4 if self._lost else 2 if self.failures else 0)
        except _Exit as ending:
            self._end(*ending.args)

    def _end(self, status):
        if self.status is None:
            self.status = status
            self.world.note(f"run {self.number} ends with status {status}")
            self.process.kill()

    def _roll_status(self, hosts):
        self._inspect(hosts, "status")

    def _roll_abort(self, hosts):
        self._inspect(hosts, "abort")

    def _inspect(self, hosts, step):
        self._begin_play(everyone := [*hosts, "localhost"])
        self._setup = self._step("configure_status" if step == "status" else "configure_location", everyone)
        self._step(step, everyone)

    def _roll_nodes(self, hosts):
        self._begin_play(everyone := hosts if self.command.limit else [*hosts, "localhost"])
        self._setup = self._step("configure_playbook", everyone)
        plan = self._step("plan", everyone)
        for found in plan["discovered"]:
            self._groups["all"].append(found["name"])
            self.hostvars[found["name"]] = {"ansible_host": found["address"], "kube_node_name": found["name"]}
        self._check_hosts({host: [host] for host in plan["hosts"]})
        self._examine(plan["hosts"])
        self._begin_play(planner := [plan["planner"]])
        brief = self._step("brief", planner)
        self._open(planner)
        self._begin_play(brief["hosts"], strategy=brief["strategy"])
        if not brief["in_step"]:
            self._slide(list(brief["hosts"]))
        else:
            self._roll_batches(brief["hosts"], brief["serial"])
        if brief["may_put_off"]:
            put_off = self._step("order_again", self._begin_a_play_of_all())["next_hosts"]
            self._begin_play(put_off)
            self._roll_batches(put_off, [1])
        left = self._begin_a_play_of_all()
        self._fail(self._close(left), left)

    def _roll_batches(self, hosts, serial):
        for batch in _batches(hosts, serial):
            if self._round(batch).get("closes"):
                break

    def _begin_a_play_of_all(self):
        self._begin_play(left := [host for host in (*self._groups["all"], "localhost") if host not in self._lost])
        return left

    def _own_play(self, hosts):
        play = self.command.play
        self._begin_play(hosts, **{key: value for key, value in play.items() if key != "hosts"})
        for batch in _batches(hosts, self._play.serial or [len(hosts)]):
            size = len(batch)
            for host in batch:
                self._step("enlist", batch, host)
            self._setup = self._step("configure", batch)
            self._check_hosts(self._step("plan", batch).get("probes", {}))
            self._step("brief", batch)
            self._open(batch)
            if not (reply := self._round(batch)):
                continue
            failed = self._fail(self._close(batch) if reply["closes"] else reply, batch)
            most = self._play.max_fail_percentage
            if failed == len(batch) or (most is not None and 100 * failed > most * size):
                raise _Exit(2)

    def _slide(self, hosts):
        def roll(host):
            with self._forks:
                if not is_over and self._round(hosts, host).get("closes"):
                    is_over.append(True)

        is_over = []
        self._clock.join([self._clock.spawn(lambda host=host: roll(host)) for host in hosts])

    # The role's tasks files. `hosts` are those left in Ansible's batch. In a sliding window, each `host` goes alone.

    def _open(self, hosts):
        reply = self._step("open", hosts)
        if self._setup["opens_with_hooks"]:
            self._hooks(reply, hosts)
            self._verify(hosts)

    def _round(self, hosts, host=None):
        """Return the last step's reply, which is empty if no host came to it."""
        setup = self._setup
        while True:
            self._examine([host] if host else hosts)
            if host:
                while (turn := self._step("await_turn", hosts, host))["again"]:
                    pass
                if not turn["has_slot"]:
                    self._leave(hosts, host)
                    return turn
            if "before_drain" in setup["hooks"]:
                self._hooks(self._step("claim", hosts, host), hosts, host)
            if _are_gone(hosts, host):
                return {}
            reply = self._step("drain", hosts, host)
            if reply["ends_batch"]:
                return reply
            for wave in reply["waves"] if setup["remediates"] else ():
                self._remediate(reply, wave, hosts, host)
            if not (reply := self._settle(hosts, host)).get("again"):
                return reply

    def _remediate(self, reply, wave, hosts, host):
        def run_tasks(name):
            for item in (item for item in reply["remediation"] if "tasks" in item):
                if endings[name] == OK and self.hostvars[name][OUTCOME].lower() in ("", "success", "retired"):
                    endings[name] = self.world.remediate(self, item["tasks"], name, reply["nodes"][name])

        def execute(name):
            if endings[name] == OK and self._step("exec", hosts, name, may_fail=True).get("failed"):
                endings[name] = FAILED

        endings = {name: OK for name in hosts if name in wave}
        for name in endings:
            self.hostvars.raw_get(name)[OUTCOME] = ""
        endings.update(dict.fromkeys(self._confirm(reply, list(endings), hosts, host), FAILED))
        self._each(endings, run_tasks, host)
        if self._setup["has_exec"]:
            self._each(endings, execute, host)
        for name, ending in endings.items():
            if self._survives(hosts, name, ending, reply["catches_loss"]):
                self._step("record", hosts, name, request={"failed": ending != OK})

    def _confirm(self, reply, wave, hosts, host):
        if not wave or "confirm" not in (item["name"] for item in reply["remediation"]):
            return {}
        return self._step("confirm", hosts, host, request={"hosts": wave})["refusals"]

    def _settle(self, hosts, host=None, **variables):
        if self._setup["returns_with_hooks"] and not _are_gone(hosts, host):
            self._hooks(self._step("settle", hosts, host, variables=variables), hosts, host)
            self._verify(hosts, host)
        return {} if _are_gone(hosts, host) else self._step("conclude", hosts, host, variables=variables)

    def _verify(self, hosts, host=None):
        while not _are_gone(hosts, host) and (reply := self._step("verify", hosts, host))["calls"]:
            self._hooks(reply, hosts, host)
            if not self._step("review", hosts, host)["again"]:
                return

    def _hooks(self, reply, hosts, host=None):
        def call_each(name):
            for call in reply["calls"][name]:
                subject = call.get("host", name)
                about = reply["about"][subject]
                ending = self.world.call_hook(self, call["tasks"], subject, about)
                if ending == UNREACHABLE and call["ignores_loss"]:
                    ending = OK
                if not self._survives(hosts, name, ending, call["catches_loss"]):
                    return
                request = {"hook": call["hook"], "node": about.get("node", ""), "failed": ending != OK}
                self._step("record_hook", hosts, name, request=request)

        self._each([name for name in hosts if name in reply["calls"]], call_each, host)
        if self._lost >= set(self._batch):
            raise _Exit(4)

    def _check_hosts(self, probes):
        for prober, hosts in probes.items():
            for host in hosts:
                self._step("probe", [prober], request={"host": host})

    def _examine(self, hosts):
        for host in hosts if self._setup["examines"] else ():
            self._step("examine", hosts, host)

    def _close(self, hosts):
        if self._setup["closes_with_hooks"]:
            while self._settle(hosts[:1], __rolling_node_update_is_closing=True).get("restores"):
                pass
            self._hooks(self._step("wind_down", hosts), hosts)
        return self._step("close", hosts)

    def _fail(self, reply, hosts):
        failed = [host for host in hosts if host in reply["failures"]]
        self._report([reply["failures"][host] for host in failed])
        if reply["error"] and len(failed) < len(hosts):
            self._report([reply["error"]])
            raise _Exit(2)
        self._play_hosts = [host for host in self._play_hosts if host not in failed]
        return len(failed)

    # Ansible

    def _begin_play(self, hosts, **keywords):
        self._all_hosts, self._play_hosts = list(hosts), list(hosts)
        serial = keywords.pop("serial", [])
        usual = {
            "strategy": "linear",
            "hosts": "all",
            "max_fail_percentage": None,
            "any_errors_fatal": False,
            "vars": {},
        }
        self._play = SimpleNamespace(
            **{**usual, **keywords}, serial=serial if isinstance(serial, list) else [serial], _uuid="play", compile=list
        )

    def _each(self, hosts, task, host):
        """One task, with a fork for each host. In a sliding window a host keeps the fork that it has."""

        def with_a_fork(name):
            with self._forks:
                task(name)

        if host:
            list(map(task, hosts))
        else:
            self._clock.join([self._clock.spawn(lambda name=name: with_a_fork(name)) for name in hosts])

    def _survives(self, hosts, host, ending, catches_loss):
        if ending == UNREACHABLE and not catches_loss:
            self.say(f"{host} is UNREACHABLE")
            self._lost.add(host)
        if ending == ENDED or host in self._lost:
            self._leave(hosts, host)
        if self._lost >= set(self._batch):
            self._end(4)
            self._clock.block()
        return host in hosts

    def _leave(self, hosts, host):
        hosts.remove(host)
        self._play_hosts = [each for each in self._play_hosts if each != host]

    def _report(self, failures):
        self.failures += failures
        for failure in failures:
            self.say(failure)

    def _step(self, step, hosts, host=None, request=None, variables=None, may_fail=False):
        command, worker, results = self.command, Process(self._clock, self.process), []
        self._steps += 1
        assert self._steps < _MOST_STEPS, f"run {self.number} goes round for ever"
        if step in ("open", "drain", "claim", "wind_down"):
            self._batch = list(hosts)
        task = SimpleNamespace(
            args={"step": step, "run": self._setup.get("key"), "request": request},
            run_once=host is None,
            check_mode=command.check,
            no_log=False,
            module_defaults=(),
            when=(),
            _parent=None,
            get_play=lambda: self._play,
            get_variable_manager=lambda: SimpleNamespace(extra_vars=command.variables),
        )
        task_vars = {
            **self._play.vars,
            **command.variables,
            **(variables or {}),
            "inventory_hostname": host or hosts[0],
            "ansible_play_batch": list(hosts),
            "ansible_play_hosts": self._play_hosts,
            "ansible_play_hosts_all": self._all_hosts,
            "ansible_limit": command.limit,
            "groups": self._groups,
            "hostvars": self.hostvars,
            "playbook_dir": "/",
        }
        options = {
            "args": (f"noderoll.core.{command.playbook}",),
            "inventory": ("inventory.yml",) if command.inventory else (),
            "forks": command.forks,
            "check": command.check,
            "subset": command.limit,
            "extra_vars": command.words or (json.dumps(command.variables),),
        }

        def work():
            context.CLIARGS = options  # Only now, since all runs share it.
            results.append(Step(self, task).run(task_vars=task_vars))

        timeout = STEP_TASK.get("timeout", command.task_timeout)
        thread = self._clock.spawn(work, worker)
        self._clock.join([thread], timeout if timeout and step != "await_turn" else None)
        worker.kill()
        result = results[0] if results else {"failed": True, "msg": "The task timed out.", "timedout": True}
        for warning in result.get("warnings", ()):
            self.say(f"[WARNING]: {warning}")
        if result.get("failed") and not may_fail:
            self.world.on_failed_step(self, step, result)
            self._report([result["msg"]])
            self._end(2)
            self._clock.block()
        return result


def _are_gone(hosts, host):
    return host not in hosts if host else not hosts


def _batches(hosts, sizes):
    hosts, sizes = list(hosts), list(sizes)
    while hosts:
        size = sizes.pop(0) if len(sizes) > 1 else sizes[0]
        yield hosts[:size]
        hosts = hosts[size:]
