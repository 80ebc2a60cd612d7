"""The mistake behind a wrong gradient. One is named only if it gives the learner's numbers."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from ....judge.factors import fitted_factor
from ....support.tables import Array
from ..running import Crash
from . import differences
from .calls import Layer
from .comparison import SAFETY, TOLERANCE, Comparison
from .differences import Mask, length, typical
from .inputs import Input
from .repair import line_that_overwrites


class Diagnosis(NamedTuple):
    """The causes, of which there may be none, and what the learner should know."""

    causes: list[str]
    advice: str


def diagnose(found: Comparison) -> Diagnosis:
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
            diagnosis = explain(found)
        except Crash as crash:  # an explanation may try the code on what it was not written for
            if crash.is_endless:
                raise
            continue
        if diagnosis:
            return diagnosis
    return Diagnosis([], "")


def _are_close(found: Comparison, first: Array, second: Array) -> bool:
    room = max(TOLERANCE, 10 * found.epsilon) * max(length(first), length(second))
    return length(first - second) <= room


def _not_a_number(found: Comparison) -> Diagnosis | None:
    if not found.has_nan:
        return None
    return Diagnosis([], "It holds NaN or inf: look for 0/0, or for an exp that overflows.")


def _not_linear(found: Comparison) -> Diagnosis | None:
    (dout, other_dout), (gradient, other) = found.trial.douts, found.theirs
    if not gradient.any() and not other.any():
        return Diagnosis([], "It is 0 everywhere, whatever dout is: is it ever filled in?")
    if np.array_equal(gradient, other):
        advice = "It is the same for every dout. By the chain rule, multiply each slope by dout."
        if found.trial.layer.is_loss:
            advice += " A loss can do without that only as the last step, where dout is 1."
        return Diagnosis(["missing_chain"], advice)
    if not _are_close(found, gradient, found.backward(dout.copy())):
        advice = "It changes from call to call: is it added to an old gradient, or drawn at random?"
        return Diagnosis([], advice)
    is_odd = _are_close(found, -gradient, found.backward(-dout))
    if is_odd and _are_close(found, gradient + other, found.backward(dout + other_dout)):
        return None
    return Diagnosis(
        [],
        "It is not linear in dout, as every gradient is. dout may only be multiplied and summed: "
        "a mask, a clip or a function belongs on the forward pass's values, and never on dout.",
    )


def _constant_factor(found: Comparison) -> Diagnosis | None:
    if not found.columns:
        return None
    entries, dout = list(found.columns), found.trial.douts[0]
    right, rooms = np.array([found.right(entry, dout) for entry in entries]).T
    is_clear = rooms < 0.2 * np.abs(right)
    size = typical(right[is_clear])  # it keeps the squares of tiny slopes from vanishing
    factor = fitted_factor(found.theirs[0][entries][is_clear] / size, right[is_clear] / size)

    def fits(factor: float) -> bool:
        return found.fits(lambda dout: found.backward(dout) / factor)

    if fits(-1):
        return Diagnosis(["sign"], "Every entry has the wrong sign. Return ∂E/∂x, not the step.")
    if not factor or abs(abs(factor) - 1) < 1e-3 or not fits(factor):
        return None
    sign, causes = (-1, ["sign"]) if factor < 0 else (1, [])
    for count in _batch_sizes(found.trial.layer, found.input):
        if fits(sign * count):
            advice = f"It is {sign * count} times the right one. If the forward pass takes a mean "
            return Diagnosis([*causes, "batch_scale"], advice + f"of {count}, divide by that too.")
        if fits(sign / count):
            return Diagnosis(
                [*causes, "batch_scale"],
                f"It is the right one divided by {sign * count}. A layer sums over the batch, and "
                "the 1/m of a mean loss reaches it inside dout. Andrew Ng's courses leave 1/m out "
                "of dout and put it into dW and db: if you follow them, this is as it should be.",
            )
    ratio = max(abs(factor), 1 / abs(factor))
    # One entry alone is always off by some factor, so only a whole number means anything there.
    if is_clear.sum() < 2 and not math.isclose(ratio, round(ratio), rel_tol=1e-4):
        return None
    return Diagnosis([*causes, "scaled"], f"Every entry is {factor:.6g} times the right one.")


def _batch_sizes(layer: Layer, of: Input) -> list[int]:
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


def is_transposed(found: Comparison) -> bool:
    """Whether the gradient is right once its last two axes are swapped."""
    shape = found.input.values.shape
    if len(shape) < 2 or min(shape[-2:]) < 2:
        return False
    swapped = (*shape[:-2], shape[-1], shape[-2])
    return found.fits(lambda dout: found.backward(dout).reshape(swapped).swapaxes(-1, -2).ravel())


def _transposed(found: Comparison) -> Diagnosis | None:
    trial = found.trial
    if is_transposed(found):
        return Diagnosis(["transposed"], "It is the transpose of the right one.")
    for matrix, values in trial.point.items():
        if values.ndim < 2 or values.shape[-1] != values.shape[-2]:
            continue
        layer = copy.copy(trial.layer)
        layer.matrix_to_transpose = values
        if found.fits(found.backward_of(layer)):
            return Diagnosis(["transposed"], f"It uses {matrix.name} the wrong way round.")
    # Where J is symmetric, J·dout is simply right, and explains nothing.
    is_close = found.fits_directions(found.backward, tolerance=1e-3)
    if trial.layer.shapes == [found.input.values.shape] and not is_close:
        direction = trial.douts[0] * found.probes[0].scales.max()
        slopes = differences.slopes_along(found.line(direction), trial.out, found.epsilon)
        gaps = np.abs(found.theirs[0] * found.probes[0].scales.max() - slopes.values)
        room = SAFETY * slopes.errors + TOLERANCE * typical(slopes.values)
        if (gaps <= room).all() and room.max() < 0.1 * typical(slopes.values):
            advice = "It is J·dout, which sends dout forward through the layer. Use the transpose."
            return Diagnosis(["transposed"], advice)
    return None


def _depends(found: Comparison, entry: int) -> Mask:
    """The outputs that surely depend on this entry."""
    column = found.column(entry)
    return np.asarray(np.abs(column.values) > SAFETY * column.errors)


def _lacks_off_diagonal(found: Comparison) -> bool:
    """Whether the learner's Jacobian is diagonal, while the right one is not."""
    (dout, other_dout), (gradient, other) = found.trial.douts, found.theirs
    if dout.size != gradient.size or not _are_close(found, gradient * other_dout, other * dout):
        return False
    return any(_depends(found, entry).sum() > 1 for entry in found.columns)


