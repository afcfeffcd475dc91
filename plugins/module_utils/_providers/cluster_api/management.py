"""The cluster that has Cluster API's objects. It may be the one that is rolled."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Callable

from ..._errors import NoderollError, UnusableSetting
from ..._kube.access import denied
from ..._kube.client import Client
from ..._kube.connection import resolve_options
from ..._kube.errors import LoginFailed
from ..._kube.resources import Ref
from ..._model.objects import Json
from ..._service import Deadline
from ..._values import format_duration
from ..provider import Access, poll_pause
from .objects import Machine

ELSEWHERE = "Set management_kubeconfig or management_context to the cluster that has them"
_API_GROUP = "cluster.x-k8s.io"
_VERSIONS = ("v1beta2", "v1beta1")


class Management:
    """It makes no call until it is used."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._has_begun = access.client.is_known_good  # Then the plan has reached this cluster too.

    @cached_property
    def client(self) -> Client:
        access = self._access
        if not access.settings.management_kubeconfig and not access.settings.management_context:
            return access.client
        client = Client(self._options(), access.progress)
        client.take_rules_from(access.client)
        client.is_known_good = self._has_begun
        return client

    def ref(self, plural: str, namespace: str, name: str = "") -> Ref:
        return Ref(self._api, plural, namespace, name)

    def items(self, plural: str, namespace: str, labels: str = "") -> list[Json]:
        return list(self.client.items(self.ref(plural, namespace).where(namespace, labels)))

    def machines(self, namespace: str, labels: str = "") -> list[Machine]:
        return list(map(Machine, self.items("machines", namespace, labels)))

    def require_permissions(self, namespace: str, needed: Mapping[str, Iterable[str]]) -> None:
        questions = [(verb, self.ref(plural, namespace)) for plural, verbs in needed.items() for verb in verbs]
        if lacking := [f"{verb} {ref.plural}" for verb, ref in denied(self.client, questions)]:
            raise NoderollError(
                f"The account at {self.client.address} lacks these permissions of {_API_GROUP} in {namespace}: "
                f"{', '.join(lacking)}. Grant them as in examples/cluster-api/rbac.yml."
            )

    def wait(self, condition: Callable[[], bool], what: str) -> None:
        """For a controller to notice a write, which takes it a moment."""
        timeout = self._access.settings.health_timeout
        started = time.monotonic()
        deadline = Deadline(timeout)
        while not condition():
            if deadline.has_passed:
                raise NoderollError(
                    f"Cluster API did not {what} within the health_timeout of {format_duration(timeout)}. "
                    "See that its controllers are running. The next run or an abort lifts the pause."
                )
            self._access.progress.status = f"Waiting for Cluster API to {what}"
            time.sleep(min(poll_pause(started), deadline.left))
        self._access.progress.status = ""

    @cached_property
    def _api(self) -> str:
        try:
            api = next(filter(self.client.discover, (f"apis/{_API_GROUP}/{version}" for version in _VERSIONS)), "")
        except LoginFailed as error:
            raise UnusableSetting(f"Cannot log in to the management cluster. {error}") from None
        if not api:
            raise NoderollError(
                f"Cluster API made these nodes, and {self.client.address} has no Machines. {ELSEWHERE}."
            )
        return api

    def _options(self) -> dict[str, Any]:
        """The roll's host, token, proxy and impersonation are for its own cluster, and never go to this one."""
        settings = self._access.settings
        own = resolve_options(self._access.options, os.environ)
        given = {
            "kubeconfig": settings.management_kubeconfig or own.get("kubeconfig"),
            "context": settings.management_context,
            "persist_config": own.get("persist_config"),
        }
        return {**resolve_options(given, {}), "context_setting": "management_context"}
