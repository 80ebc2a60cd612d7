"""This states a problem as a textbook does: its patterns, its conventions and its weights."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from .conventions import change_of, with_recurrence
from .expressions import Ref
from .formulas import show
from .lines import SolvedNetwork
from .network import NetworkSheet
from .passes import PassCells
from .precision import Precision
from .rules import describe, rules
from .writing.document import DocumentBlock, Prose
from .writing.markup import matrix, number


class ProblemStatement:
    """This words all that comes before the work. In the `form` "matrix", it gives whole arrays."""

    def __init__(self, sheet: NetworkSheet, precision: Precision, form: str = "units") -> None:
        if form not in ("units", "matrix"):
            raise ValueError(f'form must be "units" or "matrix", not {form!r}')
        self.sheet = sheet
        self.precision = precision
        self.form = form
        self.problem = sheet.problem
        self.network = sheet.problem.network
        self.lines = SolvedNetwork(sheet, precision)
        self.numbers = self.lines.numbers
        self.symbols = self.lines.symbols
        self.names = self.symbols.names(0)
        self.notation = self.symbols.notation
        self.has_biases = any(layer.bias is not None for layer in self.network.layers)

    def heading(self) -> str:
        """Return a heading such as "One step of backpropagation in the 2-2-2 network"."""
        count = len(self.sheet.batches)
        steps = "One step" if count == 1 else f"{count} steps"
        return f"{steps} of backpropagation in {self.title()}"

    def title(self) -> str:
        """Return what the network is called, such as "the 2-2-2 network"."""
        layers = self.network.layers
        sizes = [self.network.inputs, *(layer.size for layer in layers)]
        each_reads_the_last = sizes[:-1] == [len(layer.sources) for layer in layers]
        if each_reads_the_last and len(self.names.families) == len(layers):
            return f"the {'-'.join(map(str, sizes))} network"
        return f"a network of {sum(sizes[1:]):,} units and {self.network.parameters:,} weights"

    def given(self, x: float) -> str:
        """Write a given number. An exercise shows all the digits that can matter to its answers."""
        digits = self.precision.count
        return number(x, digits + 4 if self.precision.is_decimals else digits)

    # The patterns.

    def givens(self) -> Iterator[DocumentBlock]:
        """Yield the inputs and the targets of each pattern."""
        if self.form == "matrix" and len(self.sheet.passes) == 1:
            yield self._given_arrays(self.sheet.passes[0])
            return
        inputs = [self.names.unit("out", slot) for slot in range(self.network.inputs)]
        targets = [self.names.unit("target", slot) for slot in self.network.outputs.tolist()]
        for row, (x, d) in enumerate(zip(self.problem.X.tolist(), self.problem.D.tolist())):
            which = f" of pattern {row + 1}" if self.problem.has_rows else ""
            yield Prose(f"Inputs{which}: {self._listed(inputs, x)}.")
            yield Prose(f"Targets{which}: {self._listed(targets, d)}.")

    def _listed(self, symbols: Iterable[str], numbers: Iterable[float]) -> str:
        return ", ".join(f"${symbol} = {self.given(x)}$" for symbol, x in zip(symbols, numbers))

    def _given_arrays(self, one_pass: PassCells) -> Prose:
        inputs = ", ".join(map(self._given_array, one_pass.inputs))
        text = f"Inputs: {inputs}. Targets: {self._given_array(one_pass.target)}. "
        if self.problem.has_rows:
            row_or_column = "column" if self.notation.patterns_in_columns else "row"
            text += f"Each pattern is a {row_or_column}. "
        return Prose(f"{text}Here {self.rules['layout']}.")

    def _given_array(self, ref: Ref) -> str:
        numbers = matrix(self.lines.array_of(ref), self.precision.count)
        return f"${show(ref, self.symbols)} = {numbers}$"

    # The conventions.

    def conventions(self, with_slopes: bool = True) -> Iterator[DocumentBlock]:
        """Yield the activations, any weight decay, and the signs."""
        yield from self._activations(with_slopes)
        if self.problem.l2:
            yield Prose(f"Weight decay: ${self.notation.decay} = {self.given(self.problem.l2)}$.")
        signs = f"Signs: {self.rules['sign']}, and {self._update_rule}"
        if self._has_moves:
            signs += f", where {self.rules['move']}"
        yield Prose(f"{signs}.")

    def _activations(self, with_slopes: bool) -> Iterator[Prose]:
        layers_using: dict[str, list[str]] = {}
        for family in self.names.families:
            at = family.layers[0]
            f = self.network.layers[at].f
            if family.kind in ("hidden", "output") or f.name != "linear":
                notation = with_recurrence(self.notation, family.is_recurrent, family.is_recurrent)
                text = describe(f, self.names.f(at), notation, family.is_last, with_slopes)
                layers_using.setdefault(text, []).append(family.title)
        for text, titles in layers_using.items():
            layers = ", ".join(titles)
            where = f"in {layers}" if self.notation.first_layer else f"({layers})"
            yield Prose(f"Activation {where}: {text}.")

    @functools.cached_property
    def rules(self) -> dict[str, str]:
        """The general rules, as prose. rules.py lists their keys."""
        *hidden, last = self.names.families
        # With no hidden layer, the general rule for a unit is about the last one.
        hidden_recur = any(family.is_recurrent for family in hidden or [last])
        return rules(
            self.sheet.notation,
            self.problem.rule,
            output=self.network.layers[-1].f.name,
            has_biases=self.has_biases,
            has_rows=self.problem.has_rows,
            hidden_recur=hidden_recur,
            last_recurs=last.is_recurrent,
        )

    @property
    def _update_rule(self) -> str:
        return self.rules["update with momentum" if self.sheet.training.momentum else "update"]

    @property
    def _has_moves(self) -> bool:
        """Whether momentum needs lines of its own. If Δw holds the rate, it holds momentum too."""
        return self.sheet.training.momentum > 0 and not self.notation.rate_in_change

    @property
    def error_symbol(self) -> str:
        """The error that a step lowers: one pattern's, or the total."""
        is_total = self.problem.has_rows or self.problem.l2
        return (self.notation.total if is_total else self.notation.error).filled()

    @property
    def change_symbol(self) -> str:
        """Δw, or the gradient that the course has in its place."""
        return change_of(self.notation, self.notation.units.weight.letter, self.problem.has_rows)

    def definition_of_change(self) -> str:
        """Return what that symbol means, as prose. One that is a derivative needs no words."""
        notation, change = self.notation, self.change_symbol
        slope = f"∂{self.error_symbol}/∂{notation.units.weight.letter}"
        if notation.rate_in_change:
            text = f"${change} = −{notation.rate} · {slope}$"
            if self.sheet.training.momentum:
                text += f", plus ${notation.momentum}$ times the last ${change}$"
            return text
        if "∂" in change:
            return ""
        return f"${change} = −{slope}$" if notation.sign > 0 else f"${change} = {slope}$"

    # The weights.

    def weights(self) -> Iterator[DocumentBlock]:
        """Yield every weight, with a line for each neuron, or in matrix form for each layer."""
        banks = self.sheet.banks
        as_arrays = []
        if self.form == "matrix":
            as_arrays = [number for number, bank in enumerate(banks) if bank.is_whole]
        by_layer: dict[int, list[str]] = {}
        for bank in as_arrays:
            by_layer.setdefault(banks[bank].at, []).append(self._given_array(banks.ref(bank, 0)))
        for arrays in by_layer.values():
            yield Prose(", ".join(arrays) + ".")
        if len(as_arrays) < len(banks):
            yield from self._weights_by_neuron(but_for_banks=set(as_arrays))

    def _weights_by_neuron(self, but_for_banks: set[int]) -> Iterator[Prose]:
        bank_of = self.sheet.banks.bank_of.tolist()
        places_into: dict[tuple[int, int, int], list[int]] = {}  # by pass, layer and unit
        for place, first in self.symbols.first_uses.items():
            if bank_of[place] not in but_for_banks:
                at, j, _ = first.use
                places_into.setdefault((first.turn, at, j), []).append(place)
        for (turn, at, j), places in places_into.items():
            names = self.symbols.names(turn)
            unit = names.title(names.network.layers[at].units.start + j, with_use=False)
            numbers = self.problem.weights[places].tolist()
            yield Prose(
                f"Into ${unit}$: {self._listed(map(self.symbols.weight, places), numbers)}."
            )
