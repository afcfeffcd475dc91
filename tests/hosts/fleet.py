"""Hosts that really reboot, each with a Node that follows its boot ID.

A boot is a new set of namespaces with a root of its own and no network. Its one way in is a socket on loopback.
"""

import os
import socket
import subprocess
import threading
import uuid
from pathlib import Path

from tests.sandbox.control_plane import free_port
from tests.sandbox.waiting import wait_until

from . import disk
from .image import IMAGE
from .repository import Repository

_NAMESPACES = ["--mount", "--pid", "--net", "--uts", "--ipc", "--fork", "--kill-child"]


class Fleet:
    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.port, self.hosts = cluster, folder, free_port(), []
        self.repository = Repository(folder / "repository")
        self.key, self.ssh_config = folder / "key", folder / "ssh_config"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key], check=True)
        (folder / "known_hosts").write_text(f"* {self.key.with_suffix('.pub').read_text()}")
        self.ssh_config.write_text(
            f"Port {self.port}\nUser admin\nIdentityFile {self.key}\nIdentitiesOnly yes\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\n"
        )

    @property
    def environment(self):
        """What an operator would have set up for Ansible."""
        return {
            "ANSIBLE_SSH_COMMON_ARGS": f"-F {self.ssh_config}",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.folder),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
            "ANSIBLE_REMOTE_TMP": "~/.ansible/tmp",
        }

    def inventory(self, **variables):
        """The arguments for an inventory of all hosts. `variables` are the first one's."""
        lines = [f"{host.name} ansible_host={host.address}" for host in self.hosts]
        lines[0] += "".join(f" {name}={value}" for name, value in variables.items())
        (self.folder / "hosts.ini").write_text("\n".join(lines))
        return "-i", self.folder / "hosts.ini"

    def add(self, count, boot_id=None):
        first = len(self.hosts) + 1
        self.hosts += [Host(self, number, boot_id) for number in range(first, first + count)]
        return self.hosts[first - 1 :]

    def close(self):
        for host in self.hosts:
            host.close()


class Host:
    def __init__(self, fleet, number, boot_id):
        self.name, self.address = f"node-{number:02}", f"127.0.0.{10 + number}"
        self.boot_id, self.boots = boot_id or str(uuid.uuid4()), 0
        self.shows_not_ready = True  # Or else its reboots are too short for that.
        self.reports_by_itself = True  # Or else its kubelet waits for `report`.
        self.power = threading.Event()  # While it is clear, a host that goes down stays down.
        self.power.set()
        self.is_up = self._is_closed = False
        self._fleet, self._folder = fleet, fleet.folder / self.name
        for name in ("root", "work"):
            (self._folder / name).mkdir(parents=True)
        (self._folder / "image").symlink_to(IMAGE)
        (self._folder / "repository").symlink_to(fleet.repository.folder)
        disk.prepare(self._folder / "disk", self.name, fleet.key)
        fleet.cluster.add_node(self.name, address=self.address)
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()
        self.wait_until_up()

    def wait_until_up(self):
        wait_until(lambda: self.is_up, f"{self.name} to boot")

    def sh(self, script):
        """Run it as root, and return its output."""
        command = ["ssh", "-F", self._fleet.ssh_config, f"root@{self.address}", "PATH=/usr/sbin:/usr/bin sh -e"]
        done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=60)
        assert not done.returncode, done.stdout + done.stderr + (self._folder / "console").read_text()
        return done.stdout.strip()

    def has(self, path):
        """Of the files that were written since it was made."""
        return (self._folder / "disk" / path).exists()

    def report(self):
        """As its kubelet."""
        self._fleet.cluster.set_boot_id(self.name, self.boot_id)
        self._fleet.cluster.set_ready(self.name, "True")
        self._fleet.cluster.kubelets.start(self.name)

    def reboot(self):
        boots = self.boots
        self._process.kill()
        wait_until(lambda: self.boots > boots and self.is_up, f"{self.name} to boot")

    def cut_power(self):
        self.power.clear()
        self._process.kill()
        wait_until(lambda: not self.is_up, f"{self.name} to go down")

    def close(self):
        self._is_closed = True
        self.power.set()
        while self._supervisor.is_alive():
            self._process.kill()
            self._supervisor.join(0.1)

    def _supervise(self):
        while self.power.wait() and not self._is_closed:
            self._boot()
            self.boots += 1
            if self.reports_by_itself:
                self.report()
            self.is_up = True
            self._process.wait()
            self._fleet.cluster.kubelets.kill(self.name)
            if self.shows_not_ready and not self._is_closed:
                self._fleet.cluster.set_ready(self.name, "Unknown")
            self.boot_id, self.is_up = str(uuid.uuid4()), False
            wait_until(self._is_silent, f"the processes of {self.name} to end")

    def _boot(self):
        (self._folder / "boot_id").write_text(f"{self.boot_id}\n")
        script = Path(__file__).parent / "boot.sh"
        with socket.create_server((self.address, self._fleet.port)) as ssh, open(self._folder / "console", "a") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", "unshare", *_NAMESPACES, "sh", script, str(ssh.fileno()), self.name],
                cwd=self._folder,
                env={"PATH": os.defpath + ":/usr/sbin:/sbin"},
                pass_fds=[ssh.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _is_silent(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.address, self._fleet.port)) != 0
