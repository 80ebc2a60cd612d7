"""This prints the sheet's formulas with gaps, which the page fills with symbols and with numbers.

Lines that differ only in their leaves share a *template*, so that a page stays small. Each number
has a *key*. If template 0 is "□·□ + □", then the line [0, 12, 3, 9, 4] says that number 12 is
number 3 times number 9, plus number 4.
"""

from typing import NamedTuple

from .... import ops
from ....native.compiler.graph import Application, Graph, Node
from ....native.compiler.symbols import compute, slopes
from ....sheet.conventions import change_of
from ....sheet.digits import AbridgedError, require_in_full
from ....sheet.expressions import ActivationCall, Expr, Item, OpCall, Ref, Series, Softmax, children
from ....sheet.formulas import ATOM, LeafWriter, Printed, show
from ....sheet.items import Itemizer
from ....sheet.network import RATE
from ....sheet.symbols import NetworkSymbols
from ....sheet.writing.markup import gap, number, to_mathml
from .javascript import program
from .live_sheet import LOSS_SLOPE, LiveSheet
from .value_calculator import op_for

# A weight's key is its place, and the results of the sheet's program have the keys after those.
# "rate", "weight" and "change" are for the step that is on show, and a constant's key is [number].
NumberKey = int | str | list[float]
EncodedLine = list[NumberKey]  # the template's index, the result's key, and the leaves' keys
_Leaf = Item | float
_ROLES_OF_A_UNIT = {"forward": ("net", "out"), "back": ("upstream", "slope", "delta")}


class Template(NamedTuple):
    """A formula as MathML. A line shows it in symbols if it `has_rule`, and then in numbers."""

    html: str
    has_rule: bool
    has_working: bool


class PageFormulas:
    """The lines of a `LiveSheet` that has been recorded.

    Each template has one of the `programs`, which works it out from its leaves. With that, the page
    finds how many digits they need. A formula that is too long to be printed whole has "null".
    """

    def __init__(self, live: LiveSheet, symbols: NetworkSymbols) -> None:
        self.live = live
        self.sheet = live.sheet
        self.symbols = symbols
        self.names = symbols.names(0)
        self.itemizer = Itemizer(live.sheet.shapes)
        self.templates: list[Template] = []
        self.programs: list[str] = []
        self._template_index: dict[tuple[str, str, str], int] = {}  # by markup, role and activation
        self._item_with_key: dict[int, Item] = {}  # the results that the lines name

    def data(self) -> dict[str, object]:
        """Return all the lines, with their templates and the symbols for their keys."""
        only_pass = self.live.only_pass
        probability = only_pass.probability
        lines = {
            "inputs": [self._key(item) for ref in only_pass.inputs for item in self._items(ref)],
            "units": self._lines_of_units(),
            "probabilities": self._lines_of_cell(probability) if probability else [],
            "error": self._error_line(),
            "safer": self._safer_lines(),
            "changes": self._change_lines(),
            "update": self._update_line(),
        }
        # Making those lines has gathered the templates, and the items that need a symbol.
        return {**lines, "templates": self.templates, **self._symbols_data()}

    def _symbols_data(self) -> dict[str, object]:
        notation = self.symbols.notation
        symbols = {place: self.symbols.weight(place) for place in self.names.uses}
        symbols |= {key: self._symbol(item) for key, item in self._item_with_key.items()}
        # The symbol for a weight's change has a gap for the weight.
        of_pattern = change_of(notation, gap("0"), False)
        of_batch = change_of(notation, gap("0"), True)
        says_mean = of_batch == of_pattern  # if the course writes them alike, a word must tell
        return {
            "symbols": {key: to_mathml(symbol) for key, symbol in symbols.items()},
            "rate": to_mathml(notation.rate),
            "ofPattern": to_mathml(of_pattern),
            "ofBatch": to_mathml(f"mean {of_batch}" if says_mean else of_batch),
            "saysMean": says_mean,
        }

    # The lines.

    def _lines_of_units(self) -> dict[int, dict[str, list[EncodedLine]]]:
        """Return each slot's lines of the "forward" pass, and its lines on the way "back"."""
        lines: dict[int, dict[str, list[EncodedLine]]] = {}
        for cells in self.live.only_pass.layers:
            slots = range(cells.layer.units.start, cells.layer.units.stop)
            lines |= {slot: {"forward": [], "back": []} for slot in slots}
            for direction, roles in _ROLES_OF_A_UNIT.items():
                for role in roles:
                    for slot, line in zip(slots, self._lines_of_cell(Ref(role, cells.at))):
                        lines[slot][direction].append(line)
        return lines

    def _lines_of_cell(self, ref: Ref) -> list[EncodedLine]:
        """Return a line for each number of a cell, or none if the sheet has no such cell."""
        if ref not in self.sheet.cells:
            return []
        has_rule = ref.role != "slope"  # its symbol, f′(net), says it all
        return [self._line(item, self.sheet.cells[ref], has_rule) for item in self._items(ref)]

    def _error_line(self) -> EncodedLine:
        error = Item(self.live.only_pass.error)
        if self.live.own_loss:  # it has no formula, so the line just states it
            return self._line(error, error, has_rule=False)
        return self._line(error, self.live.usual_error)

    def _safer_lines(self) -> dict[int, EncodedLine]:
        """Return other forms of some lines, which still work out when an output saturates."""
        formulas = self.live.safer_formulas()
        return {self._result_key(item): self._line(item, x) for item, x in formulas.items()}

    def _change_lines(self) -> dict[int, EncodedLine]:
        """Return the line for each weight's change, by its place."""
        live = self.live
        banks = range(len(self.sheet.banks))
        refs = [self.sheet.bank_ref("change", bank) for bank in banks]
        with_penalty = [live.change_with_penalty(bank) for bank in banks] if live.penalised else []
        lines = {}
        for place in self.names.uses:
            bank, row, column = live.where_is(place)
            ref = refs[bank]
            formula = with_penalty[bank] if place in live.penalised else self.sheet.cells[ref]
            lines[place] = self._line(Item(ref, row, column), formula)
        return lines

    def _update_line(self) -> EncodedLine:
        """Return the first weight's update, with its key replaced so that it serves for all."""
        place = next(iter(self.names.uses))
        bank, row, column = self.live.where_is(place)
        new_weights = self.sheet.bank_ref("weight", bank, step=1)
        template, *keys = self._line(Item(new_weights, row, column), self.sheet.cells[new_weights])
        return [template, *("weight" if key == place else key for key in keys)]

    def _line(self, item: Item, cell_formula: Expr, has_rule: bool = True) -> EncodedLine:
        """Return the line for one number of a cell, and add its template if that is new."""
        formula = self.itemizer.item(cell_formula, item.row, item.column)
        writer = _GapWriter(self.symbols)
        markup = show(formula, writer)
        # Two layers may each call their activation f, and yet have different ones.
        activation = formula.f.name if isinstance(formula, ActivationCall) else ""
        identity = (markup, item.ref.role, activation)
        if identity not in self._template_index:
            self._template_index[identity] = len(self.templates)
            has_working = isinstance(formula, (OpCall, Series, ActivationCall))
            self.templates.append(Template(to_mathml(markup), has_rule, has_working))
            self.programs.append(
                _program(formula, writer.gap_of, isinstance(cell_formula, Softmax))
            )
        leaves = writer.gap_of
        return [self._template_index[identity], self._key(item), *map(self._key, leaves)]

    # Keys and symbols.

    def _items(self, ref: Ref) -> list[Item]:
        row_count, _ = self.sheet.shapes[ref]
        return [Item(ref, row) for row in range(row_count)]

    def _key(self, leaf: _Leaf) -> NumberKey:
        if not isinstance(leaf, Item):
            return [leaf]
        ref = leaf.ref
        if ref.role in ("weight", "bias"):
            return int(self.sheet.banks[ref.at].places[int(leaf.row), int(leaf.column)])
        if ref.role in ("dw", "db"):
            return "change"
        if ref == RATE:
            return "rate"
        return self._result_key(leaf)

    def _result_key(self, item: Item) -> int:
        key = self.names.network.parameters + self.live.positions[item]
        self._item_with_key[key] = item
        return key

    def _symbol(self, item: Item) -> str:
        """Return a number's symbol. The slopes of a user's own loss have none on a worksheet."""
        if item.ref == LOSS_SLOPE:
            out = self.names.unit("out", self.names.network.outputs.item(int(item.row)))
            return f"∂{self.symbols.notation.error.filled()}/∂{out}"
        if item.ref.role == "penalty":
            weight = Item(self.sheet.bank_ref("weight", item.ref.at), item.row, item.column)
            return f"∂penalty/∂{self._symbol(weight)}"
        symbol, _ = self.symbols.leaf(item)
        return symbol


