"""The environment in which Ansible runs against the sandbox."""

import os
import sys
from pathlib import Path

from tests.conda import ROOT

from .binaries import BIN


def isolated_environment(home, kubeconfig):
    """Inherit nothing that could lead to a real cluster: no home, no KUBECONFIG, no K8S_AUTH_*, no AWS_*, no proxy."""
    no_hosts = home / "no-hosts.ini"
    no_hosts.touch()
    return {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(BIN), os.environ["PATH"]]),
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
        "AWS_EC2_METADATA_DISABLED": "true",
        "KUBECONFIG": str(kubeconfig),
        "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"),
        "ANSIBLE_INVENTORY": str(no_hosts),
        "ANSIBLE_ASYNC_DIR": str(home / "async"),
        "ANSIBLE_REMOTE_TMP": str(home / "remote-tmp"),
    }
