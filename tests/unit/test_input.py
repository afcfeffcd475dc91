"""Whatever is typed or stored is read, or refused with a message. Nothing ends in a traceback."""

import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.noderoll.core.plugins.module_utils._actions.record_store import RecordStore
from ansible_collections.noderoll.core.plugins.module_utils._errors import InputError, NoderollError
from ansible_collections.noderoll.core.plugins.module_utils._model import health, marks
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Lineage, Node
from ansible_collections.noderoll.core.plugins.module_utils._model.record import Record, dump_record
from ansible_collections.noderoll.core.plugins.module_utils._model.syntax import parse_label_value, parse_pairs
from ansible_collections.noderoll.core.plugins.module_utils._model.tenure import Home
from ansible_collections.noderoll.core.plugins.module_utils._options import read_settings
from ansible_collections.noderoll.core.plugins.module_utils._settings.declared import DEFAULTS
from ansible_collections.noderoll.core.plugins.module_utils._values import parse_bool, parse_choice, parse_ramp

WORDS = st.sampled_from(["kind", "test", "batch", "rules", "selector", "timeout", "order", "name", "a", "1", "20%", ""])
TEXT = st.one_of(WORDS, st.text("019%.,-=![]()' \nhmsaé²\0", max_size=8))
ANYTHING = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), TEXT),
    lambda inner: st.one_of(st.lists(inner, max_size=3), st.dictionaries(WORDS, inner, max_size=3)),
    max_leaves=6,
)


def respelt(word):
    letters = st.tuples(*(st.sampled_from([letter, letter.upper()]) for letter in word)).map("".join)
    return st.tuples(st.text(" \t", max_size=2), letters, st.text(" \n", max_size=2)).map("".join)


@pytest.mark.parametrize("name", DEFAULTS)
@given(value=ANYTHING.filter(lambda value: value is not None))
def test_any_value_of_a_setting_is_read_or_refused(name, value):
    with contextlib.suppress(InputError):
        assert read_settings({"roll_id": "r", "pool_label": "pool", name: value}).batch


@given(respelt("yes"), respelt("false"), respelt("fail_hold"))
def test_case_and_spaces_do_not_matter(yes, no, choice):
    assert (parse_bool(yes), parse_bool(no), parse_choice(choice, ["fail_hold"])) == (True, False, "fail_hold")


@given(st.lists(st.one_of(st.integers(1, 999), st.integers(1, 1000).map(lambda n: f"{n / 10:g}%")), min_size=1))
def test_each_spelling_of_a_ramp_is_the_same_ramp(sizes):
    spellings = [
        json.dumps(sizes),
        str(sizes),
        ",".join(map(str, sizes)),
        " , ".join(map(str, sizes)).replace("%", " %"),
    ]

    assert {parse_ramp(each) for each in spellings} == {parse_ramp(sizes)}


@given(st.dictionaries(st.sampled_from(["a", "b.io/c"]), st.one_of(st.integers(0), st.booleans(), st.just("x"))))
def test_labels_as_a_mapping_are_those_of_the_text(labels):
    text = ", ".join(f"{key}={str(value).lower()}" for key, value in labels.items())

    assert {key: parse_label_value(value) for key, value in parse_pairs(labels).items()} == parse_pairs(text)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("selector", "a," * 5001, "the limit is 10,000"),
        ("node_filter", "(" * 4000 + "spec" + ")" * 4000, "nested too deeply"),
        ("node_filter", "spec || " * 1200 + "spec", "nested too deeply"),
        ("soak", "367d", "the limit of 366d"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(name, value, message):
    with pytest.raises(InputError, match=message):
        read_settings({"roll_id": "r", name: value})


def edits_of(stored):
    """Each way to replace or remove one part of it, at any depth."""

    def edits(part):
        yield from (None, True, -1, 1.5, 10**400, "x", [], [None], {}, {"x": []})
        for key in part if isinstance(part, dict) else range(len(part)) if isinstance(part, list) else ():
            for edited in edits(part[key]):
                copy = part.copy()
                copy[key] = edited
                yield copy
            copy = part.copy()
            del copy[key]
            yield copy

    return edits(json.loads(stored))


MASTER = Node("master", labels={"node-role.kubernetes.io/control-plane": ""})
RECORD = Record(
    "r",
    {"remediation": "patch", "exec": ""},
    dict.fromkeys(("target", "selector", "node_filter", "replace_all", "success_label", "fail_label"), ""),
    groups=["us-east-1/workers"],
    baseline={**health.take_baseline([MASTER], [], False), "pods": {"dns": 1}, "static_pods": {"master": ["etcd"]}},
    displaced=[health.Displaced(Lineage("apps/v1", "Deployment", "ns", "web"), 2, nodes=["a"])],
    unchecked={"a": ["DiskPressure"]},
)


def read_record(text):
    return RecordStore(SimpleNamespace(get=lambda _ref: {"data": {"record": text}}), Home("ns", "lock")).read()[0]


def test_an_edited_record_is_usable_or_refused_with_a_way_out():
    stored, refusals = dump_record(RECORD), []
    assert read_record(stored).roll_id == "r"
    for edited in edits_of(stored):
        try:
            record = read_record(json.dumps(edited))
        except NoderollError as error:
            refusals.append(str(error))
            continue
        problems = [
            *health.cluster_problems([MASTER], [], record.baseline, record.newest_node),
            *health.control_plane_problems([], {}, record.baseline),
            *(each for owed in record.displaced for each in health.workload_problems(owed, [], None, 0)),
        ]
        assert all(isinstance(each, str) for each in [*problems, *record.groups, *record.work.values()])

    assert {"delete configmap" in each for each in refusals} == {True}


def test_an_edited_mark_is_usable_or_refused_with_a_way_out():
    held, refusals = marks.marked(Node("a"), marks.Mark(marks.Phase.HELD, "r", "l", "x"), ""), []
    for edited in edits_of(held.annotations[marks.MARK]):
        try:
            restored = marks.unmarked(replace(held, annotations={**held.annotations, marks.MARK: json.dumps(edited)}))
        except NoderollError as error:
            refusals.append(str(error))
            continue
        assert all(isinstance(value, str) for value in restored.annotations.values())

    assert {"kubectl annotate" in each for each in refusals} == {True}
