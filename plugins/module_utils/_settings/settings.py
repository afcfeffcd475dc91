"""The settings of a roll, checked and typed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Callable

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._drain import options as drain
from .._errors import InputError, reading
from .._model.groups import Terms
from .._model.outcomes import EXIT_CODES, FAILURES, Outcome, parse_exit_codes
from .._model.selectors import Selector, parse_selector
from .._model.syntax import parse_dns_label, parse_key, parse_label_value, parse_pairs, parse_text
from .._options import respell
from .._values import (
    Size,
    is_unset,
    parse_bool,
    parse_choice,
    parse_duration,
    parse_list,
    parse_ramp,
    parse_size,
    parse_timeout,
    parse_whole_number,
)
from .checks import Check, parse_checks
from .declared import DEFAULTS, HOOKS, REPLACE
from .expression import Expression, parse_node_filter
from .maintenance_window import Window, parse_window

_POOL_SETTINGS: dict[str, Callable[[Any], Any]] = {"batch": parse_ramp, "surge": parse_size}
_MOST_ATTEMPTS = 10
_LOCK_SECONDS, _SHORTEST_LOCK_SECONDS = 60, 3
# Nothing renews the lease between steps where the cluster is called from another host.
_UNATTENDED_LOCK_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Label:
    key: str
    value: str

    def is_in(self, labels: Mapping[str, str]) -> bool:
        return labels.get(self.key) == self.value

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


@dataclass(frozen=True)
class Home:
    """Where a lock's Lease and its roll's record are."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Pacing:
    max_nodes: Size | None
    batch_pause: float
    window: Window | None
    oldest_first: bool
    approval: str

    def most_nodes(self, size: int) -> int:
        """0 where there is no cap."""
        return max(1, self.max_nodes.of(size)) if self.max_nodes else 0


@dataclass(frozen=True)
class Pool:
    batch: tuple[Size, ...]
    surge: Size | None  # None stands for the batch.


