import pytest

from ansible_collections.noderoll.core.plugins.module_utils._errors import NoderollError
from ansible_collections.noderoll.core.plugins.module_utils._model import stored
from ansible_collections.noderoll.core.plugins.module_utils._model.stored import Added, dump_stored, load_stored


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


def test_a_key_that_was_added_has_its_default_in_what_an_earlier_release_wrote():
    shape = {"phase": str, "claim": Added(int, 0)}

    assert load_stored(dump_stored(phase="held"), shape, "It", "")["claim"] == 0
    assert load_stored(dump_stored(phase="held", claim=3), shape, "It", "")["claim"] == 3


def test_each_migration_since_the_stored_format_runs_in_order(monkeypatch):
    monkeypatch.setattr(stored, "FORMAT", 3)
    migrations = {number: lambda old, to=number + 1: {"steps": [*old["steps"], to]} for number in (2, 1)}

    def steps_from(number):
        return load_stored(f'{{"format": {number}, "steps": []}}', {"steps": [int]}, "It", "", migrations)["steps"]

    assert list(map(steps_from, (1, 2, 3))) == [[2, 3], [3], []]
