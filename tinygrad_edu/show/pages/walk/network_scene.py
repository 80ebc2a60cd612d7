"""What each step of a network's walk-through does to the picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ....delta.network import Network
from ....sheet.expressions import Item, Ref
from ....sheet.lines import ArrayStep, Step
from ....sheet.symbols import OF_A_STEP, OF_WEIGHTS
from ....sheet.worked import Worked
from ...pictures import style
from ...pictures.network_drawing import NetworkDrawing, Pattern, Rows
from . import network_words
from .guesses import NetworkGuesses
from .walkthrough import FILL, STROKE, WEIGHT, Frame, NoPageError, Scene, Slot, widest_texts

MOST_STEPS_ON_A_PAGE = 5000
_ROWS = ["net", "out", "delta", "target"]  # a unit's live texts


def network_scene(worked: Worked, steps: list[Step]) -> Scene:
    """The picture, and a frame for each of these steps."""
    if len(steps) > MOST_STEPS_ON_A_PAGE:
        raise NoPageError(
            f"This network is too large for a page: {len(steps):,} steps, where the limit is "
            f"{MOST_STEPS_ON_A_PAGE:,}. Use a smaller one, or draw_network, or save as .md or .txt."
        )
    if not all(_is_drawn_alike(each.network, worked.network) for each in worked.sheet.passes):
        raise NoPageError(
            "This model is wired differently from one pattern or step to the next, and a page has "
            "one picture. Explain one step on one pattern, or save as .md or .txt."
        )
    learns = worked.sheet.training.lr is not None
    drawing = NetworkDrawing(worked, rows=3, is_compact=True, learns=learns)
    start = _given(drawing, Pattern(0, 0))
    for place in worked.names.uses if learns else ():
        start |= _weight(drawing, place, 0)
    frames = list(_frames(steps, drawing))
    widest = widest_texts(start, frames)

    def look(slot: int) -> tuple[Rows, str]:
        here, rows = drawing.unit_id(slot), enumerate(drawing.rows_of(slot, _ROWS))
        return [(worked.names.letter(name, slot), widest[here, i]) for i, name in rows], "#ffffff"

    return Scene(
        drawing.picture(look, live=True),
        start,
        frames,
        network_words.legend(drawing),
        network_words.conventions(worked),
        network_words.summary(worked),
        network_words.results(worked),
    )


def _is_drawn_alike(a: Network, b: Network) -> bool:
    def wiring(network: Network) -> list[object]:
        layers = [(x.f.name, x.pool, x.sources.tolist(), x.places.tolist()) for x in network.layers]
        return [layers, network.first_unit, network.outputs.tolist(), network.fixed.tolist()]

    return a is b or wiring(a) == wiring(b)


def _given(drawing: NetworkDrawing, pattern: Pattern) -> dict[Slot, str]:
    """The units before a pattern's forward pass."""
    texts = {}
    for slot in drawing.layout.place:
        here = drawing.unit_id(slot)
        texts[here, FILL] = ""
        for i, quantity in enumerate(drawing.rows_of(slot, _ROWS)):
            is_given = quantity == "target" or slot < drawing.network.inputs
            texts[here, i] = drawing.number(quantity, slot, pattern) if is_given else ""
    return texts


def _weight(drawing: NetworkDrawing, place: int, step: int) -> dict[Slot, str]:
    """A parameter, wherever the picture shows it, as it is before this step."""
    weight = drawing.weights[step][place]
    texts = {(name, WEIGHT): drawing.text(weight) for name in drawing.labels_of(place)}
    for link in drawing.lines_of.get(place, ()) if place not in drawing.colours else ():
        look = drawing.line_look(link, weight)
        for name in drawing.link_ids(link)[:-1]:
            texts[name, STROKE] = f"{look['color']} {look['penwidth']} {look['style']}"
    return texts


def _frames(steps: list[Step], drawing: NetworkDrawing) -> Iterator[Frame]:
    worked, guesses = drawing.worked, NetworkGuesses(drawing.worked.lines)
    deltas = [numbers for ref, numbers in worked.numbers.items() if ref.role == "delta"]
    scale = style.largest(delta for layer in deltas for delta in layer.flat)
    waiting = Counter((step.cell, step.index) for step in steps if step.quantity == "share")
    drawn = Pattern(0, 0)
    for step in steps:
        slots = _own_slots(step, drawing.network)
        frame = Frame(drawing.unit_id(slots[0]), _lit(step, slots, drawing))
        frame.owns, frame.about = _owners(step, slots, drawing), network_words.about(step, worked)
        if worked.form == "matrix":
            frame.hint = step.remark  # its shapes, or which pattern
        if step.quantity not in OF_A_STEP:
            # The matrix form works on a batch at once, and the picture has the first pattern.
            pattern = Pattern(step.turn, 0 if worked.form == "matrix" else step.index[1])
            if pattern != drawn:
                frame.setup, drawn = _given(drawing, pattern), pattern
        frame.caption = network_words.caption(worked, drawn)
        for slot in (slot for slot in slots if slot in drawing.layout.place):
            here, rows = drawing.unit_id(slot), drawing.rows_of(slot, _ROWS)
            if step.quantity in rows:
                row = here, rows.index(step.quantity)
                frame.masks[row], frame.writes[row] = (
                    "?",
                    drawing.number(step.quantity, slot, drawn),
                )
            if step.quantity == "delta":
                delta = drawing.value("delta", slot, drawn)
                frame.writes[here, FILL] = style.themed_fill(delta, scale)
            elif step.quantity == "share":
                waiting[step.cell, step.index] -= 1
                left = waiting[step.cell, step.index]
                frame.writes[here, rows.index("delta")] = f"waits for {left}" if left else "Σ ready"
        for place in _places(step) if step.quantity in ("weight", "bias") else ():
            frame.writes |= _weight(drawing, place, step.step + 1)
        copied = _copied(step, slots, drawing, drawn)
        frame.masks |= copied
        frame.right, frame.count = guesses.spans(step, bool(copied)), int(np.size(step.value))
        yield frame


