"""What each step of a network's walk-through does to the picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ....delta.network import Network
from ....sheet.lines import ArrayEquation, NetworkEquation
from ....sheet.symbols import OF_A_STEP
from ....sheet.worked_example import WorkedExample
from ...pictures import style
from ...pictures.network_parts import FIRST_PATTERN, Pattern
from . import network_words
from .guesses import NetworkGuesses
from .network_boxes import NetworkBoxes
from .network_numbers import StepNumbers
from .scene import FILL, Frame, NoPageError, Scene, Slot

MOST_STEPS_ON_A_PAGE = 5000


def network_scene(example: WorkedExample, steps: list[NetworkEquation]) -> Scene:
    """The picture, and a frame for each of these steps."""
    if len(steps) > MOST_STEPS_ON_A_PAGE:
        raise NoPageError(
            f"This network is too large for a page: {len(steps):,} steps, where the limit is "
            f"{MOST_STEPS_ON_A_PAGE:,}. Use a smaller one, or draw_network, or save as .md or .txt."
        )
    if not all(_is_drawn_alike(each.network, example.network) for each in example.sheet.passes):
        raise NoPageError(
            "This model is wired differently from one pattern or step to the next, and a page has "
            "one picture. Explain one step on one pattern, or save as .md or .txt."
        )
    picture = NetworkBoxes(example)
    start = picture.given(FIRST_PATTERN)
    biases = [place for place in map(picture.bias_of, picture.layout.place) if place is not None]
    for place in dict.fromkeys([*picture.lines_of, *biases, *picture.shared]):
        start |= picture.weight(place, 0)
    return Scene(
        list(picture.boxes.values()),
        list(picture.lines.values()),
        start,
        list(_frames(steps, picture)),
        network_words.legend(picture),
        network_words.conventions(example),
        network_words.summary(example),
        network_words.results(example),
        is_seen_whole=True,
    )


def _is_drawn_alike(a: Network, b: Network) -> bool:
    def wiring(network: Network) -> list[object]:
        layers = [(x.f.name, x.pool, x.sources.tolist(), x.places.tolist()) for x in network.layers]
        return [layers, network.first_unit, network.outputs.tolist(), network.fixed.tolist()]

    return a is b or wiring(a) == wiring(b)


def _frames(steps: list[NetworkEquation], picture: NetworkBoxes) -> Iterator[Frame]:
    example, numbers = picture.example, StepNumbers(picture)
    guesses = NetworkGuesses(example.lines)
    deltas = [array for ref, array in example.numbers.items() if ref.role == "delta"]
    scale = style.largest(delta for layer in deltas for delta in layer.flat)
    waiting = Counter((step.cell, step.index) for step in steps if step.quantity == "share")
    drawn = FIRST_PATTERN
    for step in steps:
        before = drawn
        if step.quantity not in OF_A_STEP:
            # The matrix form works on a batch at once, and the picture has the first pattern.
            drawn = Pattern(step.turn, 0 if example.form == "matrix" else step.index[1])
        frame = numbers.frame(step, drawn)
        if drawn != before:
            frame.setup = picture.given(drawn)
        if step.quantity == "share":
            waiting[step.cell, step.index] -= 1
        frame.writes = _writes(step, picture, drawn, scale, waiting[step.cell, step.index])
        frame.about = network_words.about(step, example)
        frame.caption = network_words.caption(example, drawn)
        if example.form == "matrix":
            frame.hint = step.remark  # its shapes, or which pattern
        frame.masks = _copied(step, frame)
        frame.right, frame.count = guesses.spans(step, bool(frame.masks)), int(np.size(step.value))
        yield frame


def _writes(
    step: NetworkEquation, picture: NetworkBoxes, drawn: Pattern, scale: float, terms_left: int
) -> dict[Slot, str]:
    """What stays in the picture after a step. A δ's colour is deepest at the size `scale`."""
    writes: dict[Slot, str] = {}
    if step.quantity in ("weight", "bias"):
        places = picture.example.sheet.banks[step.cell.at].places
        for place in np.ravel(places if isinstance(step, ArrayEquation) else places[step.index]):
            writes |= picture.weight(int(place), step.step + 1)
    elif step.quantity in ("net", "out", "delta", "share"):
        layer = picture.network.layers[step.layer]
        units = range(layer.size) if step.unit is None else [step.unit]
        for slot in picture.layout.place.keys() & {layer.units.start + j for j in units}:
            box = picture.unit_id(slot)
            if step.quantity == "share":
                writes[box, "delta"] = f"waits for {terms_left}" if terms_left else "Σ ready"
            else:
                writes[box, step.quantity] = picture.number(step.quantity, slot, drawn)
            if step.quantity == "delta":
                writes[box, FILL] = style.themed_fill(picture.value("delta", slot, drawn), scale)
    return writes


def _copied(step: NetworkEquation, frame: Frame) -> dict[Slot, str]:
    """Masks for the number that a step only copies, as Δb = δ does, and for its colour."""
    if step.quantity not in ("db", "out") or step.question != step.rule:
        return {}
    answers, masks = {(found.part, found.text) for found in frame.finds}, {}
    for number in frame.reads:
        if (number.part, number.text) in answers:
            masks.update({(number.part, number.row): "?", (number.part, FILL): ""})
    return masks
