"""Runs k8s_node_label in-process when its task runs on the controller."""

from __future__ import annotations

from ..modules.k8s_node_label import OPERATION
from ..plugin_utils._in_process import InProcessAction


class ActionModule(InProcessAction):
    operation = OPERATION
