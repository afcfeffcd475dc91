import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._values import format_duration, parse_duration, parse_ramp


@pytest.mark.parametrize(
    ("text", "seconds"), [(90, 90), ("90s", 90), ("15M", 900), (" 1h 30m ", 5400), (0.5, 0.5), ("1d", 86400)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-1", "5ms", "1 2", "30m1h", True, None])
def test_bad_durations(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


@given(st.integers(0, 10**7))
def test_a_printed_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        (2, [2]),
        ("2", [2]),
        (" 20 % ", [20]),
        ("12.5%", [12]),
        ("29%", [29]),
        ("1, 10%", [1, 10]),
        ([1, "10%"], [1, 10]),
        ('[1,"10%"]', [1, 10]),
    ],
)
def test_batch_sizes_of_a_hundred_nodes(text, sizes):
    assert [size.of(100) for size in parse_ramp(text)] == sizes


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (0, "no node"),
        ("0%", "no node"),
        ([], "no node"),
        ("1,0", "no node"),
        (-1, "below 0"),
        ("101%", "above 100%"),
        (0.2, "write 20%"),
        (True, "not a size"),
    ],
)
def test_bad_batch_sizes(text, hint):
    with pytest.raises(InputError, match=hint):
        parse_ramp(text)


@given(st.text("0123456789%.,-[] '"))
def test_any_text_is_a_positive_size_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert all(size.amount > 0 for size in parse_ramp(text))
