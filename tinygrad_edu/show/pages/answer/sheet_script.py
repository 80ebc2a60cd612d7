"""This file translates a sheet's formulas into JavaScript, for marker-sheet.js to work out.

A formula becomes a function of `c`, which is that script's `Calculator`. W·x + b becomes

    (c)=>c.call(ops[0],c.product(c.numbers[0],c.numbers[1],false),c.numbers[2])

where `ops[0]` is the op `add`. The compiler writes each op's JavaScript from its Python code.
"""

from __future__ import annotations

import json
from typing import NamedTuple

from .... import ops
from ....calculus import gradients
from ....delta.transfers import SOFTMAX, Transfer
from ....engine import Value, as_value
from ....native.compiler.graph import Application, Graph
from ....native.compiler.pipeline import Pipeline
from ....native.compiler.symbols import compute, slopes
from ....native.one_run import record
from ....sheet import expressions as ex
from ....sheet.cells import Sheet
from ..play.javascript import function
from ..play.value_calculator import op_for


class _CalledOp(NamedTuple):
    """This is an op that some formula calls. A user's own activation counts as one."""

    op: ops.Op | Transfer
    operands: int
    is_slope: bool  # the formula wants the op's slope, and not its value


class SheetScript:
    """This translates the formulas of one sheet, and notes which ops they call.

    `places` says where each given and each cell is in `c.numbers`.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.places = {ref: at for at, ref in enumerate([*sheet.givens, *sheet.cells])}
        self._ops: dict[_CalledOp, int] = {}  # where each is in the array `ops`

    def formula(self, expr: ex.Expr) -> str:
        """Return a function that takes a calculator, and gives the formula's array."""
        return f"(c)=>{self._code(expr)}"

    def changes(self, other: Sheet) -> str:
        """Return an object with the formulas in which the `other` sheet differs, by place."""
        entries = []
        for cell, formula in other.cells.items():
            if formula is not self.sheet.cells[cell]:
                entries.append(f"{self.places[cell]}:{self.formula(formula)}")
        return "{" + ",".join(entries) + "}"

    def functions(self) -> str:
        """Return the array `ops`. Call this last, once all the formulas are translated."""
        return f"[{','.join(function(_graph_of(called)) for called in self._ops)}]"

    def _code(self, expr: ex.Expr) -> str:
        parts = [self._code(child) for child in ex.children(expr)]

        def method(name: str, *settings: object) -> str:
            return f"c.{name}({','.join([*parts, *map(json.dumps, settings)])})"

        def call(op: ops.Op | Transfer, is_slope: bool = False) -> str:
            number = self._ops.setdefault(_CalledOp(op, len(parts), is_slope), len(self._ops))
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
                return method("gather", *picks, expr.columns)
            case ex.Scatter():
                return method("scatter", expr.sources.tolist(), expr.targets.tolist(), expr.size)
            case ex.Reshaped():
                return method("reshaped", expr.columns)
        return json.dumps([[expr]])  # it is a plain number


def _graph_of(called: _CalledOp) -> Graph:
    """Return the compiler's graph for an op, or for its slope."""
    op, operands, is_slope = called
    if isinstance(op, Transfer):
        return _traced(op, is_slope)
    graph = Graph(operands)
    graph.results = [compute(graph, op, graph.inputs, [])]
    if is_slope:
        graph.results = slopes(graph, Application(op, tuple(graph.inputs)), graph.results[0], [])
    return graph


def _traced(f: Transfer, is_slope: bool) -> Graph:
    """Return the graph for a user's own activation. It has no op, so it is run and recorded."""

    def run(net: list[Value]) -> list[Value]:
        assert f.own is not None
        out = as_value(f.own(net[0]))
        return [as_value(gradients(out, net)[0]) if is_slope else out]

    trace = record(run, [0.5])
    graph = Pipeline(trace, with_scans=False).graph
    if any(node.kind == "weight" for node in graph.nodes):
        raise ValueError(f"a practice page cannot work {f.name}, which reads Values of its own")
    graph.nodes = [node for node in graph.nodes if node.kind != "check"]
    return graph