@dataclass(frozen=True)
class Settings:
    roll_id: str
    batch: tuple[Size, ...]
    sliding: bool
    surge: Size | None
    surge_all_groups: bool
    replace_all: bool
    terms: Terms
    max_fail: Size
    retry_failed: bool
    max_unavailable: Size | None
    on_blocked: str
    pool_label: str
    pools: Mapping[str, Pool]  # In the order in which they go.
    one_zone: bool
    soak: float
    health_checks: tuple[Check, ...]
    accept_damage: bool
    exit_codes: Mapping[int, str]
    on_failure: Outcome
    max_attempts: int
    selector: Selector
    node_filter: Expression | None
    success_label: Label
    fail_label: Label
    drain: drain.DrainOptions
    health_timeout: float
    exec_timeout: float
    check_hosts: bool
    allow_all_at_once: bool
    take_unavailable: bool
    waiting_nodes: str
    load_balancer_delay: float
    hooks: frozenset[str]
    ignorable_hooks: frozenset[str]
    pacing: Pacing
    home: Home
    take_over: bool
    lock_duration: float
    api_become: bool
    is_rehearsal: bool
    works_on_nodes: bool  # By tasks or exec. A replacement alone does not.

    @property
    def means_all_at_once(self) -> bool:
        return self.allow_all_at_once or any(size.is_everything for size in self.batch)

    def pool(self, name: str) -> Pool:
        return self.pools.get(name) or Pool(self.batch, self.surge)

    def most_unavailable(self, size: int) -> int:
        """0 where there is no cap."""
        return max(1, self.max_unavailable.of(size)) if self.max_unavailable else 0


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """`given` holds the inputs that are set, by their short names. `roll_id` is always one of them."""

    def read(name: str, parse: Callable[[Any], Any], fallback: Any = None) -> Any:
        value = given.get(name, DEFAULTS[name])
        with reading(name):
            return fallback if value is None else parse(value)

    roll_id = read("roll_id", lambda value: parse_label_value(value.strip() if isinstance(value, str) else value))
    success_label = read("success_label", _parse_label, Label("noderoll/done", roll_id))
    fail_label = read("fail_label", _parse_label, Label("noderoll/failed", roll_id))
    if success_label == fail_label:
        raise InputError(f"success_label and fail_label are both {fail_label}. Make them differ.")
    drain_defaults = {
        "keep_one": True,
        "timeout": f"{read('drain_timeout', parse_timeout):f}",
        "force": read("force", parse_bool),
        "delete_emptydir_data": read("delete_emptydir_data", parse_bool),
    }
    with reading("drain_options"):
        drain_options = _parse_drain_options(given.get("drain_options", {}), drain_defaults)
    if "pools" in given and "pool_label" not in given:
        raise InputError("pools: set pool_label too, to the label whose values name the pools.")
    remote = given.get("api_host", "localhost") != "localhost"
    home = Home(read("state_namespace", parse_dns_label), f"noderoll-{read('lock_name', parse_dns_label)}")
    remediation = [str(item).lower() for item in parse_list(given.get("remediation"))]
    is_rehearsal, replaces = not remediation and "exec" not in given, REPLACE in remediation
    common = Pool(read("batch", parse_ramp), read("surge", parse_size, None if replaces else parse_size(0)))
    pools = read("pools", partial(_parse_pools, common=common), {})
    surges = any(not pool.surge or pool.surge.amount for pool in (common, *pools.values()))
    settings = Settings(
        roll_id=roll_id,
        batch=common.batch,
        sliding=read("sliding", parse_bool),
        surge=common.surge,
        surge_all_groups=read("surge_all_groups", parse_bool),
        replace_all=read("replace_all", parse_bool),
        terms=Terms(
            owner=str(home),
            resizes=replaces or surges,
            replaces=replaces,
            protects=read("protect_groups", parse_bool) and not is_rehearsal and not replaces,
            exceeds_max_size=read("exceed_max_size", parse_bool),
            allows_managed=read("allow_managed_groups", parse_bool),
        ),
        max_unavailable=read("max_unavailable", _parse_cap),
        on_blocked=read("on_blocked", partial(parse_choice, choices=("stop", "skip", "try"))),
        pool_label=read("pool_label", parse_key, ""),
        pools=pools,
        one_zone=read("one_zone", parse_bool),
        soak=read("soak", parse_duration, 0),
        health_checks=read("health_checks", parse_checks, ()),
        accept_damage=read("accept_damage", parse_bool),
        max_fail=read("max_fail", parse_size),
        retry_failed=read("retry_failed", parse_bool),
        exit_codes=read("exit_codes", parse_exit_codes, EXIT_CODES),
        on_failure=Outcome(read("on_failure", partial(parse_choice, choices=FAILURES))),
        max_attempts=read("max_attempts", partial(parse_whole_number, least=1, most=_MOST_ATTEMPTS)),
        selector=read("selector", parse_selector, Selector()),
        node_filter=read("node_filter", parse_node_filter),
        success_label=success_label,
        fail_label=fail_label,
        drain=drain_options,
        health_timeout=read("health_timeout", parse_timeout),
        exec_timeout=read("exec_timeout", parse_timeout),
        check_hosts=read("check_hosts", parse_bool),
        allow_all_at_once=read("allow_all_at_once", parse_bool),
        take_unavailable=read("take_unavailable", parse_bool),
        waiting_nodes=read("waiting_nodes", partial(parse_choice, choices=("taint", "cordon", "leave"))),
        load_balancer_delay=read("load_balancer_delay", parse_duration, 0),
        hooks=frozenset(name for name in HOOKS if name in given),
        ignorable_hooks=read("ignorable_hooks", _parse_hook_names, frozenset()),
        pacing=Pacing(
            max_nodes=read("max_nodes", _parse_cap),
            batch_pause=read("batch_pause", parse_duration, 0),
            window=read("maintenance_window", parse_window),
            oldest_first=read("oldest_first", parse_bool),
            approval=read("approval", partial(parse_choice, choices=("never", "first", "each", "surge"))),
        ),
        home=home,
        take_over=read("take_over", parse_bool),
        lock_duration=read(
            "lock_duration", _parse_lock_duration, _UNATTENDED_LOCK_SECONDS if remote else _LOCK_SECONDS
        ),
        api_become=read("api_become", parse_bool),
        is_rehearsal=is_rehearsal,
        works_on_nodes="exec" in given or any(item != REPLACE for item in remediation),
    )
    senseless = {
        f"remediation: {REPLACE} ends the machine, so it must come last.": REPLACE in remediation[:-1],
        f"bastions: they cannot be replaced. Roll them without remediation={REPLACE}.": replaces
        and "bastions" in given,
        f"replace_all: it needs remediation={REPLACE}.": settings.replace_all and not replaces,
        "surge_all_groups: it needs a surge above 0.": settings.surge_all_groups and not surges,
        "approval: surge pauses for new nodes, and so needs a surge above 0.": settings.pacing.approval == "surge"
        and not surges,
    }
    for complaint, applies in senseless.items():
        if applies:
            raise InputError(complaint)
    if settings.sliding:
        _refuse_batch_boundaries(settings)
    return settings


