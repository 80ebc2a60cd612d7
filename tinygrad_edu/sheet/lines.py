"""The lines of a worksheet: one number of a cell, or a whole cell, as an equation.

A line's texts are made when they are first used, since a long sheet is seldom printed in full.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..support.tables import Array
from .cells import refs_in
from .digits import MOST_EXTRA_DIGITS, extra_digits, rounds_to, value_of
from .evaluation import Calculator, evaluate
from .expressions import ActivationCall, Axis, Expr, Item, Ref
from .formulas import ATOM, LeafWriter, Printed, numeral, printed, show
from .items import Itemizer, items_in
from .layout import ArrayLayout
from .network import NetworkSheet
from .precision import Precision
from .symbols import OF_A_STEP, OF_WEIGHTS, SETTINGS, NetworkSymbols
from .writing.document import Equation
from .writing.markup import BLANK, matrix

Link = tuple[int, int, int]  # a connection: the layer, the unit and the input
_LARGEST_FILLED_IN = 12  # numbers in each array of an equation


class SolvedNetwork:
    """What all the lines of one sheet share: its numbers, its symbols and their precision."""

    def __init__(self, sheet: NetworkSheet, precision: Precision) -> None:
        self.sheet, self.precision, self.numbers = sheet, precision, evaluate(sheet)
        self.symbols, self.layout = NetworkSymbols(sheet), ArrayLayout(sheet)
        is_by_pattern = len(sheet.passes) > len(sheet.batches)
        self.step_symbols = NetworkSymbols(sheet, True) if is_by_pattern else self.symbols
        self.itemizer = Itemizer(sheet.shapes)
        self.numerals = functools.cache(lambda more: _Numerals(self, more))

    def number_of(self, item: Item) -> float:
        """One number of a given or a cell."""
        return self.numbers[item.ref].item(item.row, item.column)  # type: ignore[arg-type]

    @functools.cached_property
    def readers(self) -> Callable[[int], dict[int, list[tuple[int, int]]]]:
        """For a pass and a slot: the layers that read it, each with the place among its inputs."""

        def readers(turn: int) -> dict[int, list[tuple[int, int]]]:
            found: dict[int, list[tuple[int, int]]] = {}
            for at, layer in enumerate(self.sheet.passes[turn].network.layers):
                for i, slot in enumerate(layer.sources.tolist()):
                    found.setdefault(slot, []).append((at, i))
            return found

        return functools.cache(readers)


class _Numerals(LeafWriter):
    """Writes each leaf as its number, with `more` digits than usual."""

    def __init__(self, lines: SolvedNetwork, more: int) -> None:
        self.lines, self.more, self.times = lines, more, lines.symbols.times

    def leaf(self, leaf: Item | Ref) -> Printed:
        lines = self.lines
        if isinstance(leaf, Item):
            return self.constant(lines.number_of(leaf))
        if leaf.role in SETTINGS:
            return self.constant(lines.numbers[leaf].item())
        return matrix(
            lines.layout.array(leaf, lines.numbers[leaf]), lines.precision.count + self.more
        ), ATOM

    def constant(self, x: float) -> Printed:
        return numeral(self.lines.precision.text(x, self.more))

    def activation(self, applied: ActivationCall) -> str:
        return self.lines.symbols.activation(applied)


class _ArrayNumerals(_Numerals):
    def index(self, over: Axis) -> str | None:
        return self.lines.symbols.index(over)


class _Shapes(_ArrayNumerals):
    """Writes each array as its shape."""

    def leaf(self, leaf: Item | Ref) -> Printed:
        assert isinstance(leaf, Ref)
        if leaf.role in SETTINGS:
            return self.lines.symbols.leaf(leaf)
        shape = self.lines.layout.array(leaf, self.lines.numbers[leaf]).shape
        return str(shape), ATOM

    def applied(self, function: str, inner: Expr) -> Printed:
        return printed(inner, self)  # an activation keeps the shape


class NetworkEquation(Equation):
    """The equation for one number: `value` is that of the `cell` at `index`.

    `quantity` is the cell's role. The number belongs to a `layer` and a `unit`, and for a weight to
    the `other` end's place among the unit's inputs. It is of one `pattern`, or with None of the
    whole `step`. `turn` is the pass that the layer is in.
    """

    def __init__(self, lines: SolvedNetwork, cell: Ref, index: tuple[int, int]) -> None:
        self.lines, self.cell, self.index, self.remark = lines, cell, index, ""

    def __reduce__(self) -> tuple[object, ...]:
        """A copy or a pickle has the finished line, without the whole sheet behind it."""
        names = ("quantity", "value", "step", "pattern", "layer", "unit", "other")
        texts = self.rule, self.working, self.result, self.remark
        return Equation, texts, {name: getattr(self, name) for name in names}

    @property
    def quantity(self) -> str:
        """The cell's role, such as "net" or "dw"."""
        return self.cell.role

    @property
    def value(self) -> Any:
        """The result, with all its digits."""
        return self.lines.numbers[self.cell].item(self.index)

    @functools.cached_property
    def formula(self) -> Expr:
        """The formula for this one number."""
        return self.lines.itemizer.item(self.lines.sheet.cells[self.cell], *self.index)

    @property
    def reads(self) -> list[Any]:
        """The numbers that the formula reads."""
        return items_in(self.formula)

    @property
    def symbol(self) -> str:
        """What is found, as markup."""
        return self.lines.symbols.leaf(Item(self.cell, *self.index))[0]

    @functools.cached_property
    def rule(self) -> str:  # type: ignore[override]
        """The equation in symbols."""
        return self._rule()

    @functools.cached_property
    def working(self) -> str:  # type: ignore[override]
        """Its right-hand side in numbers."""
        return self._working()

    @property
    def result(self) -> str:  # type: ignore[override]
        """The value, as it is written."""
        precision = self.lines.precision
        if precision.is_decimals:  # with the zeros at its end, which show that they were asked for
            return f"{round(self.value, precision.count) + 0.0:.{precision.count}f}"
        return precision.text(self.value)

    @functools.cached_property
    def more_digits(self) -> int:
        """How many more than usual the working shows, so that it gives the result."""
        return extra_digits(self.formula, self.lines.number_of, self.value, self.lines.precision)

    def _working(self) -> str:
        if isinstance(self.formula, Item):  # a copy has nothing to work out
            return ""
        return show(self.formula, self.lines.numerals(self.more_digits))

    def _rule(self) -> str:
        lines, role = self.lines, self.cell.role
        if role in ("slope", "squares"):  # these symbols say it all
            return self.symbol
        right = show(self.formula, lines.step_symbols if role in OF_A_STEP else lines.symbols)
        return f"{self.symbol} {'←' if role in ('weight', 'bias') else '='} {right}"

    @property
    def step(self) -> int:
        """The update that it belongs to, counted from 0."""
        if self.cell.role in ("weight", "bias"):  # these are what the next step starts from
            return self.cell.turn - 1
        return (
            self.cell.turn
            if self.cell.role in OF_A_STEP
            else self.lines.sheet.passes[self.turn].step
        )

    @property
    def pattern(self) -> int | None:
        """Its row of the data."""
        return (
            None
            if self.cell.role in OF_A_STEP
            else self.lines.sheet.passes[self.turn].rows[self.index[1]]
        )

    @property
    def place(self) -> int | None:
        """Which parameter it is about, if it is about one."""
        if self.cell.role not in OF_WEIGHTS:
            return None
        return self.lines.sheet.banks[self.cell.at].places.item(self.index)

    @property
    def turn(self) -> int:
        """The pass in whose network `layer`, `unit` and `other` count."""
        if (place := self.place) is not None:
            return self.lines.symbols.first_uses[place][0]
        if self.cell.role in OF_A_STEP:
            return self.lines.sheet.passes_of(self.cell.turn)[0].turn
        return self.cell.turn

    @property
    def layer(self) -> int:
        """Counted from 0. An error belongs to the first output's, and a total to the last."""
        return self._where()[0]

    @property
    def unit(self) -> int | None:
        """Within its layer."""
        return self._where()[1]

    @property
    def other(self) -> int | None:
        """Which of the unit's inputs a weight is on."""
        return self._where()[2]

    def _where(self) -> tuple[int, int | None, int | None]:
        if (place := self.place) is not None:
            return self.lines.symbols.first_uses[place][1]
        if self.cell.role in OF_A_STEP:
            return -1, None, None
        if self.cell.at >= 0:
            return self.cell.at, self.index[0], None
        network = self.lines.sheet.passes[self.turn].network
        at = int(network.layer_of[slot := network.outputs.item(self.index[0])])
        return at, slot - network.layers[at].units.start, None

    @property
    def links(self) -> list[Link]:
        """The connections that it reads."""
        return self._links_of(self.index)

    def _links_of(self, index: tuple[int, int]) -> list[Link]:
        role, at, names = self.cell.role, self.cell.at, self.lines.symbols.names(self.turn)
        layers, is_zero = names.network.layers, names.network.is_zero
        if role in ("dw", "db"):
            uses = names.uses.get(self.lines.sheet.banks[at].places.item(index), [])
            return [
                (a, j, i) for a, j, i in uses if i is not None and not is_zero(layers[a].sources[i])
            ]
        if role == "net" or (role == "out" and layers[at].pool):
            sources = enumerate(layers[at].sources.tolist())
            return [(at, index[0], i) for i, slot in sources if role == "out" or not is_zero(slot)]
        has_upstream = Ref("upstream", at, self.turn) in self.lines.numbers
        if role == ("upstream" if has_upstream else "delta"):
            readers = self.lines.readers(self.turn).get(layers[at].units.start + index[0], [])
            return [(above, k, i) for above, i in readers for k in range(layers[above].size)]
        return []


