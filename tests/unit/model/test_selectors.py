import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError
from ansible_collections.noderoll.core.plugins.module_utils._model.selectors import parse_selector

LABELS = {"pool": "web", "example.com/rack": "7", "empty": ""}


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("pool=web", True),
        (" pool == web ", True),
        ("pool=db", False),
        ("pool!=web", False),
        ("absent!=x", True),
        ("pool in (db, web),!spot", True),
        ("pool notin (web)", False),
        ("empty=", True),
        ("absent=", False),
        ("empty,pool", True),
        ("example.com/rack>6,example.com/rack<8", True),
        ("pool>1", False),
        ({"example.com/rack": 7}, True),
        (["pool=web", {"absent": "x"}], False),
        (None, True),
    ],
)
def test_matching(selector, matches):
    assert parse_selector(selector).matches(LABELS) == matches


@pytest.mark.parametrize(
    "selector", ["a in b", "a in (b", "=b", "a=b c", "a=b,", "a>b", "A.com/b=c", "a=b/c", {"matchLabels": {}}]
)
def test_bad_selectors(selector):
    with pytest.raises(InputError):
        parse_selector(selector)


@given(st.lists(st.sampled_from(["a", "b", "1", "=", "!", ",", " ", " in ", " notin ", "(", ")", ">"])).map("".join))
def test_any_text_is_refused_or_reads_back_from_its_printed_form(text):
    with contextlib.suppress(InputError):
        selector = parse_selector(text)
        assert parse_selector(str(selector)) == selector
