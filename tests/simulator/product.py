"""Runs the product's own code in a simulated world, by replacing what it takes from outside."""

import concurrent.futures
import contextlib
import functools
import io
import itertools
import json
import pickle
import queue
import secrets
import subprocess
import sys
import threading
import time
from fnmatch import fnmatch
from types import SimpleNamespace
from unittest import mock

from ansible_collections.noderoll.core.plugins.action._roll_step import ActionModule
from ansible_collections.noderoll.core.plugins.module_utils._aws.client import Client as AwsClient
from ansible_collections.noderoll.core.plugins.module_utils._errors import NoderollError
from ansible_collections.noderoll.core.plugins.module_utils._kube.client import Client
from ansible_collections.noderoll.core.plugins.module_utils._kube.errors import ApiError, Unreachable
from ansible_collections.noderoll.core.plugins.module_utils._kube.resources import Ref
from ansible_collections.noderoll.core.plugins.module_utils._model.phases import Move
from ansible_collections.noderoll.core.plugins.module_utils._model.record import Record, load_record
from ansible_collections.noderoll.core.plugins.module_utils._model.tenure import Holder
from ansible_collections.noderoll.core.plugins.module_utils._operation import Context, failure
from ansible_collections.noderoll.core.plugins.module_utils._options import read_settings
from ansible_collections.noderoll.core.plugins.module_utils._plan.plan import Plan
from ansible_collections.noderoll.core.plugins.module_utils._settings.settings import parse_settings
from ansible_collections.noderoll.core.plugins.modules._roll_step import OPERATION
from ansible_collections.noderoll.core.plugins.plugin_utils._engine.job import Job
from ansible_collections.noderoll.core.plugins.plugin_utils._notes import Note
from ansible_collections.noderoll.core.plugins.plugin_utils._remediations.command import Completed
from ansible_collections.noderoll.core.plugins.plugin_utils._remediations.work import UserWork
from ansible_collections.noderoll.core.plugins.plugin_utils._role.driver import _FURTHER_BACK, _NEXT_IN_LINE
from tests.cloud import group
from tests.cloud.moto_server import REGION

from .clock import Process, Semaphore, standard_library
from .server import Refused

HOOKS = ("before_roll", "before_drain", "after_return", "on_node_failure", "after_roll", "health_tasks")
_REAL = {
    "time": time,
    "threading": threading,
    "queue": queue,
    "secrets": secrets,
    "ThreadPoolExecutor": concurrent.futures.ThreadPoolExecutor,
}


@functools.cache
def _users_of(name):
    ours = (module for path, module in sys.modules.items() if path.startswith("ansible_collections.noderoll."))
    users = [
        module for module in ours if name in vars(module) and _REAL.get(name, vars(module)[name]) is vars(module)[name]
    ]
    assert users, f"the product no longer has {name}"
    return [*users, sys.modules["tests.sandbox.waiting"], sys.modules["tests.cloud.group"]] if name == "time" else users


@contextlib.contextmanager
def running_in(world):
    clock = world.clock

    def run():
        return clock.process.run

    def holder(_awx_job):
        run().tokens.append(token := f"{world.random.getrandbits(64):016x}")
        return Holder(token, f"run {run().number}", run().machine, str(run().number))

    def has_left(holder):
        earlier = world.runs[int(holder.process)]
        return holder.machine == run().machine and (earlier is run() or earlier.status is not None)

    by_name = {
        **standard_library(clock),
        "secrets": SimpleNamespace(token_hex=lambda size: f"{world.random.getrandbits(8 * size):0{2 * size}x}"),
        "shared_transport": lambda _options: Transport(world, run()),
        "new_holder": holder,
        "has_left": has_left,
        "detach": lambda work: clock.spawn(functools.partial(_keep_quietly, work), Process(clock, run().process)),
        "ending_with_the_playbook": contextlib.nullcontext,
        "run_command": lambda command, environment, _timeout: Completed(run().execute(command, environment), "", ""),
        "resolve_work": lambda given, _folders, _task: _work(given),
        "vet_variables": lambda *_arguments, **_named: [],
        "_names_read_elsewhere": lambda *_arguments, **_named: (),
        "secrets_within_reach": lambda *_arguments: (),
        "find_secrets": lambda _values: (),
        # These only make it cheap. A timer that fires late is no fault.
        "read_settings": lambda given: _remembered(read_settings, json.dumps(given)),
        "parse_settings": lambda given: _remembered(parse_settings, json.dumps(given)),
        "load_record": _load_record,
        "holding": lambda name: run().latches.setdefault(name, Semaphore(clock)),
        "watch_playbook": lambda: lambda: True,  # Here a helper ends with its run.
        "_SLOW_HASH_ROUNDS": 1,
        "_TICK_SECONDS": world.tick_seconds,
        "_NEXT_IN_LINE": _NEXT_IN_LINE._replace(pulse=world.tick_seconds / 2),
        "_FURTHER_BACK": _FURTHER_BACK._replace(pulse=world.tick_seconds / 2),
    }
    replacements = [(module, name, value) for name, value in by_name.items() for module in _users_of(name)]
    replacements += [
        (Note, "__init__", lambda note, *key: setattr(note, "path", key)),
        (Note, "write", lambda note, value: run().notes.__setitem__(note.path, _dump(value))),
        (Note, "read", lambda note: pickle.loads(run().notes.get(note.path, b"N."))),
        (Note, "pop", lambda note: pickle.loads(run().notes.pop(note.path, b"N."))),
        (Ref, "url", _url),
        (group, "_node_numbers", itertools.count(1)),
        (AwsClient, "region", REGION),
        (AwsClient, "_service", lambda _client, name: world.aws.service(name)),
    ]
    originals = [(owner, name, vars(owner)[name]) for owner, name, _value in replacements]
    for owner, name, value in replacements:
        setattr(owner, name, value)
    try:
        with mock.patch("os.environ", {}), mock.patch("sys.argv", ["-i"]):
            yield
    finally:
        for owner, name, value in originals:
            setattr(owner, name, value)
        _frozen.clear()


