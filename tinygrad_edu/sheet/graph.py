"""This writes down any graph: its values, the shares that its edges pass back, and their sums.

A slope's formula is not written down here. It is what the op's own rule gives, when it is run on
formulas in place of numbers.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..calculus.higher_order import symbolic_slopes
from ..calculus.sweeps import Share, shares
from ..core.graph import all_nodes
from ..engine import Value
from .cells import Numbers, Shape, Sheet
from .expressions import Expr, Item, OpCall, Ref, replaced, total
from .formulas import MOST_TERMS
from .writing.markup import literal, printable

_MOST_PARTS_IN_A_SLOPE = 60


class GraphSheet(Sheet):
    """This is the sheet of the graph under a Value, as it is now. No `.grad` changes.

    A node has a "value", which for a leaf is a given, and a "gradient". Their `at` is the node's
    place in `nodes`. A "share" is what that node passes back to its input number `turn`. A
    constant has no cells: it stands in the formulas as its number.

    `data` and `shares` are the engine's own numbers. A graph can be large, so the formulas are
    made only when they are asked for.

    >>> from tinygrad_edu.sheet.evaluation import evaluate
    >>> x = Value(3, "x")
    >>> sheet = GraphSheet(x * x)
    >>> evaluate(sheet)[sheet.gradient(x)]
    array([[6.]])
    """

    def __init__(self, value: Value) -> None:
        self.output = value
        self.nodes = all_nodes(value)
        self.names = node_names(self.nodes)
        self.places = {node: at for at, node in enumerate(self.nodes)}
        self._items: dict[Value, Item] = {}
        self.data = [node.data for node in self.nodes]
        self.shares = [share for share in shares(value) if _receiver(share) in self.names]
        # A user's rule may look at anything, so it has to run before anything changes.
        self._slopes = {
            node: self._by_users_rule(node)
            for node in self.nodes
            if node.op is not None and not node.op.is_built_in
        }

    def value(self, node: Value) -> Ref:
        """Return the given or the cell that has the node's data."""
        return Ref("value", self.places[node])

    def gradient(self, node: Value) -> Ref:
        """Return the cell that has ∂output/∂node."""
        return Ref("gradient", self.places[node])

    def share(self, user: Value, position: int) -> Ref:
        """Return the cell that has what a node passes back to its input at this position."""
        return Ref("share", self.places[user], position)

    def number_of(self, item: Item) -> float:
        """Return the engine's number for a node's value."""
        return self.data[item.ref.at]

    def formula(self, node: Value) -> OpCall:
        """Return how a node is computed from its inputs. As in any line, its leaves are Items."""
        assert node.op is not None
        return OpCall(node.op, tuple(map(self._operand, node.inputs)))

    def slope(self, user: Value, position: int) -> Expr | None:
        """Return the formula for ∂user/∂input, or None if there is none that is fit to print."""
        if user not in self._slopes:
            call = self.formula(user)
            self._slopes[user] = call.op.partials(self._operand(user), *call.operands)
        slope = self._slopes[user][position]
        if isinstance(slope, OpCall) and _is_long(slope):
            return None
        return slope

    @functools.cached_property
    def givens(self) -> Numbers:
        """The numbers of the leaves."""
        leaves = [node for node in self.names if node.op is None]
        return {self.value(leaf): np.array([[self.data[self.places[leaf]]]]) for leaf in leaves}

    @functools.cached_property
    def cells(self) -> dict[Ref, Expr]:
        """The values going forward. Then, going back, each node's gradient and its shares."""
        computed = [node for node in self.nodes if node.op is not None]
        cells = {self.value(node): _on_arrays(self.formula(node)) for node in computed}

        shares_from: dict[Value, list[Share]] = {node: [] for node in computed}
        for share in self.shares:
            shares_from[share.user].append(share)
        arrived: dict[Value, list[Expr]] = {node: [] for node in self.names}
        arrived[self.output].append(1.0)
        for user in reversed(computed):
            cells[self.gradient(user)] = total(arrived.pop(user))
            for share in shares_from[user]:
                cell = self.share(user, share.position)
                cells[cell] = self._formula_of_share(share)
                arrived[_receiver(share)].append(cell)
        for leaf, terms in arrived.items():
            cells[self.gradient(leaf)] = total(terms)
        return cells

    @functools.cached_property
    def shapes(self) -> dict[Ref, Shape]:
        """The shape of each given and each cell, which is one number."""
        return dict.fromkeys([*self.givens, *self.cells], (1, 1))

    def _formula_of_share(self, share: Share) -> Expr:
        """Return the user's gradient times the slope, which is the chain rule."""
        if would_be_nan(share):
            return 0.0
        slope = self.slope(share.user, share.position)
        if slope is None:
            slope = share.user.slopes[share.position]
        return self.gradient(share.user) * _on_arrays(slope)

    def _operand(self, node: Value) -> Expr:
        """Return what stands for a node in a formula: its Item, or for a constant its number."""
        if node in self.names:
            if node not in self._items:
                self._items[node] = Item(self.value(node))
            return self._items[node]
        if node in self.places:
            return self.data[self.places[node]]
        return node.data  # A user's rule has made this constant.

    def _by_users_rule(self, node: Value) -> Sequence[Expr | None]:
        """Run a user's rule on Values. The small graph that it builds is the formula."""

        def formula(part: Value | float, parts_so_far: Iterator[int]) -> Expr:
            if next(parts_so_far) > _MOST_PARTS_IN_A_SLOPE:
                raise OverflowError
            if not isinstance(part, Value):
                return part
            if part.op is None or part.birth <= node.birth:  # The rule has not computed it.
                return self._operand(part)
            return OpCall(part.op, tuple([formula(source, parts_so_far) for source in part.inputs]))

        try:
            slopes = symbolic_slopes(node, [x if x in self.names else x.data for x in node.inputs])
            return [formula(slope, itertools.count()) for slope in slopes]
        except Exception:  # It is too long, or it works on floats only, as with math.cos.
            return [None] * len(node.inputs)


