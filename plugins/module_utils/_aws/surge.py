"""The writes to one group. Each records its intent, acts, and then waits until AWS's reads show it."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import replace
from typing import Callable

from .._errors import NoderollError, counted, listing, one_line
from .._model.groups import HOW_TO_GROW, Terms, count_extras, describe_resizing_by_others, raise_refusal
from .._service import IsWanted, Withheld, always
from . import rules
from .api import GroupApi
from .client import AwsError, Client, pauses
from .objects import Sizes
from .state import STATE_TAG, State, member_keys, member_tags, original_instances, read_state

# How long reads get to show a termination whose call failed, before it is taken not to have happened.
_DOUBT_SECONDS = 3
_MOST_FAILED_LAUNCHES = 3  # AWS may try another zone or instance type after the first.


class Surge:
    def __init__(self, client: Client, name: str, terms: Terms) -> None:
        self.terms = terms
        self._client = client
        self._name = name
        self._api = GroupApi(client, name)
        self._earlier_launches: set[str] | None = None
        self.look()

    def look(self) -> None:
        self.group = self._api.read(finds_outdated=self.terms.resizes)
        stored = read_state(self.group)
        self.is_open = bool(stored)
        self.state = stored or State.beginning(self.group, self.terms.owner)

    @property
    def extras(self) -> int:
        return count_extras(len(self.group.live), self.group.sizes.desired, self.state.original.desired)

    @property
    def new_instances(self) -> list[str]:
        originals = set(original_instances(self.group))
        return [each.id for each in self.group.live if each.id not in originals]

    @property
    def processes_to_suspend(self) -> set[str]:
        wanted = set(rules.HEALTH if self.terms.protects else ())
        if self.terms.resizes:
            wanted.add(rules.REBALANCE)
        return wanted - self.group.suspended

    def refusal(self) -> str:
        return rules.refusal(self.group, self.state if self.is_open else None, self.terms, self._api.is_refreshing())

    def require_rollable(self) -> None:
        raise_refusal(self._name, self.refusal())

    def sizes_for(self, size: int) -> Sizes:
        """A MinSize that high keeps scaling policies and the cluster autoscaler from undoing the surge."""
        now = self.group.sizes
        most = self.state.original.max
        if size <= now.desired:
            return now
        if size > most and not self.terms.exceeds_max_size:
            raise NoderollError(
                f"Group {self._name} would need {size} instances, and its MaxSize is {most}. {HOW_TO_GROW}."
            )
        return Sizes(size, size, max(size, now.max))

    def open(self) -> None:
        self.require_rollable()
        if not self.is_open:
            self._api.untag(member_keys(self.group))  # Of an opening that was cut off.
            self._api.tag(member_tags([each.id for each in self.group.live]))
        self._suspend(self.processes_to_suspend)
        self._resume({rules.LAUNCH})  # After a cancellation that was cut off.

    def grow(self, size: int) -> None:
        if (sizes := self.sizes_for(size)) != self.group.sizes:
            self.launch_failure()  # So that it knows which launches are from before.
            self._resize(sizes)

    def retire(self, instance_id: str, is_wanted: IsWanted = always) -> None:
        """The call has no idempotency token. So it is sent once, and again only if reads show that it did nothing."""
        deadline = self._client.deadline()
        while self.group.holds(instance_id):
            now = self.group.sizes
            is_live = any(each.id == instance_id for each in self.group.live)
            if shrinks := is_live and now.desired > self.state.original.desired:
                # At that MinSize, AWS itself refuses to shrink the group twice.
                after = Sizes(now.desired - 1, now.desired - 1, now.max)
                self._store(replace(self.state, next=after))
                self._api.resize(after)
            try:
                self._api.terminate_once(instance_id, shrinks, is_wanted)
            except Withheld:
                if shrinks:
                    self._await_sizes(after)  # Or they would pass for someone else's.
                    self._resize(now)
                raise
            except AwsError as error:
                self._client.progress.status = f"Waiting for AWS. {error}"
                if self._comes_true(lambda: not self.group.holds(instance_id), _DOUBT_SECONDS):
                    self._client.has_written = True
                elif not error.may_pass or deadline.has_passed:
                    raise
            else:
                self.wait(lambda: not self.group.holds(instance_id), f"{instance_id} to be terminating")
        if self.is_open:
            self._store(self.state)

    def cancel_unfilled(self) -> None:
        """With Launch running, an instance could arrive between our look and our write, and AWS would pick a victim."""

        def size() -> int:
            return max(self.state.original.desired, len(self.group.live))

        if self.group.sizes.desired > size():
            self._suspend({rules.LAUNCH} - self.group.suspended)
            self.wait(self._launches_have_settled, "the launches that are under way")
            if self.group.sizes.desired > size():
                self._resize(Sizes(size(), size(), self.group.sizes.max), lowers_capacity=True)
        self._resume({rules.LAUNCH})

    def require_no_extras(self) -> None:
        if self.is_open and self.extras:
            raise NoderollError(
                f"Group {self._name} has {counted(self.extras, 'instance')} more than its original "
                f"{self.state.original.desired}, and to shrink it would let AWS pick which go. Drain and retire "
                f"that many first. The new ones are {listing(self.new_instances, 100) or '(none)'}."
            )

    def close(self, keeping: Collection[str] = ()) -> list[str]:
        """The processes in `keeping` stay suspended. Return what the operator should know."""
        if not self.is_open:
            self._api.untag(member_keys(self.group))  # Of a long list, whose removal was cut off.
            return []
        self.cancel_unfilled()
        self.require_no_extras()
        now = self.group.sizes
        original = self.state.original
        if (now.min, now.max) != (original.min, original.max):
            self._resize(original._replace(desired=max(now.desired, original.min)))
        state = self.state
        self._api.resume(set(state.suspended) & self.group.suspended - set(keeping))
        self._api.untag([STATE_TAG, *member_keys(self.group)])  # In that order, so that no state lacks its lists.
        self.wait(lambda: not self.is_open, "the noderoll tags to go")
        if state.edited:
            return [describe_resizing_by_others(self._name, state.original)]
        return []

    def launch_failure(self) -> str:
        """AWS accepts any size, and tells of a launch that failed only in the group's activities."""
        launches = self._api.launches()
        if self._earlier_launches is None:
            self._earlier_launches = {each.id for each in launches if each.is_over}
        newest = launches[:_MOST_FAILED_LAUNCHES]
        words = f"AWS says: {one_line(newest[0].failure)}" if newest and newest[0].failure else ""
        failed = [each for each in newest if each.failure and each.id not in self._earlier_launches]
        if len(failed) == _MOST_FAILED_LAUNCHES:
            raise NoderollError(f"Group {self._name} cannot launch an instance. {words}. Mend that, and run again.")
        return words

    def wait(self, condition: Callable[[], bool], what: str, why_not: Callable[[], str] = str) -> None:
        deadline = self._client.deadline()
        self.look()
        waits = pauses()
        while not condition():
            cause = f" {words}." if (words := why_not()) else ""
            if deadline.has_passed:
                raise NoderollError(
                    f"Timed out on group {self._name}, waiting for {what}.{cause} "
                    "See the group's activity history, and run the same command again."
                )
            self._client.progress.status = f"Group {self._name}: waiting for {what}.{cause}"
            time.sleep(min(next(waits), deadline.left))
            self.look()
        self._client.progress.status = ""

    def _comes_true(self, condition: Callable[[], bool], seconds: float) -> bool:
        until = time.monotonic() + seconds
        waits = pauses()
        while not condition() and time.monotonic() < until:
            time.sleep(next(waits))
            self.look()
        return condition()

    def _launches_have_settled(self) -> bool:
        under_way = [each for each in self._api.launches() if not each.is_over]
        self.look()
        return all(any(instance.id in each.description for instance in self.group.instances) for each in under_way)

    def _resize(self, sizes: Sizes, lowers_capacity: bool = False) -> None:
        self._store(replace(self.state, next=sizes))
        self._api.resize(sizes, lowers_capacity)
        self._await_sizes(sizes)
        self._store(self.state)

    def _await_sizes(self, sizes: Sizes) -> None:
        self.wait(lambda: (self.group.sizes.min, self.group.sizes.max) == (sizes.min, sizes.max), "its new sizes")

    def _suspend(self, processes: set[str]) -> None:
        self._store(replace(self.state, suspended=tuple(sorted({*self.state.suspended, *processes}))))
        if processes:
            self._api.suspend(processes)
            self.wait(lambda: processes <= self.group.suspended, f"{listing(sorted(processes))} to be suspended")

    def _resume(self, processes: set[str]) -> None:
        if ours := processes & set(self.state.suspended):
            self._api.resume(ours)
            self._store(replace(self.state, suspended=tuple(sorted(set(self.state.suspended) - ours))))

    def _store(self, state: State) -> None:
        if self.group.tags.get(STATE_TAG) != (value := state.dump()):
            self._api.tag({STATE_TAG: value})
            self.wait(lambda: self.group.tags.get(STATE_TAG) == value, f"its tag {STATE_TAG}")
