"""What a network's page says around its steps, in the course's notation."""

from __future__ import annotations

import numpy as np

from ....delta.transfers import SOFTMAX
from ....sheet.expressions import Ref
from ....sheet.formulas import prime
from ....sheet.lines import Step
from ....sheet.rules import describe
from ....sheet.symbols import OF_WEIGHTS
from ....sheet.worked import Worked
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


def caption(worked: Worked, pattern: Pattern) -> str:
    """Which numbers the picture has."""
    each, steps, parts = worked.sheet.passes[pattern.turn], len(worked.sheet.batches), []
    if steps > 1:
        parts.append(f"step {each.step + 1} of {steps}")
    if worked.problem.has_rows:
        parts.append(f"pattern {each.rows[pattern.column] + 1} of {len(worked.problem.X)}")
    return ", ".join(parts).capitalize()


def conventions(worked: Worked) -> list[str]:
    """Each f and f′, and the signs."""
    lines = [str(block) for block in worked.conventions()]
    lines[-1] = f"Signs: {worked.rules['sign']}, and {_meaning_of_change(worked)}"
    if any(layer.f is SOFTMAX for layer in worked.network.layers):
        lines.insert(-1, _slopes_of_softmax(worked))
    return lines


def about(step: Step, worked: Worked) -> str:
    """The convention that a step rests on."""
    if step.quantity in OF_WEIGHTS:
        return _meaning_of_change(worked)
    if step.quantity == "share":
        return _POOL if worked.network.layers[step.links[0][0]].pool else ""
    if step.quantity not in ("out", "slope", "delta"):
        return ""
    cells, names = worked.sheet.passes[step.turn].layers[step.layer], worked.names
    f, symbol = cells.layer.f, names.f(step.layer)
    if cells.layer.pool:
        return _POOL
    if step.quantity == "delta" and cells.is_cancelled:
        return f"This loss cancels the slope of {f.name}, so no ${prime(symbol)}$ is left."
    if step.quantity == "delta" and f is SOFTMAX:
        return _slopes_of_softmax(worked)
    if worked.sheet.cells[cells.out] == cells.net:  # a plain sum has no f
        return ""
    return f"{describe(f, symbol, worked.notation, names.family_of[step.layer].is_last)}."


def summary(worked: Worked) -> list[str]:
    """The error, how large δ is in each layer, and what becomes of the weights."""
    names, text, last = worked.names, worked.precision.text, len(worked.sheet.batches) - 1
    passes, sizes = worked.sheet.passes_of(last), []
    for family in reversed(names.families):
        deltas = (worked.numbers[Ref("delta", at, p.turn)] for at in family.layers for p in passes)
        sizes.append(f"{text(max(np.abs(each).max() for each in deltas))} in {family.title}")
    opening = "In the last step, the" if last else "The"
    lines = [
        f"{opening} error is ${worked.error_symbol} = {text(whole_error(worked, last))}$.",
        f"The largest error signal, in size: {abridged(len(sizes), sizes.__getitem__, ', ', 8)}.",
    ]
    moves = _moves(worked)
    moving = [place for place in _furthest_first(worked) if moves[place]]
    if moving and np.isfinite(moves).all():
        what = f"The {last + 1} steps move" if last else f"{_update(worked)} moves"
        lines.append(
            f"{what} {len(moving):,} of the {len(names.uses):,} weights and biases. None moves "
            f"further than ${names.weight(moving[0])}$, which goes "
            f"{'up' if moves[moving[0]] > 0 else 'down'}."
        )
    return lines


def results(worked: Worked) -> list[str]:
    """Each Δw, or each new weight if there are any, from the one that moves furthest."""
    sheet, has_rate = worked.sheet, worked.sheet.training.lr is not None
    if has_rate:
        numbers = sheet.by_place(worked.numbers, "weight", len(sheet.batches))
    else:
        numbers = sheet.by_place(worked.numbers, "change")

    def equation(place: int) -> str:
        symbol = worked.names.weight(place)
        if not has_rate:
            symbol = worked.notation.change_of(symbol, worked.problem.has_rows)
        return f"${symbol} = {worked.precision.text(numbers[place])}$"

    return first_results(_furthest_first(worked), equation)


def _moves(worked: Worked) -> Array:
    """How far each parameter moves in all. With no rate, that is at a rate of 1."""
    sheet = worked.sheet
    if sheet.training.lr is None:
        return worked.notation.sign * sheet.by_place(worked.numbers, "change")
    with np.errstate(invalid="ignore"):
        return sheet.by_place(worked.numbers, "weight", len(sheet.batches)) - worked.problem.weights


def _furthest_first(worked: Worked) -> list[int]:
    sizes = np.abs(_moves(worked)).tolist()
    return sorted(worked.names.uses, key=lambda place: -sizes[place])


def _update(worked: Worked) -> str:
    return worked.rules["update with momentum" if worked.sheet.training.momentum else "update"]


def _meaning_of_change(worked: Worked) -> str:
    notation, update = worked.notation, _update(worked)
    has_momentum = worked.sheet.training.momentum > 0
    if notation.rate_in_change and has_momentum:
        return f"{worked.definition_of_change()}. Then {update}."
    if has_momentum:
        update = f"{worked.rules['move']}, and {update}"
    way = "downhill" if notation.sign > 0 or notation.rate_in_change else "uphill"
    stated = worked.definition_of_change() or f"${worked.change_symbol}$"
    return f"{stated} points {way}, so {update}."


def _slopes_of_softmax(worked: Worked) -> str:
    net, out = worked.notation.units.last_net.letter, worked.notation.units.last_out.letter
    return (
        f"Softmax has the slopes $∂{out}_{{k}}/∂{net}_{{m}} = {out}_{{k}} · (1 − {out}_{{k}})$ "
        f"if $m = k$, else $−{out}_{{k}} · {out}_{{m}}$."
    )
