from types import SimpleNamespace

import pytest

from ansible_collections.noderoll.core.plugins.module_utils._actions.node_writer import NodeWriter
from ansible_collections.noderoll.core.plugins.module_utils._errors import NoderollError
from ansible_collections.noderoll.core.plugins.module_utils._model.objects import Node
from ansible_collections.noderoll.core.plugins.module_utils._model.phases import Phase, may_move
from ansible_collections.noderoll.core.plugins.module_utils._settings.settings import parse_settings


def sources_of(target):
    return {source for source in (None, *Phase) if source is not target and may_move(source, target)}


def test_work_on_a_machine_follows_only_a_drain():
    assert sources_of(Phase.REMEDIATING) == {Phase.DRAINING, Phase.HELD}
    assert sources_of(Phase.RETIRING) == {Phase.REMEDIATING}
    assert sources_of(Phase.DRAINING) == {Phase.LEAVING}


def test_the_writer_makes_no_move_that_the_table_lacks():
    client = SimpleNamespace(edit=lambda _ref, change, _manager, seen: change(seen))
    writer = NodeWriter(client, parse_settings({"roll_id": "r"}), "run", journal=None, records=None)

    with pytest.raises(NoderollError, match="is in service, and so cannot become remediating"):
        writer.edit("a", lambda node: writer.in_phase(node, Phase.REMEDIATING), seen=Node("a"))
