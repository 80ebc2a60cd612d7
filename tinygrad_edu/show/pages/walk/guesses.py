"""A guess is right if honest work gives it from the rounded numbers on the page.

Learners round in different ways. So each step is worked in several ways, and the largest error
among those is its *tolerance*. The page gets an interval of right guesses for each number.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable

import numpy as np

from .... import ops
from ....delta.transfers import ACTIVATIONS
from ....engine import Value
from ....judge.rounding import ON_PAPER, Habit, numbers_under, rounded
from ....sheet.cells import Numbers
from ....sheet.expressions import Expr, Item, OpCall
from ....sheet.formulas import MOST_TERMS
from ....sheet.graph_lines import NodeEquation, ShareEquation, SolvedGraph, ValueEquation
from ....sheet.lines import ArrayEquation, NetworkEquation, SolvedNetwork, TermEquation
from ....sheet.precision import Precision

MOST_NUMBERS_CHECKED = 100  # of one array
Interval = tuple[float, float] | None  # it is None for inf and NaN, which are compared as text
_Rounding = Callable[[float, Precision], float]
# Between them, these have each way of getting f′, and each way of adding up products.
_HABITS = (Habit(rounds=True), ON_PAPER._replace(rounds_terms=True))


class NetworkGuesses:
    """This finds the right guesses for the steps of a network."""

    def __init__(self, solved: SolvedNetwork) -> None:
        self.solved = solved
        self.precision = solved.precision
        attempts = self._attempts()
        self.tolerances: Numbers = {}
        with np.errstate(invalid="ignore"):
            for ref, exact in solved.numbers.items():
                errors = np.abs(np.array([attempt[ref] for attempt in attempts]) - exact)
                self.tolerances[ref] = errors.max(axis=0, where=np.isfinite(errors), initial=0.0)

    def for_step(self, step: NetworkEquation, is_copy: bool) -> list[Interval]:
        """Return an interval for each number of the result, row by row.

        A step `is_copy` if it only repeats a number, as Δb = δ does. The page hides that number,
        so the learner works it out again, and its tolerance counts too.
        """
        if isinstance(step, TermEquation):
            results = _results_by_hand(step.formula, self.solved.number_of, self.precision)
            return [_interval(step.value, _largest_error(results, step.value), self.precision)]
        tolerances = self.tolerances[step.cell]
        if is_copy:
            refs = [read.ref if isinstance(read, Item) else read for read in step.reads]
            tolerances = tolerances + max(self.tolerances[ref].max() for ref in refs)
        if not isinstance(step, ArrayEquation):
            return [_interval(step.value, tolerances.item(step.index), self.precision)]
        numbers = step.value.ravel()[:MOST_NUMBERS_CHECKED].tolist()
        in_order = self.solved.layout.array(step.cell, tolerances).ravel()[: len(numbers)].tolist()
        return [_interval(x, tolerance, self.precision) for x, tolerance in zip(numbers, in_order)]

    def _attempts(self) -> list[Numbers]:
        """Return the whole sheet as each kind of learner would work it."""
        precision = self.precision
        one_more_digit = Precision(precision.count + 1, precision.is_decimals)
        as_printed = {}
        rounded_twice = {}  # a line may have one digit more than the picture, and its 5 goes up
        for ref, exact in self.solved.numbers.items():
            as_printed[ref] = rounded(exact, precision)
            rounded_twice[ref] = rounded(rounded(exact, one_more_digit), precision, 1)

        attempts = []
        # Most learners read each step's operands off the page.
        for numbers in (as_printed, rounded_twice):
            for habit in _HABITS:
                attempts.append(self._worked(numbers, habit, written=numbers))
        # Some read only the givens, and then carry their own results on.
        attempts.append(self._worked(as_printed, ON_PAPER, written=None))
        return attempts

    def _worked(self, givens: Numbers, habit: Habit, written: Numbers | None) -> Numbers:
        sheet = copy.copy(self.solved.sheet)
        sheet.givens = {ref: givens[ref] for ref in sheet.givens}
        return numbers_under(sheet, habit, self.precision, written)


class GraphGuesses:
    """This finds the right guesses for the steps of a graph. It must be asked in their order."""

    def __init__(self, graph: SolvedGraph) -> None:
        self.sheet = graph.sheet
        self.precision = graph.precision
        self.tolerance_of: dict[Value, float] = {}  # for each node's gradient so far

    def for_value(self, step: ValueEquation) -> Interval:
        """Return the right guesses for a node's value."""
        results = _results_by_hand(step.formula, self.sheet.number_of, self.precision)
        return _interval(step.value, _largest_error(results, step.value), self.precision)

    def for_share(self, step: ShareEquation) -> tuple[Interval, Interval]:
        """Return the right guesses for one share of a gradient, and those for the sum so far."""
        precision = self.precision
        gradients = {rounding(step.share.gradient, precision) for rounding in _ROUNDINGS}
        products = [gradient * slope for slope in self._slopes(step) for gradient in gradients]
        of_share = _largest_error(products, step.contribution)

        # The sum has the errors of all its shares, and those of its two terms as they are printed.
        terms = (step.before, step.contribution)
        of_sum = self.tolerance_of.get(step.node, 0.0) + of_share
        of_sum += sum(_largest_error([_as_printed(term, precision)], term) for term in terms)
        self.tolerance_of[step.node] = of_sum
        return _interval(step.contribution, of_share, precision), self.for_gradient(step)

    def for_gradient(self, step: NodeEquation) -> Interval:
        """Return the right guesses for a node's gradient, as far as it has been added up."""
        return _interval(step.value, self.tolerance_of.get(step.node, 0.0), self.precision)

    def _slopes(self, step: ShareEquation) -> list[float]:
        """A slope may be read off its arrow, or worked by its rule, or from out as books do."""
        user = step.user
        slopes = [rounding(user.slopes[step.position], self.precision) for rounding in _ROUNDINGS]
        if len(user.inputs) <= MOST_TERMS:  # or else the rule is not printed in full
            slopes += _results_by_hand(step.slope, self.sheet.number_of, self.precision)
        if user.op in (ops.sigmoid, ops.tanh):
            from_out = ACTIVATIONS[user.op.name].f_prime_from_out
            assert from_out is not None
            out = self.sheet.data[self.sheet.places[user]]
            slope = from_out(_as_printed(out, self.precision))
            assert isinstance(slope, float)  # a formula of a plain number is a plain number
            slopes.append(slope)
        return slopes


