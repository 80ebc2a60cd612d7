"""`check_layer` tries one layer's backward pass, and says what is wrong with it."""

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
from .report import (
    Fault,
    LayerReport,
    call_in_words,
    example,
    gradient_names,
    layer_report,
    which_entries,
)
from .signatures import PassFunction

# What may be spent on single entries, and on the picture, as `LearnersLayer.seconds` counts it.
COLUMN_SECONDS = 0.6
PICTURE_SECONDS = 0.05
_LEAST_SHARE = 0.05  # of COLUMN_SECONDS for each input, so that a small bias is checked too
_EXTRA_IF_WRONG = 1.5  # a wrong gradient gets more time, since its entries show the cause


def check_layer(forward: PassFunction, backward: PassFunction, *inputs: object) -> LayerReport:
    """Check one layer's backward pass, written in NumPy, against its own forward pass.

    `forward(*inputs)` gives `out` or `(out, cache)`. `backward(dout, cache)`, or
    `backward(dout, *inputs)` if there is no cache, gives a gradient for each array of floats: in
    order, or in a dict by name. Labels and settings are passed through. The two may be methods of
    an object that keeps its own cache, and there may be several outputs, each with its dout.

    The code runs on float64 copies of the inputs. Zeros and ties are moved apart, so any convention
    at a kink is right. Of large inputs, a sample is checked entry by entry, and the rest together.
    The inputs may hold 5,000,000 numbers in all, and the outputs 2,000,000.

    In the report, `ok` says whether every gradient is right, and `causes` names the mistakes.
    `inputs` lists the positions of the inputs whose gradient is wrong, and `entries` has the wrong
    indices at each of those positions. Print the report for the advice and an example.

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
            return LayerReport(False, str(error), example=call_in_words(layer))
        except Crash as crash:
            summary = f"Likely cause: crash ({CAUSES['crash']}).\nYour {layer.stage} pass fails. "
            return LayerReport(False, summary + crash.text, ["crash"], call_in_words(layer))


@contextlib.contextmanager
def _own_random_state() -> Iterator[None]:
    """Seed the global generators, and restore them afterwards: the learner's code may use them."""
    numpy_state = np.random.get_state()
    python_state = random.getstate()
    np.random.seed(0)
    random.seed(0)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _check(layer: LearnersLayer) -> LayerReport:
    """Check the shapes of the gradients and then their numbers, and explain each fault."""
    first = FirstCall(layer)
    faults: dict[Input, Fault] = {}
    for each, complaint in first.misshapen.items():
        faults[each] = Fault(each, complaint, Reason(["wrong_shape"], ""), call_in_words(layer))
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
    """Return the right gradients and the wrong ones. Try each at more points until it is clear."""
    right: dict[Input, Comparison] = {}
    wrong: dict[Input, Comparison] = {}
    unsettled = list(first.comparable())
    for tried in _tried_points(first):
        comparisons = {each: Comparison(tried, each) for each in unsettled}
        is_smooth = all(comparison.is_smooth for comparison in comparisons.values())
        all_entries = sum(each.values.size for each in unsettled)
        for each, comparison in comparisons.items():
            seconds = COLUMN_SECONDS * max(each.values.size / all_entries, _LEAST_SHARE)
            if _is_wrong(comparison, is_smooth, seconds, has_passed=each in right):
                # Before we blame the backward pass, we make sure of the forward pass.
                require_repeatable(tried.layer, tried.point, tried.out, is_thorough=True)
                wrong[each] = comparison
                right.pop(each, None)
            elif comparison.is_tested:
                right.setdefault(each, comparison)
            if each in wrong or comparison.is_settled:
                unsettled.remove(each)
        if not unsettled:
            break
    return right, wrong


def _tried_points(first: FirstCall) -> Iterator[TriedPoint]:
    """Run the layer at each point, and yield those that lie inside its domain."""
    layer = first.layer
    keys = first.comparable()
    if not keys:
        return
    for description, moved in points(list(keys), layer.is_loss, keeps_ties=first.has_nan()):
        point = {**first.point, **moved}
        try:
            out = output_or_nan(layer, point, first.out)
            if np.isfinite(out).sum() < max(np.isfinite(first.out).sum(), 1):
                continue
            require_repeatable(layer, point, out)
            tried = TriedPoint(layer, keys, point, out, description)
        except Crash:
            if description == GIVEN:
                raise
            continue  # the code need not work on values that we chose
        yield tried


def _is_wrong(comparison: Comparison, is_smooth: bool, seconds: float, has_passed: bool) -> bool:
    """Test all entries at once along random directions, and then single ones for about `seconds`.

    Single entries are skipped if the gradient `has_passed` that test at an earlier point.
    """
    if not comparison.fits_directions(comparison.backward):
        comparison.allow_for_float16()
    if not is_smooth:  # NaN is a fair answer where there is no slope, and it spreads
        comparison.pass_over_nan()
    if comparison.has_nan or not comparison.fits_directions(comparison.backward):
        comparison.read_columns(_EXTRA_IF_WRONG * seconds)
        return True
    if not has_passed:
        comparison.read_columns(seconds)
    return bool(comparison.wrong_entries(comparison.backward))


def _fault(comparison: Comparison, seconds: float) -> Fault:
    """Describe a wrong gradient: its wrong entries, the reason, an example and the picture."""
    # Only entries whose column is known are reported, so make sure that a wrong one is among them.
    if comparison.has_nan:
        is_nan = ~np.isfinite(comparison.learners[0][comparison.entries])
        comparison.column(int(comparison.entries[is_nan][0]))
    elif comparison.is_sampled and not comparison.wrong_entries(comparison.backward):
        comparison.find_wrong_entry()
    reason = find_reason(comparison)
    wrong = comparison.wrong_entries(comparison.backward)
    jacobians = read_jacobians(comparison, wrong, seconds) if wrong else None
    text = which_entries(comparison, wrong)
    return Fault(
        comparison.input, text, reason, example(comparison, wrong, jacobians), wrong, jacobians
    )
