"""This sets out a network's sheet as a textbook's worked example, each line under its heading."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Iterator

import numpy as np

from .. import ops
from ..delta.problem import Problem
from ..delta.transfers import SOFTMAX
from .expressions import Expr, OpCall, Ref, Series
from .items import items_in
from .lines import ArrayEquation, Link, NetworkEquation, TermEquation
from .network import TrainingSettings
from .passes import LayerCells, PassCells
from .statement import ProblemStatement
from .writing.document import DocumentBlock, Heading, Prose

MOST_CONNECTIONS = 200_000


class WorkedExample(ProblemStatement):
    """This is the statement of a problem, and the `work` that solves it.

    In the `form` "units", each number has a line. In "matrix", a whole array has one where it can.
    """

    def work(self, term_by_term: bool = False) -> Iterator[DocumentBlock]:
        """Yield each step: its patterns forward and back, the changes, and any new weights.

        `term_by_term` gives each δ_k·w_kj a line too, in the form "units".
        """
        steps = len(self.sheet.batches)
        for step in range(steps):
            when = f", step {step + 1}" if steps > 1 else ""  # This ends each heading.
            for one_pass in self.sheet.passes_of(step):
                if self.form == "matrix":
                    yield from self._all_patterns_at_once(one_pass, when)
                else:
                    yield from self._pattern_by_pattern(one_pass, when, term_by_term)
            yield from self._total_error(step, when)
            yield from self._changes(step, when)
            if self.sheet.training.lr is not None:
                yield from self._new_weights(step, when)

    # A pass. In its arrays, each pattern has a column.

    def _pattern_by_pattern(
        self, one_pass: PassCells, when: str, term_by_term: bool
    ) -> Iterator[DocumentBlock]:
        for column, row in enumerate(one_pass.rows):
            which = when + self._which_patterns(range(row, row + 1))
            yield Heading(f"Forward pass{which}")
            yield Prose(f"For each unit, {self.rules['net']}.")
            yield from self._forward(one_pass, [column])
            yield from self._error(one_pass, [column], which)
            last_heading = None
            for cells in reversed(one_pass.layers):
                family = self.symbols.names(one_pass.turn).family_of[cells.at]
                heading = Heading(f"Error signals{which}: {family.title}")
                if heading != last_heading:  # A layer's time steps share their heading.
                    yield heading
                    yield Prose(self._rule_for_signals(one_pass, cells))
                    last_heading = heading
                if term_by_term:
                    yield from self._signals_term_by_term(cells, column)
                else:
                    yield from self._signals(cells, [column])

    def _all_patterns_at_once(self, one_pass: PassCells, when: str) -> Iterator[DocumentBlock]:
        columns = list(range(len(one_pass.rows)))
        is_one_of_several = len(self.sheet.passes) > 1
        which = when + self._which_patterns(one_pass.rows) if is_one_of_several else when
        yield Heading(f"Forward pass{which}")
        if is_one_of_several:
            yield self._given_arrays(one_pass)
        yield Prose("Each line ends with the shapes of its arrays.")
        yield from self._forward(one_pass, columns)
        yield from self._error(one_pass, columns, which)
        yield Heading(f"Error signals{which}")
        yield Prose(f"${self.notation.times}$ multiplies item by item.")
        for cells in reversed(one_pass.layers):
            yield from self._signals(cells, columns)

    def _which_patterns(self, rows: range) -> str:
        if not self.problem.has_rows:
            return ""
        if len(rows) == 1:
            return f", pattern {rows.stop}"
        return f", patterns {rows.start + 1} to {rows.stop}"

    def _forward(self, one_pass: PassCells, columns: list[int]) -> Iterator[NetworkEquation]:
        for cells in one_pass.layers:
            if cells.layer.pool:
                yield from self._equations([cells.out], columns)
            elif cells.layer.f is SOFTMAX:  # It needs every net first.
                yield from self._equations([cells.net], columns)
                yield from self._equations([cells.out], columns)
            else:
                yield from self._equations([cells.net, cells.out], columns)

    def _error(
        self, one_pass: PassCells, columns: list[int], which: str
    ) -> Iterator[DocumentBlock]:
        yield Heading(f"Error{which}")
        yield Prose(f"{self.rules['error']}.")
        if one_pass.probability:
            yield from self._equations([one_pass.probability], columns)
        yield from self._equations([one_pass.error], columns)

    def _rule_for_signals(self, one_pass: PassCells, cells: LayerCells) -> str:
        if cells.target is None or one_pass.network.kinds[cells.at] != "output":
            return f"{self.rules['hidden']}, over the units that this one feeds."
        rule = self.rules["output"]
        is_mean = self.problem.is_mean and len(self.sheet.batches[one_pass.step]) > 1
        if is_mean and self.notation.signal_holds_mean:
            rule += ", divided by the number of patterns"
        readers = self.lines.readers(one_pass.turn)
        if any(slot in readers for slot in one_pass.network.outputs.tolist()):
            rule += ", plus the part from any units that it feeds"
        return f"{rule}."

    def _signals(self, cells: LayerCells, columns: list[int]) -> Iterator[NetworkEquation]:
        for group in self._cells_of_signals(cells):
            yield from self._equations(group, columns)

    def _cells_of_signals(self, cells: LayerCells) -> list[list[Ref]]:
        """Return the cells of a layer's backward pass, grouped as they are written unit by unit."""
        upstream = Ref("upstream", cells.at, cells.delta.turn)
        if upstream in self.numbers:  # A softmax needs all that comes back first.
            return [[upstream], [cells.delta]]
        if cells.slope is None or self._is_one_line(cells.delta):  # That line shows f′ in it.
            return [[cells.delta]]
        return [[cells.slope, cells.delta]]

    def _signals_term_by_term(self, cells: LayerCells, column: int) -> Iterator[NetworkEquation]:
        first, *others = self._cells_of_signals(cells)
        for row in range(cells.layer.size):
            equations = [NetworkEquation(self.lines, cell, (row, column)) for cell in first]
            yield from self._terms(cells, equations[-1])
            yield from equations
        for group in others:
            yield from self._equations(group, [column])

    def _terms(self, cells: LayerCells, whole: NetworkEquation) -> list[TermEquation]:
        """Return a line for each δ_k·w_kj in the `whole` sum that comes back to one unit."""
        # A unit above may read this one twice. Its terms then take its links in turn.
        links_to: dict[tuple[int, int], deque[Link]] = {}
        for at, k, i in whole.links:
            links_to.setdefault((at, k), deque()).append((at, k, i))
        row, column = whole.index
        terms = []
        for term in _terms_of(self.lines.itemizer.item(cells.upstream, row, column)):
            for item in items_in(term):
                if item.ref.role == "delta":
                    link = links_to[item.ref.at, int(item.row)].popleft()
                    terms.append(TermEquation(whole, term, link))

        unit = self.symbols.names(whole.turn).title(cells.layer.units.start + row)
        so_far = 0.0
        for count, equation in enumerate(terms, 1):
            so_far += equation.value
            running_sum = self.precision.text(so_far)
            equation.remark = f"{count} of {len(terms)} for ${unit}$; sum ${running_sum}$"
        return terms

    def _equations(self, cells: list[Ref], columns: list[int]) -> Iterator[NetworkEquation]:
        """Yield cells of one layer: each as one line, or else unit by unit for each pattern."""
        if all(map(self._is_one_line, cells)):
            yield from (ArrayEquation(self.lines, cell) for cell in cells)
            return
        units, _ = self.sheet.shapes[cells[0]]
        for column in columns:
            for row in range(units):
                for cell in cells:
                    equation = NetworkEquation(self.lines, cell, (row, column))
                    if self.form == "matrix" and self.problem.has_rows:  # No heading says which.
                        pattern = self.sheet.passes[cell.turn].rows[column]
                        equation.remark = f"pattern {pattern + 1}"
                    yield equation

    def _is_one_line(self, cell: Ref) -> bool:
        return self.form == "matrix" and self.lines.layout.suits(cell)

    # The rest of a step.

    def _total_error(self, step: int, when: str) -> Iterator[DocumentBlock]:
        if len(self.sheet.batches[step]) == 1 and not self.problem.l2:
            return  # It is just the one pattern's error.
        yield Heading(f"Total error{when}")
        if self.problem.l2:
            yield NetworkEquation(self.lines, Ref("squares", -1, step), (0, 0))
        yield NetworkEquation(self.lines, Ref("total", -1, step), (0, 0))

    def _changes(self, step: int, when: str) -> Iterator[DocumentBlock]:
        are_gradients = self.notation.sign < 0 and not self.notation.rate_in_change
        yield Heading(f"Gradients{when}" if are_gradients else f"Weight changes{when}")
        yield Prose(self._rule_for_changes(step))
        yield from self._of_weights("change", step)

    def _rule_for_changes(self, step: int) -> str:
        rule = self.rules["weight"]
        if self.has_biases:
            rule += f" and {self.rules['bias']}"
        sentences = [f"Number by number, {rule}." if self.form == "matrix" else f"{rule}."]
        if self._has_shared_weights:
            sentences.append("A shared weight gets the sum over its uses.")
        if len(self.sheet.batches[step]) > 1:
            if self.problem.is_mean and not self.notation.signal_holds_mean:
                sentences.append("Each is averaged over the patterns.")
            else:
                sentences.append("Each is summed over the patterns.")
        if self.notation.rate_in_change:
            if self.sheet.training.momentum and step > 0:
                sentences.append(
                    f"Each also gets ${self.notation.momentum}$ times its last change."
                )
            sentences.append(f"Here {self._settings()}.")
        return " ".join(sentences)

    @functools.cached_property
    def _has_shared_weights(self) -> bool:
        places = np.concatenate([layer.places.ravel() for layer in self.network.layers])
        uses = np.bincount(places)[: self.network.parameters]
        return bool((uses > 1).any())

    def _new_weights(self, step: int, when: str) -> Iterator[DocumentBlock]:
        rule = self._update_rule
        if self._has_moves:
            yield Heading(f"Moves{when}")
            at_the_start = " There is no last move yet." if step == 0 else ""
            yield Prose(f"{self.rules['move']}, with {self._settings()}.{at_the_start}")
            yield from self._of_weights("move", step)
        elif not self.notation.rate_in_change:  # The rate has not been needed until now.
            rule += f", with {self._settings()}"
        yield Heading(f"New weights{when}")
        yield Prose(f"{rule}. No weight moves until every signal is known.")
        yield from self._of_weights("weight", step + 1)

    def _settings(self) -> str:
        training = self.sheet.training
        rate = f"${self.notation.rate} = {self.given(training.lr or 0.0)}$"
        if not training.momentum:
            return rate
        return f"{rate} and ${self.notation.momentum} = {self.given(training.momentum)}$"

    def _of_weights(self, role: str, step: int) -> Iterator[NetworkEquation]:
        """Yield a line for each bank, or else for each parameter, from the output layer down."""
        banks = self.sheet.banks
        by_layer: dict[int, list[NetworkEquation]] = {}
        one_by_one: dict[int, Ref] = {}  # These banks' cells have a line for each parameter.
        for number, bank in enumerate(banks):
            if bank.at < 0:  # No layer uses it.
                continue
            cell = self.sheet.bank_ref(role, number, step)
            if self._is_one_line(cell):
                by_layer.setdefault(bank.at, []).append(ArrayEquation(self.lines, cell))
            else:
                one_by_one[number] = cell
        if one_by_one:
            bank_of = banks.bank_of.tolist()
            position_of = banks.position_of.tolist()
            for place, first in self.symbols.first_uses.items():
                number = bank_of[place]
                if number in one_by_one:
                    at, _, _ = first.use
                    index = divmod(position_of[place], banks[number].places.shape[1])
                    equation = NetworkEquation(self.lines, one_by_one[number], index)
                    by_layer.setdefault(at, []).append(equation)
        for at in sorted(by_layer, reverse=True):
            yield from by_layer[at]


def require_small(problem: Problem, training: TrainingSettings) -> None:
    """Refuse more lines than anyone could read. This is quick, and needs no sheet."""
    patterns = sum(map(len, training.batches(len(problem.X))))
    size = patterns * sum(layer.weights.size for layer in problem.network.layers)
    if size > MOST_CONNECTIONS:
        raise ValueError(
            f"{size:,} weights are too many to work by hand (the limit is {MOST_CONNECTIONS:,}, "
            "counting each use in each pattern and step): use a smaller network or fewer patterns, "
            "or take the arrays from delta.backprop"
        )


def _terms_of(formula: Expr) -> Iterator[Expr]:
    """Yield the terms of a sum, however they are grouped."""
    if isinstance(formula, Series) and formula.op is ops.total:
        for position in formula.positions:
            yield from _terms_of(formula.term(position))
    elif isinstance(formula, OpCall) and formula.op is ops.total:
        for operand in formula.operands:
            yield from _terms_of(operand)
    else:
        yield formula
