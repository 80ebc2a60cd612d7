"""This file finds the mistake behind a wrong gradient, and names it only if the numbers show it.

To add an explanation, write a function that takes a `Comparison` and returns a `Reason` or None,
and list it in `find_reason`. The usual test undoes the mistake, and asks whether the result is
right: for a wrong sign, that is `comparison.fits(lambda dout: -comparison.backward(dout))`.
A new name for a cause goes into the table in judge/causes.py.
"""

from __future__ import annotations

import copy
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from ....judge.factors import fitted_factor
from ....support.tables import Array, Mask
from ..running import Crash
from . import differences
from .calls import LearnersLayer
from .comparison import SAFETY, TOLERANCE, Comparison
from .differences import length, typical
from .inputs import Input
from .repair import line_that_overwrites

# These measure a gradient's distance from the right one, as a share of its size.
_ALMOST_RIGHT = 1e-3  # too close for a factor or a transpose to be the cause
_ROUGHLY_RIGHT = 1e-2  # close enough to suggest a constant, such as eps

# A true slope is used as evidence only if its tolerance is below these shares of its size.
_CLEAR_FOR_FACTOR = 0.2
_CLEAR_FOR_TRANSPOSE = 0.1

_WHOLE_NUMBER = 1e-4  # a factor this close to a whole number is taken for it
_RANK_ROUNDING = 1e-9  # a smaller share of a Jacobian adds nothing to its rank

# These keep the searches short.
_MOST_IN_BLOCK = 6  # the rows and columns of a block of the Jacobian whose rank is taken
_MOST_AXES = 6  # of an output, since every subset of them is tried
_MOST_ZEROS_TRIED = 20  # each costs a call of the forward pass


class Reason(NamedTuple):
    """This holds the names of the causes, of which there may be none, and the advice."""

    causes: list[str]
    advice: str


def find_reason(comparison: Comparison) -> Reason:
    """Return the first explanation that holds. One without a cause only narrows the search."""
    for explain in (
        _not_a_number,
        _not_linear,
        _constant_factor,
        _transposed,
        _diagonal_only,
        _overwritten_entries,
        _overwritten_path,
        _other_gradient,
        _wrong_axis,
        _shared_number,
        _small_gap,
    ):
        try:
            reason = explain(comparison)
        except Crash as crash:  # an explanation may try the code on what it was not written for
            if crash.is_endless:
                raise
            continue
        if reason:
            return reason
    return Reason([], "")


def _are_close(comparison: Comparison, first: Array, second: Array) -> bool:
    """Return whether two gradients are the same but for rounding."""
    tolerance = max(TOLERANCE, 10 * comparison.epsilon) * max(length(first), length(second))
    return length(first - second) <= tolerance


def _not_a_number(comparison: Comparison) -> Reason | None:
    if not comparison.has_nan:
        return None
    return Reason([], "It holds NaN or inf: look for 0/0, or for an exp that overflows.")


def _not_linear(comparison: Comparison) -> Reason | None:
    """Test that the gradient is a linear function of dout, which all later explanations assume."""
    dout, other_dout = comparison.tried.douts
    gradient, other_gradient = comparison.learners
    if not gradient.any() and not other_gradient.any():
        return Reason([], "It is 0 everywhere, whatever dout is: is it ever filled in?")
    if np.array_equal(gradient, other_gradient):
        advice = "It is the same for every dout. By the chain rule, multiply each slope by dout."
        if comparison.tried.layer.is_loss:
            advice += " A loss can do without that only as the last step, where dout is 1."
        return Reason(["missing_chain"], advice)
    # A copy of dout makes the learner's code run again.
    if not _are_close(comparison, gradient, comparison.backward(dout.copy())):
        advice = "It changes from call to call: is it added to an old gradient, or drawn at random?"
        return Reason([], advice)
    if _are_close(comparison, -gradient, comparison.backward(-dout)):
        of_sum = comparison.backward(dout + other_dout)
        if _are_close(comparison, gradient + other_gradient, of_sum):
            return None
    return Reason(
        [],
        "It is not linear in dout, as every gradient is. dout may only be multiplied and summed: "
        "a mask, a clip or a function belongs on the forward pass's values, and never on dout.",
    )


