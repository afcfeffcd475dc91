"""Shares what credential plugins give among the forks of one ansible-playbook.

They are kept in memory that has no name and no file. Only a fork inherits it, and a program that a fork runs does not.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import mmap
import os
import time
from collections.abc import Container, Iterator
from typing import Callable

from .._errors import InputError
from .exec_plugin import Login
from .kubeconfig import Entry

_BYTES = 1 << 20
_MOST_LOGINS = 32
_EARLY_SECONDS = 10  # One that expires sooner may not last for its request.


class SharedLogins:
    def __init__(self, private_folder: str) -> None:
        """The folder is only locked. The kernel frees that lock when its holder is killed."""
        self._folder = private_folder
        self._memory = mmap.mmap(-1, _BYTES)

    def get(self, question: object, log_in: Callable[[], Login], rejected: Container[str]) -> Login:
        """Log in, unless the same question has an answer that has neither expired nor been rejected."""
        # A plugin may read any variable, such as AWS_PROFILE, and any file by a relative path.
        asked = json.dumps([question, dict(os.environ), os.getcwd()], sort_keys=True, default=str)
        key = hashlib.sha256(asked.encode()).hexdigest()
        asked_at = time.time()
        with self._locked():
            entries = self._read()
            entry = entries.pop(key, {})
            # Those that waited for a plugin share its failure, or one that hangs would cost each of them its timeout.
            if entry.get("failed_at", 0) > asked_at:
                raise InputError(entry["error"])
            if "login" in entry and _is_usable(login := Login(*entry["login"]), rejected):
                return login
            try:
                login = log_in()
            except InputError as error:
                self._write({**entries, key: {"failed_at": time.time(), "error": str(error)}})
                raise
            self._write({**entries, key: {"login": login}})
            return login

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _read(self) -> dict[str, Entry]:
        try:
            return dict(json.loads(self._memory[: self._memory.find(b"\0", 0)]))
        except ValueError:  # Nothing has been written, or its writer was killed.
            return {}

    def _write(self, entries: dict[str, Entry]) -> None:
        data = json.dumps(list(entries.items())[-_MOST_LOGINS:]).encode() + b"\0"
        if len(data) <= _BYTES:
            self._memory[: len(data)] = data


def _is_usable(login: Login, rejected: Container[str]) -> bool:
    return time.time() + _EARLY_SECONDS < login.expires and not any(each in rejected for each in login.user.values())


_shared: SharedLogins | None = None


def share_logins(private_folder: str) -> None:
    """With each process that this one forks from now on."""
    global _shared
    _shared = SharedLogins(private_folder)


def shared_login(question: object, log_in: Callable[[], Login], rejected: Container[str]) -> Login:
    return _shared.get(question, log_in, rejected) if _shared else log_in()
