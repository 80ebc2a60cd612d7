"""What a network's page says around its steps, in the course's notation."""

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
from ...pictures.network_parts import NetworkParts, Pattern, whole_error
from .scene import Key, fill_keys, first_results

_POOL = "A pool gives its largest input, and only that one gets its error signal."


def legend(picture: NetworkParts) -> list[Key]:
    """The colours and the lines. A shared weight has its value here, since its lines have none."""
    keys = fill_keys(picture.signals)
    if picture.has_signed_lines:
        keys.append(Key("line", "weight above 0", style.POSITIVE_LINE))
        keys.append(Key("line dashed", "below 0, and wider if larger", style.NEGATIVE_LINE))
    if len(picture.network.fixed):
        keys.append(Key("line", "into a sum or a pool: nothing to learn", style.LINE))
    shared = picture.shared_weights(
        lambda place: picture.shared_weight(place, gap(f"shared{place}"))
    )
    return keys + [Key("line" if colour else "", text, colour or "") for colour, text in shared]


def caption(example: WorkedExample, pattern: Pattern) -> str:
    """Which numbers the picture has."""
    each, steps, parts = example.sheet.passes[pattern.turn], len(example.sheet.batches), []
    if steps > 1:
        parts.append(f"step {each.step + 1} of {steps}")
    if example.problem.has_rows:
        parts.append(f"pattern {each.rows[pattern.column] + 1} of {len(example.problem.X)}")
    return ", ".join(parts).capitalize()


def conventions(example: WorkedExample) -> list[str]:
    """Each f and f′, and the signs."""
    lines = [str(block) for block in example.conventions()]
    lines[-1] = f"Signs: {example.rules['sign']}, and {_meaning_of_change(example)}"
    if any(layer.f is SOFTMAX for layer in example.network.layers):
        lines.insert(-1, _slopes_of_softmax(example))
    return lines


def about(step: NetworkEquation, example: WorkedExample) -> str:
    """The convention that a step rests on."""
    if step.quantity in OF_WEIGHTS:
        return _meaning_of_change(example)
    if step.quantity == "share":
        return _POOL if example.network.layers[step.links[0][0]].pool else ""
    if step.quantity not in ("out", "slope", "delta"):
        return ""
    cells, names = example.sheet.passes[step.turn].layers[step.layer], example.names
    f, symbol = cells.layer.f, names.f(step.layer)
    if cells.layer.pool:
        return _POOL
    if step.quantity == "delta" and cells.is_cancelled:
        return f"This loss cancels the slope of {f.name}, so no ${prime(symbol)}$ is left."
    if step.quantity == "delta" and f is SOFTMAX:
        return _slopes_of_softmax(example)
    if example.sheet.cells[cells.out] == cells.net:  # a plain sum has no f
        return ""
    return f"{describe(f, symbol, example.notation, names.family_of[step.layer].is_last)}."


def summary(example: WorkedExample) -> list[str]:
    """The error, how large δ is in each layer, and what becomes of the weights."""
    names, text, last = example.names, example.precision.text, len(example.sheet.batches) - 1
    passes, sizes = example.sheet.passes_of(last), []
    for family in reversed(names.families):
        deltas = (example.numbers[Ref("delta", at, p.turn)] for at in family.layers for p in passes)
        sizes.append(f"{text(max(np.abs(each).max() for each in deltas))} in {family.title}")
    opening = "In the last step, the" if last else "The"
    lines = [
        f"{opening} error is ${example.error_symbol} = {text(whole_error(example, last))}$.",
        f"The largest error signal, in size: {abridged(len(sizes), sizes.__getitem__, ', ', 8)}.",
    ]
    moves = _moves(example)
    moving = [place for place in _furthest_first(example) if moves[place]]
    if moving and np.isfinite(moves).all():
        what = f"The {last + 1} steps move" if last else f"{_update(example)} moves"
        lines.append(
            f"{what} {len(moving):,} of the {len(names.uses):,} weights and biases. None moves "
            f"further than ${names.weight(moving[0])}$, which goes "
            f"{'up' if moves[moving[0]] > 0 else 'down'}."
        )
    return lines


def results(example: WorkedExample) -> list[str]:
    """Each Δw, or each new weight if there are any, from the one that moves furthest."""
    sheet, has_rate = example.sheet, example.sheet.training.lr is not None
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


def _moves(example: WorkedExample) -> Array:
    """How far each parameter moves in all. With no rate, that is at a rate of 1."""
    sheet = example.sheet
    if sheet.training.lr is None:
        return example.notation.sign * sheet.by_place(example.numbers, "change")
    with np.errstate(invalid="ignore"):
        return (
            sheet.by_place(example.numbers, "weight", len(sheet.batches)) - example.problem.weights
        )


def _furthest_first(example: WorkedExample) -> list[int]:
    sizes = np.abs(_moves(example)).tolist()
    return sorted(example.names.uses, key=lambda place: -sizes[place])


def _update(example: WorkedExample) -> str:
    return example.rules["update with momentum" if example.sheet.training.momentum else "update"]


def _meaning_of_change(example: WorkedExample) -> str:
    notation, update = example.notation, _update(example)
    has_momentum = example.sheet.training.momentum > 0
    if notation.rate_in_change and has_momentum:
        return f"{example.definition_of_change()}. Then {update}."
    if has_momentum:
        update = f"{example.rules['move']}, and {update}"
    way = "downhill" if notation.sign > 0 or notation.rate_in_change else "uphill"
    stated = example.definition_of_change() or f"${example.change_symbol}$"
    return f"{stated} points {way}, so {update}."


def _slopes_of_softmax(example: WorkedExample) -> str:
    net, out = example.notation.units.last_net.letter, example.notation.units.last_out.letter
    return (
        f"Softmax has the slopes $∂{out}_{{k}}/∂{net}_{{m}} = {out}_{{k}} · (1 − {out}_{{k}})$ "
        f"if $m = k$, else $−{out}_{{k}} · {out}_{{m}}$."
    )
