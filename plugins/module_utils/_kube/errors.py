"""What can go wrong with a request."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from .._errors import NoderollError
from .._secrets import mask

_LONGEST_PAGE = 200
_RBAC_DENIAL = re.compile(r'cannot (\w+) resource "([^"]+)"')


class Unreachable(NoderollError):
    """No reply came. The request may or may not have been carried out."""


class LoginFailed(Unreachable):
    """No credentials could be had, or the server rejected them. Where they have worked before, that may pass."""

    retry_after = 2


class Untrusted(NoderollError):
    """The server's certificate is not accepted. Trying again will not help."""


class ApiError(NoderollError):
    """The server, or something in front of it, said no."""

    def __init__(
        self, action: str, status: int, body: bytes, retry_after: str | None = None, secrets: Iterable[str] = ()
    ) -> None:
        reply = _parse(body)
        self.status = status
        self.is_from_kubernetes = bool(reply)
        self.text = str(reply.get("message") or " ".join(body.decode(errors="replace").split()))
        # For people. A proxy may repeat the request's credentials, in a page of any length.
        self.quote = mask(self.text, secrets)[: None if reply else _LONGEST_PAGE]
        self.causes: dict[str, str] = {
            cause.get("reason", ""): cause.get("message", "") for cause in reply.get("details", {}).get("causes", [])
        }
        self.retry_after = int(retry_after) if retry_after and retry_after.isdecimal() else 0
        denial = _RBAC_DENIAL.search(self.text) if status == 403 else None
        self.lacks_permission = denial is not None
        if denial:
            super().__init__(
                f"Cannot {action}: the permission to {denial[1]} {denial[2]} is missing. "
                f"Grant it in a ClusterRole. The server said: {self.quote}"
            )
        else:
            super().__init__(f"Cannot {action}: the server answered {status}: {self.quote}")

    @property
    def is_gone(self) -> bool:
        # A load balancer with no server behind it may say 404 too.
        return self.status == 404 and self.is_from_kubernetes

    @property
    def is_throttling(self) -> bool:
        return self.status == 429 and "DisruptionBudget" not in self.causes and not self.is_from_a_webhook

    @property
    def is_from_a_webhook(self) -> bool:
        return "admission webhook" in self.text.lower()

    @property
    def is_transient(self) -> bool:
        return self.status in (408, 429) or self.status >= 500 or (self.status == 404 and not self.is_gone)


def _parse(body: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(body)
    except ValueError:
        return {}
    return reply if isinstance(reply, dict) and reply.get("kind") == "Status" else {}
