"""One call of a learner's function: what it is handed, and how its result is read."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ....delta.problem import output_rule
from ....judge.gradients import Mask, as_answers, gradient_sheet
from ....judge.rounding import rounded
from ....judge.search import Answers, Search, fitted_factor
from ....sheet.precision import Precision
from ....support.tables import Array, as_numpy
from ..running import Crash, run
from .cases import Case, Task

_ROUNDED = Precision(4, is_decimals=True)  # the coarsest results that still tell mistakes apart
_WANTED = "Return (weight_gradients, bias_gradients): two lists, each with an array per layer."


class Form(NamedTuple):
    """How patterns are handed over, where a course leaves room for doubt."""

    as_index: bool  # d holds class indices, and not a target per output
    is_flat: bool  # one pattern has no axis for the batch


def forms(task: Task) -> list[Form]:
    """The course's own form, and then the others that a learner could fairly expect."""
    course = task.course
    is_cs231n = not course.vectors_are_flat and not course.patterns_in_columns
    indices = [is_cs231n, not is_cs231n] if output_rule(task.loss).takes_index else [False]
    flats = [False] if task.batch else [False, True] if is_cs231n else [course.vectors_are_flat]
    return [Form(as_index, is_flat) for is_flat in flats for as_index in indices]


def arguments(case: Case, form: Form) -> tuple[list[Array], list[Array], Array, Array]:
    """(weights, biases, x, d) in the course's layout. All are copies, free to be changed."""
    course, arrays = case.task.course, list(case.state.values())
    weights = [(w if course.weights_to_from else w.T).copy() for w in arrays[::2]]
    biases = [(b[:, None] if course.patterns_in_columns else b).copy() for b in arrays[1::2]]
    x, d = (
        (rows[0] if form.is_flat else rows.T if course.patterns_in_columns else rows).copy()
        for rows in (case.problem.X, case.problem.D)
    )
    if not form.as_index:
        return weights, biases, x, d
    classes = case.problem.D.argmax(axis=1)
    is_one = not case.task.batch and (form.is_flat or course.patterns_in_columns)
    return weights, biases, x, classes[0] if is_one else classes


class Trial:
    """It has `arrays`, laid out like `case.right`, or else a `fault`: a crash or a wrong shape."""

    def __init__(self, function: Callable[..., object], case: Case, form: Form) -> None:
        self.case, self.form, self.fault = case, form, ""
        self.crash: Crash | None = None
        self.arrays: dict[str, Array] = {}
        self.lr = case.task.lr
        handed = arguments(case, form)
        try:
            result = run(_unrolled, run(function, *handed))
            self.arrays = _read(result, case)
            self.lr = self._rate_seen(handed[0]) or self.lr
        except Crash as crash:
            self.crash, self.fault = crash, crash.text
        except ValueError as error:
            self.fault = str(error)
        self.ok = self.has(case.right)

    @functools.cached_property
    def _tolerance(self) -> dict[str, Array]:
        """Room for float32, for an epsilon in a denominator, and for rounding the results."""
        case, arrays = self.case, self.arrays
        is_rounded = all((array == rounded(array, _ROUNDED)).all() for array in arrays.values())
        half_unit = 0.51 * 10.0**-_ROUNDED.count if is_rounded else 0.0
        sizes = {key: np.where(np.isfinite(a), np.abs(a), 0.0) for key, a in arrays.items()}
        # A mistake that makes the numbers larger makes their noise larger too.
        theirs, ours = (sum(np.abs(a).sum() for a in s.values()) for s in (sizes, case.right))
        gain = min(theirs / ours, 50.0) if theirs > ours > 0 else 1.0
        # A small learning rate moves the weights very little. An exact last layer shows that there
        # is no float32 or epsilon to allow for.
        last = f"layers.{case.depth - 1}.weight"
        share = 0.01 if self.lr and np.allclose(arrays[last], case.right[last], 1e-12, 0) else 1.0
        return {
            key: share * (1e-3 * size + gain * case.noise[key]) + half_unit
            for key, size in sizes.items()
        }

    def _rate_seen(self, weights: list[Array]) -> float | None:
        """The learning rate, if the code has moved the last layer's weights in place."""
        key = f"layers.{self.case.depth - 1}.weight"
        with contextlib.suppress(IndexError, TypeError, ValueError):  # it may leave anything there
            after = np.asarray(weights[-1], dtype=float)
            step = self.case.state[key] - (
                after if self.case.task.course.weights_to_from else after.T
            )
            if per_step := self.factor(key, step):
                return 1 / abs(per_step)
        return None

    def fits(self, key: str, gradient: Array) -> Mask:
        """Number by number, whether `gradient` is what the learner has."""
        return np.asarray(np.abs(self.arrays[key] - gradient) <= self._tolerance[key])

    def has(self, gradients: Mapping[str, Array]) -> bool:
        """Whether all of the learner's numbers are these."""
        return not self.fault and all(self.fits(*item).all() for item in gradients.items())

    def factor(self, key: str, gradient: Array) -> float | None:
        """The constant that makes the learner's array of `gradient`, or None."""
        theirs = self.arrays[key]
        if not (factor := fitted_factor(theirs, gradient)):
            return None
        gap = np.abs(theirs - factor * gradient).max()
        return factor if gap < 1e-3 * np.abs(theirs).max() else None

    @functools.cached_property
    def search(self) -> Search:
        """The search for known mistakes on this net."""
        sheet = gradient_sheet(self.case.problem, self.lr)
        return Search(sheet, [sheet.bank_ref("change", bank) for bank in range(len(sheet.banks))])

    def answers(self, factors: Mapping[str, float]) -> Answers:
        """The learner's numbers for the search, with these arrays' stray factors taken out."""
        network = self.case.problem.network
        numbers, tolerance = np.empty((2, network.parameters))
        for key, places in network.keys.items():
            factor = factors.get(key, 1.0)
            numbers[places] = self.arrays[key] / factor
            tolerance[places] = self._tolerance[key] / abs(factor)
        numbers[np.isnan(numbers)] = np.inf  # a NaN is wrong here, and is no blank
        return as_answers(self.search.sheet, numbers, tolerance)


