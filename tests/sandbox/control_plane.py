"""Real etcd, API server, controller manager and scheduler, on loopback."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys

import urllib3

from .api import Api, ApiError
from .binaries import BIN, KUBERNETES, programs_of
from .pki import Authority
from .waiting import wait_until

# The product runs as `operator`, or as `limited` under a test's RBAC rules. The tests of identity use
# `ann` and `bob`, and need the last stage of a request, which alone tells whom it impersonated.
USERS = {**dict.fromkeys(("sandbox", "operator", "ann", "bob"), "system:masters"), "limited": "limited"}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted"],
    "rules": [
        {"level": "Metadata", "users": ["operator", "limited"], "omitStages": ["ResponseComplete"]},
        {"level": "Metadata", "users": ["ann", "bob"]},
        {"level": "None"},
    ],
}
ISSUER = "https://sandbox.invalid"
_ENVIRONMENT = {"GOGC": "300"}  # Memory for CPU, which it shares with what is tested.
if os.uname().machine == "aarch64":
    _ENVIRONMENT["ETCD_UNSUPPORTED_ARCH"] = "arm64"

# PR_SET_PDEATHSIG: the kernel ends the program when its parent dies, even by kill -9.
DIE_WITH_PARENT = "import ctypes, os, sys; ctypes.CDLL(None).prctl(1, 9); os.execv(sys.argv[1], sys.argv[1:])"

_reservations = []


def free_port():
    """It stays bound, though not listening, so that no other test picks it while its server starts or restarts."""
    reservation = socket.socket()
    reservation.bind(("127.0.0.1", 0))
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Servers set this too, and so may share it.
    _reservations.append(reservation)
    return reservation.getsockname()[1]


class ControlPlane:
    def __init__(self, folder, version=KUBERNETES, api_options=(), threads=None):
        """`threads` is how many each program runs at once. With one, a small cluster costs less CPU."""
        if not programs_of(version).is_dir():
            raise RuntimeError(f"The control plane is not installed. Run: make .tools/kubernetes-{version}.ready")
        self.version, self.api_options = version, api_options  # Of what is started from now on.
        self.folder = folder
        self._environment = {**_ENVIRONMENT, "GOMAXPROCS": str(threads or "")}
        self.processes = {}
        self.authority = Authority(folder)
        self.certificate, self.key = self.authority.issue("apiserver")
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.api = Api(self.url, self.authority.certificate, self.tokens["sandbox"])
        self.audit_log = folder / "audit.log"
        self._etcd = f"http://127.0.0.1:{free_port()}"

    def start(self):
        rows = (f"{self.tokens[user]},{user},{user},{group}\n" for user, group in USERS.items())
        (self.folder / "tokens.csv").write_text("".join(rows))
        (self.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )
        self.start_api_server()
        self.restart_controllers()
        wait_until(lambda: self.api.list("serviceaccounts", "default"), "the controller manager")

    def restart_controllers(self):
        """After an outage they would back off for up to a minute."""
        for name in self.processes.keys() & {"kube-scheduler", "kube-controller-manager"}:
            self.kill(name)
        shared = [
            f"--kubeconfig={self.kubeconfig('sandbox')}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]
        self._spawn("kube-scheduler", *shared)
        # With this grace period, a dead kubelet's Node says Ready until a test says otherwise.
        self._spawn(
            "kube-controller-manager", *shared, "--node-monitor-grace-period=24h", "--pvclaimbinder-sync-period=1s"
        )

    def start_api_server(self):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--client-ca-file={self.authority.certificate}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={ISSUER}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--disable-admission-plugins=ServiceAccount",
            "--audit-policy-file=audit.json",
            f"--audit-log-path={self.audit_log}",
            *self.api_options,
        )
        wait_until(self._is_ready, "the API server")

    @contextlib.contextmanager
    def controllers_paused(self):
        """Hold the cluster in a state that the controller manager would end at once."""
        process = self.processes["kube-controller-manager"]
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def stop(self):
        for name in list(self.processes):
            self.kill(name)

    def config(self, user, cluster=None):
        """A kubeconfig, as a mapping, whose user and cluster entries are as given."""
        cluster = cluster or {"server": self.url, "certificate-authority": str(self.authority.certificate)}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "user"}}],
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "user", "user": user}],
        }

    def kubeconfig(self, user="operator"):
        file = self.folder / f"{user}.kubeconfig"
        if not file.exists():
            file.write_text(json.dumps(self.config({"token": self.tokens[user]})))
        return file

    def _is_ready(self):
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{(self.folder / f'{name}.log').read_text()[-2000:]}")
        try:
            return self.api.open("GET", "readyz").data == b"ok"
        except (ApiError, urllib3.exceptions.HTTPError):
            return False

    def _spawn(self, name, *arguments):
        program = (BIN if name == "etcd" else programs_of(self.version)) / name
        with open(self.folder / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-c", DIE_WITH_PARENT, program, *arguments],
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
