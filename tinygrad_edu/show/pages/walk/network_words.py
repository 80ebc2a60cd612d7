"""This writes what a network's page says around its steps, in the course's notation."""

from __future__ import annotations

import numpy as np

from ....delta.transfers import SOFTMAX
from ....sheet.conventions import change_of
from ....sheet.expressions import Ref
from ....sheet.formulas import prime
from ....sheet.lines import NetworkEquation
from ....sheet.rules import describe
from ....sheet.symbols import OF_WEIGHTS
from ....sheet.worked_example import WorkedExample
from ....sheet.writing.markup import gap
from ....support.tables import Array
from ....support.text import abridged
from ...pictures import style
from ...pictures.network_parts import NetworkParts, PatternIndex, total_error
from .network_boxes import legend_row
from .scene import LegendEntry, first_results, legend_of_boxes

_POOL = "A pool gives its largest input, and only that one gets its error signal."
_MOST_LAYERS_LISTED = 8


def legend(picture: NetworkParts) -> list[LegendEntry]:
    """Explain the colours and the lines. A shared weight has its number here, and on no line."""
    entries = legend_of_boxes(picture.delta_symbols)
    if picture.has_signed_lines:
        entries += [
            LegendEntry("line", "weight above 0", style.POSITIVE_LINE),
            LegendEntry("line dashed", "below 0, and wider if larger", style.NEGATIVE_LINE),
        ]
    if len(picture.network.fixed):
        entries.append(LegendEntry("line", "into a sum or a pool: nothing to learn", style.LINE))

    def with_a_gap(place: int) -> str:  # the script fills it with the number of the moment
        return picture.describe_shared_weight(place, gap(legend_row(place)))

    for line in picture.shared_weight_lines(with_a_gap):
        if line.colour:
            entries.append(LegendEntry("line", line.text, line.colour))
        else:
            entries.append(LegendEntry("", line.text))
    return entries


def caption(example: WorkedExample, pattern: PatternIndex) -> str:
    """Say whose numbers the picture has, as in "Step 2 of 4, pattern 1 of 2"."""
    cells = example.sheet.passes[pattern.turn]
    step_count = len(example.sheet.batches)
    parts = []
    if step_count > 1:
        parts.append(f"step {cells.step + 1} of {step_count}")
    if example.problem.has_rows:
        parts.append(f"pattern {cells.rows[pattern.column] + 1} of {len(example.problem.X)}")
    return ", ".join(parts).capitalize()


def conventions(example: WorkedExample) -> list[str]:
    """State each f and f′, and then the signs."""
    # A worksheet's last convention is on the signs, of which the page says more.
    lines = [str(block) for block in example.conventions()][:-1]
    if any(layer.f is SOFTMAX for layer in example.network.layers):
        lines.append(_slopes_of_softmax(example))
    lines.append(f"Signs: {example.rules['sign']}, and {_meaning_of_change(example)}")
    return lines


def about(step: NetworkEquation, example: WorkedExample) -> str:
    """State the convention that a step rests on, or return "" if there is none."""
    if step.quantity in OF_WEIGHTS:
        return _meaning_of_change(example)
    if step.quantity == "share":
        layer_above, _, _ = step.links[0]
        return _POOL if example.network.layers[layer_above].pool else ""
    if step.quantity in ("out", "slope", "delta"):
        return _about_activation(step, example)
    return ""


def summary(example: WorkedExample) -> list[str]:
    """Give the error, the largest δ of each layer, and what becomes of the weights."""
    last_step = len(example.sheet.batches) - 1
    opening = "In the last step, the" if last_step > 0 else "The"
    error = example.precision.text(total_error(example, last_step))
    lines = [
        f"{opening} error is ${example.error_symbol} = {error}$.",
        f"The largest error signal, in size: {_largest_deltas(example, last_step)}.",
    ]
    moves = _moves(example)
    moving = [place for place in _furthest_first(example) if moves[place] != 0]
    if moving and np.isfinite(moves).all():
        names = example.names
        furthest = moving[0]
        direction = "up" if moves[furthest] > 0 else "down"
        if last_step > 0:
            subject = f"The {last_step + 1} steps move"
        else:
            subject = f"{_update_rule(example)} moves"
        lines.append(
            f"{subject} {len(moving):,} of the {len(names.uses):,} weights and biases. None moves "
            f"further than ${names.weight(furthest)}$, which goes {direction}."
        )
    return lines