def _refuse_batch_boundaries(settings: Settings) -> None:
    needs_batches = {
        f"remediation={REPLACE}": settings.terms.replaces,
        "surge": settings.terms.resizes and not settings.terms.replaces,
        "batch_pause": settings.pacing.batch_pause,
        f"approval={settings.pacing.approval}": settings.pacing.approval != "never",
    }
    if found := [name for name, is_set in needs_batches.items() if is_set]:
        raise InputError(f"sliding: it has no moment between batches, which {found[0]} needs. Leave out one of them.")


def _parse_hook_names(value: Any) -> frozenset[str]:
    return frozenset(parse_choice(name, HOOKS) for name in parse_list(value))


def _parse_pools(value: Any, common: Pool) -> dict[str, Pool]:
    """Read names, or a mapping of names to their own settings."""
    pools = {}
    by_name: Mapping[Any, Any] = (
        value if isinstance(value, Mapping) else dict.fromkeys(map(parse_text, parse_list(value)))
    )
    for name, own in by_name.items():
        with reading(str(name)):
            if own is not None and (not isinstance(own, Mapping) or own.keys() - _POOL_SETTINGS.keys()):
                raise InputError("a pool's settings are batch and surge. Write them as {batch: 25%, surge: 2}.")
            parsed = {key: _POOL_SETTINGS[key](item) for key, item in (own or {}).items()}
            pools[parse_label_value(name)] = replace(common, **parsed)
    return pools


def _parse_cap(value: Any) -> Size:
    size = parse_size(value)
    if not size.amount:
        raise InputError(f"{value!r} would roll no node. Use at least 1, or leave it unset.")
    return size


def _parse_lock_duration(value: Any) -> float:
    seconds = parse_duration(value)
    if seconds < _SHORTEST_LOCK_SECONDS:
        raise InputError(f"{value!r} is no use as a lease. Use {_SHORTEST_LOCK_SECONDS}s or more, such as 60s.")
    return seconds


def _parse_label(value: Any) -> Label:
    pairs = list(parse_pairs(value).items())
    if len(pairs) != 1 or pairs[0][1] is None:
        raise InputError(f"{value!r} is not one label. Write it as key=value.")
    return Label(pairs[0][0], parse_label_value(pairs[0][1]))


def _parse_drain_options(value: Any, defaults: Mapping[str, Any]) -> drain.DrainOptions:
    if not isinstance(value, Mapping):
        raise InputError("""it must be a mapping. On the command line: -e '{"drain_options": {"handover": true}}'""")
    # Not name, state or wait: with those, a node that is not empty could be remediated.
    given = {key: item for key, item in respell(value, drain.ARGUMENT_SPEC).items() if not is_unset(item)}
    validated = ArgumentSpecValidator(drain.ARGUMENT_SPEC).validate({**defaults, **given})
    if validated.error_messages:
        raise InputError(validated.error_messages[0])
    return drain.parse_options(validated.validated_parameters)
