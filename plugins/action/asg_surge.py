"""Runs asg_surge in-process when its task runs on the controller."""

from __future__ import annotations

from ..modules.asg_surge import OPERATION
from ..plugin_utils._in_process import InProcessAction


class ActionModule(InProcessAction):
    operation = OPERATION
