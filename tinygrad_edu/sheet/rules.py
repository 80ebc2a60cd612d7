"""The general rules, such as δ_j = (Σ_k δ_k·w_kj)·f′(net_j), in a course's notation.

They are not written down again here. They are the formulas of a small network's sheet, printed
with letters for the indices.
"""

from __future__ import annotations

import functools

from .. import losses, nn
from ..delta.output_rules import OUTPUT_RULES, OutputRule
from ..delta.problem import Problem
from ..delta.transfers import ACTIVATIONS, SOFTMAX, Transfer
from .expressions import ActivationCall, Item, OutputCount, Ref
from .formulas import ATOM, LeafWriter, Printed, prime, show
from .items import Itemizer
from .network import NetworkSheet, TrainingSettings
from .notation import Notation, Symbol, fill
from .symbols import SETTINGS
from .writing.markup import fraction, literal

_LAYERS = ("l−1", "l", "l+1", "L")  # what the small network's layers stand for
_HIDDEN, _LAST = 1, 3


def rules(
    notation: Notation,
    loss: OutputRule,
    output: str = "",
    has_biases: bool = True,
    has_rows: bool = False,
    recurrence: tuple[bool, bool] = (False, False),
) -> dict[str, str]:
    """The general rules, as prose.

    `output` is the name of the output layer's activation. `recurrence` says whether the hidden
    layers are recurrent, and whether the last one is.
    """
    if loss.partner and output not in ("sigmoid", "softmax"):
        output = loss.partner
    elif output not in ACTIVATIONS or (loss.squash_name and output in ("sigmoid", "softmax")):
        output = "linear"
    return _rules(notation, loss.name, output, has_biases, has_rows, recurrence)


@functools.lru_cache(maxsize=128)
def _rules(
    course: Notation,
    loss: str,
    output: str,
    has_biases: bool,
    has_rows: bool,
    recurrence: tuple[bool, bool],
) -> dict[str, str]:
    notation = course.with_output(output).with_recurrence(*recurrence)
    notation = notation.for_a_total() if has_rows else notation
    plain, with_momentum = (_small_sheet(course, loss, output, has_biases, m) for m in (0.0, 0.5))
    letters, speller = notation.letters, _Letters(notation, plain, has_rows=False)
    j, i, k, m = letters.unit, letters.below, letters.above, letters.output

    def equation(cell: Ref, row: str, column: str = "", summed: str = "m") -> str:
        formula = Itemizer(plain.shapes, summed).item(plain.cells[cell], row, column)
        return f"${speller.leaf(Item(cell, row, column))[0]} = {show(formula, speller)}$"

    def of_weights(sheet: NetworkSheet, role: str, step: int) -> str:
        cell, bare = (
            sheet.bank_ref(role, bank, step),
            _Letters(notation, sheet, has_rows, bare=True),
        )
        right = show(Itemizer(sheet.shapes).item(sheet.cells[cell], 0, 0), bare)
        return f"${bare.leaf(Item(cell))[0]} {'←' if role == 'weight' else '='} {right}$"

    cells, last = plain.passes[0].layers[_HIDDEN], plain.passes[0].layers[_LAST]
    bank = next(number for number, each in enumerate(plain.banks) if each.at == _HIDDEN)
    net, delta = (speller.leaf(Item(ref, j))[0] for ref in (cells.net, cells.delta))
    weight = speller.leaf(Item(plain.banks.ref(bank, 0), j, i))[0]
    below = speller.leaf(Item(Ref("out", _HIDDEN - 1), i))[0]
    minus, error = "−" if notation.sign > 0 else "", notation.error.filled()
    whose = notation.total.filled() if has_rows and notation.signal_holds_mean else error
    found = {
        "net": f"{equation(cells.net, j, summed=i)} and {equation(cells.out, j)}",
        "error": equation(Ref("error"), m, summed=m),
        "sign": f"${delta} = {minus}∂{whose}/∂{net}$",
        "output": equation(last.delta, m),
        "hidden": equation(cells.delta, j, summed=k),
        "weight": equation(plain.bank_ref("change", bank), j, i),
        "gradient": f"$∂{error}/∂{weight} = {minus}{delta} · {below}$",
        "update": of_weights(plain, "weight", 1),
        "update with momentum": of_weights(with_momentum, "weight", 2),
        "layout": "weights are indexed "
        + ("[to][from]" if notation.weights_to_from else "[from][to]"),
    }
    if speller.has_counted:
        found["error"] += ", for $K$ outputs"
    if (upstream := Ref("upstream", _LAST)) in plain.cells:
        found["output"] += f", where {equation(upstream, m)}"
    if not notation.rate_in_change:
        found["move"] = of_weights(with_momentum, "move", 1)
    if has_biases:
        found["bias"] = equation(plain.bank_ref("change", bank + 1), j)
    else:  # advice may still speak of a bias
        found["bias"] = _rules(course, loss, output, True, has_rows, recurrence)["bias"]
    return found


