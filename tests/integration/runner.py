"""Runs ansible-playbook as an operator would, against the sandbox."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.conda import ROOT
from tests.sandbox.environment import isolated_environment
from tests.sandbox.waiting import wait_until

PLUGINS = Path(__file__).parent / "plugins"
ROLL = ROOT / "roll-nodes.yml"


def drain(name, **options):
    return {"noderoll.core.k8s_node_drain": {"name": name, **options}}


def label(**options):
    return {"noderoll.core.k8s_node_label": options}


class Run:
    def __init__(self, command, folder, environment, files):
        self._files = files
        self._files.mkdir()
        environment = {**environment, "TEST_RESULTS": str(files / "results"), "TEST_COMMANDS": str(files / "commands")}
        with open(files / "output", "w") as output:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _read(self, name):
        return (self._files / name).read_text() if (self._files / name).exists() else ""

    @property
    def output(self):
        return self._read("output")

    @property
    def text(self):
        """The output, with Ansible's line wrapping and YAML's quoting undone."""
        return " ".join(self.output.split()).replace("''", "'")

    @property
    def results(self):
        return [json.loads(line) for line in self._read("results").splitlines()]

    @property
    def result(self):
        (only,) = self.results
        return only

    @property
    def last_failure(self):
        return [result for result in self.results if result["status"] == "failed"][-1]["msg"]

    @property
    def remote_commands(self):
        return self._read("commands")

    @property
    def status(self):
        return self.process.returncode

    @property
    def has_ended(self):
        return self.process.poll() is not None

    def command_after(self, words):
        """The command that the output advises, as a shell would split it."""
        messages = [result.get("msg", "") for result in self.results if result["status"] == "failed"]
        return shlex.split(re.search(rf"{re.escape(words)}\s*(.*)", "\n".join([*messages, self.output]))[1])

    def wait(self):
        self.process.wait(timeout=120)
        print(self.output)  # Shown when the test fails.
        return self

    def wait_for(self, text):
        wait_until(lambda: text in self.output or self.process.poll() is not None, f"the output {text!r}")
        assert text in self.output, self.output

    def interrupt(self):
        """As Ctrl-C, which reaches the whole process group."""
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self):
        """As a lost controller: the playbook and its workers at once."""
        if self.process.poll() is None:
            self._signal_all(signal.SIGKILL)
            self.process.wait()

    def suspend(self):
        self._signal_all(signal.SIGSTOP)

    def resume(self):
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number):
        for pid in list(family(self.process.pid)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def has_ended(pid):
    try:
        return not Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return True


def family(pid):
    yield pid
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                yield from family(int(stat.parent.name))


class Ansible:
    def __init__(self, folder, kubeconfig, python):
        self._home = folder
        self.folder = folder / "my project"
        self.folder.mkdir()
        self.python = python
        self.runs = []
        self.environment = {
            **isolated_environment(folder, kubeconfig),
            "TEST_FOLDER": str(self.folder),
            "ANSIBLE_CALLBACK_PLUGINS": str(PLUGINS / "callback"),
            "ANSIBLE_CONNECTION_PLUGINS": str(PLUGINS / "connection"),
            "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.02",  # The default takes CPU from the tests beside this one.
        }
        self.environment["PATH"] = f"{python.parent}{os.pathsep}{self.environment['PATH']}"

    def skip_unless_a_lone_host_can_be_rescued(self):
        if "[core 2.16." in self.start("ansible", "--version").wait().output:
            pytest.skip("ansible-core 2.16 ends the playbook when a batch loses its only host")

    def leave_the_checkout(self):
        """As with an installed collection: there is no ansible.cfg of ours, and so Ansible's default callback."""
        self.environment["ANSIBLE_CONFIG"] = str(self.write("ansible.cfg", ""))
        self.environment["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / "collections")

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return file

    def inventory(self, hosts, **variables):
        """Write an inventory of hosts that stand for other machines, and return the arguments that use it."""
        hosts = hosts if isinstance(hosts, dict) else dict.fromkeys(hosts)
        variables = {"ansible_connection": "elsewhere", "ansible_python_interpreter": str(self.python), **variables}
        return "-i", self.write("inventory.yml", {"all": {"hosts": hosts, "vars": variables}})

    def start(self, *command, environment=None):
        files = self._home / f"run-{len(self.runs)}"
        self.runs.append(Run(list(map(str, command)), self.folder, {**self.environment, **(environment or {})}, files))
        return self.runs[-1]

    def start_roll(self, *arguments, **variables):
        return self._start(ROLL, *arguments, **variables)

    def roll(self, *arguments, **variables):
        return self.start_roll(*arguments, **variables).wait()

    def status(self, *arguments, **variables):
        return self._start("noderoll.core.roll_status", *arguments, **variables).wait()

    def abort(self, *arguments, **variables):
        return self._start("noderoll.core.roll_abort", *arguments, **variables).wait()

    def _start(self, playbook, *arguments, environment=None, **variables):
        return self.start(
            "ansible-playbook", playbook, *arguments, "-e", json.dumps(variables), environment=environment
        )

    def lines(self, name="log"):
        return (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def play(self, play, *arguments):
        return self.start(
            "ansible-playbook", self.write("play.yml", [{"gather_facts": False, **play}]), *arguments
        ).wait()

    def start_tasks(self, *tasks, real_module=False, arguments=(), environment=None, **keywords):
        """Run tasks on the controller or, with `real_module`, as on a bastion. A failure does not stop the next."""
        play = {"hosts": "localhost", "gather_facts": False, "ignore_errors": True, **keywords, "tasks": list(tasks)}
        if real_module:
            play["hosts"], arguments = "bastion", (*arguments, *self.inventory(["bastion"]))
        return self.start("ansible-playbook", self.write("tasks.yml", [play]), *arguments, environment=environment)

    def tasks(self, *tasks, **options):
        return self.start_tasks(*tasks, **options).wait()

    def task(self, task, **options):
        return self.tasks(task, **options).result
