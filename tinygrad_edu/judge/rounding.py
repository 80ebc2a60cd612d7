"""These are the habits of rounding that right work may have, and how far they move a result.

Two learners who make no mistake can differ in their last digits. With two decimals, one adds the
products 0.594 + 1.034 and writes 1.63, and the other adds 0.59 + 1.03 and writes 1.62.
"""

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
    """This is one of the ways in which right work differs from one learner to the next."""

    rounds: bool = False  # each result is rounded before it is used again
    rounds_terms: bool = False  # so is each product, before it is added
    slope_from_out: bool = False  # f′ is worked as out·(1 − out), and not from net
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
_ROUNDING_HABITS = [habit for habit in HABITS if habit.rounds]
ALL_HABITS = (
    *HABITS,
    *(habit._replace(halves=way) for habit in _ROUNDING_HABITS for way in (1, -1)),
)
CUTTING = (Habit(rounds=True, cuts=True), ON_PAPER._replace(cuts=True))


def numbers_under(
    sheet: Sheet, habit: Habit, precision: Precision, written: Mapping[Ref, Array] | None = None
) -> Numbers:
    """Return what each cell gives a learner with this habit, before they round that cell itself.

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
    """Return how far any of the habits takes each cell from its exact result.

    The rounding of the cell's own result comes on top of that.
    """
    exact = evaluate(sheet, written)
    room = {ref: np.zeros(sheet.shapes[ref]) for ref in sheet.cells}
    from_outs = with_slopes_from_outs(sheet)
    for habit in habits:
        if habit == EXACT:
            continue
        formulas = from_outs if habit.slope_from_out else sheet  # it is made once for all habits
        numbers = numbers_under(formulas, habit._replace(slope_from_out=False), precision, written)
        with np.errstate(invalid="ignore"):
            for ref, own_room in room.items():
                widen(own_room, numbers[ref], exact[ref])
    return room


def widen(room: Array, result: Array, exact: Array) -> None:
    """Widen `room` in place, wherever a habit's `result` is further than that from `exact`."""
    gap = np.abs(result - exact)
    # A habit that ends in the log of 0 gives no answer, so it makes no room.
    np.maximum(room, gap, out=room, where=np.isfinite(gap))


def rounded(numbers: Array, precision: Precision, halves: int = 0) -> Array:
    """Round the numbers to this precision. `halves` is as in a Habit."""
    nudged = numbers * (1 + 1e-12 * halves) if halves else numbers
    with np.errstate(all="ignore"):
        scale = 10.0**precision.count if precision.is_decimals else 1 / precision.last_place(nudged)
        result = np.rint(nudged * scale) / scale
    return np.where(np.isfinite(result), result, numbers)  # the scale may overflow


def cut_off(numbers: Array, precision: Precision) -> Array:
    """Drop all the digits that are beyond this precision."""
    place = precision.last_place(numbers)
    return np.asarray(np.trunc(np.round(numbers / place, 6)) * place)  # 0.3 / 0.1 is just under 3


def with_slopes_from_outs(sheet: AnySheet) -> AnySheet:
    """Return the sheet with each f′(net) worked from out instead, where textbooks do that."""
    calls = {ref: call for ref, call in sheet.cells.items() if isinstance(call, ActivationCall)}
    out_of = {(call.f.name, call.inner): ref for ref, call in calls.items() if not call.is_slope}
    formulas: dict[Ref, Expr] = {}
    for ref, call in calls.items():
        f = call.f
        out = out_of.get((f.name, call.inner))
        if not call.is_slope or out is None:
            continue
        if f.f_prime_from_out is not None:
            formulas[ref] = f.f_prime_from_out(out)
        elif f.slope_below_0 is not None:  # a relu's out has the sign of its net
            formulas[ref] = ActivationCall(f, out, call.at, is_slope=True)
    return sheet.with_formulas(formulas)
