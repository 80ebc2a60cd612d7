"""This describes a network for the page's picture: its units' names, their stacks and the links."""

from ....sheet.names import NetworkNames
from ....sheet.writing.markup import to_mathml, to_simple_html, to_text
from ...pictures.network_layout import NetworkLayout, Stack

_LONGEST_WORD = 3  # letters that fit beside a unit's box


def wiring(names: NetworkNames) -> dict[str, object]:
    """Return the network as data. `names` and `titles` go by slot, and a constant has neither."""
    network = names.network
    slots = [slot for slot in range(network.slots) if not names.is_constant(slot)]
    units = range(network.first_unit, network.slots)
    # A recurrent net's layout has inputs in each time step, but here they all share one stack.
    stacks: list[dict[str, object]] = [{"title": "input", "slots": list(range(network.inputs))}]
    for stack in sorted(NetworkLayout(names).stacks, key=lambda stack: stack.x):
        if stack.family is not None:
            stacks.append(_stack_data(stack, names))
    return {
        "firstUnit": network.first_unit,
        "units": len(units),
        "names": {slot: to_simple_html(_short_title(names, slot)) for slot in slots},
        "titles": {slot: to_mathml(names.title(slot)) for slot in units},
        "learning": list(names.uses),  # the places of the weights that are not fixed
        "stacks": stacks,
        "layers": [
            {"first": x.units.start, "sources": x.sources.tolist(), "places": x.places.tolist()}
            for x in network.layers
        ],
    }


def _stack_data(stack: Stack, names: NetworkNames) -> dict[str, object]:
    at = names.network.layer_of.item(stack.slots[0])
    layer = names.network.layers[at]
    title = stack.title
    if len(stack.slots) == layer.size:  # it is a single use of its neurons, such as one time step
        title = f"{title} {to_text(names.use_of[at])}".strip()
    return {"title": title, "f": "max" if layer.pool else layer.f.name, "slots": stack.slots}


def _short_title(names: NetworkNames, slot: int) -> str:
    """Return a unit's title, with a long word cut to its initial: hidden1[0] becomes h1[0]."""
    word = names.letter("out", slot)
    is_long = word.isalpha() and len(word) > _LONGEST_WORD
    if is_long and names.title(slot) == names.unit("out", slot):
        return names.indexed_like(word[0], "out", slot)
    return names.title(slot)
