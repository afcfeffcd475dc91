"""All calls to Kubernetes: verbs, paging, and retries until a deadline."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, Callable, TypeVar

from .._progress import Progress
from .._service import Connected, Deadline, IsWanted, Withheld, always
from .errors import ApiError, LoginFailed, Unreachable
from .parallel import MOST_IN_FLIGHT
from .resources import EVENTS, LEASES, Ref
from .transport import READ_SECONDS, shared_transport

Json = dict[str, Any]
T = TypeVar("T")

_PAGE_SIZE = 500
_ROWS_IN_A_PAGE = 5000
_UNGUARDED = (LEASES.plural, EVENTS.plural)  # One is how the guard works, and the other changes nothing.
_FEWEST_EDIT_TRIES = 5
_WAITING = "Waiting for the API server."
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2
_OUTAGE_SECONDS = 1  # A request that fails for less than that leaves other answers as good as they were.
_MOST_LOOKS = 3
# The server ends each watch before the read would time out, so a silent connection shows as an error.
_WATCH_SECONDS = READ_SECONDS - 5


class Client(Connected):
    def __init__(self, options: Mapping[str, Any], progress: Progress) -> None:
        super().__init__()
        self._transport = shared_transport(options)
        self._progress = progress
        self._in_flight = threading.Semaphore(MOST_IN_FLIGHT)
        self._quiet = Deadline(0)
        self.outages = 0  # It rises for as long as one lasts.

    @property
    def address(self) -> str:
        credentials = self._transport.credentials
        return f"{credentials.server} (context {credentials.context})" if credentials.context else credentials.server

    def close(self) -> None:
        """Its connections stay open for the task's next request, and end with the task's process."""

    @property
    def server_time(self) -> float:
        """By the server's clock, as of its last reply. Two controllers need not agree on the time."""
        return time.time() + self._transport.clock_offset

    def get(self, ref: Ref) -> Json | None:
        form = "PartialObjectMetadata" if ref.is_metadata_only else ""
        return self._unless_gone(lambda: self._read(f"read {ref}", "GET", ref, ref.url(), form=form))

    def edit(self, ref: Ref, change: Callable[[Json], Json], manager: str = "", seen: Json | None = None) -> bool:
        """Apply the merge patch that `change` makes of an object, and return whether the object exists.

        The patch holds only if the object is still as `change` saw it, or else `change` is asked again. So
        nobody's edit is lost, and a lost reply is harmless. The server records `manager` as the writer.
        A copy that the caller has just `seen` saves the first read.
        """
        tries = 0
        deadline = self.deadline()
        while item := seen or self.get(ref):
            patch = change(item)
            tries += 1
            seen = None
            metadata = {**patch.get("metadata", {}), "resourceVersion": item["metadata"]["resourceVersion"]}
            send = functools.partial(
                self.write_once, f"change {ref}", "PATCH", ref, {**patch, "metadata": metadata}, manager
            )
            try:
                if not patch or self._unless_gone(send):
                    return True
            except ApiError as error:
                if error.status != 409 or (tries >= _FEWEST_EDIT_TRIES and deadline.has_passed):
                    raise
        return False

    def create_or_edit(self, ref: Ref, change: Callable[[Json], Json], seen: Json | None = None) -> None:
        """As `edit`. For an object that does not exist, `change` is given an empty one."""
        while not self.edit(ref, change, seen=seen):
            seen = None
            if not (body := change({})):
                return
            body = {**body, "metadata": {**body.get("metadata", {}), "name": ref.name}}
            try:
                self._persist(
                    functools.partial(self.write_once, f"create {ref}", "POST", ref.named("", ref.namespace), body)
                )
            except ApiError as error:
                if error.status != 409:
                    raise
            else:
                return

    def delete(self, ref: Ref, uid: str, is_wanted: IsWanted = always) -> None:
        """Unless it has gone, or another object has taken its name."""
        body = {"preconditions": {"uid": uid}}
        try:
            self._unless_gone(lambda: self.write_once(f"delete {ref}", "DELETE", ref, body, is_wanted=is_wanted))
        except ApiError as error:
            if error.status != 409:
                raise

    def discover(self, api: str) -> list[Json]:
        """The resources of one API group and version, if the server has it."""
        try:
            reply = self._transport.request(f"read {api}", "GET", f"/{api}")
        except (ApiError, Unreachable) as error:
            # For a group that it lacks, the server's 404 is not a Status, and would be taken for an outage.
            if getattr(error, "status", 0) == 404:
                return []
            reply = self.get(Ref(api, "")) or {}
        return list(reply.get("resources", ()))

    def text(self, path: str) -> str:
        """Of a page that is no object, such as /metrics."""
        return self._persist(lambda: self._transport.text(f"read {path}", path))

    def relay(self, action: str, method: str, url: str, body: Any, seconds: float) -> Any:
        """One request that the server passes on to a Service. Return the response."""
        return self._transport.relay(action, method, url, body, seconds)

    def review(self, ref: Ref, body: Json) -> Json:
        """Ask a question that the server takes as a POST, and does not store."""
        return self._persist(lambda: self._read(f"create {ref}", "POST", ref, ref.url(), body))

    def between_outages(self, look: Callable[[], T], most_seconds: float = math.inf) -> T:
        """Look again if an outage came in between, or the look took too long, since what it read first is old."""
        for _ in range(_MOST_LOOKS - 1):
            outages = self.outages
            deadline = Deadline(most_seconds)
            seen = look()
            if self.outages == outages and not deadline.has_passed:
                return seen
        return look()

    def write_once(
        self, action: str, method: str, ref: Ref, body: Json, manager: str = "", is_wanted: IsWanted = always
    ) -> Json:
        """For a write that is not safe to repeat without a fresh look."""
        with self._turn(ref):
            if ref.plural not in _UNGUARDED:
                self.before_write()
            if not is_wanted():
                raise Withheld
            reply = self._transport.request(action, method, ref.url(fieldManager=manager), body)
        self.has_written = True
        return reply

    def pages(self, ref: Ref, size: int = _PAGE_SIZE) -> Iterator[tuple[list[Json], str]]:
        """Yield the items of each page, with the version from which to watch."""
        for page in self._pages(ref, "PartialObjectMetadataList" if ref.is_metadata_only else "", limit=size):
            yield _items_and_version(page)

    def only_page(self, ref: Ref, size: int) -> tuple[list[Json], str] | None:
        """None if there are more objects than that."""
        page = next(self._pages(ref, "", limit=size))
        return None if page.get("metadata", {}).get("continue") else _items_and_version(page)

    def table(self, ref: Ref) -> tuple[list[dict[str, str]], str]:
        """What `kubectl get --output wide` would print of each object, and the version from which to watch."""
        rows = []
        for page in self._pages(ref, "Table", limit=_ROWS_IN_A_PAGE, includeObject="None"):
            headings = [column["name"] for column in page.get("columnDefinitions") or ()]
            rows += [dict(zip(headings, row["cells"])) for row in page.get("rows") or ()]
        return rows, _items_and_version(page)[1]

    def _pages(self, ref: Ref, form: str, **query: str | int) -> Iterator[Json]:
        while True:
            page = self._persist(functools.partial(self._read, f"list {ref}", "GET", ref, ref.url(**query), form=form))
            yield page
            query["continue"] = page.get("metadata", {}).get("continue", "")
            if not query["continue"]:
                return

    def items(self, ref: Ref) -> Iterator[Json]:
        for items, _version in self.pages(ref):
            yield from items

    def events(self, ref: Ref, version: str) -> Iterator[Json]:
        url = ref.url(watch=1, resourceVersion=version, allowWatchBookmarks=1, timeoutSeconds=_WATCH_SECONDS)
        return self._transport.stream(f"watch {ref}", url)

    def _read(self, action: str, method: str, ref: Ref, url: str, body: Json | None = None, form: str = "") -> Json:
        with self._turn(ref):
            return self._transport.request(action, method, url, body, form)

    @contextlib.contextmanager
    def _turn(self, ref: Ref) -> Iterator[None]:
        """Wait for room, and for as long as the server has asked. Only the lock cannot wait."""
        # A write looks at the lock during its own turn, and Events have their own few threads.
        with contextlib.nullcontext() if ref.plural in _UNGUARDED else self._in_flight:
            if self._quiet.left and ref.plural != LEASES.plural:
                time.sleep(min(self._quiet.left, self.deadline().left))
            try:
                yield
            except ApiError as error:
                if error.is_throttling and error.retry_after > self._quiet.left:
                    self._quiet = Deadline(error.retry_after)
                raise

    def _unless_gone(self, request: Callable[[], Json]) -> Json | None:
        try:
            return self._persist(request)
        except ApiError as error:
            if error.is_gone:
                return None
            raise

    def _may_pass(self, error: ApiError | Unreachable) -> bool:
        if isinstance(error, LoginFailed):
            return self.is_known_good
        return isinstance(error, Unreachable) or error.is_transient

    def _persist(self, request: Callable[[], T]) -> T:
        started = time.monotonic()
        deadline = self.deadline()
        pause = _FIRST_PAUSE_SECONDS
        status = None  # What to show again, once an outage is over.
        while True:
            try:
                reply = request()
            except (ApiError, Unreachable) as error:
                self.is_known_good |= isinstance(error, ApiError) and error.is_from_kubernetes
                if not (self._may_pass(error) and self.may_retry(started, deadline)):
                    raise
                is_throttled = isinstance(error, ApiError) and error.is_throttling  # Watches go on meanwhile.
                if not is_throttled and time.monotonic() + pause > started + _OUTAGE_SECONDS:
                    self.outages += 1
                if not self._progress.status.startswith(_WAITING):
                    status = self._progress.status
                self._progress.status = f"{_WAITING} {error}"
                time.sleep(min(max(pause, getattr(error, "retry_after", 0)), deadline.left))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self.is_known_good = True
                if status is not None:
                    self._progress.status = status
                return reply


def _items_and_version(page: Json) -> tuple[list[Json], str]:
    return page.get("items") or [], page.get("metadata", {}).get("resourceVersion", "")
