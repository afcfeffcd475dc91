"""Stands for another machine: modules are packed, copied and run as over SSH, but on this one."""

import os

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import local

DOCUMENTATION = local.DOCUMENTATION.replace("name: local", "name: elsewhere", 1)


class Connection(local.Connection):
    transport = "elsewhere"

    def exec_command(self, cmd, in_data=None, sudoable=True):
        host = self._play_context.remote_addr
        if host.startswith("lost"):
            raise AnsibleConnectionFailure(f"{host} does not answer")
        with open(os.environ["TEST_COMMANDS"], "a") as file:
            print(host, cmd, file=file)
        return super().exec_command(cmd, in_data, sudoable)
