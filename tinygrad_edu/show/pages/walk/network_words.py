"""What a network's page says around its steps, in the course's notation."""

from __future__ import annotations

import numpy as np

from ....delta.symbols import bare, describe, prime
from ....delta.transfers import SOFTMAX
from ....delta.worked import Step, Worked
from ....support.text import abridged
from ...pictures import style
from ...pictures.network_drawing import NetworkSheet
from .walkthrough import Key, fill_keys

_POOL = "A pool gives its largest input, and only that one gets its error signal."


def legend(sheet: NetworkSheet) -> list[Key]:
    """The colours and the lines. A shared weight has its value here, since its lines have none."""
    keys = fill_keys(f"${sheet.signals}$")
    if sheet.has_signed_lines:
        keys.append(Key("line", "weight above 0", style.POSITIVE_LINE))
        keys.append(Key("line dashed", "below 0, and wider if larger", style.NEGATIVE_LINE))
    if len(sheet.network.fixed):
        keys.append(Key("line", "into a sum or a pool: nothing to learn", style.LINE))
    shared = sheet.shared_weights(has_error=False)
    return keys + [Key("line" if colour else "", text, colour or "") for colour, text in shared]


def conventions(worked: Worked) -> list[str]:
    """Each f and f′, and the signs."""
    lines = [str(block) for block in worked.conventions()]
    lines[-1] = f"Signs: {worked.rules['sign']}. {_meaning_of_change(worked)}"
    if any(layer.f is SOFTMAX for layer in worked.network.layers):
        lines.insert(-1, _slopes_of_softmax(worked))
    return lines


def about(step: Step, worked: Worked) -> str:
    """The convention that a step rests on."""
    if step.quantity in ("dw", "db"):
        return _meaning_of_change(worked)
    if step.quantity == "share":
        return _POOL * bool(worked.network.layers[step.links[0][0]].pool)
    if step.quantity not in ("out", "slope", "delta"):
        return ""
    site, names = worked.run.sites[step.layer], worked.names
    f, symbol = site.layer.f, names.f(step.layer)
    if site.layer.pool:
        return _POOL
    if step.quantity == "delta" and worked.is_cancelled(site):
        return f"This loss cancels the slope of {f.name}, so no ${prime(symbol)}$ is left."
    if step.quantity == "delta" and f is SOFTMAX:
        return _slopes_of_softmax(worked)
    if symbol not in step.rule and prime(symbol) not in step.rule and f is not SOFTMAX:
        return ""  # as for a sum
    return f"{describe(f, symbol, worked.notation, names.family_of[step.layer].is_last)}."


def summary(worked: Worked) -> list[str]:
    """The error, how large δ is in each layer, and what becomes of the weights."""
    notation, problem, names = worked.notation, worked.problem, worked.names
    sizes = []
    for family in reversed(names.families):
        deltas = (worked.signal * worked.run.sites[at].delta for at in family.layers)
        sizes.append(f"{worked.n(max(np.abs(each).max() for each in deltas))} in {family.title}")
    lines = [
        f"The error is ${_error(worked)} = {worked.n(problem.error(worked.run.errors))}$.",
        f"The largest error signal, in size: {abridged(len(sizes), sizes.__getitem__, ', ', 8)}.",
    ]
    places = sorted(names.uses, key=lambda place: -abs(worked.changes[place]))
    moving = [place for place in places if worked.changes[place]]
    if moving and np.isfinite(worked.changes).all():
        way = "up" if notation.sign * worked.changes[moving[0]] > 0 else "down"
        lines.append(
            f"{_update(worked)} moves {len(moving):,} of the {len(places):,} "
            f"weights and biases. None moves further than ${names.weight(moving[0])}$, "
            f"which goes {way}."
        )
    return lines


def results(worked: Worked) -> list[str]:
    """Each Δw, from the largest down."""
    notation, names, has_rows = worked.notation, worked.names, worked.problem.has_rows
    places = sorted(names.uses, key=lambda place: -abs(worked.changes[place]))
    return [
        f"${notation.change_of(names.weight(place), has_rows)} = {worked.n(worked.changes[place])}$"
        for place in places
    ]


def _update(worked: Worked) -> str:
    notation, w = worked.notation, bare(worked.notation.units.weight)
    change = notation.change_of(w, worked.problem.has_rows)
    return f"${w} ← {w} {'+' if notation.sign > 0 else '−'} {notation.rate} · {change}$"


def _error(worked: Worked) -> str:
    is_total = worked.problem.has_rows or worked.problem.l2
    return worked.notation.total if is_total else worked.notation.error


def _meaning_of_change(worked: Worked) -> str:
    notation, w = worked.notation, bare(worked.notation.units.weight)
    change, slope = notation.change_of(w, worked.problem.has_rows), f"∂{_error(worked)}/∂{w}"
    if notation.sign > 0:
        return f"${change} = −{slope}$ points downhill, so {_update(worked)}."
    stated = change if change.startswith("∂") else f"{change} = {slope}"
    return f"${stated}$ points uphill, so {_update(worked)}."


def _slopes_of_softmax(worked: Worked) -> str:
    net, out = bare(worked.notation.units.last_net), bare(worked.notation.units.last_out)
    return (
        f"Softmax has the slopes $∂{out}_{{k}}/∂{net}_{{m}} = {out}_{{k}} · (1 − {out}_{{k}})$ "
        f"if $m = k$, else $−{out}_{{k}} · {out}_{{m}}$."
    )
