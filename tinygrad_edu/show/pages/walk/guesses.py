"""Which guesses are right: any that honest work gives from the rounded numbers on the page."""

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
from ....sheet.graph_lines import NodeEquation, ShareEquation, ValueEquation
from ....sheet.lines import ArrayEquation, NetworkEquation, SolvedNetwork, TermEquation
from ....sheet.precision import Precision

MOST_NUMBERS_CHECKED = 100  # of one array
Span = tuple[float, float] | None  # None for inf and NaN, which are compared as text
# Between them, these have each way of getting f′, and each way of adding up products.
_HABITS = (Habit(rounds=True), ON_PAPER._replace(rounds_terms=True))


def span(exact: float, room: float, precision: Precision) -> Span:
    """The right guesses. Work that needs any rounding may round twice more on its way."""
    noise = 1e-11 * abs(exact)
    if room + abs(_printed(exact, precision) - exact) > noise / 10:
        room += 10.0 ** (1 - precision.count) * (abs(exact) + room)
    low, high = exact - room - noise, exact + room + noise
    return (low, high) if math.isfinite(low) and math.isfinite(high) else None


class NetworkGuesses:
    """Each cell is worked from the numbers on the page, and also from the learner's own."""

    def __init__(self, lines: SolvedNetwork) -> None:
        self.lines, precision = lines, lines.precision
        longer = precision._replace(count=precision.count + 1)
        on_page = {ref: rounded(numbers, precision) for ref, numbers in lines.numbers.items()}
        # A line may have one digit more than the picture, and a learner rounds its 5 up.
        cut = {ref: rounded(rounded(x, longer), precision, 1) for ref, x in lines.numbers.items()}

        def from_numbers(numbers: Numbers, habit: Habit, has_cells: bool = True) -> Numbers:
            sheet = copy.copy(lines.sheet)
            sheet.givens = {ref: numbers[ref] for ref in sheet.givens}
            return numbers_under(sheet, habit, precision, numbers if has_cells else None)

        ways = [from_numbers(numbers, habit) for numbers in (on_page, cut) for habit in _HABITS]
        ways.append(from_numbers(on_page, ON_PAPER, has_cells=False))
        self.room: Numbers = {}
        with np.errstate(invalid="ignore"):
            for ref, exact in lines.numbers.items():
                gaps = np.abs(np.array([way[ref] for way in ways]) - exact)
                self.room[ref] = gaps.max(axis=0, where=np.isfinite(gaps), initial=0.0)

    def spans(self, step: NetworkEquation, is_copy: bool) -> list[Span]:
        """One for each number, row by row. What a copy reads is hidden, and so is worked anew."""
        lines, precision = self.lines, self.lines.precision
        if isinstance(step, TermEquation):
            ways = _ways(step.formula, lines.number_of, precision)
            return [span(step.value, _furthest(ways, step.value), precision)]
        room = self.room[step.cell]
        if is_copy:
            refs = [read.ref if isinstance(read, Item) else read for read in step.reads]
            room = room + max(self.room[ref].max() for ref in refs)
        if not isinstance(step, ArrayEquation):
            return [span(step.value, room.item(step.index), precision)]
        exact, rooms = (
            array.ravel()[:MOST_NUMBERS_CHECKED].tolist()
            for array in (step.value, lines.layout.array(step.cell, room))
        )
        return [span(x, own, precision) for x, own in zip(exact, rooms)]


def graph_spans(steps: Iterable[NodeEquation]) -> Iterable[tuple[list[Span], list[Span]]]:
    """For each step: the right guesses, and for a share those for the sum so far."""
    room_of: dict[Value, float] = {}  # each node's gradient so far
    for step in steps:
        precision, number_of = step.lines.precision, step.lines.sheet.number_of
        if isinstance(step, ValueEquation):
            room = _furthest(_ways(step.formula, number_of, precision), step.value)
            yield [span(step.value, room, precision)], []
        elif isinstance(step, ShareEquation):
            gradients = {read(step.share.gradient, precision) for read in (_printed, _cut)}
            products = [gradient * slope for slope in _slopes(step) for gradient in gradients]
            room = _furthest(products, step.contribution)
            terms = [step.before, step.contribution]
            room_of[step.node] = room_of.get(step.node, 0.0) + room
            room_of[step.node] += sum(_furthest([_printed(x, precision)], x) for x in terms)
            running = span(step.value, room_of[step.node], precision)
            yield [span(step.contribution, room, precision)], [running]
        else:
            yield [span(step.value, room_of.get(step.node, 0.0), precision)], []


def _slopes(step: ShareEquation) -> list[float]:
    """A slope may be read off its arrow, or worked by its rule, or from out, as textbooks do."""
    sheet, precision, user = step.lines.sheet, step.lines.precision, step.user
    ways = [read(user.slopes[step.position], precision) for read in (_printed, _cut)]
    if len(user.inputs) <= MOST_TERMS:  # or else the rule is not printed in full
        ways += _ways(step.slope, sheet.number_of, precision)
    if user.op in (ops.sigmoid, ops.tanh) and (rule := ACTIVATIONS[user.op.name].f_prime_from_out):
        from_out = rule(_printed(sheet.data[sheet.places[user]], precision))
        assert isinstance(from_out, float)
        ways.append(from_out)
    return ways


def _ways(formula: Expr, number_of: Callable[[Item], float], precision: Precision) -> list[float]:
    """What a formula gives from rounded numbers: in one go, and with each part rounded too."""

    def worked(part: Expr, read: Callable[[float, Precision], float], rounds_parts: bool) -> float:
        if isinstance(part, OpCall):
            result = part.op.forward(*[worked(x, read, rounds_parts) for x in part.operands])
            return read(result, precision) if rounds_parts else result
        number = number_of(part) if isinstance(part, Item) else part
        assert isinstance(number, (int, float))
        return read(number, precision)

    try:
        return [
            worked(formula, read, parts) for read in (_printed, _cut) for parts in (False, True)
        ]
    except Exception:  # rounding may leave an op's domain, and a user's op may raise anything
        return []


def _furthest(results: Iterable[float], exact: float) -> float:
    gaps = (abs(result - exact) for result in results)
    return max(filter(math.isfinite, gaps), default=0.0)


def _printed(x: float, precision: Precision) -> float:
    return float(precision.text(x))


def _cut(x: float, precision: Precision) -> float:
    """A number that is printed with one digit more, as a learner shortens it: a 5 goes up."""
    return _printed(float(precision.text(x, 1)) * (1 + 1e-12), precision)
