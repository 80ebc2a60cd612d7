"""This file writes the report on a layer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ....judge.causes import CAUSES
from ....support.tables import Array
from ....support.text import abridged
from ..report import CodeReport
from .calls import LearnersLayer
from .causes import Reason
from .comparison import Comparison
from .inputs import Input
from .jacobians import Jacobians, as_html
from .points import GIVEN


class LayerReport(CodeReport):
    """This is what `check_layer` has found.

    `inputs` lists the positions of the inputs whose gradient is wrong. By position, `entries` has
    the wrong indices, and `jacobians` your Jacobian and the right one, or a part of them.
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
    """This says what is wrong with the gradient of one input."""

    input: Input
    text: str
    reason: Reason
    example: str
    entries: Sequence[int] = ()
    jacobians: Jacobians | None = None


def layer_report(
    layer: LearnersLayer, right: list[Comparison], faults: list[Fault], remarks: list[str], ok: bool
) -> LayerReport:
    """Report the faults in the order of the inputs, then what is right, and then the remarks."""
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
        lines.append(f"{names} {verb} right {right[0].tried.description}.")
    summary = "\n".join([*lines, *_sampling(right), *remarks])
    causes = dict.fromkeys(cause for fault in faults for cause in fault.reason.causes)
    example = faults[0].example if faults else call_in_words(layer)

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
    """Return the names of the inputs' gradients, such as "dx, dw and db"."""
    *most, last = [f"d{each.name}" for each in inputs]
    return f"{', '.join(most)} and {last}" if most else last


def call_in_words(layer: LearnersLayer) -> str:
    """Return the call of the forward pass, such as "forward(x of shape (4, 3), mode)"."""
    shapes = {each.position: each.values.shape for each in layer.inputs if each.key is None}
    arguments = [
        f"{name} of shape {shapes[position]}" if shapes.get(position) else name
        for position, name in enumerate(layer.signatures.input_names)
    ]
    return f"forward({', '.join(arguments)})"


def _explanation(reason: Reason) -> str:
    """Return the wording of each cause from the table, followed by the advice."""
    lines = [f"Likely cause: {cause} ({CAUSES[cause]})." for cause in reason.causes]
    lines = lines or ["No known mistake gives your numbers."]
    return " ".join([*lines, reason.advice]).strip()


def which_entries(comparison: Comparison, wrong: Sequence[int]) -> str:
    """Return a sentence that says which entries of a gradient are wrong."""
    name, shape = f"d{comparison.input.name}", comparison.input.values.shape
    start = f"{name} is wrong {comparison.tried.description}"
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
    """Return a line on the right gradients that were too large to check entry by entry, if any."""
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
    """Return the smallest case that shows the fault: a dout with a single 1, if that is enough."""
    lines = [call_in_words(comparison.tried.layer)]
    if comparison.tried.description != GIVEN:
        lines.append(comparison.tried.description)
    if jacobians is not None and jacobians.is_wrong.any():
        lines += _with_one_hot_dout(comparison, jacobians)
    elif wrong:
        lines += _with_random_dout(comparison, wrong[0])
    return "\n".join(lines)


def _with_one_hot_dout(comparison: Comparison, jacobians: Jacobians) -> list[str]:
    """Show the place where the two Jacobians differ most."""
    gaps = np.nan_to_num(np.abs(jacobians.yours - jacobians.right), nan=np.inf)
    row, column = np.unravel_index(np.argmax(np.where(jacobians.is_wrong, gaps, 0)), gaps.shape)
    dout = f"{_dout_entry(comparison.tried.layer, jacobians.outputs[row])} = 1"
    if comparison.tried.out.size > 1:
        dout += ", and 0 elsewhere"
    yours = jacobians.yours[row, column]
    right = jacobians.right[row, column]
    return [dout, *_both_numbers(comparison, jacobians.entries[column], yours, right)]


def _with_random_dout(comparison: Comparison, entry: int) -> list[str]:
    """Show this entry for whichever of our two douts makes it more wrong."""

    def gap(dout: Array) -> float:
        return float(abs(comparison.backward(dout)[entry] - comparison.right(entry, dout).value))

    dout = max(comparison.tried.douts, key=gap)
    listed = abridged(dout.size, lambda i: f"{dout[i]:.6g}", ", ", most=12)
    yours = comparison.backward(dout)[entry]
    right = comparison.right(entry, dout).value
    return [f"dout = [{listed}]", *_both_numbers(comparison, entry, yours, right)]


def _both_numbers(comparison: Comparison, entry: int, yours: float, right: float) -> list[str]:
    """Return a line with the input's entry, and one with the two values of its gradient."""
    name = comparison.input.name
    shape = comparison.input.values.shape
    digits = 4 if abs(yours - right) > 0.01 * abs(right) else 8  # enough to see them differ
    numbers = f"yours: {yours + 0:.{digits}g}, right: {right + 0:.{digits}g}"  # −0 + 0 is 0
    return [
        f"{_entry(name, shape, entry)} = {comparison.x[entry]:.6g}",
        f"{_entry(f'd{name}', shape, entry)}  # {numbers}",
    ]


def _dout_entry(layer: LearnersLayer, index: int) -> str:
    """Write a flat index into all the outputs as Python, such as "dout[1, 2]"."""
    for number, shape in enumerate(layer.shapes):
        if index < math.prod(shape):
            return _entry("dout" if len(layer.shapes) == 1 else f"douts[{number}]", shape, index)
        index -= math.prod(shape)
    raise IndexError(index)


def _entry(name: str, shape: tuple[int, ...], index: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(index, shape)))}]" if shape else name


def _slice(indices: list[int], length: int) -> str:
    """Write the sorted indices along an axis of this length as Python: "2", ":" or "1:4"."""
    if len(indices) == 1:
        return str(indices[0])
    if len(indices) == length:
        return ":"
    if indices[-1] - indices[0] == len(indices) - 1:
        return f"{indices[0]}:{indices[-1] + 1}"
    return f"[{abridged(len(indices), lambda i: str(indices[i]), ', ')}]"
