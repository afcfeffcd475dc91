"""Karpenter's NodePools as a roll's provider.

A NodePool has no size to raise, and its machines differ. So we make a NodeClaim for each node that is to go. That
stand-in is an extra for as long as its model exists, and an ordinary member from then on. The other members are
Karpenter's to add and remove. All that is ours is on the NodePool: an annotation, and a budget that stops disruption.
"""

from __future__ import annotations

import functools
import operator
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Callable

from ..._errors import NoderollError, listing, one_line
from ..._kube.access import denied
from ..._kube.resources import Ref
from ..._model.groups import Group, Machine, NoSuchGroup, instance_of, raise_refusal
from ..._model.objects import Json, Node
from ..._model.stored import dump_stored, load_stored
from ..._service import IsWanted
from ..provider import Access, Provider
from .objects import API_VERSION, POOL_LABEL, NodeClaim, NodePool, total_usage

NODE_POOLS = Ref(f"apis/{API_VERSION}", "nodepools")
NODE_CLAIMS = Ref(f"apis/{API_VERSION}", "nodeclaims")
PERMISSIONS = {NODE_POOLS: "get patch", NODE_CLAIMS: "get list create delete"}
STATE = "noderoll/surge"
# The strictest budget wins. This is spelt as people do not, so that we can tell it from theirs.
HOLD = {"nodes": "0%", "reasons": ["Underutilized", "Drifted", "Empty"]}
_PREFIX = "nodepool/"
_MOST_TRIES = 3
_LONGEST_STEM = 56  # So that a NodeClaim's name fits in a label.
_SHAPE = {"owner": str, "newest": int, "has_budget": bool, "stand_ins": {str: str}, "unsent": [str]}


@dataclass(frozen=True)
class _State:
    owner: str
    newest: int  # When the last of the original NodeClaims was created.
    has_budget: bool = False  # Whether we added it.
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # The model of each, also of one that has vanished.
    unsent: Sequence[str] = ()  # Those of them that may never have been created.

    @classmethod
    def of(cls, pool: NodePool) -> _State | None:
        if STATE not in pool.annotations:
            return None
        where = f"The annotation {STATE} on NodePool {pool.name}"
        stored = load_stored(
            pool.annotations[STATE], _SHAPE, where, "Remove it, and the budget of 0% that came with it."
        )
        return cls(**{key: stored[key] for key in _SHAPE})


class _Members:
    """A NodePool and its NodeClaims at one moment."""

    def __init__(self, pool: NodePool, claims: Sequence[NodeClaim]) -> None:
        self.pool = pool
        self.claims = {each.name: each for each in claims}
        self.state = _State.of(pool)
        self.stand_ins = self.state.stand_ins if self.state else {}
        live = {each.name: each for each in claims if not each.is_deleted}
        # The model of each extra.
        self.models = {name: live[model] for name, model in self.stand_ins.items() if name in live and model in live}
        self.unlaunched = [live[name] for name in self.stand_ins if name in live and not live[name].provider_id]
        self.ordinary = [each for each in live.values() if each.provider_id and each.name not in self.models]

    def failures(self, model: NodeClaim) -> list[str]:
        """Karpenter deletes a NodeClaim that finds no capacity, or that does not register in time."""
        unsent = self.state.unsent if self.state else ()
        tries = (name for name, each in self.stand_ins.items() if each == model.name and name not in unsent)
        return [name for name in tries if name not in self.models]

    def usage(self) -> Counter[str]:
        extras = (self.claims[name] if self.claims[name].provider_id else model for name, model in self.models.items())
        return total_usage([*self.ordinary, *extras])

    def machine(self, claim: NodeClaim) -> Machine:
        # Its Node gets the template's annotations as it registers. Ours must come after those, to restore them.
        is_too_young = self._is_new(claim) and not claim.holds("Registered")
        return Machine(
            id=claim.name,
            zone=claim.zone,
            is_running=claim.holds("Initialized"),
            is_outdated=self.pool.has_outdated(claim),
            is_new=self._is_new(claim),
            instance="" if is_too_young else instance_of(claim.provider_id),
            state="being deleted" if claim.is_deleted else "",
            stands_in_for=self.models[claim.name].name if claim.name in self.models else "",
        )

    def _is_new(self, claim: NodeClaim) -> bool:
        """Without a surge, what Karpenter launches is the replacement. With one, it is not ours to wait for."""
        if self.stand_ins or not self.state:
            return claim.name in self.stand_ins
        return claim.created > self.state.newest