def _small_sheet(
    notation: Notation, loss: str, output: str, has_biases: bool, momentum: float
) -> NetworkSheet:
    model = nn.MLP(2, [2] * 4, "tanh", output, init=0, seed=0, bias=has_biases)
    d = [1.0] if OUTPUT_RULES[loss].takes_index else [1.0, 1.0]  # which every loss accepts
    problem = Problem(model, [0, 0], d, getattr(losses, loss), 0, "sum", has_rows=False)
    return NetworkSheet(
        problem, notation, TrainingSettings(1.0, momentum, epochs=2 if momentum else 1)
    )


class _Letters(LeafWriter):
    """Symbols with letters for indices. A `bare` weight has none, and so stands for them all."""

    def __init__(
        self, notation: Notation, sheet: NetworkSheet, has_rows: bool, bare: bool = False
    ) -> None:
        self.notation, self.sheet, self.has_rows, self.bare = notation, sheet, has_rows, bare
        self.has_counted = False

    def constant(self, x: float) -> Printed:
        if isinstance(x, OutputCount):
            self.has_counted = True
            return "K", ATOM
        return super().constant(x)

    def activation(self, applied: ActivationCall) -> str:
        f = self._f(applied.at)
        return prime(f) if applied.is_slope else f

    def leaf(self, leaf: Item | Ref) -> Printed:
        assert isinstance(leaf, Item)
        return self._symbol(leaf.ref, str(leaf.row), str(leaf.column)), ATOM

    def _f(self, at: int) -> str:
        return fill(self.notation.last_f if at == _LAST else self.notation.f, l=_LAYERS[at])

    def _symbol(self, ref: Ref, row: str, column: str) -> str:
        notation, units, role = self.notation, self.notation.units, ref.role
        if role in SETTINGS:
            return str(getattr(notation, role))
        if role == "error":
            return notation.error.filled()
        if role in ("target", "probability", "upstream"):
            letter = {"target": units.target.letter, "probability": notation.probability}.get(
                role, "e"
            )
            return _indexed(units.target._replace(letter=letter), _LAST, row)
        if role == "slope":
            return f"{prime(self._f(ref.at))}({self._symbol(Ref('net', ref.at), row, column)})"
        if role in ("net", "out", "delta"):
            return _indexed(
                getattr(units, f"last_{role}" if ref.at == _LAST else role), ref.at, row
            )
        bank = self.sheet.banks[ref.at]
        symbol: Symbol = getattr(units, bank.role)
        weight = symbol.letter if self.bare else _indexed(symbol, bank.at, row, column)
        if role == "move":
            return notation.move if ref.turn else f"{notation.move}_{{last}}"
        return weight if role == bank.role else notation.change_of(weight, self.has_rows)


def _indexed(symbol: Symbol, at: int, unit: str, source: str = "") -> str:
    layer = _LAYERS[at] if "{" in symbol.indices else f"_{{{_LAYERS[at]}}}"  # W1 is a name, Wl none
    return symbol.filled(l=layer, j=unit, u=unit, i=source, v=source)


class _Words(LeafWriter):
    """For a formula whose leaves are Refs that have their own symbols for roles."""

    def leaf(self, leaf: Item | Ref) -> Printed:
        return (leaf if isinstance(leaf, Ref) else leaf.ref).role, ATOM


def describe(
    f: Transfer, symbol: str, notation: Notation, is_last: bool, with_slope: bool = True
) -> str:
    """An activation and its derivative, in words."""
    units = notation.units
    net = (units.last_net if is_last else units.net).letter
    out = (units.last_out if is_last else units.out).letter
    if f is SOFTMAX:
        share = fraction(f"exp({net}_{{k}})", f"(Σ_{{m}} exp({net}_{{m}}))")
        return f"softmax, ${out}_{{k}} = {share}$"
    formulas = f.written(Ref(net), Ref(out))
    if formulas is None:  # a user's own function
        return f"${symbol}$ is {literal(f.name, 16)}"
    value, slope = (show(formula, _Words()) for formula in formulas)
    if not with_slope:
        return f"${symbol}({net}) = {value}$"
    condition = f" if ${net} > 0$, else {f.slope_below_0:g}" if f.slope_below_0 is not None else ""
    return f"${symbol}({net}) = {value}$, with ${prime(symbol)}({net}) = {slope}${condition}"
