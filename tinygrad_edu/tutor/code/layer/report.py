"""The report on a layer, and its sentences."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ....judge.causes import CAUSES
from ....support.text import abridged
from ..report import CodeReport
from .calls import LearnersLayer
from .causes import Reason
from .comparison import Comparison
from .inputs import Input
from .jacobians import Jacobians, as_html
from .points import GIVEN


class LayerReport(CodeReport):
    """`inputs` has the positions at fault, and `entries` the indices that are wrong at each.

    `jacobians` has, by position, the learner's Jacobian and the right one, or a part of them.
    """

    def __init__(self, ok: bool, summary: str, causes: Iterable[str] = (), example: str = ""):
        super().__init__(ok, summary, causes, example)
        self.inputs: list[int] = []
        self.entries: dict[int, list[tuple[int, ...]]] = {}
        self.jacobians: dict[int, Jacobians] = {}

    def _picture_html(self) -> str:
        with np.errstate(all="ignore"):
            return "".join(map(as_html, self.jacobians.values()))


class Fault(NamedTuple):
    """What is wrong with the gradient of one input."""

    input: Input
    text: str
    reason: Reason
    example: str
    entries: Sequence[int] = ()
    jacobians: Jacobians | None = None


def layer_report(
    layer: LearnersLayer, right: list[Comparison], faults: list[Fault], remarks: list[str], ok: bool
) -> LayerReport:
    """The faults in the order of the inputs, then what is right, and then the remarks."""
    faults = sorted(faults, key=lambda fault: fault.input.position)
    lines: list[str] = []
    for fault in faults:
        explanation = _explanation(fault.reason)
        if lines[-1:] == [explanation]:  # it is said once for neighbours that share it
            lines.pop()
        lines += [fault.text, explanation]
    if right:
        verb = "is" if len(right) == 1 else "are"
        names = gradient_names(comparison.input for comparison in right)
        lines.append(f"{names} {verb} right {right[0].trial.words}.")
    summary = "\n".join([*lines, *_sampling(right), *remarks])
    causes = dict.fromkeys(cause for fault in faults for cause in fault.reason.causes)
    example = faults[0].example if faults else call(layer)

    report = LayerReport(ok, summary, causes, example)
    report.inputs = sorted({fault.input.position for fault in faults})
    for fault in faults:
        position, shape = fault.input.position, fault.input.values.shape
        indices = [tuple(map(int, np.unravel_index(entry, shape))) for entry in fault.entries]
        report.entries.setdefault(position, indices)
        if fault.jacobians is not None:
            report.jacobians.setdefault(position, fault.jacobians)
    return report


def gradient_names(inputs: Iterable[Input]) -> str:
    """Such as "dx, dw and db"."""
    *most, last = [f"d{each.name}" for each in inputs]
    return f"{', '.join(most)} and {last}" if most else last


def call(layer: LearnersLayer) -> str:
    """The arguments of the forward pass, by their shapes."""
    shapes = {each.position: each.values.shape for each in layer.inputs if each.key is None}
    arguments = [
        f"{name} of shape {shapes[position]}" if shapes.get(position) else name
        for position, name in enumerate(layer.signatures.names)
    ]
    return f"forward({', '.join(arguments)})"


def _explanation(reason: Reason) -> str:
    """The wording of each cause from the table, and then the advice."""
    lines = [f"Likely cause: {cause} ({CAUSES[cause]})." for cause in reason.causes]
    lines = lines or ["No known mistake gives your numbers."]
    return " ".join([*lines, reason.advice]).strip()


def which_entries(comparison: Comparison, wrong: Sequence[int]) -> str:
    """Which entries of a gradient are wrong."""
    name, shape = f"d{comparison.input.name}", comparison.input.values.shape
    start = f"{name} is wrong {comparison.trial.words}"
    if not wrong or comparison.x.size == 1:
        return f"{start}."
    listed = abridged(len(wrong), lambda i: _entry(name, shape, wrong[i]), ", ", most=8)
    if comparison.is_sampled:
        sample = f"In a sample of {len(comparison.columns):,} of its {comparison.x.size:,} entries"
        return f"{start}. {sample}, it is wrong in {len(wrong):,}: {listed}."
    if len(wrong) == comparison.x.size:
        return f"{start}, in all {len(wrong):,} entries."
    # Whole rows, columns or borders are easier to see as slices.
    indices = [np.unique(along) for along in np.unravel_index(wrong, shape)]
    if len(shape) > 1 and len(wrong) > 2 and math.prod(map(len, indices)) == len(wrong):
        listed = f"{name}[{', '.join(map(_slice, map(list, indices), shape))}]"
    return f"{start}, in {len(wrong):,} of its {comparison.x.size:,} entries: {listed}."


def _sampling(comparisons: Sequence[Comparison]) -> list[str]:
    """A line on the right gradients that were too large to be checked entry by entry."""
    parts = [
        f"{len(each.columns):,} of the {each.x.size:,} entries of d{each.input.name}"
        for each in comparisons
        if each.is_sampled
    ]
    if not parts:
        return []
    return [
        f"To save time, only a sample was checked one by one: {', '.join(parts)}. "
        "All entries were checked together, along random directions."
    ]


def example(comparison: Comparison, wrong: Sequence[int], jacobians: Jacobians | None) -> str:
    """The smallest case that shows the fault: a dout with a single 1, if that is enough."""
    layer, name, shape = (
        comparison.trial.layer,
        comparison.input.name,
        comparison.input.values.shape,
    )
    lines = [call(layer)]
    if comparison.trial.words != GIVEN:
        lines.append(comparison.trial.words)
    if jacobians is not None and jacobians.is_wrong.any():
        gaps = np.nan_to_num(np.abs(jacobians.yours - jacobians.right), nan=np.inf)
        row, column = np.unravel_index(np.argmax(np.where(jacobians.is_wrong, gaps, 0)), gaps.shape)
        entry = jacobians.entries[column]
        yours, right = jacobians.yours[row, column], jacobians.right[row, column]
        rest = ", and 0 elsewhere" if comparison.trial.out.size > 1 else ""
        lines.append(f"{_dout_entry(layer, jacobians.outputs[row])} = 1{rest}")
    elif wrong:
        entry = wrong[0]
        dout, gradient = max(
            zip(comparison.trial.douts, comparison.theirs),
            key=lambda pair: abs(pair[1][entry] - comparison.right(entry, pair[0])[0]),
        )
        yours, right = gradient[entry], comparison.right(entry, dout)[0]
        lines.append(f"dout = [{abridged(dout.size, lambda i: f'{dout[i]:.6g}', ', ', most=12)}]")
    else:
        return "\n".join(lines)
    digits = 4 if abs(yours - right) > 0.01 * abs(right) else 8
    lines.append(f"{_entry(name, shape, entry)} = {comparison.x[entry]:.6g}")
    numbers = f"yours: {yours + 0:.{digits}g}, right: {right + 0:.{digits}g}"
    return "\n".join([*lines, f"{_entry(f'd{name}', shape, entry)}  # {numbers}"])


def _dout_entry(layer: LearnersLayer, index: int) -> str:
    for number, shape in enumerate(layer.shapes):
        if index < math.prod(shape):
            return _entry("dout" if len(layer.shapes) == 1 else f"douts[{number}]", shape, index)
        index -= math.prod(shape)
    raise IndexError(index)


def _entry(name: str, shape: tuple[int, ...], index: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(index, shape)))}]" if shape else name


def _slice(indices: list[int], length: int) -> str:
    if len(indices) == 1:
        return str(indices[0])
    if len(indices) == length:
        return ":"
    if indices[-1] - indices[0] == len(indices) - 1:
        return f"{indices[0]}:{indices[-1] + 1}"
    return f"[{abridged(len(indices), lambda i: str(indices[i]), ', ')}]"
