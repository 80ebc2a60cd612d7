"""What the page's picture needs of a network: its units' names, their stacks, and the links."""

from ....sheet.names import NetworkNames
from ....sheet.writing.markup import to_mathml, to_simple_html, to_text
from ...pictures.network_layout import NetworkLayout, Stack

_LONGEST_WORD = 3  # letters that fit beside a unit's box


def wiring(names: NetworkNames) -> dict[str, object]:
    """Names go by slot, and a constant has none. `titles` has them in full, as MathML."""
    network = names.network
    slots = [slot for slot in range(network.slots) if not names.is_constant(slot)]
    stacks = sorted(NetworkLayout(names).stacks, key=lambda stack: stack.x)
    return {
        "firstUnit": network.first_unit,
        "units": network.slots - network.first_unit,
        "names": {slot: to_simple_html(_label(names, slot)) for slot in slots},
        "titles": {slot: _title(names, slot) for slot in slots if slot >= network.first_unit},
        "learning": list(names.uses),
        "stacks": [
            {"title": "input", "slots": list(range(network.inputs))},
            *(_described(stack, names) for stack in stacks if stack.family),
        ],
        "layers": [
            {"first": x.units.start, "sources": x.sources.tolist(), "places": x.places.tolist()}
            for x in network.layers
        ],
    }


def _described(stack: Stack, names: NetworkNames) -> dict[str, object]:
    at = names.network.layer_of.item(stack.slots[0])
    layer, is_one_use = names.network.layers[at], len(stack.slots) == names.network.layers[at].size
    title = f"{stack.title} {to_text(names.use_of[at])}" if is_one_use else stack.title
    return {
        "title": title.strip(),
        "f": "max" if layer.pool else layer.f.name,
        "slots": stack.slots,
    }


def _title(names: NetworkNames, slot: int) -> str:
    return to_mathml(names.title(slot))


def _label(names: NetworkNames, slot: int) -> str:
    """A unit's title. A long word is cut to its initial, so hidden1[0] becomes h1[0]."""
    word = names.letter("out", slot)
    is_long = word.isalpha() and len(word) > _LONGEST_WORD
    if is_long and names.title(slot) == names.unit("out", slot):
        return names.indexed_like(word[0], "out", slot)
    return names.title(slot)