class _GapWriter(LeafWriter):
    """This writes a gap for each leaf. `gap_of` numbers the leaves in the order that they came."""

    def __init__(self, symbols: NetworkSymbols) -> None:
        self.symbols = symbols
        self.gap_of: dict[_Leaf, int] = {}

    def leaf(self, leaf: Item | Ref) -> Printed:
        assert isinstance(leaf, Item)
        return self._gap(leaf)

    def constant(self, x: float) -> Printed:
        is_short = float(number(x)) == x  # any other may need more digits at times
        return super().constant(x) if is_short else self._gap(x)

    def activation(self, applied: ActivationCall) -> str:
        return self.symbols.activation(applied)

    def _gap(self, leaf: _Leaf) -> Printed:
        index = self.gap_of.setdefault(leaf, len(self.gap_of))
        return gap(str(index)), ATOM


def _program(formula: Expr, gap_of: dict[_Leaf, int], is_softmax: bool) -> str:
    """Return JavaScript that works a formula out from the numbers in its gaps."""
    graph = Graph(len(gap_of))
    inputs = graph.inputs
    if is_softmax:  # it is the same with the largest input taken off, and then cannot overflow
        largest = graph.fold(ops.maximum, inputs)
        inputs = [graph.apply(ops.sub, x, largest) for x in inputs]

    def node_for(expr: Expr) -> Node:
        if isinstance(expr, ActivationCall):
            op = op_for(expr)
            net = node_for(expr.inner)
            out = compute(graph, op, [net], [])
            if expr.is_slope:
                return slopes(graph, Application(op, (net,)), out, [])[0]
            return out
        if isinstance(expr, (OpCall, Series)):
            require_in_full(expr)
            return compute(graph, expr.op, [node_for(part) for part in children(expr)], [])
        assert isinstance(expr, (Item, float, int))
        if isinstance(expr, Item) or expr in gap_of:
            return inputs[gap_of[expr]]
        return graph.constant(expr)

    try:
        graph.results = [node_for(formula)]
    except AbridgedError:
        return "null"
    return program(graph)