def _own_slots(step: Step, network: Network) -> list[int]:
    """The units that a step finds something for."""
    layer = network.layers[step.layer]
    return [
        layer.units.start + j for j in (range(layer.size) if step.unit is None else [step.unit])
    ]


def _places(step: Step) -> list[int]:
    """The parameters that a step finds something for."""
    if step.place is None:
        return []
    if isinstance(step, ArrayStep):
        return list(step.lines.sheet.banks[step.cell.at].places.ravel().tolist())
    return [step.place]


def _copied(
    step: Step, slots: list[int], drawing: NetworkDrawing, pattern: Pattern
) -> dict[Slot, str]:
    """Masks for the number that a step only copies, as Δb = δ does, and for its colour."""
    source = {"db": "delta", "out": "net"}.get(step.quantity, "")
    if not source or step.question != step.rule:
        return {}
    masks, answers = {}, set(map(drawing.text, np.ravel(step.value)))
    for slot in slots:
        here, rows = drawing.unit_id(slot), drawing.rows_of(slot, _ROWS)
        is_drawn = slot in drawing.layout.place and source in rows
        if is_drawn and drawing.number(source, slot, pattern) in answers:
            masks.update({(here, rows.index(source)): "?", (here, FILL): ""})
    return masks


def _owners(step: Step, slots: list[int], drawing: NetworkDrawing) -> list[str]:
    """The parts that a step belongs to. One about a parameter belongs to all its uses."""
    if step.quantity in OF_WEIGHTS:
        return _parts_with(_places(step), drawing)
    if step.quantity in ("error", "total", "squares"):
        return []
    return list(dict.fromkeys(map(drawing.unit_id, slots)))


def _parts_with(places: list[int], drawing: NetworkDrawing) -> list[str]:
    """The ids of these weights' lines, and of the units that have these biases."""
    ids, layers = [], drawing.network.layers
    for place in places:
        if drawing.network.is_bias[place]:
            uses = drawing.names.uses.get(place, ())
            ids += [drawing.unit_id(layers[at].units.start + j) for at, j, _ in uses]
        ids += [name for link in drawing.lines_of.get(place, ()) for name in drawing.link_ids(link)]
    return list(dict.fromkeys(ids))


def _lit(step: Step, slots: list[int], drawing: NetworkDrawing) -> list[str]:
    """The ids of all that a step's formula reads, and of its own units after the first."""
    shown, units, places = drawing.layout.place, slots[1:], list[int]()
    for read in step.reads:
        ref = read.ref if isinstance(read, Item) else read
        if ref.role not in OF_WEIGHTS:
            rows = [read.row] if isinstance(read, Item) else range(len(step.lines.numbers[ref]))
            units += [slot for row in rows for slot in _slots_of(ref, int(row), drawing)]
        elif step.quantity in OF_A_STEP:  # a pass reads a shared weight in one place: see `links`
            own = step.lines.sheet.banks[ref.at].places
            own = own[int(read.row), int(read.column)] if isinstance(read, Item) else own
            places += np.ravel(own).tolist()
    ids = [drawing.unit_id(slot) for slot in dict.fromkeys(units)] + _parts_with(places, drawing)
    for link in step.links:
        if all(slot in shown for slot in drawing.ends(link)):
            ids += drawing.link_ids(link)
    return [name for name in dict.fromkeys(ids) if name != drawing.unit_id(slots[0])]


def _slots_of(ref: Ref, row: int, drawing: NetworkDrawing) -> list[int]:
    """The units that a number of a given or a cell belongs to."""
    network = drawing.network
    if ref.role == "input":
        slots = [ref.at * drawing.worked.sheet.shapes[ref][0] + row]
    elif ref.role in ("target", "probability"):
        slots = [network.outputs.item(row)]
    elif ref.role == "selected":  # which compares a pool's out with one of its inputs
        slots = [network.layers[ref.at].sources.item(row), network.layers[ref.at].units.start]
    else:
        slots = [network.layers[ref.at].units.start + row] if ref.at >= 0 else []
    return [slot for slot in slots if slot in drawing.layout.stack_of]