def results(example: WorkedExample) -> list[str]:
    """List each new weight, or with no rate each Δw, from the one that moves furthest."""
    sheet = example.sheet
    has_rate = sheet.training.lr is not None
    if has_rate:
        numbers = sheet.by_place(example.numbers, "weight", len(sheet.batches))
    else:
        numbers = sheet.by_place(example.numbers, "change")

    def equation(place: int) -> str:
        symbol = example.names.weight(place)
        if not has_rate:
            symbol = change_of(example.notation, symbol, example.problem.has_rows)
        return f"${symbol} = {example.precision.text(numbers[place])}$"

    return first_results(_furthest_first(example), equation)


def _about_activation(step: NetworkEquation, example: WorkedExample) -> str:
    cells = example.sheet.passes[step.turn].layers[step.layer]
    f = cells.layer.f
    symbol = example.names.f(step.layer)
    if cells.layer.pool:
        return _POOL
    if step.quantity == "delta" and cells.is_cancelled:
        return f"This loss cancels the slope of {f.name}, so no ${prime(symbol)}$ is left."
    if step.quantity == "delta" and f is SOFTMAX:
        return _slopes_of_softmax(example)
    if example.sheet.cells[cells.out] == cells.net:  # a plain sum has no f
        return ""
    is_output_layer = example.names.family_of[step.layer].is_last
    return f"{describe(f, symbol, example.notation, is_output_layer)}."


def _largest_deltas(example: WorkedExample, step: int) -> str:
    """Return a text such as "0.14 in output layer, 0.01 in hidden layer"."""
    passes = example.sheet.passes_of(step)
    sizes = []
    for family in reversed(example.names.families):
        refs = [Ref("delta", at, cells.turn) for at in family.layers for cells in passes]
        largest = max(np.abs(example.numbers[ref]).max() for ref in refs)
        sizes.append(f"{example.precision.text(largest)} in {family.title}")
    return abridged(len(sizes), lambda i: sizes[i], ", ", _MOST_LAYERS_LISTED)


def _moves(example: WorkedExample) -> Array:
    """Return how far each parameter moves in all. With no rate, that is at a rate of 1."""
    sheet = example.sheet
    if sheet.training.lr is None:
        return example.notation.sign * sheet.by_place(example.numbers, "change")
    last_weights = sheet.by_place(example.numbers, "weight", len(sheet.batches))
    with np.errstate(invalid="ignore"):
        return last_weights - example.problem.weights


def _furthest_first(example: WorkedExample) -> list[int]:
    """Return the places of the parameters, sorted by how far they move."""
    distances = np.abs(_moves(example)).tolist()
    return sorted(example.names.uses, key=lambda place: -distances[place])


def _update_rule(example: WorkedExample) -> str:
    if example.sheet.training.momentum:
        return example.rules["update with momentum"]
    return example.rules["update"]


def _meaning_of_change(example: WorkedExample) -> str:
    """Say which way the course's Δw points, and how a weight is updated with it."""
    notation = example.notation
    update = _update_rule(example)
    if example.sheet.training.momentum > 0:
        if notation.rate_in_change:
            return f"{example.definition_of_change()}. Then {update}."
        update = f"{example.rules['move']}, and {update}"
    direction = "downhill" if notation.sign > 0 or notation.rate_in_change else "uphill"
    change = example.definition_of_change() or f"${example.change_symbol}$"
    return f"{change} points {direction}, so {update}."


def _slopes_of_softmax(example: WorkedExample) -> str:
    net = example.notation.units.last_net.letter
    out = example.notation.units.last_out.letter
    return (
        f"Softmax has the slopes $∂{out}_{{k}}/∂{net}_{{m}} = {out}_{{k}} · (1 − {out}_{{k}})$ "
        f"if $m = k$, else $−{out}_{{k}} · {out}_{{m}}$."
    )
