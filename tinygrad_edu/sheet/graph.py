"""The sheet of any graph: each node's value, the share that each edge passes back, and their sums.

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
from ..calculus.sweeps import shares
from ..core.graph import all_nodes
from ..engine import Value
from .cells import Numbers, Shape, Sheet
from .expressions import Expr, Item, OpCall, Ref, replaced, total
from .formulas import MOST_TERMS
from .writing.markup import literal, printable

_MOST_PARTS_IN_A_SLOPE = 60


class GraphSheet(Sheet):
    """The graph under a Value, as it is now. No `.grad` changes.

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
        self.output, self.nodes = value, all_nodes(value)
        self.names = node_names(self.nodes)
        self.places = {node: at for at, node in enumerate(self.nodes)}
        self._items: dict[Value, Item] = {}
        self.data = [node.data for node in self.nodes]
        self.shares = [
            each for each in shares(value) if each.user.inputs[each.position] in self.names
        ]
        # A user's rule may look at anything, so it has to run before anything changes.
        self._slopes = {
            node: self._by_users_rule(node)
            for node in self.nodes
            if node.op is not None and not node.op.is_built_in
        }

    def value(self, node: Value) -> Ref:
        """The given or the cell that has the node's data."""
        return Ref("value", self.places[node])

    def gradient(self, node: Value) -> Ref:
        """The cell that has ∂output/∂node."""
        return Ref("gradient", self.places[node])

    def share(self, user: Value, position: int) -> Ref:
        """The cell that has what a node passes back to its input at this position."""
        return Ref("share", self.places[user], position)

    def number_of(self, item: Item) -> float:
        """The engine's number for a node's value."""
        return self.data[item.ref.at]

    def formula(self, node: Value) -> OpCall:
        """How a node is computed from its inputs. As in any line, its leaves are Items."""
        assert node.op is not None
        return OpCall(node.op, tuple(map(self._operand, node.inputs)))

    def slope(self, user: Value, position: int) -> Expr | None:
        """The formula for ∂user/∂input, or None if the rule gives none that is fit to print."""
        if user not in self._slopes:
            call = self.formula(user)
            self._slopes[user] = call.op.partials(self._operand(user), *call.operands)
        slope = self._slopes[user][position]
        is_long = isinstance(slope, OpCall) and _is_long(slope)
        return None if is_long else slope

    @functools.cached_property
    def givens(self) -> Numbers:  # type: ignore[override]
        """The leaves."""
        leaves = [node for node in self.names if node.op is None]
        return {self.value(leaf): np.array([[self.data[self.places[leaf]]]]) for leaf in leaves}

    @functools.cached_property
    def cells(self) -> dict[Ref, Expr]:  # type: ignore[override]
        """The values going forward. Then, going back, each node's gradient and its shares."""
        cells: dict[Ref, Expr] = {
            self.value(node): _on_arrays(self.formula(node))
            for node in self.nodes
            if node.op is not None
        }
        arrived: dict[Value, list[Expr]] = {node: [] for node in self.names}
        arrived[self.output].append(1.0)
        passed = {user: list(own) for user, own in itertools.groupby(self.shares, lambda s: s.user)}
        for user in reversed([node for node in self.nodes if node.op is not None]):
            cells[self.gradient(user)] = total(arrived.pop(user))
            for _, position, gradient, amount, _ in passed.get(user, ()):
                number, slope = user.slopes[position], self.slope(user, position)
                formula: Expr = self.gradient(user) * (
                    number if slope is None else _on_arrays(slope)
                )
                if amount is None and math.isnan(gradient * number):
                    formula = 0.0  # a branch that is not taken passes nothing, even of infinity
                cells[self.share(user, position)] = formula
                arrived[user.inputs[position]].append(self.share(user, position))
        return cells | {self.gradient(leaf): total(terms) for leaf, terms in arrived.items()}

    @functools.cached_property
    def shapes(self) -> dict[Ref, Shape]:  # type: ignore[override]
        """Each given and each cell is one number."""
        return dict.fromkeys([*self.givens, *self.cells], (1, 1))

    def _operand(self, node: Value) -> Expr:
        if node in self.names:
            if node not in self._items:
                self._items[node] = Item(self.value(node))
            return self._items[node]
        return self.data[self.places[node]] if node in self.places else node.data

    def _by_users_rule(self, node: Value) -> Sequence[Expr | None]:
        """A user's rule is written for Values. The small graph that it builds is the formula."""

        def formula(part: Value | float, spent: Iterator[int]) -> Expr:
            if next(spent) > _MOST_PARTS_IN_A_SLOPE:
                raise OverflowError
            if not isinstance(part, Value):
                return part
            if part.op is None or part.birth <= node.birth:
                return self._operand(part)
            return OpCall(part.op, tuple([formula(source, spent) for source in part.inputs]))

        try:
            slopes = symbolic_slopes(node, [x if x in self.names else x.data for x in node.inputs])
            return [formula(slope, itertools.count()) for slope in slopes]
        except Exception:  # it is too long, or it works on floats only, as with math.cos
            return [None] * len(node.inputs)


def _on_arrays(formula: Expr) -> Expr:
    """A cell's formula names whole arrays, which here have one number each."""
    return replaced(formula, lambda part: part.ref if isinstance(part, Item) else part)


def _is_long(formula: OpCall) -> bool:
    """Whether it is too long even when each wide sum in it is printed with its middle left out."""
    calls = [formula]
    for call in calls:  # the list grows as we go
        calls += [part for part in call.operands[:MOST_TERMS] if isinstance(part, OpCall)]
        if len(calls) > _MOST_PARTS_IN_A_SLOPE:
            return True
    return False


def node_names(nodes: Sequence[Value], longest: int = 60) -> dict[Value, str]:
    """A distinct name in markup for each node but the constants. The last node is the output.

    Labels are used as they are. Without one, the output is L, leaves are x1, x2, … and the
    others v1, v2, …
    """
    labels = {node: printable(node.label, longest) for node in nodes if node.label}
    taken, used = set(labels.values()), set()
    counters: dict[str, Iterator[int]] = {}
    names = {}
    for node in nodes:
        if node.is_constant and node not in labels and node is not nodes[-1]:
            continue
        name = labels.get(node, "L" if node is nodes[-1] and "L" not in taken else None)
        if name is None or name in used:
            stem = f"{name}#" if name else "x" if node.op is None else "v"
            counter = counters.setdefault(stem, itertools.count(2 if name else 1))
            name = next(free for i in counter if (free := f"{stem}{i}") not in taken)
        used.add(name)
        names[node] = literal(name, longest + 10)
    return names
