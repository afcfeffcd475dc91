"""Where a node can be in a roll, and where it can go from there."""

from __future__ import annotations

import enum
from typing import NamedTuple


class Phase(str, enum.Enum):
    WAITING = "waiting"
    LEAVING = "leaving"  # Until its hook has run and load balancers have let go.
    DRAINING = "draining"
    REMEDIATING = "remediating"
    RETURNING = "returning"  # In service again, until its hook has run.
    HELD = "held"
    RETIRING = "retiring"  # Its remediation has succeeded, and its machine is to be ended.
    JOINED = "joined"  # In service. Its machine was launched for the roll.
    SPARE = "spare"  # The same, being drained to be given back.


IN_FLIGHT = (Phase.LEAVING, Phase.DRAINING, Phase.REMEDIATING, Phase.RETURNING)
# Nobody knows what state the machine is in. Only a remediation that succeeds, or the operator, puts it back.
UNSAFE = (Phase.REMEDIATING, Phase.HELD, Phase.RETIRING)
DOOMED = (Phase.RETIRING, Phase.SPARE)
NEWCOMERS = (Phase.JOINED, Phase.SPARE)
CORDONED = (Phase.DRAINING, Phase.SPARE, *UNSAFE)
EMPTYING = (Phase.LEAVING, Phase.DRAINING, Phase.SPARE)

# None is a node with no mark, or one that someone has released by an uncordon. A node may also keep its phase, as when
# the next run takes it over, and any may lose its mark.
_MOVES: dict[Phase | None, set[Phase]] = {
    None: {Phase.WAITING, Phase.LEAVING, Phase.JOINED, Phase.SPARE, Phase.RETURNING, Phase.HELD},
    Phase.WAITING: {Phase.LEAVING, Phase.SPARE},
    Phase.LEAVING: {Phase.DRAINING, Phase.RETURNING, Phase.WAITING, Phase.JOINED},
    Phase.DRAINING: {Phase.REMEDIATING, Phase.RETURNING},
    Phase.REMEDIATING: {Phase.RETURNING, Phase.HELD, Phase.RETIRING},
    Phase.RETURNING: {Phase.LEAVING},
    Phase.HELD: {Phase.REMEDIATING},
    Phase.RETIRING: {Phase.HELD},
    Phase.JOINED: {Phase.SPARE, Phase.WAITING, Phase.LEAVING},
    Phase.SPARE: {Phase.JOINED},
}


def may_move(source: Phase | None, target: Phase | None) -> bool:
    return target in (None, source) or target in _MOVES[source]


# A report's timeline has these beside the phases of the mark. The last three are in service, with no mark.
RECOVERING = "recovering"
DONE = "done"
FAILED = "failed"
RELEASED = "released"


class Move(NamedTuple):
    node: str
    phase: str
    at: float
