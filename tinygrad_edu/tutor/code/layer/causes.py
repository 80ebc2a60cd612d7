"""The mistake behind a wrong gradient. One is named only if it gives the learner's numbers."""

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


class Reason(NamedTuple):
    """The causes, of which there may be none, and what the learner should know."""

    causes: list[str]
    advice: str


def find_reason(comparison: Comparison) -> Reason:
    """The first explanation that holds. Those without a cause only narrow the search."""
    for explain in (
        _not_a_number,
        _not_linear,
        _constant_factor,
        _transposed,
        _diagonal_only,
        _overwritten_entries,
        _overwritten_path,
        _other_gradient,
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
    room = max(TOLERANCE, 10 * comparison.epsilon) * max(length(first), length(second))
    return length(first - second) <= room


def _not_a_number(comparison: Comparison) -> Reason | None:
    if not comparison.has_nan:
        return None
    return Reason([], "It holds NaN or inf: look for 0/0, or for an exp that overflows.")


def _not_linear(comparison: Comparison) -> Reason | None:
    (dout, other_dout), (gradient, other) = comparison.trial.douts, comparison.theirs
    if not gradient.any() and not other.any():
        return Reason([], "It is 0 everywhere, whatever dout is: is it ever filled in?")
    if np.array_equal(gradient, other):
        advice = "It is the same for every dout. By the chain rule, multiply each slope by dout."
        if comparison.trial.layer.is_loss:
            advice += " A loss can do without that only as the last step, where dout is 1."
        return Reason(["missing_chain"], advice)
    if not _are_close(comparison, gradient, comparison.backward(dout.copy())):
        advice = "It changes from call to call: is it added to an old gradient, or drawn at random?"
        return Reason([], advice)
    is_odd = _are_close(comparison, -gradient, comparison.backward(-dout))
    if is_odd and _are_close(comparison, gradient + other, comparison.backward(dout + other_dout)):
        return None
    return Reason(
        [],
        "It is not linear in dout, as every gradient is. dout may only be multiplied and summed: "
        "a mask, a clip or a function belongs on the forward pass's values, and never on dout.",
    )


def _constant_factor(comparison: Comparison) -> Reason | None:
    if not comparison.columns:
        return None
    entries, dout = list(comparison.columns), comparison.trial.douts[0]
    right, rooms = np.array([comparison.right(entry, dout) for entry in entries]).T
    is_clear = rooms < 0.2 * np.abs(right)
    size = typical(right[is_clear])  # it keeps the squares of tiny slopes from vanishing
    factor = fitted_factor(comparison.theirs[0][entries][is_clear] / size, right[is_clear] / size)

    def fits(factor: float) -> bool:
        return comparison.fits(lambda dout: comparison.backward(dout) / factor)

    if fits(-1):
        return Reason(["sign"], "Every entry has the wrong sign. Return ∂E/∂x, not the step.")
    if not factor or abs(abs(factor) - 1) < 1e-3 or not fits(factor):
        return None
    sign, causes = (-1, ["sign"]) if factor < 0 else (1, [])
    for count in _batch_sizes(comparison.trial.layer, comparison.input):
        if fits(sign * count):
            advice = f"It is {sign * count} times the right one. If the forward pass takes a mean "
            return Reason([*causes, "batch_scale"], advice + f"of {count}, divide by that too.")
        if fits(sign / count):
            return Reason(
                [*causes, "batch_scale"],
                f"It is the right one divided by {sign * count}. A layer sums over the batch, and "
                "the 1/m of a mean loss reaches it inside dout. Andrew Ng's courses leave 1/m out "
                "of dout and put it into dW and db: if you follow them, this is as it should be.",
            )
    ratio = max(abs(factor), 1 / abs(factor))
    # One entry alone is always off by some factor, so only a whole number means anything there.
    if is_clear.sum() < 2 and not math.isclose(ratio, round(ratio), rel_tol=1e-4):
        return None
    return Reason([*causes, "scaled"], f"Every entry is {factor:.6g} times the right one.")


def _batch_sizes(layer: LearnersLayer, of: Input) -> list[int]:
    """The numbers that a mean over the batch could divide by."""
    arrays = [each.values.shape for each in layer.inputs if each.values.ndim and each.key is None]
    if not arrays:
        return []
    first, out = arrays[0], layer.shapes[0]
    if layer.is_loss:
        has_row_labels = len(first) > 1 and first[:1] in arrays
        sizes = [first[0]] if has_row_labels else [first[0], first[-1], math.prod(first)]
    elif len(out) == 2 and (first[0] != out[0] or (out[0], 1) in arrays):
        sizes = [out[1]]  # the patterns are columns
    else:
        sizes = list(out[:1]) if len(out) > 1 else []
    if len(out) > 2 and of.values.size in out:  # a bias serves every position of every pattern
        sizes.append(math.prod(out) // of.values.size)
    return [size for size in sizes if size > 1]


def is_transposed(comparison: Comparison) -> bool:
    """Whether the gradient is right once its last two axes are swapped."""
    shape = comparison.input.values.shape
    if len(shape) < 2 or min(shape[-2:]) < 2:
        return False
    swapped = (*shape[:-2], shape[-1], shape[-2])
    return comparison.fits(
        lambda dout: comparison.backward(dout).reshape(swapped).swapaxes(-1, -2).ravel()
    )


def _transposed(comparison: Comparison) -> Reason | None:
    trial = comparison.trial
    if is_transposed(comparison):
        return Reason(["transposed"], "It is the transpose of the right one.")
    for matrix, values in trial.point.items():
        if values.ndim < 2 or values.shape[-1] != values.shape[-2]:
            continue
        layer = copy.copy(trial.layer)
        layer.matrix_to_transpose = values
        if comparison.fits(comparison.backward_of(layer)):
            return Reason(["transposed"], f"It uses {matrix.name} the wrong way round.")
    # Where J is symmetric, J·dout is simply right, and explains nothing.
    is_close = comparison.fits_directions(comparison.backward, tolerance=1e-3)
    if trial.layer.shapes == [comparison.input.values.shape] and not is_close:
        direction = trial.douts[0] * comparison.probes[0].scales.max()
        slopes = differences.slopes_along(comparison.line(direction), trial.out, comparison.epsilon)
        gaps = np.abs(comparison.theirs[0] * comparison.probes[0].scales.max() - slopes.values)
        room = SAFETY * slopes.errors + TOLERANCE * typical(slopes.values)
        if (gaps <= room).all() and room.max() < 0.1 * typical(slopes.values):
            advice = "It is J·dout, which sends dout forward through the layer. Use the transpose."
            return Reason(["transposed"], advice)
    return None


def _depends(comparison: Comparison, entry: int) -> Mask:
    """The outputs that surely depend on this entry."""
    column = comparison.column(entry)
    return np.asarray(np.abs(column.values) > SAFETY * column.errors)


def _lacks_off_diagonal(comparison: Comparison) -> bool:
    """Whether the learner's Jacobian is diagonal, while the right one is not."""
    (dout, other_dout), (gradient, other) = comparison.trial.douts, comparison.theirs
    if dout.size != gradient.size or not _are_close(
        comparison, gradient * other_dout, other * dout
    ):
        return False
    return any(_depends(comparison, entry).sum() > 1 for entry in comparison.columns)


def _diagonal_only(comparison: Comparison) -> Reason | None:
    dout, gradient = comparison.trial.douts[0], comparison.theirs[0]
    if not _lacks_off_diagonal(comparison):
        return None

    def is_true_diagonal(entry: int) -> bool:
        own = np.where(np.arange(dout.size) == entry, dout, 0)
        right, room = comparison.right(entry, own)
        return bool(abs(gradient[entry] - right) <= room)

    if all(map(is_true_diagonal, comparison.columns)):
        return Reason(
            ["diagonal_only"],
            "It has the diagonal of the Jacobian, and nothing else. But each input moves other "
            "outputs too, as through the sum in a softmax. Sum dout[j]·∂out[j]/∂x[i] over all j.",
        )
    if _shared_paths(comparison, spare=1):
        return Reason(
            ["diagonal_only"],
            "It holds constant what the outputs share, such as a mean, a variance or a sum. But "
            "those are computed from the input too, so each entry reaches the output by several "
            "paths: directly, which you have, and through each shared number. In a normalisation, "
            "find the gradients of the variance and of the mean, each a sum over all the outputs "
            "that share it, and pass both back to every entry that they were computed from.",
        )
    return None


def _shared_paths(comparison: Comparison, spare: int) -> bool:
    """Whether the learner's Jacobian is right but for paths through one or two shared numbers.

    Among entries that move each other, each such path adds a matrix of rank 1. Every small matrix
    has a low rank, so there must be `spare` more entries than paths.
    """
    wrong = comparison.wrong_entries(comparison.backward)
    if comparison.x.size != comparison.trial.out.size or not wrong:
        return False
    group = [int(entry) for entry in np.flatnonzero(_depends(comparison, wrong[0]))[:6]]
    if len(group) < 2:
        return False
    right = np.array([comparison.column(entry).values[group] for entry in group]).T
    errors = np.array([comparison.column(entry).errors[group] for entry in group])
    theirs = np.array([comparison.row(output)[group] for output in group])
    if not np.isfinite(errors + theirs).all() or not right.all():
        return False
    room = length(errors) + (1e-9 + comparison.epsilon) * length(theirs)
    rank = int(np.linalg.matrix_rank(right - theirs, tol=2 * room))
    return rank in (1, 2) and rank + spare <= len(group)


def _shared_number(comparison: Comparison) -> Reason | None:
    if _lacks_off_diagonal(comparison):
        advice = "Each entry uses its own dout alone, but moves other outputs too: sum over them."
        return Reason([], advice)
    if not _shared_paths(comparison, spare=3):
        return None
    return Reason(
        [],
        "The direct path from each entry to its own output is right. The fault is in a path "
        "through a number that the outputs share, such as a mean, a variance or a sum: it is "
        "missing, or has a wrong factor, such as N − 1 for N.",
    )


def _overwritten_entries(comparison: Comparison) -> Reason | None:
    """Each entry has what one turn of a loop over some axes of the output adds, and no more."""
    shapes = comparison.trial.layer.shapes
    if len(shapes) > 1 or len(shapes[0]) > 6:
        return None
    axes = range(len(shapes[0]))
    wrong = comparison.wrong_entries(comparison.backward)
    lost = [entry for entry in wrong if comparison.theirs[0][entry] == 0]
    others = [entry for entry in comparison.columns if entry not in lost]
    # The last of several uses may add 0, as at a padded border.
    if len(lost) < len(wrong):
        lost = [entry for entry in lost if _depends(comparison, entry).sum() < 3]
    if not wrong or not all(_is_wiped_by_later_window(comparison, entry) for entry in lost[:20]):
        return None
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
    """Whether this entry is one of the sums that are left after adding over these output axes."""
    column, shape = comparison.column(entry), comparison.trial.layer.shapes[0]
    is_used = _depends(comparison, entry).reshape(shape).any(summed)
    fits = is_used if is_used.any() else np.True_
    for dout, gradient in zip(comparison.trial.douts, comparison.theirs):
        terms = (dout * column.values).reshape(shape).sum(summed)
        room = np.abs(dout * column.errors).reshape(shape).sum(summed)
        fits = fits & (np.abs(terms - gradient[entry]) <= SAFETY * room + TOLERANCE * np.abs(terms))
    return bool(fits.any())


def _is_wiped_by_later_window(comparison: Comparison, entry: int) -> bool:
    """In max pooling, a later window that holds the entry, but has another maximum, writes a 0."""
    direction = np.zeros_like(comparison.x)
    direction[entry] = 2 * np.ptp(comparison.x)
    reached = np.flatnonzero(comparison.line(direction)(1.0) != comparison.trial.out)
    used = np.flatnonzero(_depends(comparison, entry))
    return bool(used.size and reached.size and used[-1] < reached[-1])


def _overwritten_path(comparison: Comparison) -> Reason | None:
    """The input is used in two places, and the gradient from one is lost."""
    if line := line_that_overwrites(comparison):
        advice = f"It is right with += in place of = in `{line}`, which drops what came before."
        return Reason(["overwritten_gradient"], advice)
    is_same_shape = comparison.trial.layer.shapes == [comparison.input.values.shape]
    if is_same_shape and comparison.fits(lambda dout: comparison.backward(dout) + dout):
        advice = "It lacks dout itself: the input also reaches the output directly. Add both paths."
        return Reason(["overwritten_gradient"], advice)
    return None


def _other_gradient(comparison: Comparison) -> Reason | None:
    trial = comparison.trial
    for other in trial.keys:
        is_alike = (
            other is not comparison.input and other.values.shape == comparison.input.values.shape
        )
        if is_alike and comparison.fits(functools.partial(trial.gradient, other)):
            advice = f"Its right value is what you return as d{other.name}: mind the order."
            return Reason([], advice)
    return None


def _small_gap(comparison: Comparison) -> Reason | None:
    if not comparison.fits_directions(comparison.backward, tolerance=1e-2):
        return None
    if len(comparison.wrong_entries(comparison.backward)) < len(comparison.columns) / 2:
        return None
    return Reason([], "It is close: look for an eps or a constant that the passes do not share.")