def _diagonal_only(found: Comparison) -> Diagnosis | None:
    dout, gradient = found.trial.douts[0], found.theirs[0]
    if not _lacks_off_diagonal(found):
        return None

    def is_true_diagonal(entry: int) -> bool:
        own = np.where(np.arange(dout.size) == entry, dout, 0)
        right, room = found.right(entry, own)
        return bool(abs(gradient[entry] - right) <= room)

    if all(map(is_true_diagonal, found.columns)):
        return Diagnosis(
            ["diagonal_only"],
            "It has the diagonal of the Jacobian, and nothing else. But each input moves other "
            "outputs too, as through the sum in a softmax. Sum dout[j]·∂out[j]/∂x[i] over all j.",
        )
    if _shared_paths(found, spare=1):
        return Diagnosis(
            ["diagonal_only"],
            "It holds constant what the outputs share, such as a mean, a variance or a sum. But "
            "those are computed from the input too, so each entry reaches the output by several "
            "paths: directly, which you have, and through each shared number. In a normalisation, "
            "find the gradients of the variance and of the mean, each a sum over all the outputs "
            "that share it, and pass both back to every entry that they were computed from.",
        )
    return None


def _shared_paths(found: Comparison, spare: int) -> bool:
    """Whether the learner's Jacobian is right but for paths through one or two shared numbers.

    Among entries that move each other, each such path adds a matrix of rank 1. Every small matrix
    has a low rank, so there must be `spare` more entries than paths.
    """
    wrong = found.wrong_entries(found.backward)
    if found.x.size != found.trial.out.size or not wrong:
        return False
    group = [int(entry) for entry in np.flatnonzero(_depends(found, wrong[0]))[:6]]
    if len(group) < 2:
        return False
    right = np.array([found.column(entry).values[group] for entry in group]).T
    errors = np.array([found.column(entry).errors[group] for entry in group])
    theirs = np.array([found.row(output)[group] for output in group])
    if not np.isfinite(errors + theirs).all() or not right.all():
        return False
    room = length(errors) + (1e-9 + found.epsilon) * length(theirs)
    rank = int(np.linalg.matrix_rank(right - theirs, tol=2 * room))
    return rank in (1, 2) and rank + spare <= len(group)


