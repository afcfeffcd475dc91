"""The hours in which nodes may start."""

from __future__ import annotations

import re
import zoneinfo
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from typing import Any

from .._errors import InputError, suggestion

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_MINUTES = 24 * 60
_FORM = re.compile(r"([A-Za-z,\s-]*?)\s*([0-9]{1,2}):([0-5][0-9])\s*-\s*([0-9]{1,2}):([0-5][0-9])(?:\s+(\S+))?")
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class Window:
    text: str
    days: frozenset[int]  # On which it opens. Monday is 0.
    opens: int  # In minutes after midnight.
    closes: int
    zone: tzinfo

    def contains(self, seconds: float) -> bool:
        now = datetime.fromtimestamp(seconds, self.zone)
        today = now.weekday()
        minute = now.hour * 60 + now.minute
        if self.opens < self.closes:
            return today in self.days and self.opens <= minute < self.closes
        if minute >= self.opens:
            return today in self.days
        return minute < self.closes and (today - 1) % 7 in self.days


def parse_window(value: Any) -> Window:
    text = " ".join(str(value).split())
    match = _FORM.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not match:
        raise InputError(f"{value!r} is not a window. Write it as 'Mon-Fri 22:00-06:00 Europe/Berlin'.")
    opens = int(match[2]) * 60 + int(match[3])
    closes = int(match[4]) * 60 + int(match[5])
    if opens >= _DAY_MINUTES or closes > _DAY_MINUTES or opens == closes:
        raise InputError(f"{value!r} needs two different times of day. For the whole day, write 00:00-24:00.")
    return Window(text, _parse_days(match[1]), opens, closes, _parse_zone(match[6] or "UTC"))


def _parse_days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for item in re.sub(r"\s*-\s*", "-", text).replace(",", " ").split():
        first, dash, last = item.partition("-")
        start = _parse_day(first)
        end = _parse_day(last if dash else first)
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days or range(7))


def _parse_day(text: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(text) >= 3 and name.startswith(text.lower()):
            return number
    raise InputError(f"{text!r} is not a day. Use Mon, Tue, Wed, Thu, Fri, Sat or Sun.")


def _parse_zone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return timezone.utc
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, OSError, ValueError):
        hint = suggestion(name, zoneinfo.available_timezones())
        way_out = hint or " Use a name such as Europe/Berlin, and install tzdata if need be."
        raise InputError(f"{name!r} is not a time zone.{way_out}") from None
