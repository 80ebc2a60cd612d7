"""This states the general rules, such as δ_j = (Σ_k δ_k·w_kj)·f′(net_j), in a course's notation.

They are not written down again here. They are the formulas of a small network's sheet, printed
with letters for the indices.
"""

from __future__ import annotations

import functools

from .. import losses, nn
from ..delta.output_rules import OutputRule
from ..delta.problem import Problem
from ..delta.transfers import ACTIVATIONS, SOFTMAX, Transfer
from .conventions import (
    OF_A_LAYER,
    Symbol,
    change_of,
    fill,
    for_a_total,
    move_letter,
    upstream_letter,
    with_output,
    with_recurrence,
)
from .expressions import ActivationCall, Item, OutputCount, Ref, ref_of
from .formulas import ATOM, LeafWriter, Printed, prime, show
from .items import Itemizer
from .network import NetworkSheet, TrainingSettings
from .notation import Notation
from .symbols import SETTINGS, symbol_of_setting
from .writing.markup import fraction, literal

_LAYERS = ("l−1", "l", "l+1", "L")  # The small network's four layers stand for these.
_HIDDEN = 1  # This is layer l,
_LAST = 3  # and this is layer L.


@functools.lru_cache(maxsize=128)
def rules(
    notation: Notation,
    loss: OutputRule,
    output: str = "",
    has_biases: bool = True,
    has_rows: bool = False,
    hidden_recur: bool = False,
    last_recurs: bool = False,
) -> dict[str, str]:
    """Return the general rules as prose, for an output layer whose activation is named `output`.

    In the article's notation they begin so:

        "net"       net_j = …             "weight"    Δw_ji = …
        "error"     E_p = …               "bias"      Δb_j = …
        "sign"      δ_j = −∂E_p/∂net_j    "gradient"  ∂E_p/∂w_ji = …
        "output"    δ_k = …               "update"    w ← …
        "hidden"    δ_j = …               "update with momentum"
        "layout"    weights are indexed   "move"      v = …, unless Δw holds the rate
    """
    output = _output_that_suits(loss, output)
    symbols = with_recurrence(with_output(notation, output), hidden_recur, last_recurs)
    if has_rows:
        symbols = for_a_total(symbols)
    plain = _small_sheet(notation, loss, output, has_biases)
    with_momentum = _small_sheet(notation, loss, output, has_biases, momentum=0.5)

    found = _rules_of_a_pass(symbols, plain) | _definitions(symbols, plain, has_rows)
    found["update"] = _update(symbols, plain, "weight", 1, has_rows)
    found["update with momentum"] = _update(symbols, with_momentum, "weight", 2, has_rows)
    if not notation.rate_in_change:
        found["move"] = _update(symbols, with_momentum, "move", 1, has_rows)

    j, i = notation.letters.unit, notation.letters.below
    change = plain.bank_ref("change", _hidden_bank(plain, "weight"))
    found["weight"] = _LetterWriter(symbols, plain).equation(change, j, i)
    # Advice may speak of a bias even where the network has none.
    with_biases = plain if has_biases else _small_sheet(notation, loss, output, has_biases=True)
    change = with_biases.bank_ref("change", _hidden_bank(with_biases, "bias"))
    found["bias"] = _LetterWriter(symbols, with_biases).equation(change, j)
    return found


def _output_that_suits(loss: OutputRule, output: str) -> str:
    """Return an activation for the small network's last layer, as like `output` as may be."""
    gives_probabilities = output in ("sigmoid", "softmax")
    if loss.partner and not gives_probabilities:
        return loss.partner
    if output not in ACTIVATIONS or (loss.squash_name and gives_probabilities):
        return "linear"
    return output


def _small_sheet(
    notation: Notation, loss: OutputRule, output: str, has_biases: bool, momentum: float = 0.0
) -> NetworkSheet:
    model = nn.MLP(2, [2] * len(_LAYERS), "tanh", output, init=0, seed=0, bias=has_biases)
    d = [1.0] if loss.takes_index else [1.0, 1.0]  # Every loss accepts these.
    problem = Problem(model, [0, 0], d, getattr(losses, loss.name), 0, "sum", has_rows=False)
    steps = 2 if momentum else 1  # Momentum shows only in a second step.
    return NetworkSheet(problem, notation, TrainingSettings(1.0, momentum, epochs=steps))


def _hidden_bank(sheet: NetworkSheet, role: str) -> int:
    """Return the bank that has the weights, or the biases, of layer l."""
    return [(bank.at, bank.role) for bank in sheet.banks].index((_HIDDEN, role))


def _rules_of_a_pass(notation: Notation, sheet: NetworkSheet) -> dict[str, str]:
    letters = notation.letters
    writer = _LetterWriter(notation, sheet)
    net = writer.equation(Ref("net", _HIDDEN), letters.unit, summed_over=letters.below)
    out = writer.equation(Ref("out", _HIDDEN), letters.unit)
    error = writer.equation(Ref("error"), letters.output, summed_over=letters.output)
    output = writer.equation(Ref("delta", _LAST), letters.output)
    hidden = writer.equation(Ref("delta", _HIDDEN), letters.unit, summed_over=letters.above)
    if writer.has_written_k:
        error += ", for $K$ outputs"
    if Ref("upstream", _LAST) in sheet.cells:
        output += f", where {writer.equation(Ref('upstream', _LAST), letters.output)}"
    return {"net": f"{net} and {out}", "error": error, "output": output, "hidden": hidden}


