"""Honest rounding: the habits of learners who make no mistake, and how far those move a result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from ..sheet.cells import Numbers, Sheet
from ..sheet.evaluation import Rounding, evaluate
from ..sheet.expressions import ActivationCall, Expr, Ref
from ..sheet.precision import Precision
from ..support.tables import Array

AnySheet = TypeVar("AnySheet", bound=Sheet)


class Habit(NamedTuple):
    """One of the ways in which right work differs from one learner to the next."""

    rounds: bool = False  # each result, before it is used again
    rounds_terms: bool = False  # each product too, before it is added
    slope_from_out: bool = False  # as out·(1 − out), and not from net
    halves: int = 0  # an exact half is rounded away from 0 (1), towards 0 (−1), or as floats do
    cuts: bool = False  # the further digits are cut off, in place of rounding


EXACT = Habit()
ON_PAPER = Habit(rounds=True, slope_from_out=True)  # the commonest with a pocket calculator
HABITS = (
    EXACT,
    Habit(slope_from_out=True),
    Habit(rounds=True),
    ON_PAPER,
    Habit(rounds=True, rounds_terms=True),
    Habit(rounds=True, rounds_terms=True, slope_from_out=True),
)
# Products of short decimals often end in exactly 5, and later steps magnify the choice there.
ALL_HABITS = HABITS + tuple(
    habit._replace(halves=way) for habit in HABITS if habit.rounds for way in (1, -1)
)
CUTTING = (Habit(rounds=True, cuts=True), ON_PAPER._replace(cuts=True))


def numbers_under(
    sheet: Sheet, habit: Habit, precision: Precision, written: Mapping[Ref, Array] | None = None
) -> Numbers:
    """What each cell gives a learner who has this habit, before they round that cell itself.

    Later cells go on from the numbers that are `written`, as in `evaluate`.
    """
    if habit.slope_from_out:
        sheet = with_slopes_from_outs(sheet)
    if not habit.rounds:
        return evaluate(sheet, written)

    def as_written(numbers: Array) -> Array:
        if habit.cuts:
            return cut_off(numbers, precision)
        return rounded(numbers, precision, habit.halves)

    def result(ref: Ref, numbers: Array) -> Array:
        # What comes back to a softmax is on the way to δ, and so many keep it in the calculator.
        is_kept = ref.role == "upstream" and not habit.rounds_terms
        return numbers if is_kept else as_written(numbers)

    term = as_written if habit.rounds_terms else None
    return evaluate(sheet, written, Rounding(result, term))


def room_for_rounding(
    sheet: Sheet,
    precision: Precision,
    written: Mapping[Ref, Array] | None = None,
    habits: Iterable[Habit] = ALL_HABITS,
) -> Numbers:
    """How far any of the habits takes each cell from its exact result.

    The rounding of the cell's own result comes on top of that.
    """
    exact = evaluate(sheet, written)
    room = {ref: np.zeros(sheet.shapes[ref]) for ref in sheet.cells}
    from_outs = with_slopes_from_outs(sheet)
    for habit in (habit for habit in habits if habit != EXACT):
        own = from_outs if habit.slope_from_out else sheet
        numbers = numbers_under(own, habit._replace(slope_from_out=False), precision, written)
        with np.errstate(invalid="ignore"):
            for ref, most in room.items():
                gap = np.abs(numbers[ref] - exact[ref])
                # A habit that ends in the log of 0 gives no answer, so it makes no room.
                np.maximum(most, gap, out=most, where=np.isfinite(gap))
    return room


def rounded(numbers: Array, precision: Precision, halves: int = 0) -> Array:
    """The numbers to this precision. `halves` is as in a Habit."""
    nudged = numbers * (1 + 1e-12 * halves) if halves else numbers
    with np.errstate(all="ignore"):
        scale = 10.0**precision.count if precision.is_decimals else 1 / precision.last_place(nudged)
        result = np.rint(nudged * scale) / scale
    return np.where(np.isfinite(result), result, numbers)


def cut_off(numbers: Array, precision: Precision) -> Array:
    """The numbers with all their further digits dropped."""
    place = precision.last_place(numbers)
    return np.asarray(np.trunc(np.round(numbers / place, 6)) * place)  # 0.3 / 0.1 is just under 3


def with_slopes_from_outs(sheet: AnySheet) -> AnySheet:
    """The sheet with each f′(net) worked from f(net) instead, where the textbooks do that."""
    activations = {
        ref: formula for ref, formula in sheet.cells.items() if isinstance(formula, ActivationCall)
    }
    outs = {(f.f.name, f.inner): ref for ref, f in activations.items() if not f.is_slope}
    formulas: dict[Ref, Expr] = {}
    for ref, formula in activations.items():
        f, out = formula.f, outs.get((formula.f.name, formula.inner))
        if not formula.is_slope or out is None:
            continue
        if f.f_prime_from_out:
            formulas[ref] = f.f_prime_from_out(out)
        elif f.name.endswith("relu"):  # out has the sign of net
            formulas[ref] = ActivationCall(f, out, formula.at, is_slope=True)
    return sheet.with_formulas(formulas)
