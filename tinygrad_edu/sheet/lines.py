"""A line of a worksheet is an equation for one number of a cell, or for a whole cell.

A line's texts are made when they are first used, since a long sheet is seldom printed in full.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..delta.network import Network
from ..support.tables import Array
from .cells import refs_in
from .digits import MOST_EXTRA_DIGITS, Workings, rounds_to, value_of
from .evaluation import Calculator, evaluate
from .expressions import ActivationCall, Axis, Expr, Item, Ref, ref_of
from .formulas import ATOM, LeafWriter, Printed, numeral, printed, show
from .items import Itemizer, items_in
from .layout import ArrayLayout
from .network import NetworkSheet
from .precision import Precision, with_decimals
from .symbols import OF_A_STEP, OF_WEIGHTS, SETTINGS, NetworkSymbols
from .writing.document import Equation
from .writing.markup import BLANK, matrix

Link = tuple[int, int, int]  # A connection is at (layer, unit, input).
_LARGEST_FILLED_IN = 12  # An equation on arrays that have more numbers has no working.
_NEW_WEIGHTS = ("weight", "bias")
# A user's program may read these of each of `Document.steps`.
_PUBLIC_ATTRIBUTES = ("quantity", "value", "step", "pattern", "layer", "unit", "other")


class Reader(NamedTuple):
    """This layer reads a slot, at this position among its inputs."""

    layer: int
    position: int


class SolvedNetwork:
    """This is a sheet with its numbers worked out, and all else that its lines share."""

    def __init__(self, sheet: NetworkSheet, precision: Precision) -> None:
        self.sheet = sheet
        self.precision = precision
        self.numbers = evaluate(sheet)
        self.symbols = NetworkSymbols(sheet)
        self.step_symbols = self.symbols  # These are for a line that reads all of a step's passes.
        if len(sheet.passes) > len(sheet.batches):
            self.step_symbols = NetworkSymbols(sheet, marks_patterns=True)
        self.layout = ArrayLayout(sheet)
        self.itemizer = Itemizer(sheet.shapes)
        self.workings = Workings(self.number_of, precision, self.symbols)
        self._readers: dict[Network, dict[int, list[Reader]]] = {}

    def number_of(self, item: Item) -> float:
        """Return one number of a given or a cell."""
        return self.numbers[item.ref].item(int(item.row), int(item.column))

    def array_of(self, ref: Ref) -> Array:
        """Return all the numbers of a given or a cell, in the course's shape."""
        return self.layout.array(ref, self.numbers[ref])

    def readers(self, turn: int) -> dict[int, list[Reader]]:
        """Return the readers of each slot in one pass's network."""
        network = self.sheet.passes[turn].network
        if network not in self._readers:
            readers = self._readers[network] = {}
            for at, layer in enumerate(network.layers):
                for position, slot in enumerate(layer.sources.tolist()):
                    readers.setdefault(slot, []).append(Reader(at, position))
        return self._readers[network]


class _Location(NamedTuple):
    layer: int
    unit: int | None
    other: int | None