class Karpenter(Provider):
    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self._client = access.client
        self._selected: set[str] | None = None  # The roll's nodes, as far as this request knows them.

    @staticmethod
    def owns(node: Node) -> bool:
        return POOL_LABEL in node.labels

    @staticmethod
    def owns_group(name: str) -> bool:
        return name.startswith(_PREFIX)

    def groups_of(self, nodes: Sequence[Node]) -> list[str]:
        if not self._terms.resizes:  # The marks on a node that is out are all the protection that it needs.
            return []
        self._require_access()
        self._selected = {node.name for node in nodes}
        return sorted({_PREFIX + node.labels[POOL_LABEL] for node in nodes})

    def read(self, name: str) -> Group:
        members = self._members(name)
        extras = [members.claims[each] for each in members.models]
        room = self._room(members)
        tightest = min(room, key=room.__getitem__, default="")
        return Group(
            name=name,
            size=len(members.ordinary) + len(extras),
            original_size=len(members.ordinary),
            machines=[members.machine(each) for each in (*members.ordinary, *extras) if each.provider_id],
            is_open=members.state is not None,
            largest_size=len(members.ordinary) + room[tightest] if room else None,
            how_to_grow=_how_to_grow(members.pool, [tightest]) if room else "",
            lost=sorted(set(members.stand_ins.values()) - members.claims.keys() - members.stand_ins.keys()),
            others=[members.machine(each) for each in members.claims.values() if each.is_deleted],
            is_mixed=True,
        )

    def refusal(self, name: str) -> str:
        pool = self._pool(name)
        state = _State.of(pool)
        if state and state.owner != self._terms.owner:
            return f"is in the surge of the roll under the lock {state.owner}. Finish or abort that one"
        return pool.refusal()

    def launch_failure(self, name: str) -> str:
        launches = (each.conditions.get("Launched", {}) for each in self._members(name).unlaunched)
        said = (each.get("message") for each in launches if each.get("reason") != "AwaitingReconciliation")
        return next((f"Karpenter says: {one_line(words)}" for words in said if words), "")

    def open(self, name: str) -> None:
        """Before each batch, which also brings the budget back where something has applied the NodePool anew."""
        raise_refusal(name, self.refusal(name))
        newest = max((int(each.created) for each in self._members(name).claims.values()), default=0)

        def opened(pool: NodePool) -> Json:
            state = _State.of(pool) or _State(self._terms.owner, newest)
            if HOLD in pool.budgets:
                return _storing(pool, state)
            return {**_storing(pool, replace(state, has_budget=True)), **_with_budgets([*pool.budgets, HOLD])}

        self._edit(name, opened)

    def grow(self, name: str, size: int) -> None:
        members = self._members(name)
        self.grow_for(name, size, [each.name for each in members.ordinary][: max(0, size - len(members.ordinary))])

    def grow_for(self, name: str, size: int, models: Sequence[str]) -> None:
        for model in models:
            members = self._members(name)
            claim = members.claims.get(model)
            if claim and not claim.is_deleted and claim not in members.models.values():
                self._provide(name, members, claim, models)

    def retire(self, name: str, machine_id: str, is_wanted: IsWanted) -> None:
        claim = self._members(name).claims.get(machine_id)
        if claim and not claim.is_deleted:
            self._client.delete(NODE_CLAIMS.named(claim.name), claim.uid, is_wanted)

    def cancel_unfilled(self, name: str) -> None:
        for claim in self._members(name).unlaunched:
            self._client.delete(NODE_CLAIMS.named(claim.name), claim.uid)

    def close(self, name: str) -> list[str]:
        def closed(pool: NodePool) -> Json:
            state = _State.of(pool)
            if not state:
                return {}
            budgets = _with_budgets([each for each in pool.budgets if each != HOLD]) if state.has_budget else {}
            return {"metadata": {"annotations": {STATE: None}}, **budgets}

        self.cancel_unfilled(name)
        self._edit(name, closed)
        return []

    def _provide(self, name: str, members: _Members, model: NodeClaim, upcoming: Sequence[str]) -> None:
        # One whose model has been passed over is as good as a new one.
        for stand_in, earlier in members.models.items():
            if self._terms.replaces and earlier.name not in upcoming and earlier.is_like(model):
                self._note(name, {stand_in: model.name})
                return
        failures = members.failures(model)
        if len(failures) >= _MOST_TRIES:
            self._note(name, dict.fromkeys(failures))  # The next run has as many tries.
            raise NoderollError(
                f"Karpenter deleted each NodeClaim that was to replace node {model.node}: {listing(failures)}. It "
                "does that when it finds no capacity, or the machine does not register. To see why: "
                f"kubectl get events --field-selector involvedObject.name={failures[-1]}"
            )
        if full := [each for each, room in members.pool.room(members.usage(), model.usage).items() if not room]:
            way_out = _how_to_grow(members.pool, full)
            raise NoderollError(f"Group {name} has no room for a replacement of node {model.node}. {way_out}.")
        claim = f"{members.pool.name[:_LONGEST_STEM].rstrip('.')}-{secrets.token_hex(3)}"
        body = members.pool.stand_in(model, keeps_type=not failures, usage=members.usage())
        never_made = set(members.state.unsent if members.state else ()) - members.claims.keys()
        self._note(name, {**dict.fromkeys(never_made), claim: model.name}, unsent=[claim])
        self._client.create_or_edit(NODE_CLAIMS.named(claim), lambda existing: {} if existing else body)
        self._note(name, {}, unsent=[])

    def _note(self, name: str, changes: Mapping[str, str | None], unsent: Sequence[str] | None = None) -> None:
        """Of stand-ins: each with its model, or with None to forget it."""

        def noted(pool: NodePool) -> Json:
            state = _State.of(pool)
            if not state:
                raise NoderollError(
                    f"Something removed the annotation {STATE} of NodePool {pool.name}. Run the roll again."
                )
            stand_ins = {each: model for each, model in {**state.stand_ins, **changes}.items() if model}
            return _storing(
                pool, replace(state, stand_ins=stand_ins, unsent=state.unsent if unsent is None else unsent)
            )

        self._edit(name, noted)

    def _room(self, members: _Members) -> dict[str, int]:
        """By limit, how many stand-ins it allows for the largest of the nodes to roll."""
        takes_all = self._access.settings.replace_all or not self._terms.replaces
        due = [
            each.usage
            for each in members.ordinary
            if takes_all or members.pool.has_outdated(each)
            if self._selected is None or each.node in self._selected
        ]
        return members.pool.room(total_usage(members.ordinary), functools.reduce(operator.or_, due, Counter()))

    def _require_access(self) -> None:
        if not self._client.discover(NODE_CLAIMS.api):
            raise NoderollError(
                f"Some nodes have the label {POOL_LABEL}, but the cluster does not serve {API_VERSION}. "
                "Upgrade to Karpenter 1.0 or later, or leave those nodes out."
            )
        needed = ((verb, ref) for ref, verbs in PERMISSIONS.items() for verb in verbs.split())
        if lacking := [f"{verb} {ref.plural}.{ref.group}" for verb, ref in denied(self._client, needed)]:
            raise NoderollError(
                f"To replace or borrow Karpenter's nodes, the account lacks the permission to {listing(lacking)}. "
                "Bind it to the ClusterRole noderoll-karpenter, from examples/rbac.yml."
            )

    def _pool(self, name: str) -> NodePool:
        own_name = name.removeprefix(_PREFIX)
        item = self._client.get(NODE_POOLS.named(own_name))
        if not item:
            raise NoSuchGroup(f"The cluster has no NodePool {own_name}.")
        return NodePool(item)

    def _members(self, name: str) -> _Members:
        pool = self._pool(name)
        items = self._client.items(NODE_CLAIMS.where(labels=f"{POOL_LABEL}={pool.name}"))
        return _Members(pool, list(map(NodeClaim.from_api, items)))

    def _edit(self, name: str, change: Callable[[NodePool], Json]) -> None:
        self._client.edit(NODE_POOLS.named(name.removeprefix(_PREFIX)), lambda item: change(NodePool(item)))


def _storing(pool: NodePool, state: _State) -> Json:
    text = dump_stored(**vars(state))
    return {} if pool.annotations.get(STATE) == text else {"metadata": {"annotations": {STATE: text}}}


def _with_budgets(budgets: Sequence[Json]) -> Json:
    return {"spec": {"disruption": {"budgets": budgets}}}


def _how_to_grow(pool: NodePool, resources: Sequence[str]) -> str:
    limits = listing(f"{each}: {pool.limits[each]}" for each in resources)
    return f"Raise the limits of NodePool {pool.name} ({limits}), or surge by less. With surge=0 a node goes first"
