"""Chooses the provider."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from .._model.groups import Terms
from .._progress import Progress
from .auto_scaling import AutoScaling
from .provider import Provider


def connect_provider(
    options: Mapping[str, Any], progress: Progress, terms: Terms, patience: float, before_write: Callable[[], object]
) -> Provider:
    """`options` are the module's, with each provider's connection under its name."""
    return AutoScaling(options["aws"] or {}, progress, terms, patience, before_write)