def _shared_number(found: Comparison) -> Diagnosis | None:
    if _lacks_off_diagonal(found):
        advice = "Each entry uses its own dout alone, but moves other outputs too: sum over them."
        return Diagnosis([], advice)
    if not _shared_paths(found, spare=3):
        return None
    return Diagnosis(
        [],
        "The direct path from each entry to its own output is right. The fault is in a path "
        "through a number that the outputs share, such as a mean, a variance or a sum: it is "
        "missing, or has a wrong factor, such as N − 1 for N.",
    )


def _overwritten_entries(found: Comparison) -> Diagnosis | None:
    """Each entry has what one turn of a loop over some axes of the output adds, and no more."""
    shapes = found.trial.layer.shapes
    if len(shapes) > 1 or len(shapes[0]) > 6:
        return None
    axes = range(len(shapes[0]))
    wrong = found.wrong_entries(found.backward)
    lost = [entry for entry in wrong if found.theirs[0][entry] == 0]
    others = [entry for entry in found.columns if entry not in lost]
    # The last of several uses may add 0, as at a padded border.
    if len(lost) < len(wrong):
        lost = [entry for entry in lost if _depends(found, entry).sum() < 3]
    if not wrong or not all(_is_wiped_by_later_window(found, entry) for entry in lost[:20]):
        return None
    for count in axes:
        for summed in itertools.combinations(axes, count):
            if all(_is_one_turn(found, entry, summed) for entry in others):
                return Diagnosis(
                    ["overwritten_gradient"],
                    "An entry that is used several times gets the gradient of one use alone. Add "
                    "them up with += in place of =. If an index array has repeats, even "
                    "`grad[index] += …` keeps only one: use np.add.at(grad, index, …).",
                )
    return None


def _is_one_turn(found: Comparison, entry: int, summed: tuple[int, ...]) -> bool:
    """Whether this entry is one of the sums that are left after adding over these output axes."""
    column, shape = found.column(entry), found.trial.layer.shapes[0]
    is_used = _depends(found, entry).reshape(shape).any(summed)
    fits = is_used if is_used.any() else np.True_
    for dout, gradient in zip(found.trial.douts, found.theirs):
        terms = (dout * column.values).reshape(shape).sum(summed)
        room = np.abs(dout * column.errors).reshape(shape).sum(summed)
        fits = fits & (np.abs(terms - gradient[entry]) <= SAFETY * room + TOLERANCE * np.abs(terms))
    return bool(fits.any())


def _is_wiped_by_later_window(found: Comparison, entry: int) -> bool:
    """In max pooling, a later window that holds the entry, but has another maximum, writes a 0."""
    direction = np.zeros_like(found.x)
    direction[entry] = 2 * np.ptp(found.x)
    reached = np.flatnonzero(found.line(direction)(1.0) != found.trial.out)
    used = np.flatnonzero(_depends(found, entry))
    return bool(used.size and reached.size and used[-1] < reached[-1])


def _overwritten_path(found: Comparison) -> Diagnosis | None:
    """The input is used in two places, and the gradient from one is lost."""
    if line := line_that_overwrites(found):
        advice = f"It is right with += in place of = in `{line}`, which drops what came before."
        return Diagnosis(["overwritten_gradient"], advice)
    is_same_shape = found.trial.layer.shapes == [found.input.values.shape]
    if is_same_shape and found.fits(lambda dout: found.backward(dout) + dout):
        advice = "It lacks dout itself: the input also reaches the output directly. Add both paths."
        return Diagnosis(["overwritten_gradient"], advice)
    return None


def _other_gradient(found: Comparison) -> Diagnosis | None:
    trial = found.trial
    for other in trial.keys:
        is_alike = other is not found.input and other.values.shape == found.input.values.shape
        if is_alike and found.fits(functools.partial(trial.gradient, other)):
            advice = f"Its right value is what you return as d{other.name}: mind the order."
            return Diagnosis([], advice)
    return None


def _small_gap(found: Comparison) -> Diagnosis | None:
    if not found.fits_directions(found.backward, tolerance=1e-2):
        return None
    if len(found.wrong_entries(found.backward)) < len(found.columns) / 2:
        return None
    return Diagnosis([], "It is close: look for an eps or a constant that the passes do not share.")
