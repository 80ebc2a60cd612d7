"""A sheet's formulas as JavaScript, for the `Calculator` in marker-sheet.js to work."""

from __future__ import annotations

import json

from .... import ops
from ....delta.transfers import SOFTMAX
from ....native.compiler.graph import Graph, Rule
from ....native.compiler.symbols import compute, slopes
from ....sheet import expressions as ex
from ....sheet.cells import Sheet
from ..play.javascript import function
from ..play.live_sheet import op_for


class SheetScript:
    """The givens and the cells are numbered by `places`. The formulas call the `ops` by number."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.places = {ref: at for at, ref in enumerate([*sheet.givens, *sheet.cells])}
        self._ops: dict[tuple[ops.Op, int, bool], int] = {}

    def formula(self, expr: ex.Expr) -> str:
        """A function from a calculator to the formula's array."""
        return f"(c)=>{self._code(expr)}"

    def changes(self, other: Sheet) -> str:
        """The formulas in which another form of the sheet differs, by their cells' places."""
        changed = (ref for ref, own in other.cells.items() if own is not self.sheet.cells[ref])
        entries = (f"{self.places[ref]}:{self.formula(other.cells[ref])}" for ref in changed)
        return f"{{{','.join(entries)}}}"

    def functions(self) -> str:
        """The ops that the formulas so far have called. The compiler writes each from its code."""
        functions = []
        for op, count, is_slope in self._ops:
            graph = Graph(count)
            graph.results = [compute(graph, op, graph.inputs, [])]
            if is_slope:
                graph.results = slopes(graph, Rule(op, tuple(graph.inputs)), graph.results[0], [])
            functions.append(function(graph))
        return f"[{','.join(functions)}]"

    def _code(self, expr: ex.Expr) -> str:
        parts = [self._code(child) for child in ex.children(expr)]

        def method(name: str, *settings: object) -> str:
            return f"c.{name}({','.join([*parts, *map(json.dumps, settings)])})"

        def call(op: ops.Op, is_slope: bool = False) -> str:
            number = self._ops.setdefault((op, len(parts), is_slope), len(self._ops))
            return f"c.call(ops[{number}],{','.join(parts)})"

        match expr:
            case ex.Ref():
                return f"c.numbers[{self.places[expr]}]"
            case ex.Part():
                return parts[0]
            case ex.Call():
                return call(expr.op)
            case ex.Activation() if expr.f is not SOFTMAX:
                return call(op_for(expr), expr.is_slope)
            case ex.Softmax() | ex.Activation():
                return method("softmax")
            case ex.Product():
                return method("product", expr.over == "patterns")
            case ex.Transposed():
                return method("transposed")
            case ex.Reduced():
                return method("reduced", expr.op is ops.total, expr.over == "units")
            case ex.Selection():
                return method("selection", expr.ties == "first")
            case ex.Rows():
                parts = [f"[{','.join(parts)}]"]
                picks = expr.which.tolist(), expr.rows.tolist(), expr.numbers.tolist()
                return method("rows", *picks, expr.columns)
            case ex.Spread():
                return method("spread", expr.sources.tolist(), expr.targets.tolist(), expr.size)
            case ex.Reshaped():
                return method("reshaped", expr.columns)
        return json.dumps([[expr]])
