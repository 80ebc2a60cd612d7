"""tutor.check_layer: try one layer's backward pass, and say what is wrong with it."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator

import numpy as np

from ....judge.causes import CAUSES
from ..running import Crash
from .calls import LearnersLayer, output_or_nan, require_repeatable
from .causes import Reason, find_reason, is_transposed
from .comparison import Comparison, TriedPoint
from .differences import FLOAT32
from .first_call import FirstCall
from .inputs import Input, Unusable
from .jacobians import read_jacobians
from .points import GIVEN, points
from .report import Fault, LayerReport, call, example, gradient_names, layer_report, which_entries
from .signatures import PassFunction

# What may be spent on single entries, and on the picture, as `LearnersLayer.seconds` counts it.
COLUMN_SECONDS, PICTURE_SECONDS = 0.6, 0.05


def check_layer(forward: PassFunction, backward: PassFunction, *inputs: object) -> LayerReport:
    """Check one layer's backward pass, written in NumPy, against its own forward pass.

    `forward(*inputs)` gives `out` or `(out, cache)`. `backward(dout, cache)`, or
    `backward(dout, *inputs)` if there is no cache, gives a gradient for each array of floats: in
    order, or in a dict by name. Labels and settings are passed through. The two may be methods of
    an object that keeps its own cache, and there may be several outputs, each with its dout.

    The code runs on float64 copies of the inputs. Zeros and ties are moved apart, so any convention
    at a kink is right. Of large inputs, a sample is checked entry by entry, and the rest together.

    >>> def forward(x):
    ...     p = np.exp(x) / np.exp(x).sum()
    ...     return p, p
    >>> def backward(dout, p):
    ...     return dout * p * (1 - p)
    >>> check_layer(forward, backward, np.array([0.5, -1.0, 2.0])).causes
    ['diagonal_only']
    """
    for name, function in (("forward", forward), ("backward", backward)):
        if not callable(function):
            raise TypeError(
                f"check_layer needs a function as {name}, not {type(function).__name__}: "
                "pass it without calling it"
            )
    if not inputs:
        raise TypeError("check_layer needs inputs to try, as in check_layer(forward, backward, x)")
    layer = LearnersLayer(forward, backward, inputs)
    with _own_random_state(), np.errstate(all="ignore"):
        try:
            return _check(layer)
        except Unusable as error:
            return LayerReport(False, str(error), example=call(layer))
        except Crash as crash:
            summary = f"Likely cause: crash ({CAUSES['crash']}).\nYour {layer.stage} pass fails. "
            return LayerReport(False, summary + crash.text, ["crash"], call(layer))


@contextlib.contextmanager
def _own_random_state() -> Iterator[None]:
    """The learner's code may seed the global generators, or draw from them."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(0)
    random.seed(0)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _check(layer: LearnersLayer) -> LayerReport:
    first = FirstCall(layer)
    faults = {
        each: Fault(each, text, Reason(["wrong_shape"], ""), call(layer))
        for each, text in first.misshapen.items()
    }
    right, wrong = _compare(first)
    for each, comparison in wrong.items():
        if each not in faults:
            faults[each] = _fault(comparison, PICTURE_SECONDS / len(wrong))
        elif is_transposed(comparison):
            reason = Reason(["transposed"], "Its transpose is right.")
            faults[each] = faults[each]._replace(reason=reason)

    passed = [comparison for each, comparison in right.items() if each not in faults]
    untested = [each for each in first.comparable() if each not in faults and each not in right]
    remarks = first.remarks
    if untested:
        remarks.append(
            f"{gradient_names(untested)} could not be checked: the forward pass gives NaN or inf, "
            "or has no slope, at these inputs and near them."
        )
    elif not passed and not faults:
        remarks.append("Nothing could be checked: no input that holds numbers gets a gradient.")
    if passed and layer.epsilon >= FLOAT32:
        remarks.append("Your code uses float32 or float16, where rounding can hide a slip.")
    ok = bool(passed) and not untested and not faults
    return layer_report(layer, passed, list(faults.values()), remarks, ok)


def _compare(first: FirstCall) -> tuple[dict[Input, Comparison], dict[Input, Comparison]]:
    """The right gradients and the wrong ones. Each is tried at more points until that is clear."""
    right: dict[Input, Comparison] = {}
    wrong: dict[Input, Comparison] = {}
    unsettled = list(first.comparable())
    for trial in _trials(first):
        comparisons = [Comparison(trial, each) for each in unsettled]
        is_smooth = all(comparison.is_smooth for comparison in comparisons)
        entries = sum(comparison.x.size for comparison in comparisons)
        for comparison in comparisons:
            seconds = COLUMN_SECONDS * max(comparison.x.size / entries, 0.05)
            if _is_wrong(comparison, is_smooth, seconds, has_passed=comparison.input in right):
                require_repeatable(trial.layer, trial.point, trial.out, is_thorough=True)
                wrong[comparison.input] = comparison
                right.pop(comparison.input, None)
            elif comparison.is_tested:
                right.setdefault(comparison.input, comparison)
            if comparison.input in wrong or comparison.is_settled:
                unsettled.remove(comparison.input)
        if not unsettled:
            break
    return right, wrong


def _trials(first: FirstCall) -> Iterator[TriedPoint]:
    """A trial at each point that lies inside the layer's domain."""
    layer, keys = first.layer, first.comparable()
    if not keys:
        return
    for description, moved in points(list(keys), layer.is_loss, keeps_ties=first.has_nan()):
        point = {**first.point, **moved}
        try:
            out = output_or_nan(layer, point, first.out)
            if np.isfinite(out).sum() < max(np.isfinite(first.out).sum(), 1):
                continue
            require_repeatable(layer, point, out)
            trial = TriedPoint(layer, keys, point, out, description)
        except Crash:
            if description == GIVEN:
                raise
            continue  # the code need not work on values that we chose
        yield trial


def _is_wrong(comparison: Comparison, is_smooth: bool, seconds: float, has_passed: bool) -> bool:
    """Random directions test all entries at once. Single entries follow, for `seconds` at most."""
    if not comparison.fits_directions(comparison.backward):
        comparison.allow_for_float16()
    if not is_smooth:  # NaN is a fair answer where there is no slope, and it spreads
        comparison.pass_over_nan()
    if comparison.has_nan or not comparison.fits_directions(comparison.backward):
        comparison.read_columns(1.5 * seconds)
        return True
    if not has_passed:
        comparison.read_columns(seconds)
    return bool(comparison.wrong_entries(comparison.backward))


def _fault(comparison: Comparison, seconds: float) -> Fault:
    if comparison.has_nan:
        comparison.column(
            int(comparison.entries[~np.isfinite(comparison.theirs[0][comparison.entries])][0])
        )
    elif comparison.is_sampled and not comparison.wrong_entries(comparison.backward):
        comparison.find_wrong_entry()
    reason = find_reason(comparison)
    wrong = comparison.wrong_entries(comparison.backward)
    jacobians = read_jacobians(comparison, wrong, seconds) if wrong else None
    text = which_entries(comparison, wrong)
    return Fault(
        comparison.input, text, reason, example(comparison, wrong, jacobians), wrong, jacobians
    )
