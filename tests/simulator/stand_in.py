"""Takes the place of the integration tests' `Ansible`, so that the same test runs on the simulator or the sandbox.

`exec` is run by a real shell, whose `kubectl` and `sleep` are the simulator's. Of tasks it knows only a few.
"""

import contextlib
import os
import shlex
import subprocess
from types import SimpleNamespace

import jinja2
import yaml

from tests.integration.runner import ROLL, Ansible

from .playbook import ENDED, FAILED, OK, UNREACHABLE, Command
from .world import World

_PRELUDE = r"""
exec 3>&1 4<&0 >/dev/null 2>&1 </dev/null
ask() { printf '%s\t' "$@" >&3; echo >&3; read -r reply <&4 || exit; for word in $reply; do echo $word; done; }
kubectl() { ask kubectl "$@"; }
sleep() { ask sleep "$@"; }
"""
_PATH = os.environ["PATH"]


class ScriptedWorld(World):
    """Remediations and hooks do what the test has written."""

    tick_seconds = 0.25

    def __init__(self, folder):
        super().__init__(pod_delay=0.2, renew_seconds=0.4)
        self.folder = folder
        self.proxy = None

    def after_write(self, run, method, url, body):
        super().after_write(run, method, url, body)
        if self.proxy:
            self.proxy.on_write(method, url.partition("?")[0], body)
        return False

    def execute(self, run, command, environment):
        with subprocess.Popen(
            ["sh", "-c", _PRELUDE + command],
            cwd=self.folder,
            env={**environment, "PATH": _PATH, "TEST_FOLDER": str(self.folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        ) as shell:
            self.clock.sleep(0.1)
            for line in shell.stdout:
                program, *words = line.rstrip("\t\n").split("\t")
                reply = self.cluster.kubectl(*words) if program == "kubectl" else self.clock.sleep(float(*words))
                print(*reply or (), file=shell.stdin)
        return shell.returncode

    def remediate(self, run, tasks, host, node):
        return self._run_tasks(run, tasks, host, {"kube_node_name": node})

    def call_hook(self, run, tasks, host, about):
        return self._run_tasks(run, tasks, host, {"kube_node_name": about.get("node", "")})

    def _run_tasks(self, run, file, host, variables):
        templates = jinja2.Environment()
        templates.globals["lookup"] = lambda _pipe, command: self.execute(run, command, {})
        facts = run.hostvars.raw_get(host)
        for task in yaml.safe_load((self.folder / file).read_text()):
            self.clock.sleep(0.1)
            known = {**run.command.variables, **facts, **variables, "inventory_hostname": host}
            if not templates.compile_expression(task.get("when", "true"))(known):
                continue
            ((module, arguments),) = (
                (key.removeprefix("ansible.builtin."), value)
                for key, value in task.items()
                if key not in ("name", "when", "changed_when", "delegate_to")
            )
            if module == "debug":
                run.say(templates.from_string(arguments.get("msg", "")).render(known))
            elif module == "set_fact":
                facts.update(
                    {name: templates.from_string(str(value)).render(known) for name, value in arguments.items()}
                )
            elif module == "raw" and facts.get("ansible_host", "").startswith("lost"):
                return UNREACHABLE
            elif module == "raw":
                if self.execute(run, templates.from_string(arguments).render(known), {}):
                    return FAILED
            else:
                return {"fail": FAILED, "meta": ENDED}[module]
        return OK


class SimulatedProxy:
    """It only hears of writes."""

    def __init__(self, world):
        self.environment = {}
        self.on_write = lambda method, path, body: None
        world.proxy = self


class SimulatedAnsible(Ansible):
    def __init__(self, world):
        self.folder, self.runs, self.environment, self.python = world.folder, world.runs, {}, "python3"
        self._world = world

    def skip_unless_a_lone_host_can_be_rescued(self):
        pass

    def start(self, program, *words, environment=None):
        return {"ansible-playbook": self._playbook, "kubectl": self._kubectl}[program](*words)

    def _kubectl(self, *words):
        self._world.cluster.kubectl(*words)
        return SimpleNamespace(wait=lambda: SimpleNamespace(status=0))

    def _playbook(self, playbook, *words):
        command, words = Command(machine="here"), iter(map(str, words))
        if str(playbook).startswith("noderoll.core."):
            command.playbook = playbook.removeprefix("noderoll.core.")
        elif playbook != ROLL:
            (play,) = yaml.safe_load(playbook.read_text())
            command.play = {**play, "vars": play["roles"][0]["vars"]}
        for word in words:
            if word == "--check":
                command.check = True
            else:
                _OPTIONS[word](command, next(words))
        return self._world.launch(command)


def _take_variables(command, text):
    command.words += (text,)
    pairs = yaml.safe_load(text) if text.startswith("{") else (word.split("=", 1) for word in shlex.split(text))
    command.variables.update(pairs)


def _take_inventory(command, path):
    with open(path) as file:
        group = yaml.safe_load(file)["all"]
    command.inventory = {host: {**group["vars"], **(own or {})} for host, own in group["hosts"].items()}


_OPTIONS = {
    "-e": _take_variables,
    "-i": _take_inventory,
    "--limit": lambda command, pattern: setattr(command, "limit", pattern),
    "--forks": lambda command, count: setattr(command, "forks", int(count)),
}


@contextlib.contextmanager
def simulating(folder):
    with ScriptedWorld(folder).running() as world, contextlib.chdir(folder):
        try:
            yield world
        finally:
            print(world.history())  # Shown when the test fails.
