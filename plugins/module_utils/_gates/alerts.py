"""No alert that began during the roll is firing, unless someone has silenced or inhibited it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from .._errors import NoderollError, listing, one_line
from .._kube.client import Client
from .._kube.resources import Ref
from .._model.marks import is_out
from .._model.syntax import format_timestamp, parse_timestamp
from .._monitoring.alertmanager import Alert, Alertmanager, name_roll
from .._monitoring.server import proxy_of
from .._settings.settings import Settings
from .gate import ClusterView, Gate, Preview

_WATCHDOG = "Watchdog"
_NO_FAULTS = (_WATCHDOG, "InfoInhibitor")  # They are kube-prometheus's plumbing.
_TELLING_LABELS = ("node", "namespace", "pod", "instance")
# Prometheus sends an alert again within half of the lifetime that it gives it. That is this, at its defaults.
_RESEND_SECONDS = 120


class _Problem(NamedTuple):
    text: str
    is_an_alert: bool = False


class AlertsGate(Gate):
    topic = "alerts"
    heeds_accept_damage = True

    def __init__(self, cluster: ClusterView) -> None:
        super().__init__(cluster)
        self._problems: Iterable[_Problem] = ()
        if address := cluster.settings.alertmanager_url:
            self._alertmanager = Alertmanager(address, cluster.client)
            self._silence = functools.cache(self._alertmanager.silence)
            self._problems = cluster.poll(self._look)

    @staticmethod
    def permissions(settings: Settings) -> Iterator[tuple[Ref, str]]:
        if settings.alertmanager_url and settings.alertmanager_url.service:
            yield proxy_of(settings.alertmanager_url), "get"

    @staticmethod
    def preview(client: Client, settings: Settings) -> Preview:
        if not settings.alertmanager_url:
            return Preview()
        alertmanager = Alertmanager(settings.alertmanager_url, client)
        try:
            # A record that is too large loses its last entries.
            alerts = sorted(alertmanager.alerts(), key=lambda alert: (alert.name != _WATCHDOG, alert.name))
        except NoderollError as error:
            return Preview(unanswered=[f"alertmanager_url: {one_line(error)}."])
        names = dict.fromkeys(alert.name for alert in alerts if alert.name not in _NO_FAULTS)
        return Preview(
            baseline={
                "alerts": {alert.fingerprint: alert.name for alert in alerts},
                "alerts_at": format_timestamp(alertmanager.server.time),
            },
            broken=[f"these alerts are firing: {listing(names)}"] if names else [],
        )

    def problems(self) -> Iterator[str]:
        return (each.text for each in self._problems)

    def advice(self) -> Iterator[str]:
        if any(each.is_an_alert for each in self._problems):
            yield "If an alert is no reason to stop, silence it in Alertmanager, or name it in ignore_alerts."

    def _look(self) -> list[_Problem]:
        record = self.cluster.record
        since = parse_timestamp(record.baseline["alerts_at"] or record.started)
        known = record.baseline["alerts"]
        try:
            alerts = self._alertmanager.alerts()
            # After the alerts, so that a restart between the two is seen.
            started = self._alertmanager.started()
            new = new_alerts(alerts, known, since, self.cluster.settings.ignore_alerts)
            firing = [alert for alert in new if not any(map(self._excuses, alert.silenced_by))]
        except NoderollError as error:
            return [_Problem(one_line(error))]
        has_restarted = started > since + 1  # `since` has only whole seconds.
        doubts = reasons_to_doubt(alerts, known, self._alertmanager.server.time - started if has_restarted else None)
        return [*(_Problem(_describe(alert), is_an_alert=True) for alert in firing), *map(_Problem, doubts)]

    def _excuses(self, silence_id: str) -> bool:
        """Our own silence on a node that is back only keeps the pager quiet. The node is well once its alerts end."""
        silence = self._silence(silence_id)
        record = self.cluster.record
        if silence.roll != name_roll(record.roll_id, record.started) or silence.node not in record.unchecked:
            return True
        return any(node.name == silence.node and is_out(node) for node in self.cluster.nodes)


def new_alerts(alerts: Iterable[Alert], known: Mapping[str, str], since: float, ignored: Sequence[str]) -> list[Alert]:
    """One that a restarted Prometheus has begun afresh is still known by its fingerprint."""
    begun = (alert for alert in alerts if alert.fingerprint not in known and alert.began >= since)
    heeded = (alert for alert in begun if not any(fnmatchcase(alert.name, each) for each in (*_NO_FAULTS, *ignored)))
    return [alert for alert in heeded if not alert.is_inhibited]


def reasons_to_doubt(alerts: Sequence[Alert], known: Mapping[str, str], uptime: float | None) -> Iterator[str]:
    """Why some alerts may be missing. `uptime` is None unless Alertmanager has started during the roll."""
    resend_seconds = min(_RESEND_SECONDS, max((alert.lifetime / 2 for alert in alerts), default=_RESEND_SECONDS))
    if uptime is not None and uptime < resend_seconds:
        yield "Alertmanager has just restarted, and Prometheus may not have sent it every alert again"
    if _WATCHDOG in known.values() and not any(alert.name == _WATCHDOG for alert in alerts):
        yield f"the alert {_WATCHDOG} has stopped firing, so other alerts may not be reaching Alertmanager"


def _describe(alert: Alert) -> str:
    labels = ", ".join(f"{key}={one_line(alert.labels[key])}" for key in _TELLING_LABELS if key in alert.labels)
    return f"the alert {one_line(alert.name)} is firing" + (f" ({labels})" if labels else "")
