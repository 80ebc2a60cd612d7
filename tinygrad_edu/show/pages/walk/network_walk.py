"""explain_network: patterns through a network and their δs back, step by step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from .... import losses
from ....delta.problem import Problem
from ....delta.sheets import in_form
from ....delta.worked import Step, Worked
from ....sheet.writing.document import Heading
from ...pictures import style
from ...pictures.network_drawing import NetworkSheet
from . import network_words
from .leeway import NetworkLeeway
from .walkthrough import FILL, Frame, PageTooLarge, Scene, Slot, Walkthrough, widest_texts

MOST_STEPS_ON_A_PAGE = 5000
_ROWS = ["net", "out", "delta", "target"]  # a unit's live texts


def explain_network(
    model: Any,
    x: Any,
    d: Any,
    digits: int = 4,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str = "article",
    form: str = "units",
) -> Walkthrough:
    """Walk through the delta rules step by step, gathering each δ_j from Σ δ_k·w_kj.

    `x` and `d` are one pattern, or rows. The model, `loss`, `notation` and `form` are as for
    `delta.worksheet`.

    >>> from tinygrad_edu import nn
    >>> explain_network(nn.MLP(1, [1], init=0), [2], [3]).steps[-2]
    Δw_o1,i1 = δ_o1 · out_i1 = 3 · 2 = 6
    """
    problem = Problem.of_one_or_many(model, x, d, loss, l2, reduction)
    worked = in_form(form, problem, notation, digits)
    blocks = [Heading("Given"), *worked.givens(), *worked.conventions()]
    blocks += [*worked.passes(term_by_term=True), *worked.weight_changes()]
    steps = [block for block in blocks if isinstance(block, Step)]
    return Walkthrough(
        f"Backpropagation in {worked.title()}", blocks, lambda: _scene(worked, steps)
    )


def _scene(worked: Worked, steps: list[Step]) -> Scene:
    if len(steps) > MOST_STEPS_ON_A_PAGE:
        raise PageTooLarge(
            f"This network is too large for a page: {len(steps):,} steps, where the limit is "
            f"{MOST_STEPS_ON_A_PAGE:,}. Use a smaller one, or draw_network, or save as .md or .txt."
        )
    sheet = NetworkSheet(worked, rows=3, is_compact=True)
    start = _given(sheet, 0)
    frames = list(_frames(steps, sheet))
    widest = widest_texts(start, frames)

    def look(slot: int) -> tuple[list[tuple[str, str]], str]:
        rows = enumerate(sheet.rows_of(slot, _ROWS))
        return [
            (sheet.row_name(q, slot), widest[sheet.unit_id(slot), i]) for i, q in rows
        ], "#ffffff"

    words = (
        network_words.conventions(worked),
        network_words.summary(worked),
        network_words.results(worked),
    )
    return Scene(sheet.picture(look, live=True), start, frames, network_words.legend(sheet), *words)


def _given(sheet: NetworkSheet, pattern: int) -> dict[Slot, str]:
    """The picture before a pattern's forward pass."""
    texts = {}
    for slot in sheet.layout.place:
        here = sheet.unit_id(slot)
        texts[here, FILL] = ""
        for i, quantity in enumerate(sheet.rows_of(slot, _ROWS)):
            is_given = quantity == "target" or slot < sheet.network.inputs
            texts[here, i] = sheet.number(quantity, slot, pattern) if is_given else ""
    return texts


def _with_patterns(steps: list[Step]) -> Iterator[tuple[Step, int]]:
    """Each step with the pattern that it is about, or else the latest. Each has one error step."""
    errors = 0
    for step in steps:
        errors += step.quantity == "error"
        is_forward = step.quantity in ("net", "out", "chance")
        yield step, errors if is_forward else errors - 1


