"""Operations on a cluster connect through this."""

from __future__ import annotations

from .._service import Service
from .client import Client
from .connection import ARGUMENT_SPEC, resolve_options
from .credentials import HAS_KUBERNETES

KUBERNETES = Service(ARGUMENT_SPEC, resolve_options, Client, HAS_KUBERNETES, ("group/kubernetes.core.k8s",))