def _constant_factor(comparison: Comparison) -> Reason | None:
    """Test whether the gradient is the right one times −1, the batch size or another number."""
    if not comparison.columns:
        return None
    if _is_right_times(comparison, -1):
        return Reason(["sign"], "Every entry has the wrong sign. Return ∂E/∂x, not the step.")

    entries = list(comparison.columns)
    dout = comparison.tried.douts[0]
    right, tolerances = np.array([comparison.right(entry, dout) for entry in entries]).T
    is_clear = tolerances < _CLEAR_FOR_FACTOR * np.abs(right)
    learners = comparison.learners[0][entries]
    size = typical(right[is_clear])  # dividing by it keeps tiny slopes' squares from vanishing
    factor = fitted_factor(learners[is_clear] / size, right[is_clear] / size)
    if not factor or abs(abs(factor) - 1) < _ALMOST_RIGHT:
        return None
    if not _is_right_times(comparison, factor):
        return None

    causes = ["sign"] if factor < 0 else []
    advice = _advice_on_batch_size(comparison, sign=-1 if factor < 0 else 1)
    if advice:
        return Reason([*causes, "batch_scale"], advice)
    # One entry alone is always off by some factor, so only a whole number means anything there.
    ratio = max(abs(factor), 1 / abs(factor))
    if is_clear.sum() < 2 and not math.isclose(ratio, round(ratio), rel_tol=_WHOLE_NUMBER):
        return None
    return Reason([*causes, "scaled"], f"Every entry is {factor:.6g} times the right one.")


def _is_right_times(comparison: Comparison, factor: float) -> bool:
    return comparison.fits(lambda dout: comparison.backward(dout) / factor)


def _advice_on_batch_size(comparison: Comparison, sign: int) -> str:
    """Return the advice if the gradient is off by the size of the batch, and otherwise ""."""
    for count in _batch_sizes(comparison.tried.layer, comparison.input):
        if _is_right_times(comparison, sign * count):
            return (
                f"It is {sign * count} times the right one. If the forward pass takes a mean "
                f"of {count}, divide by that too."
            )
        if _is_right_times(comparison, sign / count):
            return (
                f"It is the right one divided by {sign * count}. A layer sums over the batch, and "
                "the 1/m of a mean loss reaches it inside dout. Andrew Ng's courses leave 1/m out "
                "of dout and put it into dW and db: if you follow them, this is as it should be."
            )
    return ""