def _interval(exact: float, tolerance: float, precision: Precision) -> Interval:
    """Return the right guesses for a number that honest work may miss by `tolerance`."""
    float_noise = 1e-11 * abs(exact)
    printing_error = abs(_as_printed(exact, precision) - exact)
    if tolerance + printing_error > float_noise / 10:
        # Work that needs any rounding at all may round twice more on its way.
        tolerance += 10.0 ** (1 - precision.count) * (abs(exact) + tolerance)
    low = exact - tolerance - float_noise
    high = exact + tolerance + float_noise
    if not (math.isfinite(low) and math.isfinite(high)):
        return None
    return low, high


def _results_by_hand(
    formula: Expr, number_of: Callable[[Item], float], precision: Precision
) -> list[float]:
    """Return what a formula gives from rounded numbers: in one go, and with its parts rounded."""

    def worked(part: Expr, rounding: _Rounding, rounds_parts: bool) -> float:
        if isinstance(part, OpCall):
            operands = [worked(operand, rounding, rounds_parts) for operand in part.operands]
            result = part.op.forward(*operands)
            return rounding(result, precision) if rounds_parts else result
        number = number_of(part) if isinstance(part, Item) else part
        assert isinstance(number, (int, float))
        return rounding(number, precision)

    results = []
    try:
        for rounding in _ROUNDINGS:
            results.append(worked(formula, rounding, rounds_parts=False))
            results.append(worked(formula, rounding, rounds_parts=True))
    except Exception:  # rounding may leave an op's domain, and a user's op may raise anything
        return []
    return results


def _largest_error(results: Iterable[float], exact: float) -> float:
    errors = (abs(result - exact) for result in results)
    return max(filter(math.isfinite, errors), default=0.0)


def _as_printed(x: float, precision: Precision) -> float:
    return float(precision.text(x))


def _rounded_twice(x: float, precision: Precision) -> float:
    """Shorten a number that is printed with one digit more, as a learner does: a 5 goes up."""
    return _as_printed(float(precision.text(x, 1)) * (1 + 1e-12), precision)


_ROUNDINGS: tuple[_Rounding, ...] = (_as_printed, _rounded_twice)
