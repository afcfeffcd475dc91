"""The names of a roll's settings, and their defaults."""

from __future__ import annotations

from typing import Any

PREFIX = "rolling_node_update_"
HOOKS = ("before_roll", "before_drain", "after_return", "on_node_failure", "after_roll")
TASKS_FILES = (*HOOKS, "health_tasks")
# Those that say where the cluster and the roll's state are.
LOCATION = ("kubeconfig", "context", "lock_name", "state_namespace", "api_host", "api_python", "api_become")
# An abort may have to drain the nodes that a roll added.
FOR_ABORT = (
    *LOCATION,
    "take_over",
    "drain_timeout",
    "drain_options",
    "force",
    "delete_emptydir_data",
    "health_timeout",
)
# They may differ from host to host, and may hold a secret.
COMMANDS = ("exec", "only_if")
REPLACE = "replace"

# Each input of the role, with its default. None means unset.
DEFAULTS: dict[str, Any] = {
    "batch": "1",
    "sliding": False,
    "max_fail": "0",
    "retry_failed": False,
    "max_unavailable": None,
    "on_blocked": "stop",
    "bastions": None,
    "pool_label": None,
    "pools": None,
    "one_zone": False,
    "target": "all",
    "selector": None,
    "node_filter": None,
    "remediation": None,
    "surge": None,
    "surge_all_groups": False,
    "replace_all": False,
    "exceed_max_size": True,
    "allow_managed_groups": False,
    "protect_groups": True,
    "only_if": None,
    "check_hosts": True,
    "exec": None,
    "exec_timeout": "1h",
    "exit_codes": None,
    "on_failure": "fail_hold",
    "max_attempts": 2,
    "roll_id": None,
    "success_label": None,
    "fail_label": None,
    "drain_timeout": "15m",
    "health_timeout": "15m",
    "soak": None,
    "health_checks": None,
    "health_tasks": None,
    "accept_damage": False,
    "drain_options": None,
    "delete_emptydir_data": False,
    "force": False,
    "allow_all_at_once": False,
    "take_unavailable": False,
    "waiting_nodes": "taint",
    "load_balancer_delay": None,
    **dict.fromkeys(HOOKS),
    "ignorable_hooks": None,
    "max_nodes": None,
    "batch_pause": None,
    "maintenance_window": None,
    "oldest_first": False,
    "approval": "never",
    "report": None,
    "lock_name": "default",
    "take_over": False,
    "lock_duration": None,
    "state_namespace": "kube-system",
    "kubeconfig": None,
    "context": None,
    "api_host": None,
    "api_python": "python3",
    "api_become": False,
}
# The playbook takes the others without the prefix too.
LONG_ONLY = {
    "check_hosts",
    "exec_timeout",
    "allow_all_at_once",
    "lock_duration",
    "state_namespace",
    "api_host",
    "api_python",
    "api_become",
}