def _batch_sizes(layer: LearnersLayer, of: Input) -> list[int]:
    """Return the numbers that a mean over the batch could divide by."""
    shapes = [each.values.shape for each in layer.inputs if each.is_array]
    if not shapes:
        return []
    x_shape = shapes[0]
    out_shape = layer.shapes[0]
    if layer.is_loss:
        has_label_per_row = len(x_shape) > 1 and (x_shape[0],) in shapes
        sizes = [x_shape[0]]
        if not has_label_per_row:
            sizes += [x_shape[-1], math.prod(x_shape)]
    elif len(out_shape) == 2 and (x_shape[0] != out_shape[0] or (out_shape[0], 1) in shapes):
        sizes = [out_shape[1]]  # the rows have changed, or a bias is a column: patterns are columns
    elif len(out_shape) > 1:
        sizes = [out_shape[0]]
    else:
        sizes = []
    if len(out_shape) > 2 and of.values.size in out_shape:
        # The bias of a convolution serves every position of every pattern.
        sizes.append(math.prod(out_shape) // of.values.size)
    return [size for size in sizes if size > 1]


def is_transposed(comparison: Comparison) -> bool:
    """Return whether the gradient is right once its last two axes are swapped."""
    shape = comparison.input.values.shape
    if len(shape) < 2 or min(shape[-2:]) < 2:
        return False
    swapped = (*shape[:-2], shape[-1], shape[-2])
    return comparison.fits(
        lambda dout: comparison.backward(dout).reshape(swapped).swapaxes(-1, -2).ravel()
    )


def _transposed(comparison: Comparison) -> Reason | None:
    """Test for a transpose: of the gradient, of a square input, or of the whole Jacobian."""
    if is_transposed(comparison):
        return Reason(["transposed"], "It is the transpose of the right one.")
    for matrix, values in comparison.tried.point.items():
        if values.ndim < 2 or values.shape[-1] != values.shape[-2]:
            continue
        layer = copy.copy(comparison.tried.layer)
        layer.matrix_to_transpose = values
        if comparison.fits(comparison.backward_of(layer)):
            return Reason(["transposed"], f"It uses {matrix.name} the wrong way round.")
    if _sends_dout_forward(comparison):
        advice = "It is J·dout, which sends dout forward through the layer. Use the transpose."
        return Reason(["transposed"], advice)
    return None


def _sends_dout_forward(comparison: Comparison) -> bool:
    """Return whether the gradient is J·dout, which is the slope in the direction of dout."""
    tried = comparison.tried
    if tried.layer.shapes != [comparison.input.values.shape]:
        return False
    if comparison.fits_directions(comparison.backward, _ALMOST_RIGHT):
        return False  # where J is symmetric, J·dout is simply right, and explains nothing
    scale = comparison.directions[0].scales.max()
    line = comparison.line(tried.douts[0] * scale)
    slopes = differences.slopes_along(line, tried.out, comparison.epsilon)
    gaps = np.abs(comparison.learners[0] * scale - slopes.values)
    tolerance = SAFETY * slopes.errors + TOLERANCE * typical(slopes.values)
    is_clear = tolerance.max() < _CLEAR_FOR_TRANSPOSE * typical(slopes.values)
    return bool(is_clear and (gaps <= tolerance).all())


def _outputs_moved_by(comparison: Comparison, entry: int) -> Mask:
    """Return a mask of the outputs that surely depend on this entry."""
    column = comparison.column(entry)
    return np.asarray(np.abs(column.values) > SAFETY * column.errors)


def _lacks_off_diagonal(comparison: Comparison) -> bool:
    """Return whether the learner's Jacobian is diagonal, while the right one is not."""
    dout, other_dout = comparison.tried.douts
    gradient, other_gradient = comparison.learners
    if dout.size != gradient.size:
        return False
    # With a diagonal Jacobian, gradient / dout is the same for every dout.
    if not _are_close(comparison, gradient * other_dout, other_gradient * dout):
        return False
    return any(_outputs_moved_by(comparison, entry).sum() > 1 for entry in comparison.columns)


def _diagonal_only(comparison: Comparison) -> Reason | None:
    """Test whether each entry gets the gradient from its own output alone."""
    dout, gradient = comparison.tried.douts[0], comparison.learners[0]
    if not _lacks_off_diagonal(comparison):
        return None

    def is_true_diagonal(entry: int) -> bool:
        own = np.where(np.arange(dout.size) == entry, dout, 0)
        right, tolerance = comparison.right(entry, own)
        return bool(abs(gradient[entry] - right) <= tolerance)

    if all(map(is_true_diagonal, comparison.columns)):
        return Reason(
            ["diagonal_only"],
            "It has the diagonal of the Jacobian, and nothing else. But each input moves other "
            "outputs too, as through the sum in a softmax. Sum dout[j]·∂out[j]/∂x[i] over all j.",
        )
    if _is_right_but_for_shared_numbers(comparison, spare=1):
        return Reason(
            ["diagonal_only"],
            "It holds constant what the outputs share, such as a mean, a variance or a sum. But "
            "those are computed from the input too, so each entry reaches the output by several "
            "paths: directly, which you have, and through each shared number. In a normalisation, "
            "find the gradients of the variance and of the mean, each a sum over all the outputs "
            "that share it, and pass both back to every entry that they were computed from.",
        )
    return None


def _is_right_but_for_shared_numbers(comparison: Comparison, spare: int) -> bool:
    """Return whether the Jacobian is right but for the paths through one or two shared numbers.

    Each such path adds a matrix of rank 1. For out = x − mean(x) with n entries, the Jacobian is
    the identity plus a matrix that is −1/n everywhere. So we take the rank of the learner's error,
    in a block of entries that move each other. Every small matrix has a low rank, so the block
    must have `spare` more entries than there are paths.
    """
    wrong = comparison.wrong_entries(comparison.backward)
    if comparison.x.size != comparison.tried.out.size or not wrong:
        return False
    moved = np.flatnonzero(_outputs_moved_by(comparison, wrong[0]))
    block = [int(entry) for entry in moved[:_MOST_IN_BLOCK]]
    if len(block) < 2:
        return False
    right = np.array([comparison.column(entry).values[block] for entry in block]).T
    errors = np.array([comparison.column(entry).errors[block] for entry in block])
    learners = np.array([comparison.row(output)[block] for output in block])
    if not np.isfinite(errors + learners).all() or not right.all():
        return False
    tolerance = length(errors) + (_RANK_ROUNDING + comparison.epsilon) * length(learners)
    rank = int(np.linalg.matrix_rank(right - learners, tol=2 * tolerance))
    return rank in (1, 2) and rank + spare <= len(block)


def _shared_number(comparison: Comparison) -> Reason | None:
    """Test whether the fault lies in how an entry moves the outputs other than its own."""
    if _lacks_off_diagonal(comparison):
        advice = "Each entry uses its own dout alone, but moves other outputs too: sum over them."
        return Reason([], advice)
    if not _is_right_but_for_shared_numbers(comparison, spare=3):
        return None
    return Reason(
        [],
        "The direct path from each entry to its own output is right. The fault is in a path "
        "through a number that the outputs share, such as a mean, a variance or a sum: it is "
        "missing, or has a wrong factor, such as N − 1 for N.",
    )


def _overwritten_entries(comparison: Comparison) -> Reason | None:
    """Test for `grad[…] = …` in a loop, which keeps only what one turn of the loop adds.

    We do not know which axes of the output the loop runs over, and which it sums. So we try all.
    """
    shapes = comparison.tried.layer.shapes
    wrong = comparison.wrong_entries(comparison.backward)
    if len(shapes) > 1 or len(shapes[0]) > _MOST_AXES or not wrong:
        return None

    zeros = [entry for entry in wrong if comparison.learners[0][entry] == 0]
    others = [entry for entry in comparison.columns if entry not in zeros]
    if len(zeros) < len(wrong):
        # The last of three or more uses may add 0, as at a padded border. Those need no reason.
        zeros = [entry for entry in zeros if _outputs_moved_by(comparison, entry).sum() < 3]
    if not all(_is_wiped_by_later_window(comparison, entry) for entry in zeros[:_MOST_ZEROS_TRIED]):
        return None

    axes = range(len(shapes[0]))
    for count in axes:
        for summed in itertools.combinations(axes, count):
            if all(_is_one_turn(comparison, entry, summed) for entry in others):
                return Reason(
                    ["overwritten_gradient"],
                    "An entry that is used several times gets the gradient of one use alone. Add "
                    "them up with += in place of =. If an index array has repeats, even "
                    "`grad[index] += …` keeps only one: use np.add.at(grad, index, …).",
                )
    return None


def _is_one_turn(comparison: Comparison, entry: int, summed: tuple[int, ...]) -> bool:
    """Return whether this entry is what one turn adds, in a loop over the axes not `summed`."""
    column = comparison.column(entry)
    shape = comparison.tried.layer.shapes[0]
    turn_fits = _outputs_moved_by(comparison, entry).reshape(shape).any(summed)
    if not turn_fits.any():  # no turn uses this entry, so any of them will do
        turn_fits = np.True_
    for dout, gradient in zip(comparison.tried.douts, comparison.learners):
        added = (dout * column.values).reshape(shape).sum(summed)  # by each turn
        errors = np.abs(dout * column.errors).reshape(shape).sum(summed)
        tolerance = SAFETY * errors + TOLERANCE * np.abs(added)
        turn_fits = turn_fits & (np.abs(added - gradient[entry]) <= tolerance)
    return bool(turn_fits.any())


def _is_wiped_by_later_window(comparison: Comparison, entry: int) -> bool:
    """Return whether a later window of max pooling holds the entry, but has another maximum.

    Such a window writes a 0 over the entry's gradient. To find it, we make the entry the largest.
    """
    direction = np.zeros_like(comparison.x)
    direction[entry] = 2 * np.ptp(comparison.x)
    reached = np.flatnonzero(comparison.line(direction)(1.0) != comparison.tried.out)
    used = np.flatnonzero(_outputs_moved_by(comparison, entry))
    return bool(used.size and reached.size and used[-1] < reached[-1])


def _overwritten_path(comparison: Comparison) -> Reason | None:
    """Test whether the input is used in two places, and the gradient from one is lost."""
    line = line_that_overwrites(comparison)
    if line:
        advice = f"It is right with += in place of = in `{line}`, which drops what came before."
        return Reason(["overwritten_gradient"], advice)
    is_same_shape = comparison.tried.layer.shapes == [comparison.input.values.shape]
    if is_same_shape and comparison.fits(lambda dout: comparison.backward(dout) + dout):
        advice = "It lacks dout itself: the input also reaches the output directly. Add both paths."
        return Reason(["overwritten_gradient"], advice)
    return None


def _other_gradient(comparison: Comparison) -> Reason | None:
    """Test whether the right gradient is returned in the place of another input's."""
    tried = comparison.tried
    for other in tried.keys:
        is_alike = (
            other is not comparison.input and other.values.shape == comparison.input.values.shape
        )
        if is_alike and comparison.fits(functools.partial(tried.gradient, other)):
            advice = f"Its right value is what you return as d{other.name}: mind the order."
            return Reason([], advice)
    return None


def _wrong_axis(comparison: Comparison) -> Reason | None:
    """Test whether the gradient of a broadcast input, such as a bias, sums over the wrong axes."""
    tried = comparison.tried
    shape = tried.layer.shapes[0]
    axes = [axis for axis, size in enumerate(shape) if size == comparison.x.size]
    if len(tried.layer.shapes) > 1 or len(axes) < 2:
        return None
    # Each output uses one entry of such an input. So moving them all shows each output's slope.
    scale = comparison.directions[0].scales.max()
    line = comparison.line(np.full_like(comparison.x, scale))
    slopes = differences.slopes_along(line, tried.out, comparison.epsilon).values / scale

    def other_axes(axis: int) -> tuple[int, ...]:
        return tuple(other for other in range(len(shape)) if other != axis)

    def sum_keeping(axis: int, dout: Array) -> Array:
        return np.asarray((dout * slopes).reshape(shape).sum(other_axes(axis)))

    for kept, right in itertools.permutations(axes, 2):
        is_learners = all(
            _are_close(comparison, gradient, sum_keeping(kept, dout))
            for dout, gradient in zip(tried.douts, comparison.learners)
        )
        if is_learners and comparison.fits(functools.partial(sum_keeping, right)):
            summed = other_axes(right)
            axis = summed[0] if len(summed) == 1 else summed
            advice = f"Sum with axis={axis}, along which {comparison.input.name} was broadcast."
            return Reason(["wrong_axis"], advice)
    return None


def _small_gap(comparison: Comparison) -> Reason | None:
    """Test whether most entries are wrong, but only by a little."""
    if not comparison.fits_directions(comparison.backward, _ROUGHLY_RIGHT):
        return None
    if len(comparison.wrong_entries(comparison.backward)) < len(comparison.columns) / 2:
        return None
    return Reason([], "It is close: look for an eps or a constant that the passes do not share.")
