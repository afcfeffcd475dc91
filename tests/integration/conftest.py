import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cloud.front import Aws
from tests.cloud.moto_server import running_moto
from tests.conda import ROOT
from tests.hosts.fleet import Fleet
from tests.hosts.image import IMAGE, why_unavailable
from tests.monitoring import programs
from tests.monitoring.servers import Listener
from tests.sandbox.cluster import running_cluster
from tests.simulator.stand_in import SimulatedAnsible, SimulatedProxy, simulating

from .proxy import Proxy
from .runner import Ansible


@pytest.fixture(scope="session")
def sandbox():
    with running_cluster(pod_delay=0.2, renew_seconds=0.4, threads=1) as cluster:
        yield cluster


@pytest.fixture
def world(request, tmp_path):
    """The simulator, for a test that is marked `simulated`. To hold it to the real thing, set NODEROLL_TEST_REAL."""
    if not request.node.get_closest_marker("simulated") or os.environ.get("NODEROLL_TEST_REAL"):
        yield None
        return
    with simulating(tmp_path) as made:
        yield made


@pytest.fixture
def cluster(request, world):
    """No test passes in which an operator's stand-in would have lost data."""
    cluster = world.cluster if world else request.getfixturevalue("sandbox")
    if not world:
        cluster.reset()
    yield cluster
    assert [foul for each in cluster.stand_ins for foul in each.fouls] == []


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """The Python under test, by a path with no space, which Ansible cannot run modules with.

    NODEROLL_TEST_VENV names another virtual environment, to try other versions of ansible-core and kubernetes.
    """
    link = tmp_path_factory.mktemp("python") / "venv"
    link.symlink_to(os.path.abspath(os.environ.get("NODEROLL_TEST_VENV", sys.prefix)))
    return link / "bin" / "python3"


@pytest.fixture(scope="session")
def warm_start(tmp_path_factory):
    """Variables that make Ansible start sooner. The other versions of it run as they are."""
    if "NODEROLL_TEST_VENV" in os.environ:
        return {}
    folder = Path(__file__).parent / "warm_start"
    own = tmp_path_factory.getbasetemp()
    cache = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "warm-start"  # Workers share one.
    cache.mkdir(exist_ok=True)
    return {"PYTHONPATH": str(folder), "TEST_WARM_START_CACHE": str(cache)}


@pytest.fixture
def ansible(tmp_path, world, cluster, python, warm_start):
    runner = SimulatedAnsible(world) if world else Ansible(tmp_path, cluster.plane.kubeconfig(), python)
    runner.environment.update(warm_start)
    yield runner
    for run in runner.runs:
        run.kill()


@pytest.fixture
def fleet(ansible, cluster):
    if why := why_unavailable():
        pytest.skip(why)
    assert IMAGE.is_dir(), "The hosts' image is not there. Run: python -m tests.hosts.image"
    # A short path, for the sockets of ssh.
    with (
        tempfile.TemporaryDirectory(prefix="hosts-") as folder,
        contextlib.closing(Fleet(cluster, Path(folder))) as made,
    ):
        ansible.environment.update(made.environment)
        yield made


@pytest.fixture(scope="session")
def moto():
    with running_moto() as server:
        yield server


@pytest.fixture
def aws(request, world, cluster, ansible):
    """No test passes in which a node was terminated with pods, or AWS picked a victim."""
    with contextlib.ExitStack() as stack:
        if world:
            front = world.aws
        else:
            front = stack.enter_context(contextlib.closing(Aws(request.getfixturevalue("moto"), cluster)))
            ansible.environment.update(front.environment)
        yield front
        assert front.fouls() == []


@pytest.fixture
def proxy(world, cluster):
    if world:
        yield SimulatedProxy(world)
        return
    with contextlib.closing(Proxy(cluster.plane)) as server:
        yield server


@pytest.fixture
def serve(tmp_path):
    """Starts one of the programs in tests/monitoring, with these attributes."""
    if why := programs.why_unavailable():
        pytest.skip(why)
    assert programs.BIN.is_dir(), "The monitoring programs are not there. Run: make .tools/monitoring.ready"
    with contextlib.ExitStack() as stack:

        def start(kind, guarded=False, host="127.0.0.1", **attributes):
            program = stack.enter_context(contextlib.closing(kind(tmp_path, guarded, host)))
            vars(program).update(attributes)
            return program.start()

        yield start


@pytest.fixture
def listener():
    with contextlib.closing(Listener()) as server:
        yield server


@pytest.fixture(params=[False, True], ids=["in-process", "real-module"])
def real_module(request):
    return request.param


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree as it stands, committed or not."""
    copy = tmp_path / "source"
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "test"]):
        subprocess.run(["git", *command], cwd=copy, check=True, capture_output=True)
    return copy