class TermEquation(NetworkEquation):
    """One term of the sum that comes back to a unit: δ_k·w_kj, along one `link`."""

    quantity = "share"

    def __init__(self, whole: NetworkEquation, term: Expr, link: Link) -> None:
        super().__init__(whole.lines, whole.cell, whole.index)
        self.formula, self.link = term, link

    @property
    def value(self) -> float:
        """The term, with all its digits."""
        return value_of(
            self.formula, lambda x: self.lines.number_of(x) if isinstance(x, Item) else x
        )

    @property
    def other(self) -> int:
        """The unit above that the term comes from."""
        return self.link[1]

    @property
    def links(self) -> list[Link]:
        """Just its own."""
        return [self.link]

    def _rule(self) -> str:
        return show(self.formula, self.lines.symbols)


class ArrayEquation(NetworkEquation):
    """The equation for a whole cell. Its remark has the shapes, which give no answer away."""

    pattern = unit = other = None

    def __init__(self, lines: SolvedNetwork, cell: Ref) -> None:
        super().__init__(lines, cell, (0, 0))
        self.formula = lines.layout.formula(cell)
        own, shapes = str(self.value.shape), show(self.formula, _Shapes(lines, 0))
        self.remark = f"shape ${own}$" if shapes == own else f"shape ${own}$, from ${shapes}$"

    @property
    def value(self) -> Array:
        """The result, in the course's shape."""
        return self.lines.layout.array(self.cell, self.lines.numbers[self.cell])

    @property
    def reads(self) -> list[Any]:
        """The arrays that the formula reads."""
        return refs_in(self.formula)

    @property
    def symbol(self) -> str:
        """What is found, as markup."""
        return self.lines.symbols.leaf(self.cell)[0]

    @property
    def result(self) -> str:  # type: ignore[override]
        """The value, as it is written."""
        return matrix(self.value, self.lines.precision.count)

    @property
    def links(self) -> list[Link]:
        """The connections that any of its numbers reads."""
        rows, columns = self.lines.sheet.shapes[self.cell]
        indices = np.ndindex(rows, columns if self.cell.role in OF_WEIGHTS else 1)
        return [link for row, column in indices for link in self._links_of((row, column))]

    def unanswered(self) -> Equation:
        """The rule and the shapes, with a blank."""
        return Equation(self.rule, "", BLANK, self.remark)

    @functools.cached_property
    def more_digits(self) -> int:
        """How many more than usual the working shows, so that it gives the whole result."""
        lines, precision = self.lines, self.lines.precision
        formula, right = lines.sheet.cells[self.cell], lines.numbers[self.cell]
        shown = [precision.text(x) for x in right.ravel().tolist()]
        for more in range(MOST_EXTRA_DIGITS if np.isfinite(right).all() else 0):
            operands = {ref: precision.written(lines.numbers[ref], more) for ref in self.reads}
            with np.errstate(all="ignore"):
                found = Calculator(operands).array(formula, lines.sheet.shapes[self.cell])
            if all(rounds_to(x, text, precision) for x, text in zip(found.ravel().tolist(), shown)):
                return more
        return 0

    def _working(self) -> str:
        if any(self.lines.numbers[ref].size > _LARGEST_FILLED_IN for ref in self.reads):
            return ""
        return show(self.formula, _ArrayNumerals(self.lines, self.more_digits))
