"""Takes one of the product's guards away, to show that random rolls then find the fault that it prevents."""

import math
from unittest import mock

from ansible_collections.noderoll.core.plugins.module_utils import _messages
from ansible_collections.noderoll.core.plugins.module_utils._actions import claim, lock, perform
from ansible_collections.noderoll.core.plugins.module_utils._drain.drain import Drain
from ansible_collections.noderoll.core.plugins.module_utils._gates.returning_node import ReturningNode
from ansible_collections.noderoll.core.plugins.module_utils._kube import client
from ansible_collections.noderoll.core.plugins.module_utils._model import marks
from ansible_collections.noderoll.core.plugins.module_utils._plan import roster

from . import playbook

_standing_outcomes = roster.Roster.earlier.fget


def _without_vanished(self):
    return {name: outcome for name, outcome in _standing_outcomes(self).items() if name in self.members}


GUARDS = {
    "count a second cordon": mock.patch.object(marks, "has_a_later_cordon", return_value=False),
    "look at other locks": mock.patch.object(claim._Claim, "_marks_of_others", return_value={}),
    "confirm the lock": mock.patch.object(lock.Lock, "confirm", return_value=None),
    "confirm an empty node": mock.patch.dict(perform._UNDER_THE_LOCK, {_messages.ConfirmEmpty: lambda *_: {}}),
    "watch the cordon": mock.patch.object(Drain, "_find_uncordoned", return_value=[]),
    "notice an outage": mock.patch.object(client, "_OUTAGE_SECONDS", math.inf),
    "look again": mock.patch.object(client, "_MOST_LOOKS", 1),
    "keep own deadlines": mock.patch.dict(playbook.STEP_TASK, clear=True),
    "remember deleted Nodes": mock.patch.object(roster.Roster, "earlier", property(_without_vanished)),
    "know a Node again": mock.patch.object(roster.Roster, "_has_registered_again", return_value=False),
    "await a sign of life": mock.patch.object(ReturningNode, "problems", return_value=[]),
}
