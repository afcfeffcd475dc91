import pytest

from ansible_collections.noderoll.core.plugins.module_utils._errors import NoderollError
from ansible_collections.noderoll.core.plugins.module_utils._model.stored import dump_stored, load_stored


def test_round_trip():
    assert load_stored(dump_stored(phase="held"), {"phase": str}, "It", "") == {"format": 1, "phase": "held"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2}', "newer noderoll"),
        ("{", "Remove it"),
        ("[]", "Remove it"),
        ('{"format": 1, "phase": 3}', "Remove it"),
    ],
)
def test_what_cannot_be_read_has_a_way_out(text, message):
    with pytest.raises(NoderollError, match=message):
        load_stored(text, {"phase": str}, "It", "Remove it.")
