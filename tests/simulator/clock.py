"""Virtual time, and threads that take turns in it. The same seed always gives the same order of events."""

import collections
import functools
import heapq
import itertools
import math
import queue
import time
from concurrent.futures import Future
from types import SimpleNamespace

import greenlet

START = 1_800_000_000.0


class Killed(BaseException):
    """Unwinds a thread whose process has ended. Nothing that it does on the way reaches the cluster."""


class Process:
    """Threads that are killed, or suspended, together. A child shares its parent's fate."""

    def __init__(self, clock, parent=None, run=None):
        self.run = run or (parent and parent.run)
        self.is_dead = False
        self.threads = []
        self._clock, self._children, self._root = clock, [], parent._root if parent else self
        self._parked = None
        if parent:
            parent._children.append(self)

    def kill(self):
        self.is_dead = True
        for child in self._children:
            child.kill()
        for thread in self.threads:
            thread.wake()
        self._children, self.threads = [], []
        if self._root is self:
            self.resume()

    def suspend(self):
        self._parked = self._parked or []

    def resume(self):
        parked, self._parked = self._parked or [], None
        for thread in parked:
            thread.wake()

    def parks(self, thread):
        if self._root._parked is not None and not self.is_dead:
            self._root._parked.append(thread)
            return True
        return False


class Thread(greenlet.greenlet):
    def __init__(self, clock, process, work):
        super().__init__(parent=clock.hub)
        self.process = process
        self.joiners = []
        self._clock, self._work, self._wait = clock, work, 0
        process.threads.append(self)
        self.wake()

    def run(self):
        try:
            if not self.process.is_dead:
                self._work()
        except Killed:
            pass
        finally:
            for joiner in self.joiners:
                joiner.wake()

    def wake(self, delay=0):
        self._clock.after(delay, self._go_on, self._wait)

    def _go_on(self, wait):
        if wait == self._wait and not self.dead and not self.process.parks(self):
            self._wait += 1
            self.switch()


class Clock:
    def __init__(self):
        self.now = START
        self.hub = greenlet.getcurrent()
        self._due, self._order = [], itertools.count()

    @property
    def process(self):
        return getattr(greenlet.getcurrent(), "process", None)

    def after(self, delay, action, *arguments):
        heapq.heappush(self._due, (self.now + delay, next(self._order), action, arguments))

    def spawn(self, work, process=None):
        return Thread(self, process or self.process, work)

    def run_until(self, condition, seconds):
        """Return whether the condition came true in time."""
        until, due = self.now + seconds, self._due
        while not condition():
            if not due or due[0][0] > until:
                self.now = until
                return False
            self.now, _order, action, arguments = heapq.heappop(due)
            action(*arguments)
        return True

    def block(self, seconds=None):
        """Until the time is up, or something wakes the thread."""
        thread = greenlet.getcurrent()
        if not thread.process.is_dead:
            if seconds is not None and seconds != math.inf:
                thread.wake(seconds)
            self.hub.switch()
        if thread.process.is_dead:
            raise Killed

    def sleep(self, seconds):
        if greenlet.getcurrent() is self.hub:
            self.run_until(bool, seconds)
        else:
            self.block(max(seconds, 0.001))

    def wait_for(self, condition, waiters, seconds=None):
        """Whoever may have made the condition true wakes the `waiters`."""
        until = self.now + (math.inf if seconds is None else seconds)
        while not condition() and self.now < until:
            waiters.append(thread := greenlet.getcurrent())
            try:
                self.block(max(until - self.now, 0.001))
            finally:
                waiters.remove(thread)
        return condition()

    def join(self, threads, seconds=None):
        for thread in threads:
            self.wait_for(lambda thread=thread: thread.dead, thread.joiners, seconds)


class Queue:
    def __init__(self, clock):
        self._clock, self._items, self._waiters = clock, collections.deque(), []

    def put(self, item):
        self._items.append(item)
        for waiter in self._waiters:
            waiter.wake()

    def get(self, timeout=None):
        self._clock.wait_for(lambda: self._items, self._waiters, timeout)
        return self.get_nowait()

    def get_nowait(self):
        if not self._items:
            raise queue.Empty
        return self._items.popleft()


class Semaphore:
    def __init__(self, clock, count=1):
        self._clock, self._free, self._waiters = clock, count, []

    def __enter__(self):
        self._clock.wait_for(lambda: self._free, self._waiters)
        self._free -= 1

    def __exit__(self, *error):
        self._free += 1
        for waiter in self._waiters:
            waiter.wake()


class PlainThread:
    def __init__(self, clock, target, args=(), daemon=True):
        self._clock = clock
        self.ident = None
        self._work = lambda: target(*args)

    def start(self):
        self._thread = self._clock.spawn(self._work)
        self.ident = id(self._thread)

    def join(self, seconds=None):
        self._clock.join([self._thread], seconds)

    def is_alive(self):
        return self.ident is not None and not self._thread.dead


class Pool:
    def __init__(self, clock, size):
        self._clock = clock
        self._size, self._jobs = Semaphore(clock, size), {}

    def submit(self, work, *arguments):
        def run():
            with self._size:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work(*arguments))
                    except Exception as error:
                        future.set_exception(error)
                    except Killed as error:
                        future.set_exception(RuntimeError())
                        raise error

        future = Future()
        self._jobs[future] = self._clock.spawn(run)
        return future

    def shutdown(self, cancel_futures):
        for future in self._jobs if cancel_futures else ():
            future.cancel()
        self._clock.join(self._jobs.values())


def standard_library(clock):
    """What the product takes from `time`, `threading`, `queue` and `concurrent.futures`, by the name that it uses."""

    nanoseconds = itertools.count()
    return {
        "time": SimpleNamespace(
            time=lambda: clock.now,
            monotonic=lambda: clock.now - START + 1000,
            time_ns=lambda: next(nanoseconds),
            sleep=clock.sleep,
            gmtime=lambda: time.gmtime(clock.now),
            strftime=time.strftime,
        ),
        "threading": SimpleNamespace(
            Thread=functools.partial(PlainThread, clock),
            Lock=lambda: Semaphore(clock),
            Semaphore=functools.partial(Semaphore, clock),
        ),
        "queue": SimpleNamespace(SimpleQueue=lambda: Queue(clock), Empty=queue.Empty),
        "ThreadPoolExecutor": functools.partial(Pool, clock),
    }
