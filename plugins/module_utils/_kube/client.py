"""All calls to Kubernetes: verbs, paging, and retries until a deadline."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator, Mapping
from typing import Any, Callable

from .._progress import Progress
from .._service import Connected
from .errors import ApiError, LoginFailed, Unreachable
from .resources import EVENTS, LEASES, Ref
from .transport import READ_SECONDS, Transport

Json = dict[str, Any]

_PAGE_SIZE = 500
_UNGUARDED = (LEASES.plural, EVENTS.plural)  # One is how the guard works, and the other changes nothing.
_FEWEST_EDIT_TRIES = 5
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2
# The server ends each watch before the read would time out, so a silent connection shows as an error.
_WATCH_SECONDS = READ_SECONDS - 5


class Client(Connected):
    def __init__(self, options: Mapping[str, Any], progress: Progress) -> None:
        super().__init__()
        self._transport = Transport(options)
        self._progress = progress

    @property
    def address(self) -> str:
        credentials = self._transport.credentials
        return f"{credentials.server} (context {credentials.context})" if credentials.context else credentials.server

    def close(self) -> None:
        self._transport.close()

    @property
    def server_time(self) -> float:
        """By the server's clock, as of its last reply. Two controllers need not agree on the time."""
        return time.time() + self._transport.clock_offset

    def get(self, ref: Ref) -> Json | None:
        return self._unless_gone(lambda: self._transport.request(f"read {ref}", "GET", ref.url()))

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

    def create_or_edit(self, ref: Ref, change: Callable[[Json], Json]) -> None:
        """As `edit`. For an object that does not exist, `change` is given an empty one."""
        while not self.edit(ref, change):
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

    def delete(self, ref: Ref, uid: str) -> None:
        """Unless it has gone, or another object has taken its name."""
        body = {"preconditions": {"uid": uid}}
        try:
            self._unless_gone(functools.partial(self.write_once, f"delete {ref}", "DELETE", ref, body))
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

    def review(self, ref: Ref, body: Json) -> Json:
        """Ask a question that the server takes as a POST, and does not store."""
        return self._persist(lambda: self._transport.request(f"create {ref}", "POST", ref.url(), body))

    def write_once(self, action: str, method: str, ref: Ref, body: Json, manager: str = "") -> Json:
        """For a write that is not safe to repeat without a fresh look."""
        if ref.plural not in _UNGUARDED:
            self.before_write()
        reply = self._transport.request(action, method, ref.url(fieldManager=manager), body)
        self.has_written = True
        return reply

    def pages(self, ref: Ref, size: int = _PAGE_SIZE) -> Iterator[tuple[list[Json], str]]:
        """Yield the items of each page, with the version from which to watch."""
        token = ""
        while True:
            url = ref.url(limit=size, **{"continue": token})
            page = self._persist(functools.partial(self._transport.request, f"list {ref}", "GET", url))
            metadata = page.get("metadata", {})
            yield page.get("items") or [], metadata.get("resourceVersion", "")
            token = metadata.get("continue", "")
            if not token:
                return

    def items(self, ref: Ref) -> Iterator[Json]:
        for items, _version in self.pages(ref):
            yield from items

    def events(self, ref: Ref, version: str) -> Iterator[Json]:
        url = ref.url(watch=1, resourceVersion=version, allowWatchBookmarks=1, timeoutSeconds=_WATCH_SECONDS)
        return self._transport.stream(f"watch {ref}", url)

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

    def _persist(self, request: Callable[[], Json]) -> Json:
        started = time.monotonic()
        deadline = self.deadline()
        pause = _FIRST_PAUSE_SECONDS
        status = self._progress.status
        while True:
            try:
                reply = request()
            except (ApiError, Unreachable) as error:
                self.is_known_good |= isinstance(error, ApiError) and error.is_from_kubernetes
                if not (self._may_pass(error) and self.may_retry(started, deadline)):
                    raise
                self._progress.status = f"Waiting for the API server. {error}"
                time.sleep(min(max(pause, getattr(error, "retry_after", 0)), deadline.left))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self.is_known_good = True
                self._progress.status = status
                return reply
