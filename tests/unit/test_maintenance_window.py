from datetime import datetime

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._settings.maintenance_window import parse_window


@pytest.mark.parametrize(
    ("text", "moment", "is_open"),
    [
        # 2026-12-25 is a Friday.
        ("Mon-Fri 22:00-06:00", "2026-12-25T22:00Z", True),
        ("Mon-Fri 22:00-06:00", "2026-12-26T05:59Z", True),
        ("Mon-Fri 22:00-06:00", "2026-12-26T06:00Z", False),
        ("Mon-Fri 22:00-06:00", "2026-12-26T23:00Z", False),
        ("Mon-Fri 22:00-06:00", "2026-12-28T01:00Z", False),
        ("sat - MONDAY, Wed 0:00 - 24:00 utc", "2026-12-28T23:59Z", True),
        ("Sat-Mon,Wed 00:00-24:00", "2026-12-29T00:00Z", False),
        ("09:00-10:00 Europe/Berlin", "2026-12-25T08:30Z", True),
        ("09:00-10:00 Europe/Berlin", "2026-07-01T08:30Z", False),
        ("Sat 00:00-01:00 Pacific/Auckland", "2026-12-25T11:30Z", True),
    ],
)
def test_windows(text, moment, is_open):
    assert parse_window(text).contains(datetime.fromisoformat(moment).timestamp()) == is_open


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Mon-Fri", "is not a window"),
        ("22:00-22:00", "two different times"),
        ("25:00-26:00", "two different times"),
        ("Mo 22:00-23:00", "'Mo' is not a day"),
        ("Mon- 22:00-23:00", "'' is not a day"),
        ("22:00-23:00 Europe/Berlim", "Did you mean 'Europe/Berlin'"),
        ("22:00-23:00 ../../etc/passwd", "is not a time zone"),
    ],
)
def test_bad_windows(text, message):
    with pytest.raises(InputError, match=message):
        parse_window(text)