def would_be_nan(share: Share) -> bool:
    """Return whether the chain rule would give 0 · ∞ on a branch that is not taken.

    Such a branch passes nothing back.
    """
    return share.amount is None and math.isnan(share.gradient * share.user.slopes[share.position])


def _receiver(share: Share) -> Value:
    return share.user.inputs[share.position]


def _on_arrays(formula: Expr) -> Expr:
    """Turn Items into Refs, since a cell's formula names whole arrays, here of one number each."""
    return replaced(formula, lambda part: part.ref if isinstance(part, Item) else part)


def _is_long(formula: OpCall) -> bool:
    """Return whether it is too long, even with the middle of each wide sum left out."""
    calls = [formula]
    for call in calls:  # The list grows as we go.
        calls += [part for part in call.operands[:MOST_TERMS] if isinstance(part, OpCall)]
        if len(calls) > _MOST_PARTS_IN_A_SLOPE:
            return True
    return False


def node_names(nodes: Sequence[Value], longest: int = 60) -> dict[Value, str]:
    """Return a distinct name in markup for each node but the constants. The last is the output.

    Labels are used as they are, and a label's second use gets #2. Without one, the output is L,
    leaves are x1, x2, … and the others v1, v2, …
    """
    labels = {node: printable(node.label, longest) for node in nodes if node.label}
    taken = set(labels.values())
    counters: dict[str, Iterator[int]] = {}

    def numbered(stem: str, first: int) -> str:
        counter = counters.setdefault(stem, itertools.count(first))
        candidates = (f"{stem}{number}" for number in counter)
        return next(name for name in candidates if name not in taken)

    names = {}
    used = set()
    for node in nodes:
        is_output = node is nodes[-1]
        if node in labels:
            name = labels[node]
            if name in used:
                name = numbered(f"{name}#", first=2)
        elif is_output and "L" not in taken:
            name = "L"
        elif node.is_constant and not is_output:
            continue
        else:
            name = numbered("x" if node.op is None else "v", first=1)
        used.add(name)
        names[node] = literal(name, longest + 10)
    return names
