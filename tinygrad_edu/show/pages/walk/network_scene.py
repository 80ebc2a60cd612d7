"""This says what each step of a network's walk-through does to the picture."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ....delta.network import Network
from ....sheet.lines import ArrayEquation, NetworkEquation
from ....sheet.symbols import OF_A_STEP
from ....sheet.worked_example import WorkedExample
from ...pictures import style
from ...pictures.network_parts import FIRST_PATTERN, PatternIndex
from . import network_words
from .guesses import NetworkGuesses
from .network_boxes import NetworkBoxes
from .network_numbers import NumberFinder
from .scene import FILL, Frame, NoPageError, RowTexts, Scene

MOST_STEPS_ON_A_PAGE = 5000


def network_scene(example: WorkedExample, steps: list[NetworkEquation]) -> Scene:
    """Return the picture, with a frame for each of these steps."""
    if len(steps) > MOST_STEPS_ON_A_PAGE:
        raise NoPageError(
            f"This network is too large for a page: {len(steps):,} steps, where the limit is "
            f"{MOST_STEPS_ON_A_PAGE:,}. Use a smaller one, or draw_network, or save as .md or .txt."
        )
    if not all(_is_drawn_alike(cells.network, example.network) for cells in example.sheet.passes):
        raise NoPageError(
            "This model is wired differently from one pattern or step to the next, and a page has "
            "one picture. Explain one step on one pattern, or save as .md or .txt."
        )
    picture = NetworkBoxes(example)
    frame_maker = _FrameMaker(picture, steps)
    return Scene(
        boxes=list(picture.boxes.values()),
        lines=list(picture.lines.values()),
        start=picture.pattern_texts(FIRST_PATTERN) | picture.first_weight_texts(),
        frames=[frame_maker.next_frame(step) for step in steps],
        legend=network_words.legend(picture),
        conventions=network_words.conventions(example),
        summary=network_words.summary(example),
        results=network_words.results(example),
        is_seen_whole=True,
    )


def _is_drawn_alike(a: Network, b: Network) -> bool:
    def wiring(network: Network) -> list[object]:
        layers = [(x.f.name, x.pool, x.sources.tolist(), x.places.tolist()) for x in network.layers]
        return [layers, network.first_unit, network.outputs.tolist(), network.fixed.tolist()]

    return a is b or wiring(a) == wiring(b)


class _FrameMaker:
    """This makes the frames in order, since the picture keeps what the steps before have left."""

    def __init__(self, picture: NetworkBoxes, steps: list[NetworkEquation]) -> None:
        self.picture = picture
        self.example = picture.example
        self.finder = NumberFinder(picture)
        self.guesses = NetworkGuesses(self.example.lines)
        deltas = [array for ref, array in self.example.numbers.items() if ref.role == "delta"]
        self.largest_delta = style.largest(delta for array in deltas for delta in array.flat)
        self.shown = FIRST_PATTERN  # the pattern whose numbers are in the boxes
        # A hidden unit's δ needs a sum, which comes back to it term by term.
        self.terms_left = Counter((x.cell, x.index) for x in steps if x.quantity == "share")

    def next_frame(self, step: NetworkEquation) -> Frame:
        """Return the frame of the next step."""
        pattern = self._pattern_for(step)
        frame = self.finder.frame(step, pattern)
        if pattern != self.shown:
            self.shown = pattern
            frame.setup = self.picture.pattern_texts(pattern)
        if step.quantity in ("weight", "bias"):
            frame.writes = self._new_weight_texts(step)
        elif step.quantity == "share":
            frame.writes = self._waiting_texts(step)
        elif step.quantity in ("net", "out", "delta"):
            frame.writes = self._unit_texts(step)
        frame.masks = _masks_for_a_copy(step, frame)

        frame.about = network_words.about(step, self.example)
        frame.caption = network_words.caption(self.example, pattern)
        if self.example.form == "matrix":
            frame.hint = step.remark  # it has only shapes, which give nothing away
        frame.count = int(np.size(step.value))
        frame.right = self.guesses.for_step(step, is_copy=bool(frame.masks))
        return frame

    def _pattern_for(self, step: NetworkEquation) -> PatternIndex:
        """Return the pattern that the picture should have during a step."""
        if step.quantity in OF_A_STEP:  # it is about the whole batch, so any pattern will do
            return self.shown
        if self.example.form == "matrix":  # it works on the whole batch at once
            return PatternIndex(step.turn, 0)
        _, column = step.index
        return PatternIndex(step.turn, column)

    def _new_weight_texts(self, step: NetworkEquation) -> RowTexts:
        places = self.example.sheet.banks[step.cell.at].places
        if isinstance(step, ArrayEquation):
            moved = places.ravel().tolist()
        else:
            moved = [places.item(step.index)]
        texts = {}
        for place in moved:
            texts.update(self.picture.weight_texts(place, updates=step.step + 1))
        return texts

    def _waiting_texts(self, step: NetworkEquation) -> RowTexts:
        """Count one more term as arrived, and say in the δ's row how many are still to come."""
        self.terms_left[step.cell, step.index] -= 1
        left = self.terms_left[step.cell, step.index]
        status = f"waits for {left}" if left else "Σ ready"
        return {(self.picture.unit_id(slot), "delta"): status for slot in self._drawn_slots(step)}

    def _unit_texts(self, step: NetworkEquation) -> RowTexts:
        """Write a net, an out or a δ into its box. A δ colours the box too."""
        texts = {}
        for slot in self._drawn_slots(step):
            box = self.picture.unit_id(slot)
            value = self.picture.value(step.quantity, slot, self.shown)
            texts[box, step.quantity] = self.picture.text(value)
            if step.quantity == "delta":
                texts[box, FILL] = style.themed_fill(value, self.largest_delta)
        return texts

    def _drawn_slots(self, step: NetworkEquation) -> list[int]:
        """Return the step's unit, or in the matrix form its layer's units, if they have boxes."""
        layer = self.picture.network.layers[step.layer]
        units = range(layer.size) if step.unit is None else [step.unit]
        slots = [layer.units.start + j for j in units]
        return [slot for slot in slots if slot in self.picture.layout.positions]


def _masks_for_a_copy(step: NetworkEquation, frame: Frame) -> RowTexts:
    """Hide the number that a step only copies, as Δb = δ does, and the colour of its box."""
    has_working = step.question != step.rule
    if step.quantity not in ("db", "out") or has_working:
        return {}
    answers = {(found.part, found.text) for found in frame.finds}
    masks = {}
    for number in frame.reads:
        if (number.part, number.text) in answers:
            masks[number.part, number.row] = "?"
            masks[number.part, FILL] = ""
    return masks