class NetworkEquation(Equation):
    """This is the equation for one number: `value` is that of the `cell` at `index`.

    `quantity` is the cell's role. The number belongs to a `layer` and a `unit`, and for a weight to
    the `other` end's position among the unit's inputs. It is of one `pattern`, or with None of the
    whole `step`.
    """

    remark = ""

    def __init__(self, lines: SolvedNetwork, cell: Ref, index: tuple[int, int]) -> None:
        self.lines = lines
        self.cell = cell
        self.index = index

    def __reduce__(self) -> tuple[object, ...]:
        """Copy or pickle the finished line, without the whole sheet behind it."""
        texts = (self.rule, self.working, self.result, self.remark)
        return Equation, texts, {name: getattr(self, name) for name in _PUBLIC_ATTRIBUTES}

    # What it works out.

    @property
    def quantity(self) -> str:
        """The cell's role, such as "net" or "dw"."""
        return self.cell.role

    @property
    def value(self) -> Any:
        """The result, with all its digits. It is a float, but in an `ArrayEquation` an array."""
        return self.lines.numbers[self.cell].item(self.index)

    @functools.cached_property
    def formula(self) -> Expr:
        """The formula for this one number."""
        return self.lines.itemizer.item(self.lines.sheet.cells[self.cell], *self.index)

    @property
    def reads(self) -> Sequence[Item | Ref]:
        """The numbers that the formula reads."""
        return items_in(self.formula)

    # Its texts.

    @property
    def symbol(self) -> str:
        """What is found, as markup."""
        return show(Item(self.cell, *self.index), self.lines.symbols)

    @functools.cached_property
    def rule(self) -> str:
        """The equation in symbols."""
        role = self.cell.role
        if role in ("slope", "squares"):  # These symbols say it all.
            return self.symbol
        symbols = self.lines.step_symbols if role in OF_A_STEP else self.lines.symbols
        equals = "←" if role in _NEW_WEIGHTS else "="
        return f"{self.symbol} {equals} {show(self.formula, symbols)}"

    @functools.cached_property
    def working(self) -> str:
        """Its right-hand side in numbers."""
        if isinstance(self.formula, Item):  # A copy has nothing to work out.
            return ""
        return self.lines.workings.of(self.formula, self.value)

    @functools.cached_property
    def result(self) -> str:
        """The value, as it is written."""
        precision = self.lines.precision
        if precision.is_decimals:  # The zeros at its end show that they were asked for.
            return with_decimals(self.value, precision.count)
        return self.lines.workings.writer().text(self.value)

    # Where it belongs.

    @property
    def step(self) -> int:
        """The update that it belongs to, counted from 0."""
        if self.cell.role in _NEW_WEIGHTS:  # These are what the next step starts from.
            return self.cell.turn - 1
        if self.cell.role in OF_A_STEP:
            return self.cell.turn
        return self.lines.sheet.passes[self.turn].step

    @property
    def pattern(self) -> int | None:
        """Its row of the data."""
        if self.cell.role in OF_A_STEP:
            return None
        _, column = self.index
        return self.lines.sheet.passes[self.turn].rows[column]

    @property
    def place(self) -> int | None:
        """The parameter that it is about, if it is about one."""
        if self.cell.role not in OF_WEIGHTS:
            return None
        return self.lines.sheet.banks[self.cell.at].places.item(self.index)

    @property
    def turn(self) -> int:
        """The pass in whose network `layer`, `unit` and `other` count."""
        place = self.place
        if place is not None:
            return self.lines.symbols.first_uses[place].turn
        if self.cell.role in OF_A_STEP:
            return self.lines.sheet.passes_of(self.cell.turn)[0].turn
        return self.cell.turn

    @property
    def layer(self) -> int:
        """Its layer, counted from 0. An error has the first output's, and a total has -1."""
        return self._location().layer

    @property
    def unit(self) -> int | None:
        """Its unit, counted from 0 within the layer."""
        return self._location().unit

    @property
    def other(self) -> int | None:
        """The position among the unit's inputs that a weight is on."""
        return self._location().other

    def _location(self) -> _Location:
        place = self.place
        if place is not None:
            return _Location(*self.lines.symbols.first_uses[place].use)
        if self.cell.role in OF_A_STEP:
            return _Location(-1, None, None)
        row, _ = self.index
        if self.cell.at >= 0:
            return _Location(self.cell.at, row, None)
        # An error or a probability goes with one of the outputs.
        network = self.lines.sheet.passes[self.turn].network
        slot = network.outputs.item(row)
        at = network.layer_of.item(slot)
        return _Location(at, slot - network.layers[at].units.start, None)

    # The connections that a picture lights up for it.

    @property
    def links(self) -> list[Link]:
        """The connections that it reads."""
        return self._links_of(*self.index)

    def _links_of(self, row: int, column: int) -> list[Link]:
        role, at = self.cell.role, self.cell.at
        turn = self.turn
        network = self.lines.sheet.passes[turn].network
        if role in ("dw", "db"):
            return self._uses_of_weight(self.lines.sheet.banks[at].places.item(row, column))
        if role == "net":
            sources = enumerate(network.layers[at].sources.tolist())
            return [(at, row, i) for i, slot in sources if not network.is_zero(slot)]
        if role == "out" and network.layers[at].pool:
            return [(at, row, i) for i in range(len(network.layers[at].sources))]
        # What comes back is summed in δ's line, unless it has a cell of its own.
        has_upstream = Ref("upstream", at, turn) in self.lines.numbers
        if role == "upstream" or (role == "delta" and not has_upstream):
            slot = network.layers[at].units.start + row
            links = []
            for above, i in self.lines.readers(turn).get(slot, []):
                links += [(above, k, i) for k in range(network.layers[above].size)]
            return links
        return []

    def _uses_of_weight(self, place: int) -> list[Link]:
        names = self.lines.symbols.names(self.turn)
        network = names.network
        links = []
        for at, j, i in names.uses.get(place, []):
            if i is not None and not network.is_zero(network.layers[at].sources[i]):
                links.append((at, j, i))
        return links


