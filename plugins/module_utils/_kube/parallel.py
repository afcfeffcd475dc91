"""Sends requests side by side, so that a far server costs one round trip for them all."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, TypeVar

MOST_IN_FLIGHT = 16

T = TypeVar("T")
R = TypeVar("R")


def for_each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The results, in order. After an error no more work is begun, and the first error is raised."""
    todo = list(items)
    if len(todo) <= 1:
        return list(map(work, todo))
    errors: list[BaseException] = []

    def attempt(item: T) -> Any:
        try:
            return None if errors else work(item)
        except Exception as error:
            errors.append(error)

    pool = ThreadPoolExecutor(min(len(todo), MOST_IN_FLIGHT))
    try:
        futures = [pool.submit(attempt, item) for item in todo]
        pool.shutdown(cancel_futures=False)
    except BaseException as interruption:
        errors.append(interruption)
        raise
    if errors:
        raise errors[0]
    return [future.result() for future in futures]


def meanwhile(work: Callable[[], R]) -> Callable[[], R]:
    """Begin the work now. The function that is returned waits for its result."""
    results: list[R] = []
    errors: list[Exception] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()

    def result() -> R:
        thread.join()
        if errors:
            raise errors[0]
        return results[0]

    return result
