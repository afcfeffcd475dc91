"""Stands for another machine: modules are packed, copied and run as over SSH, but on this one."""

import os
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import local

DOCUMENTATION = local.DOCUMENTATION.replace("name: local", "name: elsewhere", 1)
BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Connection(local.Connection):
    transport = "elsewhere"

    def exec_command(self, cmd, in_data=None, sudoable=True):
        host = self._play_context.remote_addr
        files = Path(os.environ["TEST_FOLDER"])
        is_lost = host.startswith("lost") and "/etc/os-release" not in cmd  # It still answers the plan's check.
        if is_lost or (files / f"{host}.down").exists():
            raise AnsibleConnectionFailure(f"{host} does not answer")
        if BOOT_ID in cmd:  # Each host has its own, in a file that the test may write.
            boot_id = files / f"{host}.boot"
            return 0, boot_id.read_bytes() if boot_id.exists() else b"", b""
        with open(os.environ["TEST_COMMANDS"], "a") as file:
            print(host, cmd, file=file)
        return super().exec_command(cmd, in_data, sudoable)