class TermEquation(NetworkEquation):
    """This is one term of the sum that comes back to a unit: δ_k·w_kj, along one `link`."""

    quantity = "share"

    def __init__(self, whole: NetworkEquation, term: Expr, link: Link) -> None:
        super().__init__(whole.lines, whole.cell, whole.index)
        self.formula = term
        self.link = link

    @property
    def value(self) -> float:
        """The term, with all its digits."""

        def number_of(leaf: Item | float) -> float:
            return self.lines.number_of(leaf) if isinstance(leaf, Item) else leaf

        return value_of(self.formula, number_of)

    @functools.cached_property
    def rule(self) -> str:
        """The term in symbols."""
        return show(self.formula, self.lines.symbols)

    @property
    def other(self) -> int:
        """The unit above that the term comes from."""
        _, unit, _ = self.link
        return unit

    @property
    def links(self) -> list[Link]:
        """Just its own connection."""
        return [self.link]


class ArrayEquation(NetworkEquation):
    """This is the equation for a whole cell. Its remark has the shapes, which are no answers."""

    pattern = None
    unit = None
    other = None

    def __init__(self, lines: SolvedNetwork, cell: Ref) -> None:
        super().__init__(lines, cell, (0, 0))
        self.formula = lines.layout.formula(cell)
        shape = str(self.value.shape)
        shapes = show(self.formula, _ShapeWriter(lines))
        self.remark = f"shape ${shape}$"
        if shapes != shape:
            self.remark += f", from ${shapes}$"

    @property
    def value(self) -> Array:
        """The result, in the course's shape."""
        return self.lines.array_of(self.cell)

    @property
    def reads(self) -> list[Ref]:
        """The arrays that the formula reads."""
        return refs_in(self.formula)

    @property
    def symbol(self) -> str:
        """What is found, as markup."""
        return show(self.cell, self.lines.symbols)

    @functools.cached_property
    def working(self) -> str:
        """Its right-hand side in numbers, if the arrays are small."""
        if any(self.lines.numbers[ref].size > _LARGEST_FILLED_IN for ref in self.reads):
            return ""
        return show(self.formula, _ArrayWriter(self.lines, self._extra_digits()))

    @functools.cached_property
    def result(self) -> str:
        """The value, as it is written."""
        return matrix(self.value, self.lines.precision.count)

    @property
    def links(self) -> list[Link]:
        """The connections that any of its numbers reads."""
        rows, columns = self.lines.sheet.shapes[self.cell]
        if self.cell.role not in OF_WEIGHTS:
            columns = 1  # Every pattern reads the same ones.
        links = []
        for row, column in np.ndindex(rows, columns):
            links += self._links_of(row, column)
        return links

    def unanswered(self) -> Equation:
        """Return the rule and the shapes, with a blank."""
        return Equation(self.rule, "", BLANK, self.remark)

    def _extra_digits(self) -> int:
        """Return the fewest digits more than usual with which the operands give every result."""
        sheet = self.lines.sheet
        numbers = self.lines.numbers
        precision = self.lines.precision
        if not np.isfinite(numbers[self.cell]).all():
            return 0
        shown = [precision.text(x) for x in numbers[self.cell].ravel().tolist()]
        for more in range(MOST_EXTRA_DIGITS):
            operands = {ref: precision.written(numbers[ref], more) for ref in self.reads}
            with np.errstate(all="ignore"):
                found = Calculator(operands).array(sheet.cells[self.cell], sheet.shapes[self.cell])
            if all(rounds_to(x, text, precision) for x, text in zip(found.ravel().tolist(), shown)):
                return more
        return 0


class _ArrayWriter(LeafWriter):
    """This writes each array as its numbers, with `more` digits than usual."""

    def __init__(self, lines: SolvedNetwork, more: int = 0) -> None:
        self.lines = lines
        self.more = more
        self.times = lines.symbols.times

    def leaf(self, leaf: Item | Ref) -> Printed:
        ref = ref_of(leaf)
        if ref.role in SETTINGS:
            return self.constant(self.lines.numbers[ref].item())
        return matrix(self.lines.array_of(ref), self.lines.precision.count + self.more), ATOM

    def constant(self, x: float) -> Printed:
        return numeral(self.lines.precision.text(x, self.more))

    def activation(self, applied: ActivationCall) -> str:
        return self.lines.symbols.activation(applied)

    def index(self, over: Axis) -> str | None:
        return self.lines.symbols.index(over)


class _ShapeWriter(_ArrayWriter):
    """This writes each array as its shape."""

    def leaf(self, leaf: Item | Ref) -> Printed:
        ref = ref_of(leaf)
        if ref.role in SETTINGS:
            return self.lines.symbols.leaf(ref)
        return str(self.lines.array_of(ref).shape), ATOM

    def applied(self, function: str, inner: Expr) -> Printed:
        return printed(inner, self)  # An activation keeps the shape.
