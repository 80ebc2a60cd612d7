"""A network's sheet as a textbook sets it out: the givens, and then each line under its heading."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from .. import ops
from ..delta.transfers import SOFTMAX
from .expressions import Expr, OpCall, Ref, Series
from .items import items_in
from .lines import ArrayEquation, NetworkEquation, SolvedNetwork, TermEquation
from .network import NetworkSheet
from .passes import LayerCells, PassCells
from .precision import Precision
from .rules import describe, rules
from .writing.document import DocumentBlock, Heading, Prose
from .writing.markup import matrix, number

MOST_CONNECTIONS = 200_000


class WorkedExample:
    """In the `form` "units" each number has a line, and in "matrix" each array that can."""

    def __init__(self, sheet: NetworkSheet, precision: Precision, form: str = "units") -> None:
        if form not in ("units", "matrix"):
            raise ValueError(f'form must be "units" or "matrix", not {form!r}')
        self.sheet, self.precision, self.form = sheet, precision, form
        self.problem, self.network = sheet.problem, sheet.problem.network
        self.lines = SolvedNetwork(sheet, precision)
        self.numbers, self.symbols = self.lines.numbers, self.lines.symbols
        self.names, self.notation = self.symbols.names(0), self.symbols.notation
        self.has_biases = any(layer.bias is not None for layer in self.network.layers)

    @property
    def rules(self) -> dict[str, str]:
        """The general rules, as prose."""
        output, has_total = self.network.layers[-1].f.name, self.problem.has_rows
        *hidden, last = (family.is_recurrent for family in self.names.families)
        recurrence = any(hidden) or (last and not hidden), last
        return rules(
            self.sheet.notation, self.problem.rule, output, self.has_biases, has_total, recurrence
        )

    def title(self) -> str:
        """Such as "the 2-2-2 network"."""
        layers = self.network.layers
        sizes = [self.network.inputs, *(layer.size for layer in layers)]
        is_stacked = sizes[:-1] == [len(layer.sources) for layer in layers]
        if len(self.names.families) == len(layers) and is_stacked:
            return f"the {'-'.join(map(str, sizes))} network"
        return f"a network of {sum(sizes[1:]):,} units and {self.network.parameters:,} weights"

    def heading(self) -> str:
        """Such as "One step of backpropagation in the 2-2-2 network"."""
        steps = len(self.sheet.batches)
        return (
            f"{'One step' if steps == 1 else f'{steps} steps'} of backpropagation in {self.title()}"
        )

    def given(self, x: float) -> str:
        """A given number. An exercise shows all the digits that can matter to its answers."""
        return number(x, self.precision.count + (4 if self.precision.is_decimals else 0))

    # The givens.

    def givens(self) -> Iterator[DocumentBlock]:
        """The patterns."""
        if self.form == "matrix" and len(self.sheet.passes) == 1:
            yield self._given_arrays(self.sheet.passes[0])
            return
        outputs = self.network.outputs.tolist()
        for row, (x, d) in enumerate(zip(self.problem.X.tolist(), self.problem.D.tolist())):
            which = f" of pattern {row + 1}" if self.problem.has_rows else ""
            inputs = (
                f"${self.names.unit('out', slot)} = {self.given(v)}$" for slot, v in enumerate(x)
            )
            targets = (
                f"${self.names.unit('target', s)} = {self.given(v)}$" for s, v in zip(outputs, d)
            )
            yield Prose(f"Inputs{which}: {', '.join(inputs)}.")
            yield Prose(f"Targets{which}: {', '.join(targets)}.")

    def _given_arrays(self, each: PassCells) -> Prose:
        inputs = ", ".join(map(self._array, each.inputs))
        text = f"Inputs: {inputs}. Targets: {self._array(each.target)}. "
        if self.problem.has_rows:
            text += (
                f"Each pattern is a {'column' if self.notation.patterns_in_columns else 'row'}. "
            )
        return Prose(f"{text}Here {self.rules['layout']}.")

    def _array(self, ref: Ref) -> str:
        numbers = matrix(self.lines.layout.array(ref, self.numbers[ref]), self.precision.count)
        return f"${self.symbols.leaf(ref)[0]} = {numbers}$"

    def conventions(self, with_slopes: bool = True) -> Iterator[DocumentBlock]:
        """The activations, and the signs."""
        using: dict[str, list[str]] = {}
        for family in self.names.families:
            f = self.network.layers[at := family.layers[0]].f
            if family.kind in ("hidden", "output") or f.name != "linear":
                notation = self.notation.with_recurrence(family.is_recurrent, family.is_recurrent)
                text = describe(f, self.names.f(at), notation, family.is_last, with_slopes)
                using.setdefault(text, []).append(family.title)
        for text, titles in using.items():
            where = ", ".join(titles)
            where = f"in {where}" if self.notation.first_layer else f"({where})"
            yield Prose(f"Activation {where}: {text}.")
        if self.problem.l2:
            yield Prose(f"Weight decay: ${self.notation.decay} = {self.given(self.problem.l2)}$.")
        has_moves = self.sheet.training.momentum and not self.notation.rate_in_change
        move = f", where {self.rules['move']}" if has_moves else ""
        yield Prose(f"Signs: {self.rules['sign']}, and {self._update_rule()}{move}.")

    @property
    def error_symbol(self) -> str:
        """The error that a step lowers: one pattern's, or the total."""
        is_total = self.problem.has_rows or self.problem.l2
        return (self.notation.total if is_total else self.notation.error).filled()

    @property
    def change_symbol(self) -> str:
        """Δw, or the gradient that the course has in its place."""
        return self.notation.change_of(self.notation.units.weight.letter, self.problem.has_rows)

    def definition_of_change(self) -> str:
        """What that symbol means, as prose. One that is a derivative already needs no words."""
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

    def weights(self) -> Iterator[DocumentBlock]:
        """Every weight, a line per neuron, or in matrix form per layer."""
        arrays: dict[int, list[str]] = {}
        listed: dict[tuple[int, int], list[str]] = {}
        as_arrays = set[int]()
        for number_of_bank, bank in enumerate(self.sheet.banks):
            if self.form == "matrix" and bank.is_whole:
                arrays.setdefault(bank.at, []).append(
                    self._array(self.sheet.banks.ref(number_of_bank, 0))
                )
                as_arrays.add(number_of_bank)
        yield from (Prose(", ".join(texts) + ".") for texts in arrays.values())
        if len(as_arrays) == len(self.sheet.banks):
            return
        numbers, bank_of = self.problem.weights.tolist(), self.sheet.banks.bank_of.tolist()
        for place, (turn, (at, j, _)) in self.symbols.first_uses.items():
            if bank_of[place] not in as_arrays:
                slot = self.sheet.passes[turn].network.layers[at].units.start + j
                text = f"${self.symbols.weight(place)} = {self.given(numbers[place])}$"
                listed.setdefault((turn, slot), []).append(text)
        for (turn, slot), texts in listed.items():
            unit = self.symbols.names(turn).title(slot, with_use=False)
            yield Prose(f"Into ${unit}$: {', '.join(texts)}.")

    # The work.

    def work(self, term_by_term: bool = False) -> Iterator[DocumentBlock]:
        """Each step: its patterns forward and back, the changes, and any new weights.

        `term_by_term` gives each δ_k·w_kj a line too.
        """
        require_small(self.sheet)
        for step, rows in enumerate(self.sheet.batches):
            when = f", step {step + 1}" if len(self.sheet.batches) > 1 else ""
            for each in self.sheet.passes_of(step):
                if self.form == "matrix":
                    several = len(self.sheet.passes) > 1
                    which = when + (
                        _patterns(each.rows) if several and self.problem.has_rows else ""
                    )
                    yield from self._pass(each, range(len(each.rows)), which, False)
                    continue
                for column, row in enumerate(each.rows):
                    which = when + (_patterns(range(row, row + 1)) if self.problem.has_rows else "")
                    yield from self._pass(each, range(column, column + 1), which, term_by_term)
            if (total := Ref("total", -1, step)) in self.numbers and (
                len(rows) > 1 or self.problem.l2
            ):
                yield Heading(f"Total error{when}")
                for cell in (Ref("squares", -1, step), total):
                    yield from (
                        [NetworkEquation(self.lines, cell, (0, 0))] if cell in self.numbers else []
                    )
            yield from self._changes(step, when)
            if self.sheet.training.lr is not None:
                yield from self._new_weights(step, when)

    def _pass(
        self, each: PassCells, columns: range, which: str, term_by_term: bool
    ) -> Iterator[DocumentBlock]:
        """Some patterns forward and back."""
        is_matrix = self.form == "matrix"
        yield Heading(f"Forward pass{which}")
        if is_matrix and len(self.sheet.passes) > 1:
            yield self._given_arrays(each)
        yield Prose(
            "Each line ends with the shapes of its arrays."
            if is_matrix
            else f"For each unit, {self.rules['net']}."
        )
        for cells in each.layers:
            refs = [ref for ref in (cells.net, cells.out) if ref in self.numbers]
            # A softmax needs every net first.
            for together in [[ref] for ref in refs] if cells.layer.f is SOFTMAX else [refs]:
                yield from self._lines(together, columns)
        yield from (Heading(f"Error{which}"), Prose(f"{self.rules['error']}."))
        yield from self._lines([each.probability] if each.probability else [], columns)
        yield from self._lines([each.error], columns)
        names, heading = self.symbols.names(each.turn), ""
        if is_matrix:
            yield from (
                Heading(f"Error signals{which}"),
                Prose(f"${self.notation.times}$ multiplies item by item."),
            )
        for cells in reversed(each.layers):
            title = f"Error signals{which}: {names.family_of[cells.at].title}"
            if not is_matrix and title != heading:
                yield from (Heading(heading := title), Prose(self._rule_for(each, cells)))
            yield from self._signals(each, cells, columns, term_by_term)

    def _rule_for(self, each: PassCells, cells: LayerCells) -> str:
        if cells.target is None or each.network.kinds[cells.at] != "output":
            return f"{self.rules['hidden']}, over the units that this one feeds."
        rule = self.rules["output"]
        if self.notation.signal_holds_mean and self._is_mean_of_several(each.step):
            rule += ", divided by the number of patterns"
        if self.lines.readers(each.turn).keys().isdisjoint(each.network.outputs.tolist()):
            return f"{rule}."
        return f"{rule}, plus the part from any units that it feeds."

    def _is_mean_of_several(self, step: int) -> bool:
        return self.problem.is_mean and len(self.sheet.batches[step]) > 1

    def _signals(
        self, each: PassCells, cells: LayerCells, columns: range, term_by_term: bool
    ) -> Iterator[DocumentBlock]:
        upstream = Ref("upstream", cells.at, each.turn)
        if upstream in self.numbers:
            groups = [[upstream], [cells.delta]]
        elif cells.slope is None or self._is_one_line(cells.delta):  # which shows f′ as an operand
            groups = [[cells.delta]]
        else:
            groups = [[cells.slope, cells.delta]]
        if term_by_term:
            for row in range(cells.layer.size):
                lines = [NetworkEquation(self.lines, ref, (row, columns[0])) for ref in groups[0]]
                yield from (*self._terms(each, cells, lines[-1]), *lines)
            del groups[0]
        for group in groups:
            yield from self._lines(group, columns)

    def _terms(
        self, each: PassCells, cells: LayerCells, whole: NetworkEquation
    ) -> Iterator[TermEquation]:
        """A line for each δ_k·w_kj that the unit's δ gathers."""
        inputs: dict[tuple[int, int], list[int]] = {}
        for at, k, i in whole.links:
            inputs.setdefault((at, k), []).append(i)
        terms, met = [], Counter[tuple[int, int]]()
        for term in _terms_of(self.lines.itemizer.item(cells.upstream, *whole.index)):
            for item in (item for item in items_in(term) if item.ref.role == "delta"):
                met[above := (item.ref.at, int(item.row))] += 1
                terms.append(TermEquation(whole, term, (*above, inputs[above][met[above] - 1])))
        unit, running = (
            self.symbols.names(each.turn).title(cells.layer.units.start + whole.index[0]),
            0.0,
        )
        for count, line in enumerate(terms, 1):
            running += line.value
            line.remark = (
                f"{count} of {len(terms)} for ${unit}$; sum ${self.precision.text(running)}$"
            )
            yield line

    def _lines(self, cells: list[Ref], columns: range) -> Iterator[NetworkEquation]:
        """Cells of one layer: each as one line, or unit by unit for each pattern."""
        if all(map(self._is_one_line, cells)):
            yield from (ArrayEquation(self.lines, cell) for cell in cells)
            return
        for column in columns:
            for row in range(self.sheet.shapes[cells[0]][0]):
                for cell in cells:
                    line = NetworkEquation(self.lines, cell, (row, column))
                    if self.form == "matrix" and self.problem.has_rows:
                        line.remark = f"pattern {self.sheet.passes[cell.turn].rows[column] + 1}"
                    yield line

    def _is_one_line(self, cell: Ref) -> bool:
        return self.form == "matrix" and self.lines.layout.suits(cell)

    def _changes(self, step: int, when: str) -> Iterator[DocumentBlock]:
        is_change = self.notation.sign > 0 or self.notation.rate_in_change
        yield Heading(("Weight changes" if is_change else "Gradients") + when)
        rule = (
            f"{self.rules['weight']} and {self.rules['bias']}"
            if self.has_biases
            else self.rules["weight"]
        )
        rule = f"Number by number, {rule}." if self.form == "matrix" else f"{rule}."
        uses = np.concatenate([layer.places.ravel() for layer in self.network.layers])
        if np.bincount(uses)[: self.network.parameters].max() > 1:
            rule += " A shared weight gets the sum over its uses."
        if len(self.sheet.batches[step]) > 1:
            is_mean = self._is_mean_of_several(step) and not self.notation.signal_holds_mean
            rule += f" Each is {'averaged' if is_mean else 'summed'} over the patterns."
        if self.notation.rate_in_change:
            if self.sheet.training.momentum and step > 0:
                rule += f" Each also gets ${self.notation.momentum}$ times its last change."
            rule += f" Here {self._settings()}."
        yield Prose(rule)
        yield from self._of_weights("change", step)

    def _new_weights(self, step: int, when: str) -> Iterator[DocumentBlock]:
        settings = "" if self.notation.rate_in_change else f", with {self._settings()}"
        if self.sheet.training.momentum and not self.notation.rate_in_change:
            yield Heading(f"Moves{when}")
            start = " There is no last move yet." if step == 0 else ""
            yield Prose(f"{self.rules['move']}{settings}.{start}")
            yield from self._of_weights("move", step)
            settings = ""
        yield Heading(f"New weights{when}")
        yield Prose(
            f"{self._update_rule()}{settings}. No weight moves until every signal is known."
        )
        yield from self._of_weights("weight", step + 1)

    def _update_rule(self) -> str:
        return self.rules["update with momentum" if self.sheet.training.momentum else "update"]

    def _settings(self) -> str:
        training = self.sheet.training
        rate = f"${self.notation.rate} = {self.given(training.lr or 0.0)}$"
        if not training.momentum:
            return rate
        return f"{rate} and ${self.notation.momentum} = {self.given(training.momentum)}$"

    def _of_weights(self, role: str, step: int) -> Iterator[NetworkEquation]:
        """From the output down: a line for each bank, or for each parameter, neuron by neuron."""
        banks = self.sheet.banks
        cells = [self.sheet.bank_ref(role, number, step) for number in range(len(banks))]
        used = [number for number, bank in enumerate(banks) if bank.at >= 0]
        whole = [number for number in used if self._is_one_line(cells[number])]
        lines: list[tuple[int, NetworkEquation]] = [
            (banks[b].at, ArrayEquation(self.lines, cells[b])) for b in whole
        ]
        if len(whole) < len(used):
            bank_of, position_of = banks.bank_of.tolist(), banks.position_of.tolist()
            columns = [bank.places.shape[1] for bank in banks]
            for place, (_, (at, _, _)) in self.symbols.first_uses.items():
                if (bank := bank_of[place]) not in whole:
                    index = divmod(position_of[place], columns[bank])
                    lines.append((at, NetworkEquation(self.lines, cells[bank], index)))
        return (line for _, line in sorted(lines, key=lambda pair: -pair[0]))


def require_small(sheet: NetworkSheet) -> None:
    """Refuse a sheet that has more lines than anyone could read."""
    size = sum(
        len(each.rows) * layer.weights.size
        for each in sheet.passes
        for layer in each.network.layers
    )
    if size > MOST_CONNECTIONS:
        raise ValueError(
            f"{size:,} weights are too many to work by hand (the limit is {MOST_CONNECTIONS:,}, "
            "counting each use in each pattern and step): use a smaller network or fewer patterns, "
            "or take the arrays from delta.backprop"
        )


def _patterns(rows: range) -> str:
    return (
        f", pattern {rows.stop}"
        if len(rows) == 1
        else f", patterns {rows.start + 1} to {rows.stop}"
    )


def _terms_of(formula: Expr) -> Iterator[Expr]:
    """The terms of a sum, however they are grouped."""
    if isinstance(formula, Series) and formula.op is ops.total:
        for position in formula.positions:
            yield from _terms_of(formula.term(position))
    elif isinstance(formula, OpCall) and formula.op is ops.total:
        for operand in formula.operands:
            yield from _terms_of(operand)
    else:
        yield formula