def trials(function: Callable[..., object], cases: Iterable[Case], form: Form) -> Iterator[Trial]:
    """A trial for each case, up to the first that never ends."""
    for case in cases:
        yield (trial := Trial(function, case, form))
        if trial.crash and trial.crash.is_endless:
            return


def _unrolled(result: object, levels: int = 4) -> object:
    """Lists in place of generators and tuples. A generator runs the learner's code only now."""
    if levels and isinstance(result, (list, tuple, Iterator, type({}.values()))):
        return [_unrolled(part, levels - 1) for part in result]
    return result


def _read(result: object, case: Case) -> dict[str, Array]:
    """The gradients by key. It raises ValueError, in a learner's words, if they do not fit."""
    if not isinstance(result, list) or len(result) != 2:
        raise ValueError(f"Your function returns {_described(result)}. {_WANTED}")
    try:
        return _by_key(result, case)
    except ValueError as error:
        backward = [part[::-1] if isinstance(part, list) else part for part in result]
        for other, hint in (
            (result[::-1], "The two lists seem to be swapped: the weights' gradients come first."),
            (backward, "The lists seem to be in reverse: the first layer comes first."),
        ):
            try:
                _by_key(other, case, is_strict=True)
            except ValueError:
                continue
            raise ValueError(f"{error} {hint}") from None
        raise


def _by_key(result: list[object], case: Case, is_strict: bool = False) -> dict[str, Array]:
    arrays, course = {}, case.task.course
    for kind, part in zip(("weight", "bias"), result):
        if isinstance(part, np.ndarray):  # one layer's own array, or all layers' in a stack
            part = [part] if case.depth == 1 and part.dtype != object else [*np.atleast_1d(part)]
        if not isinstance(part, list) or len(part) != case.depth:
            layers = "1 layer of weights" if case.depth == 1 else f"{case.depth} layers of weights"
            raise ValueError(f"{kind}_gradients is {_described(part)}, for {layers}. {_WANTED}")
        for at, given in enumerate(part):
            key, name = f"layers.{at}.{kind}", f"{kind}_gradients[{at}]"
            array, shape = _as_array(given, name), case.right[key].shape
            is_flipped = not course.weights_to_from
            wanted = shape[::-1] if is_flipped else shape
            if kind == "bias" and array.size == 1 and not is_strict:  # as `b -= lr * db` takes it
                array = np.full(wanted, array.item())
            if array.squeeze().shape != tuple(n for n in wanted if n > 1):
                own = (*wanted, 1) if kind == "bias" and course.patterns_in_columns else wanted
                is_unsummed = case.rows > 1 and array.size == case.rows * math.prod(shape)
                hint = " Add over the patterns." if is_unsummed else ""
                raise ValueError(
                    f"{name} has the shape {array.shape}, but it needs that of "
                    f"{'biases' if kind == 'bias' else 'weights'}[{at}], which is {own}.{hint}"
                )
            arrays[key] = array.reshape(wanted).T if is_flipped else array.reshape(wanted)
    return arrays


def _as_array(given: object, name: str) -> Array:
    try:
        if given is not None:  # of which NumPy would make a NaN
            return np.array(as_numpy(given), dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name} is {_described(given)}, and not an array of numbers.")


def _described(thing: object) -> str:
    if isinstance(thing, list):
        return f"a sequence of {len(thing)}"
    return "None" if thing is None else f"an object of the type {type(thing).__name__}"
