"""A sheet's formulas as JavaScript, for the `Calculator` in marker-sheet.js to work."""

from __future__ import annotations

import json

from .... import ops
from ....calculus import gradients
from ....delta.transfers import SOFTMAX, Transfer
from ....engine import Value, as_value
from ....native import tracing
from ....native.compiler.graph import Application, Graph
from ....native.compiler.pipeline import Pipeline
from ....native.compiler.symbols import compute, slopes
from ....sheet import expressions as ex
from ....sheet.cells import Sheet
from ..play.javascript import function
from ..play.value_calculator import op_for


class SheetScript:
    """The givens and the cells are numbered by `places`. The formulas call the `ops` by number."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.places = {ref: at for at, ref in enumerate([*sheet.givens, *sheet.cells])}
        self._ops: dict[tuple[ops.Op | Transfer, int, bool], int] = {}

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
        return f"[{','.join(function(_graph_of(*each)) for each in self._ops)}]"

    def _code(self, expr: ex.Expr) -> str:
        parts = [self._code(child) for child in ex.children(expr)]

        def method(name: str, *settings: object) -> str:
            return f"c.{name}({','.join([*parts, *map(json.dumps, settings)])})"

        def call(op: ops.Op | Transfer, is_slope: bool = False) -> str:
            number = self._ops.setdefault((op, len(parts), is_slope), len(self._ops))
            return f"c.call(ops[{number}],{','.join(parts)})"

        match expr:
            case ex.Ref():
                return f"c.numbers[{self.places[expr]}]"
            case ex.Part():
                return parts[0]
            case ex.OpCall():
                return call(expr.op)
            case ex.ActivationCall() if expr.f is not SOFTMAX:
                return call(expr.f if expr.f.own else op_for(expr), expr.is_slope)
            case ex.Softmax() | ex.ActivationCall():
                return method("softmax")
            case ex.Product():
                return method("product", expr.over == "patterns")
            case ex.Transposed():
                return method("transposed")
            case ex.Reduced():
                return method("reduced", expr.op is ops.total, expr.over == "units")
            case ex.Selection():
                return method("selection", expr.ties == "first")
            case ex.Gather():
                parts = [f"[{','.join(parts)}]"]
                picks = expr.which.tolist(), expr.rows.tolist(), expr.numbers.tolist()
                return method("rows", *picks, expr.columns)
            case ex.Scatter():
                return method("spread", expr.sources.tolist(), expr.targets.tolist(), expr.size)
            case ex.Reshaped():
                return method("reshaped", expr.columns)
        return json.dumps([[expr]])


def _graph_of(op: ops.Op | Transfer, count: int, is_slope: bool) -> Graph:
    """The compiler's graph for an op of so many operands, or for its slope."""
    if isinstance(op, Transfer):
        return _traced(op, is_slope)
    graph = Graph(count)
    graph.results = [compute(graph, op, graph.inputs, [])]
    if is_slope:
        graph.results = slopes(graph, Application(op, tuple(graph.inputs)), graph.results[0], [])
    return graph


def _traced(f: Transfer, is_slope: bool) -> Graph:
    """A user's own activation has no op, so it is traced as it runs on a Value."""

    def run(net: list[Value]) -> list[Value]:
        assert f.own is not None
        out = as_value(f.own(net[0]))
        return [as_value(gradients(out, net)[0]) if is_slope else out]

    trace = tracing.record(run, [0.5])
    graph = Pipeline(trace, with_scans=False).graph
    if any(node.kind == "weight" for node in graph.nodes):
        raise ValueError(f"a practice page cannot work {f.name}, which reads Values of its own")
    graph.nodes = [node for node in graph.nodes if node.kind != "check"]
    return graph
