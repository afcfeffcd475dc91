import pytest

from ansible_collections.noderoll.core.plugins.plugin_utils._output.timeline import Axis, Span

DAY = 86400


def test_one_stretch_of_work_is_to_scale():
    axis = Axis([Span("a", "draining", 100, 200), Span("b", "draining", 400, 500)], 100, 500)

    assert list(map(axis.place, (100, 200, 400, 500))) == [0, 25, 75, 100]


def test_the_days_between_nights_are_shrunk_even_while_a_node_is_held():
    nights = [Span(str(night), "remediating", night * DAY, night * DAY + 300) for night in range(5)]
    axis = Axis([*nights, Span("a", "held", 300, 4 * DAY)], 0, 4 * DAY + 300)

    assert [axis.place(each.end) - axis.place(each.start) for each in nights] == pytest.approx([100 / 5.5] * 5)
    assert axis.place(4 * DAY + 300) == pytest.approx(100)
