"""A clock, a cluster, a cloud and the runs that work on them. Subclasses add remediations and faults."""

import contextlib
import functools
import random

from tests.integration.scenes import kind_of_write

from . import product
from .clock import START, Clock
from .cloud import Aws
from .cluster import Cluster
from .playbook import OK, Run
from .server import parse_url


class World:
    latency = 0.02
    tick_seconds = 2  # Of loops that look at the clock.
    folder = None

    def __init__(self, seed=0, **cluster):
        self.random, self.clock = random.Random(seed), Clock()
        self.cluster = Cluster(self.clock, **cluster)
        self.runs, self._history = [], []

    @functools.cached_property
    def aws(self):
        return Aws(self.clock, self.cluster, self.tick_seconds / 2)

    @contextlib.contextmanager
    def running(self):
        with product.running_in(self):
            try:
                yield self
            finally:
                for run in self.runs:
                    run.process.kill()
                self.clock.sleep(0)

    def launch(self, command):
        return Run(self, command)

    def note(self, event):
        """A text, or a write of the product's, which is put into words only if it is read."""
        self._history.append((self.clock.now, event))

    def history(self, most=None):
        events = [(at, event if isinstance(event, str) else _describe(*event)) for at, event in self._history]
        lines = [f"{at - START:8.2f}  {text}".replace("\n", "\n" + " " * 12) for at, text in events if text]
        return "\n".join(lines[-most:] if most else lines)

    def before_read(self, url):
        pass

    def before_write(self, run, method, url, body):
        pass

    def after_write(self, run, method, url, body):
        """Return whether the reply is lost."""
        self.cluster.sent.append((method, url, body))
        self.note((run, method, url, body))
        return False

    def on_failed_step(self, run, step, result):
        pass

    def remediate(self, run, tasks, host, node):
        return OK

    def call_hook(self, run, tasks, host, about):
        return OK

    def execute(self, run, command, environment):
        return 0


def _describe(run, method, url, body):
    kind = kind_of_write(method, url.partition("?")[0], body)
    return "" if kind in ("event", "renew lease") else f"run {run.number} writes {kind} ({parse_url(url).name})"
