"""Reads what matters of a large collection, without listing its objects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from typing import Callable

from .client import Client, Json
from .parallel import for_each
from .resources import Ref, by_name
from .watch import Inbox, Mirror, T

_SMALL = 50  # A collection of no more is read whole, in one round trip.
_MOST_LISTS = 40  # Beyond this, one list of all is cheaper.

Row = Mapping[str, str]  # By the headings of `kubectl get --output wide`.


class Digest(Mirror[T]):
    """A Mirror that begins with only some of the objects, and then hears of every change.

    The server prints a line for each object, as it does for kubectl. `select` turns a line into the field selector by
    which to read that object, or leaves it out with an empty one. Where `lines_tell_all` says no, all are read.
    """

    def __init__(
        self,
        client: Client,
        inbox: Inbox,
        ref: Ref,
        parse: Callable[[Json], T | None],
        select: Callable[[Row], str],
        lines_tell_all: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__(client, inbox, ref, parse)
        self._select = select
        self._lines_tell_all = lines_tell_all
        self._left_out: set[str] = set()

    def include(self, names: Set[str]) -> None:
        """Read these too, if they were left out."""
        if wanted := names & self._left_out:
            select = self._select
            self._select = lambda row: by_name(row["Name"]) if row["Name"] in wanted else select(row)
            self.refresh()

    def _pages(self) -> Iterator[tuple[list[Json], str]]:
        self._left_out = set()
        if whole := self._client.only_page(self._ref, _SMALL):
            yield whole
            return
        rows, version = self._client.table(self._ref) if self._lines_tell_all() else ([], "")
        chosen = [(row["Name"], self._select(row)) for row in rows]
        selectors = {selector for _name, selector in chosen if selector}
        if not rows or len(selectors) > _MOST_LISTS:
            yield from super()._pages()
            return
        self._left_out = {name for name, selector in chosen if not selector}
        for items in for_each(
            lambda fields: list(self._client.items(self._ref.where(self._ref.namespace, fields=fields))),
            sorted(selectors),
        ):
            yield items, version
        yield [], version
