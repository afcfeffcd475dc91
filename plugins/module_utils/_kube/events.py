"""Writes Events on Nodes, from threads, so that neither an error nor a slow server holds up the caller."""

from __future__ import annotations

import queue
import threading
import time

from .._errors import NoderollError
from .._model.syntax import format_timestamp
from .._service import Deadline
from .client import Client, Json
from .resources import EVENTS

_FLUSH_SECONDS = 2
_MOST_SENDERS = 8
_MOST_CHARACTERS = 1000
_LONGEST_PREFIX = 200  # Of the 253 that a name may have.


class NodeEvents:
    def __init__(self, client: Client) -> None:
        self.error = ""
        self._client = client
        self._queue: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._senders: list[threading.Thread] = []

    def add(self, node: str, reason: str, message: str, is_warning: bool) -> None:
        now = format_timestamp(self._client.server_time)
        self._queue.put(
            {
                "metadata": {"name": f"{node[:_LONGEST_PREFIX].rstrip('.-')}.{time.time_ns():x}"},
                # With its name for a UID, as the kubelet has it, the story outlasts a Node that registers anew.
                "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": node},
                "type": "Warning" if is_warning else "Normal",
                "reason": reason,
                "message": " ".join(message.split())[:_MOST_CHARACTERS],
                "source": {"component": "noderoll"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )
        if len(self._senders) < _MOST_SENDERS:
            sender = threading.Thread(target=self._send, daemon=True)
            sender.start()
            self._senders.append(sender)

    def close(self) -> None:
        deadline = Deadline(_FLUSH_SECONDS)
        for _sender in self._senders:
            self._queue.put(None)
        for sender in self._senders:
            sender.join(deadline.left)
        if any(sender.is_alive() for sender in self._senders):
            self.error = self.error or "The API server is slow to take them."

    def _send(self) -> None:
        while event := self._queue.get():
            try:
                self._client.write_once("create an Event", "POST", EVENTS.where("default"), event)
            except NoderollError as error:
                self.error = str(error)
                if getattr(error, "lacks_permission", False):
                    return
