"""These functions compare each of autograd's slopes with a measured one, and give a verdict.

Arrays here have a row for each output, and a column for each input, as a Jacobian does.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..engine import Value
from ..support.tables import Array
from .differences import Estimate, QuickCheck, estimate, quick_check, quick_step, steps_from
from .perturbations import Move, PerturbedFunction
from .sweeps import Copies, Edges

AGREES = "agrees"
ON_A_KINK = "on a kink"
TOO_SMALL = "too small to measure"
IN_DOUBT = "in doubt"
DISAGREES = "DISAGREES"
NOT_FINITE = "NOT FINITE"
FAULTS = (DISAGREES, NOT_FINITE)

_MOST_FAULTS_STUDIED = 50  # a close look is slow, and by then the check has clearly failed
_INPUTS_STUDIED_AT_ONCE = 64


class Finding(NamedTuple):
    """This is the outcome for one derivative."""

    autograd: float
    measured: float
    error: float  # of the measured slope
    verdict: str


def compare(f: PerturbedFunction, noise: Array, tolerances: Array) -> list[Finding]:
    """Return a finding for each derivative of `f`, in the order of the Jacobian's rows.

    `noise` has the error in each output of `f`, and `tolerances` that in each of autograd's slopes.
    """
    slopes = np.array(Edges(f.nodes).jacobian(f.outputs, f.leaves))
    quick = _check_all_quickly(f, slopes)
    columns = [array.ravel().tolist() for array in (slopes, quick.measured, quick.error)]
    findings = [Finding(slope, measured, error, AGREES) for slope, measured, error in zip(*columns)]

    doubted_inputs = np.flatnonzero(~quick.agrees.all(axis=0)).tolist()
    curves = _outputs_along(f, doubted_inputs)
    faults = 0
    for j in doubted_inputs:
        outputs_at = next(curves) if faults < _MOST_FAULTS_STUDIED else None
        for i in np.flatnonzero(~quick.agrees[:, j]).tolist():
            place = i * len(f.leaves) + j
            if outputs_at is None:
                findings[place] = findings[place]._replace(verdict=IN_DOUBT)
                continue
            curve = _one_output(outputs_at, i)
            slope = findings[place].autograd
            finding = _judge(slope, tolerances[i, j], curve, f.point[j], noise[i])
            is_precise = Estimate(finding.measured, finding.error).is_precise
            if finding.verdict == DISAGREES and not is_precise:
                # Rounding inside f may have spoiled the measurement. Allow for it, and try again.
                all_noise = noise[i] + f.rounding[i]
                finding = _judge(slope, tolerances[i, j], curve, f.point[j], all_noise)
            findings[place] = finding
            if finding.verdict in FAULTS:
                faults += 1
    return findings


def rounding_in_slopes(leaves: list[Value], nodes: list[Value], outputs: list[Value]) -> Array:
    """Return how far rounding may have moved each of autograd's slopes.

    A slope is a sum over paths. If those cancel, it is only as exact as the largest of them. So we
    take the Jacobian of a copy of the graph with every slope made positive, where nothing cancels.
    """
    copies = Copies()
    order = [copies.connect(node, node.inputs, list(map(abs, node.slopes))) for node in nodes]
    sizes = Edges(order).jacobian([copies[y] for y in outputs], [copies[x] for x in leaves])
    rounding: Array = 16 * sys.float_info.epsilon * np.array(sizes)
    return np.fmin(rounding, 1e-9)


def _check_all_quickly(f: PerturbedFunction, slopes: Array) -> QuickCheck:
    point = np.array(f.point)
    step = quick_step(point)
    far = np.maximum(abs(point), 1.0) / 4
    offsets = np.column_stack([-2 * step, -step, step, 2 * step, -far, far])  # (inputs, 6)
    numbers = point[:, np.newaxis] + offsets
    moves = [(j, number) for j, row in enumerate(numbers.tolist()) for number in row]
    middle = f.value[:, np.newaxis]  # (outputs, 1)
    with np.errstate(all="ignore"):
        values = f.at(moves).reshape(len(point), 6, -1).transpose(1, 2, 0)  # (6, outputs, inputs)
        quick = quick_check(values[:4], middle, step, slopes)
    # Rounding may hide a faint slope nearby, so a slope of 0 must hold far out too.
    is_flat_far_out = (values[4:] == middle).all(axis=0)
    return quick._replace(agrees=quick.agrees & ((slopes != 0) | is_flat_far_out))


def _outputs_along(
    f: PerturbedFunction, inputs: list[int]
) -> Iterator[Callable[[float], list[float]]]:
    """For each of these inputs in turn, yield the outputs of `f` as a function of that input."""
    known: dict[Move, list[float]] = {}

    def outputs_at(j: int, x: float) -> list[float]:
        if (j, x) not in known:
            outputs = f.value if x == f.point[j] else f.at([(j, x)])[0]
            known[j, x] = outputs.tolist()
        return known[j, x]

    for start in range(0, len(inputs), _INPUTS_STUDIED_AT_ONCE):
        batch = inputs[start : start + _INPUTS_STUDIED_AT_ONCE]
        known.clear()
        if f.is_all_in_graph:  # then many points cost little more than one, so get them all now
            moves: list[Move] = []
            for j in batch:
                for step in steps_from(f.point[j]):
                    moves += [(j, f.point[j] - step), (j, f.point[j] + step)]
            known.update(zip(moves, f.at(moves).tolist()))
        for j in batch:
            yield functools.partial(outputs_at, j)


def _one_output(outputs_at: Callable[[float], list[float]], i: int) -> Callable[[float], float]:
    return lambda x: outputs_at(x)[i]


def _judge(
    slope: float, tolerance: float, curve: Callable[[float], float], x: float, noise: float
) -> Finding:
    """Measure the slope of `curve` at `x` with care, and judge autograd's `slope` by it."""
    left = estimate(curve, x, noise, "left")
    right = estimate(curve, x, noise, "right")
    estimates = estimate(curve, x, noise, "both") or left or right  # x may be at a domain's edge
    if not estimates:
        return Finding(slope, math.nan, math.nan, NOT_FINITE)
    best = estimates[-1]
    if not math.isfinite(slope):
        return Finding(slope, best.slope, math.nan, NOT_FINITE)

    sides_agree = any(a.admits(b.slope) or b.admits(a.slope) for a in left for b in right)
    if left and right and not sides_agree:
        low, high = sorted((left[0], right[0]))
        is_between = low.slope <= slope <= high.slope or low.admits(slope) or high.admits(slope)
        jump = high.slope - low.slope
        is_clear_kink = jump > 1e-3 * max(abs(low.slope), abs(high.slope)) + tolerance
        # A smaller jump counts as a kink only if that explains a slope which would otherwise fail.
        is_slight_kink = low.is_precise and high.is_precise and not best.admits(slope)
        if is_clear_kink or (is_slight_kink and is_between):
            middle = (low.slope + high.slope) / 2
            verdict = ON_A_KINK if is_between else DISAGREES
            return Finding(slope, middle, high.slope - middle, verdict)

    for measured in estimates:
        if measured.admits(slope) or abs(slope - measured.slope) <= tolerance:
            is_too_small = abs(slope) > tolerance and measured.error > 1e-4 * abs(slope)
            verdict = TOO_SMALL if is_too_small else AGREES
            return Finding(slope, measured.slope, measured.error, verdict)
    return Finding(slope, best.slope, best.error, DISAGREES)
