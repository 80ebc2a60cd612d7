"""explain_network: one pattern through an MLP and its δs back, unit by unit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..delta.worked import UnitStep, WorkedPattern
from ..writing.document import Heading
from ..writing.markup import number
from . import style
from .network_picture import NetworkSheet
from .walkthrough import FILL, Frame, PageTooLarge, Scene, Slot, Walkthrough, widest_texts

MOST_STEPS_ON_A_PAGE = 5000
_ROWS = ("net", "out", "δ")  # a unit's live texts


def explain_network(model: Any, x: Any, d: Any, digits: int = 4) -> Walkthrough:
    """Walk through the article's rules for one pattern, gathering each δ_j from Σ δ_k·w_kj.

    >>> from tinygrad_edu import nn
    >>> explain_network(nn.MLP(1, [1], init=0), [2], [3]).steps[-2]
    Δw_o1,i1 = δ_o1 · out_i1 = 3 · 2 = 6
    """
    worked = WorkedPattern(model, x, d, digits)
    blocks = [Heading("Given"), *worked.givens(), *worked.forward()]
    blocks += [*worked.backward(term_by_term=True), *worked.changes()]
    steps = [block for block in blocks if isinstance(block, UnitStep)]
    return Walkthrough(
        f"Backpropagation in {worked.title()}", blocks, lambda: _scene(worked, steps)
    )


def _scene(worked: WorkedPattern, steps: list[UnitStep]) -> Scene:
    if len(steps) > MOST_STEPS_ON_A_PAGE:
        raise PageTooLarge(
            f"This network is too large for a page: {len(steps):,} steps, where the limit is "
            f"{MOST_STEPS_ON_A_PAGE:,}. Use a smaller one, or draw_network, or save as .md or .txt."
        )
    sheet = NetworkSheet(worked.layers, rows=len(_ROWS))
    start: dict[Slot, str] = {}
    for at, units in sheet.shown.items():
        for t in (unit for unit in units if unit is not None):
            texts = [number(worked.x[t], worked.digits)] if at < 0 else [""] * len(_ROWS)
            if at == worked.depth - 1:
                texts.append(number(worked.d[t], worked.digits))
            start.update({(sheet.unit_id(at, t), i): text for i, text in enumerate(texts)})
    frames = list(_frames(steps, sheet))
    widest = widest_texts(start, frames)

    def look(at: int, t: int) -> tuple[list[tuple[str, str]], str]:
        names = ("out",) if at < 0 else (*_ROWS, "d") if at == worked.depth - 1 else _ROWS
        return [(name, widest[sheet.unit_id(at, t), i]) for i, name in enumerate(names)], "#ffffff"

    return Scene(sheet.picture(look, live=True), start, frames)


def _frames(steps: list[UnitStep], sheet: NetworkSheet) -> Iterator[Frame]:
    scale = style.largest(step.value for step in steps if step.quantity == "delta")
    for step in steps:
        at, t = step.layer, step.unit
        here = sheet.unit_id(at, t)
        frame = Frame(here, list(_lit(step, sheet)))
        if t in sheet.shown[at]:
            if step.quantity in ("net", "out"):
                frame.writes[here, _ROWS.index(step.quantity)] = step.result
            elif step.quantity == "delta":
                frame.writes = {(here, 2): step.result, (here, FILL): style.fill(step.value, scale)}
            elif step.quantity == "share" and step.other is not None:
                left = sheet.sizes[at + 1] - step.other - 1
                frame.writes[here, 2] = f"waits for {left}" if left else "Σ ready"
        yield frame


def _lit(step: UnitStep, sheet: NetworkSheet) -> Iterator[str]:
    """The units that a step reads from, and the weights that join them to its own."""
    at, t = step.layer, step.unit
    reads = {"net": at - 1, "dw": at - 1, "share": at + 1, "delta": at + 1, "error": at}
    if (layer := reads.get(step.quantity)) not in sheet.shown:
        return
    for other in sheet.shown[layer] if step.other is None else [step.other]:
        if other is not None:
            yield sheet.unit_id(layer, other)
            if layer != at:
                weight = (
                    sheet.weight_id(at, t, other)
                    if layer < at
                    else sheet.weight_id(layer, other, t)
                )
                yield from (weight, f"{weight}text")
