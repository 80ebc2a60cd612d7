"""The sheet's formulas with gaps, for the page to fill with symbols and with today's numbers.

Lines that differ only in their leaves share a *template*, so that a page stays small. A line is a
list: its template's number, the key of what it finds, and then the key of each leaf.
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
from .live_sheet import LOSS_SLOPE, LiveSheet, op_for

# A weight's key is its place, and the results of the sheet's program have the keys after those.
# "rate", "weight" and "change" are for the step that is on show, and a constant's key is [number].
Key = int | str | list[float]
Line = list[Key]
Leaf = Item | float


class Template(NamedTuple):
    """A formula as MathML. A line shows it in symbols if it `has_rule`, and then in numbers."""

    html: str
    has_rule: bool
    has_working: bool


class Chains:
    """The lines of a sheet that has been recorded.

    Each template has one of the `programs`, which works it out from its leaves. With that, the page
    finds how many digits they need. A formula that is too long to be printed whole has "null".
    """

    def __init__(self, live: LiveSheet, symbols: NetworkSymbols) -> None:
        self.live, self.sheet, self.symbols = live, live.sheet, symbols
        self.names, self.itemizer = symbols.names(0), Itemizer(live.sheet.shapes)
        self.templates: list[Template] = []
        self.programs: list[str] = []
        self._numbers: dict[tuple[str, str, str], int] = {}  # of the templates
        self._named: dict[int, Item] = {}  # the results that the lines name

    def for_the_page(self) -> dict[str, object]:
        """All the lines, with their templates and the symbols for their keys."""
        only_pass, notation = self.live.only_pass, self.symbols.notation
        inputs = [Item(ref, i) for ref in only_pass.inputs for i in self._rows(ref)]
        probability = only_pass.probability
        lines = {
            "inputs": [self._key(item) for item in inputs],
            "units": self._units(),
            "probabilities": self._lines(probability) if probability else [],
            "error": self._error(),
            "safer": self._safer(),
            "changes": self._changes(),
            "update": self._update(),
        }
        symbols = {place: self.symbols.weight(place) for place in self.names.uses}
        symbols |= {key: self._symbol(item) for key, item in self._named.items()}
        of_pattern, of_batch = (change_of(notation, gap("0"), rows) for rows in (False, True))
        return lines | {
            "templates": self.templates,
            "symbols": {key: to_mathml(symbol) for key, symbol in symbols.items()},
            "rate": to_mathml(notation.rate),
            "ofPattern": to_mathml(of_pattern),
            "ofBatch": to_mathml(f"mean {of_batch}" if of_batch == of_pattern else of_batch),
            "saysMean": of_batch == of_pattern,
        }

    def _units(self) -> dict[int, dict[str, list[Line]]]:
        units: dict[int, dict[str, list[Line]]] = {}
        for cells in self.live.only_pass.layers:
            slots = range(cells.layer.units.start, cells.layer.units.stop)
            units |= {slot: {"forward": [], "back": []} for slot in slots}
            ways = {"forward": ("net", "out"), "back": ("upstream", "slope", "delta")}
            for way, roles in ways.items():
                for ref in (Ref(role, cells.at) for role in roles):
                    if ref in self.sheet.cells:
                        for slot, line in zip(slots, self._lines(ref)):
                            units[slot][way].append(line)
        return units

    def _error(self) -> Line:
        error = Item(self.live.only_pass.error)
        if self.live.own_loss:
            return self._line(error, error, has_rule=False)
        return self._line(error, self.live.usual_error)

    def _safer(self) -> dict[int, Line]:
        """Other forms of some lines, which still work out when an output saturates."""
        formulas = self.live.safer_formulas()
        return {self._result_key(item): self._line(item, x) for item, x in formulas.items()}

    def _changes(self) -> dict[int, Line]:
        live, lines = self.live, {}
        refs = [self.sheet.bank_ref("change", bank) for bank in range(len(self.sheet.banks))]
        with_penalty = [live.change_with_penalty(ref.at) for ref in refs] if live.penalised else []
        for place in self.names.uses:
            bank, row, column = live.where_is(place)
            ref = refs[bank]
            formula = with_penalty[bank] if place in live.penalised else self.sheet.cells[ref]
            lines[place] = self._line(Item(ref, row, column), formula)
        return lines

    def _update(self) -> Line:
        """One line serves for all the weights."""
        place = next(iter(self.names.uses))
        bank, row, column = self.live.where_is(place)
        new = self.sheet.bank_ref("weight", bank, step=1)
        template, *keys = self._line(Item(new, row, column), self.sheet.cells[new])
        return [template, *("weight" if key == place else key for key in keys)]

    def _rows(self, ref: Ref) -> range:
        return range(self.sheet.shapes[ref][0])

    def _lines(self, ref: Ref) -> list[Line]:
        has_rule = ref.role != "slope"  # its symbol, f′(net), says it all
        return [self._line(Item(ref, i), self.sheet.cells[ref], has_rule) for i in self._rows(ref)]

    def _line(self, item: Item, on_arrays: Expr, has_rule: bool = True) -> Line:
        formula, gaps = self.itemizer.item(on_arrays, item.row, item.column), _Gaps(self.symbols)
        markup = show(formula, gaps)
        # Two layers may each call their activation f, and yet have different ones.
        f = formula.f.name if isinstance(formula, ActivationCall) else ""
        if (kind := (markup, item.ref.role, f)) not in self._numbers:
            self._numbers[kind] = len(self.templates)
            has_working = isinstance(formula, (OpCall, Series, ActivationCall))
            self.templates.append(Template(to_mathml(markup), has_rule, has_working))
            self.programs.append(_program(formula, gaps.leaves, isinstance(on_arrays, Softmax)))
        return [self._numbers[kind], self._key(item), *map(self._key, gaps.leaves)]

    def _key(self, leaf: Leaf) -> Key:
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
        self._named[key] = item
        return key

    def _symbol(self, item: Item) -> str:
        if item.ref == LOSS_SLOPE:
            out = self.names.unit("out", self.names.network.outputs.item(int(item.row)))
            return f"∂{self.symbols.notation.error.filled()}/∂{out}"
        if item.ref.role == "penalty":
            weight = Item(self.sheet.bank_ref("weight", item.ref.at), item.row, item.column)
            return f"∂penalty/∂{self.symbols.leaf(weight)[0]}"
        return self.symbols.leaf(item)[0]


class _Gaps(LeafWriter):
    """Leaves a gap for each leaf. `leaves` has their numbers, in the order in which they came."""

    def __init__(self, symbols: NetworkSymbols) -> None:
        self.symbols, self.leaves = symbols, dict[Leaf, int]()

    def leaf(self, leaf: Item | Ref) -> Printed:
        assert isinstance(leaf, Item)
        return self._gap(leaf)

    def constant(self, x: float) -> Printed:
        is_short = float(number(x)) == x  # any other may need more digits at times
        return super().constant(x) if is_short else self._gap(x)

    def activation(self, applied: ActivationCall) -> str:
        return self.symbols.activation(applied)

    def _gap(self, leaf: Leaf) -> Printed:
        return gap(str(self.leaves.setdefault(leaf, len(self.leaves)))), ATOM


def _program(formula: Expr, leaves: dict[Leaf, int], is_softmax: bool) -> str:
    graph = Graph(len(leaves))
    inputs = graph.inputs
    if is_softmax:  # which is the same with the largest taken off, and then cannot overflow
        top = graph.fold(ops.maximum, inputs)
        inputs = [graph.apply(ops.sub, x, top) for x in inputs]

    def node(expr: Expr) -> Node:
        if isinstance(expr, ActivationCall):
            op, net = op_for(expr), node(expr.inner)
            out = compute(graph, op, [net], [])
            return slopes(graph, Application(op, (net,)), out, [])[0] if expr.is_slope else out
        if isinstance(expr, (OpCall, Series)):
            require_in_full(expr)
            return compute(graph, expr.op, [node(part) for part in children(expr)], [])
        if isinstance(expr, Item):
            return inputs[leaves[expr]]
        assert isinstance(expr, (float, int))
        return inputs[leaves[expr]] if expr in leaves else graph.constant(expr)

    try:
        graph.results = [node(formula)]
    except AbridgedError:
        return "null"
    return program(graph)
