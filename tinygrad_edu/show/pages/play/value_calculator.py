"""This works a sheet's formulas out on Values, with the engine's ops in place of NumPy's."""

from collections.abc import Iterable

import numpy as np

from .... import ops
from ....core.functions import dot, softmax
from ....delta.transfers import LINEAR
from ....engine import Value, as_value
from ....sheet.evaluation import Calculator
from ....sheet.expressions import (
    ActivationCall,
    Expr,
    Gather,
    OpCall,
    Product,
    Reduced,
    Scatter,
    Selection,
    Softmax,
)
from ....support.tables import Array


class ValueCalculator(Calculator):
    """The sheet's calculator, for one pattern. Each result is a column that holds Values."""

    def value(self, expr: Expr) -> Array:
        """Return the array that a formula stands for."""
        match expr:
            case OpCall():
                operands = [self.value(operand) for operand in expr.operands]
                item_by_item = np.frompyfunc(expr.op, len(operands), 1)
                return np.asarray(item_by_item(*operands))
            case Product():
                inputs = self.value(expr.right)[:, 0].tolist()
                return column_of(dot(row, inputs) for row in self.value(expr.left).tolist())
            case ActivationCall():
                f = op_for(expr)
                nets = self.value(expr.inner)[:, 0]
                if expr.is_slope:
                    return column_of(f.partials(f(net), net)[0] for net in nets)
                return column_of(f(net) for net in nets)
            case Reduced():
                return column_of([expr.op(*self.value(expr.inner)[:, 0])])
            case Softmax():
                return column_of(softmax(self.value(expr.inner)[:, 0].tolist()))
            case Selection():  # a pool's slopes say which of its inputs it took
                op = ops.largest if expr.ties == "first" else ops.maximum
                inputs = [as_value(x) for x in self.value(expr.inner)[:, 0]]
                return column_of(op.partials(op(*inputs), *inputs))
            case Gather():
                return self._gather_values(expr)
            case Scatter():
                return self._scatter_values(expr)
        return super().value(expr)

    def _gather_values(self, expr: Gather) -> Array:
        """Each item is a row of one of the parts, or else a fixed number."""
        parts = [self.value(part)[:, 0] for part in expr.parts]
        items = []
        for part, row, number in zip(
            expr.which.tolist(), expr.rows.tolist(), expr.numbers.tolist()
        ):
            items.append(number if part < 0 else parts[part][row])
        return column_of(items)

    def _scatter_values(self, expr: Scatter) -> Array:
        """Each item is the sum of the rows that are sent to it."""
        if expr.inner not in self._spread:
            self._spread[expr.inner] = self.value(expr.inner)
        terms: list[list[Value | float]] = [[] for _ in range(expr.size)]
        for source, target in zip(expr.sources.tolist(), expr.targets.tolist()):
            terms[target].append(self._spread[expr.inner][source, 0])
        return column_of(ops.total(*own) if own else 0.0 for own in terms)


def op_for(activation: ActivationCall) -> ops.Op:
    """Return the engine's op for a layer's activation, which has the same name."""
    return ops.identity if activation.f is LINEAR else ops.TABLE[activation.f.name]


def column_of(items: Iterable[object]) -> Array:
    """Return an array of shape (n, 1), which holds Values where a sheet's has floats."""
    return np.fromiter(items, dtype=object)[:, None]