def _definitions(notation: Notation, sheet: NetworkSheet, has_rows: bool) -> dict[str, str]:
    """Return what δ and the weights' indices mean, which no cell says."""
    j, i = notation.letters.unit, notation.letters.below
    writer = _LetterWriter(notation, sheet)
    net = show(Item(Ref("net", _HIDDEN), j), writer)
    delta = show(Item(Ref("delta", _HIDDEN), j), writer)
    weight = show(Item(sheet.banks.ref(_hidden_bank(sheet, "weight"), 0), j, i), writer)
    out_below = show(Item(Ref("out", _HIDDEN - 1), i), writer)
    minus = "−" if notation.sign > 0 else ""
    error = notation.error.filled()
    error_in_signal = notation.total.filled() if has_rows and notation.signal_holds_mean else error
    order = "[to][from]" if notation.weights_to_from else "[from][to]"
    return {
        "sign": f"${delta} = {minus}∂{error_in_signal}/∂{net}$",
        "gradient": f"$∂{error}/∂{weight} = {minus}{delta} · {out_below}$",
        "layout": f"weights are indexed {order}",
    }


def _update(notation: Notation, sheet: NetworkSheet, role: str, step: int, has_rows: bool) -> str:
    """Return the rule for a new "weight" or for a "move", with no indices, since it fits all."""
    cell = sheet.bank_ref(role, _hidden_bank(sheet, "weight"), step)
    writer = _LetterWriter(notation, sheet, has_rows, weights_have_indices=False)
    formula = Itemizer(sheet.shapes).item(sheet.cells[cell], 0, 0)
    equals = "←" if role == "weight" else "="
    return f"${show(Item(cell), writer)} {equals} {show(formula, writer)}$"


class _LetterWriter(LeafWriter):
    """This writes the small network's symbols, with letters for their indices."""

    def __init__(
        self,
        notation: Notation,
        sheet: NetworkSheet,
        has_rows: bool = False,
        weights_have_indices: bool = True,
    ) -> None:
        self.notation = notation
        self.sheet = sheet
        self.has_rows = has_rows
        self.weights_have_indices = weights_have_indices
        self.has_written_k = False  # K is the number of outputs.

    def equation(self, cell: Ref, row: str, column: str = "", summed_over: str = "m") -> str:
        """Return a cell's formula as prose, with these letters for its indices."""
        formula = Itemizer(self.sheet.shapes, summed_over).item(self.sheet.cells[cell], row, column)
        return f"${show(Item(cell, row, column), self)} = {show(formula, self)}$"

    def constant(self, x: float) -> Printed:
        if isinstance(x, OutputCount):
            self.has_written_k = True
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
        notation, role = self.notation, ref.role
        target = notation.units.target
        if role in SETTINGS:
            return symbol_of_setting(role, notation)
        if role == "error":
            return notation.error.filled()
        if role == "target":
            return _indexed(target, _LAST, row)
        if role == "probability":
            return _indexed(Symbol(notation.probability, target.indices), _LAST, row)
        if role == "upstream":
            return _indexed(Symbol(upstream_letter(notation), target.indices), _LAST, row)
        if role == "slope":
            net = self._symbol(Ref("net", ref.at), row, column)
            return f"{prime(self._f(ref.at))}({net})"
        if role in OF_A_LAYER:
            return _indexed(notation.units.of(role, is_last=ref.at == _LAST), ref.at, row)
        if role == "move":
            move = move_letter(notation)
            return f"{move}_{{last}}" if ref.turn == 0 else move
        bank = self.sheet.banks[ref.at]
        symbol = notation.units.of(bank.role)
        weight = symbol.letter
        if self.weights_have_indices:
            weight = _indexed(symbol, bank.at, row, column)
        return weight if role == bank.role else change_of(notation, weight, self.has_rows)


def _indexed(symbol: Symbol, at: int, unit: str, source: str = "") -> str:
    layer = _LAYERS[at]
    if "{" not in symbol.indices:  # A course that writes W1 has no Wl, so l becomes a subscript.
        layer = f"_{{{layer}}}"
    return symbol.filled(l=layer, j=unit, u=unit, i=source, v=source)


def describe(
    f: Transfer, symbol: str, notation: Notation, is_last: bool, with_slope: bool = True
) -> str:
    """Return the formulas of an activation and of its derivative, as prose."""
    net = notation.units.of("net", is_last).letter
    out = notation.units.of("out", is_last).letter
    if f is SOFTMAX:
        share = fraction(f"exp({net}_{{k}})", f"(Σ_{{m}} exp({net}_{{m}}))")
        return f"softmax, ${out}_{{k}} = {share}$"
    formulas = f.written(Ref(net), Ref(out))
    if formulas is None:  # It is a user's own function.
        return f"${symbol}$ is {literal(f.name, 16)}"
    value, slope = formulas
    text = f"${symbol}({net}) = {show(value, _RoleWriter())}$"
    if with_slope:
        text += f", with ${prime(symbol)}({net}) = {show(slope, _RoleWriter())}$"
        if f.slope_below_0 is not None:
            text += f" if ${net} > 0$, else {f.slope_below_0:g}"
    return text


class _RoleWriter(LeafWriter):
    """This writes each leaf as its role, so that `Ref("z")` is z."""

    def leaf(self, leaf: Item | Ref) -> Printed:
        return ref_of(leaf).role, ATOM