def _frames(steps: list[Step], sheet: NetworkSheet) -> Iterator[Frame]:
    worked, leeway = sheet.worked, NetworkLeeway(sheet.worked)
    deltas = [worked.signal * site.delta for site in worked.run.sites]
    scale = style.largest(delta for layer in deltas for delta in layer.flat)
    shares = [(step, p) for step, p in _with_patterns(steps) if step.quantity == "share"]
    waiting = Counter((step.layer, step.unit, p) for step, p in shares)
    is_matrix, drawn = steps[0].unit is None, 0  # which works on all the patterns at once
    for step, p in _with_patterns(steps):
        layer = worked.network.layers[step.layer]
        units = range(layer.size) if step.unit is None else [step.unit]
        slots = [layer.units.start + j for j in units]
        boxes, lines = _lit(step, slots, sheet)
        owns = lines if step.quantity == "dw" else _owners(step, slots, sheet)
        frame = Frame(sheet.unit_id(slots[0]), boxes + lines, owns)
        frame.about = network_words.about(step, worked)
        frame.hint = step.remark * is_matrix  # its shapes, or which pattern
        frame.right, frame.count = leeway.spans(step, p), int(np.size(step.value))
        if p != drawn and not is_matrix:
            frame.setup, drawn = _given(sheet, p), p
        if worked.problem.has_rows:
            frame.caption = f"Pattern {drawn + 1} of {worked.patterns}"
        waiting[step.layer, step.unit, p] -= step.quantity == "share"
        for j, slot in zip(units, slots):
            here, rows = sheet.unit_id(slot), sheet.rows_of(slot, _ROWS)
            if slot in sheet.layout.place and step.quantity in rows:
                row = here, rows.index(step.quantity)
                frame.masks[row], frame.writes[row] = "?", sheet.number(step.quantity, slot, drawn)
                if step.quantity == "delta":
                    frame.writes[here, FILL] = style.themed_fill(
                        deltas[step.layer][j, drawn], scale
                    )
            elif slot in sheet.layout.place and step.quantity == "share":
                left = waiting[step.layer, step.unit, p]
                frame.writes[here, rows.index("delta")] = f"waits for {left}" if left else "Σ ready"
        frame.masks.update(_copied(step, slots, sheet, drawn))
        yield frame


def _copied(step: Step, slots: list[int], sheet: NetworkSheet, pattern: int) -> dict[Slot, str]:
    """Masks for the number that a step only copies, as Δb = δ does, and for its colour."""
    source = {"db": "delta", "out": "net"}.get(step.quantity, "")
    if not source or step.question != step.rule:
        return {}
    masks, answers = {}, set(map(sheet.worked.n, np.ravel(step.value)))
    for slot in slots:
        here, rows = sheet.unit_id(slot), sheet.rows_of(slot, _ROWS)
        is_drawn = slot in sheet.layout.place and source in rows
        if is_drawn and sheet.number(source, slot, pattern) in answers:
            masks.update({(here, rows.index(source)): "?", (here, FILL): ""})
    return masks


def _owners(step: Step, slots: list[int], sheet: NetworkSheet) -> list[str]:
    """The units that a step belongs to. A Δb belongs to all that share the bias."""
    layers = sheet.network.layers
    if step.quantity == "db" and (bias := layers[step.layer].bias) is not None:
        places = bias[np.subtract(slots, layers[step.layer].units.start)].tolist()
        uses = [use for place in places for use in sheet.names.uses.get(place, ())]
        slots = [layers[at].units.start + j for at, j, _ in uses]
    is_whole = step.quantity in ("error", "total")
    return [] if is_whole else list(dict.fromkeys(map(sheet.unit_id, slots)))


def _lit(step: Step, slots: list[int], sheet: NetworkSheet) -> tuple[list[str], list[str]]:
    """The ids of the units that a step reads, with its own after the first, and of its lines."""
    units, lines = slots[1:], []
    for link in step.links:
        ends = sheet.ends(link)
        units += [slot for slot in ends if slot in sheet.layout.stack_of and slot != slots[0]]
        if all(slot in sheet.layout.place for slot in ends):
            lines += sheet.link_ids(link)
    return list(dict.fromkeys(map(sheet.unit_id, dict.fromkeys(units)))), lines