_load_record = functools.lru_cache(load_record)
_url = functools.lru_cache(4096)(Ref.url)
_frozen = {}  # By ID. These parts of a run never change, and are most of what each save would copy.


def _freeze(value):
    _frozen[id(value)] = value
    return _thaw, (id(value),)


def _thaw(key):
    return _frozen[key]


def _dump(value):
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.dispatch_table = dict.fromkeys((Job, Plan, Record, Move), _freeze)
    pickler.dump(value)
    return file.getvalue()


@functools.lru_cache
def _remembered(parse, text):
    return parse(json.loads(text))


def _keep_quietly(work):
    with contextlib.suppress(NoderollError):
        work()


def _work(given):
    names = [name for name in str(given.get("remediation", "")).split(",") if name not in ("", "replace")]
    return UserWork(
        items=[{"tasks": name, "name": name} for name in names],
        hooks={hook: given[hook] for hook in HOOKS if hook in given},
    )


class Transport:
    """A request takes time to get there and back, and the world may interfere on the way."""

    clock_offset = 0
    credentials = SimpleNamespace(server="the simulator", context="")

    def __init__(self, world, run):
        self._world, self._run = world, run

    def request(self, action, method, url, body=None, form=""):
        world, run = self._world, self._run
        is_write = method != "GET" and "accessreviews" not in url
        if not is_write:
            world.before_read(url)
        self._require_server(action)
        if is_write:
            world.before_write(run, method, url, body)
        if world.clock.process.is_dead:
            world.clock.block()
        try:
            reply = world.cluster.server.handle(method, url, body, run)
        except Refused as refusal:
            world.clock.sleep(world.latency)
            raise ApiError(action, refusal.code, refusal.body.encode()) from None
        is_lost = is_write and world.after_write(run, method, url, body)
        world.clock.sleep(world.latency)
        if is_lost:
            raise Unreachable(f"Cannot {action}: the reply was lost.")
        return reply

    def stream(self, action, url):
        self._require_server(action)
        with contextlib.closing(self._world.cluster.server.watch(url)) as events:
            for event in events:
                self._require_server(action)
                yield event

    def _require_server(self, action):
        if self._world.clock.now < self._world.cluster.down_until:
            self._world.clock.sleep(1)
            raise Unreachable(f"Cannot {action}: the cluster is unreachable.")


class _Progress:
    def __init__(self, say):
        self.say, self._status = say, ""

    @property
    def status(self):
        return self._status

    @status.setter
    def status(self, text):
        if text and text != self._status:
            self.say(text)
        self._status = text


class _Templar:
    def copy_with_new_env(self, available_variables):
        return self

    def template(self, value):
        return value


class Step(ActionModule):
    """The role's action plugin, without Ansible under it."""

    def __init__(self, run, task):
        self._run, self._task, self._templar = run, task, _Templar()

    def say(self, text):
        self._run.say(text)

    def _whole_environment(self):
        return {}

    def run_here(self, arguments):
        progress = _Progress(self.say)
        try:
            return OPERATION.run(arguments, Context(Client({}, progress), progress, False))
        except NoderollError as error:
            return failure(error)

    def run_there(self, arguments, task_vars):
        return json.loads(json.dumps(self.run_here(json.loads(json.dumps(arguments)))))

    def _match_pattern(self, task_vars, pattern, groups):
        return matching(pattern, (groups or task_vars["groups"])["all"])

    def _run_on_host(self, command):
        return subprocess.check_output(["sh", "-c", command], cwd=self._run.world.folder, text=True)


def matching(pattern, hosts):
    parts = pattern.replace("all", "*").replace(":", ",").split(",")
    wanted = [part for part in parts if not part.startswith("!")] or ["*"]
    return [host for host in hosts if any(fnmatch(host, part) for part in wanted) and f"!{host}" not in parts]
