"""The names in a piece of code. It can read only what it names, unless it uses `getattr`."""

from __future__ import annotations

import dis
import functools
import types
from typing import NamedTuple

_ASSIGNMENTS = {
    f"{verb}_{noun}" for verb in ("STORE", "DELETE") for noun in ("GLOBAL", "ATTR", "SUBSCR")
}


class Names(NamedTuple):
    """What a function names, together with the functions that it defines."""

    variables: frozenset[str]  # the global ones
    attributes: frozenset[str]
    texts: frozenset[str]
    imports: frozenset[str]
    assigns: bool  # to anything but its own local variables


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> Names:
    """Go through the code's instructions, and sort the names by their use."""
    found = variables, attributes, texts, imports = [set[str]() for _ in range(4)]
    assigns = False
    for instruction in dis.get_instructions(code):
        action, name = instruction.opname, instruction.argval
        if action in _ASSIGNMENTS or (action.endswith("E_DEREF") and name in code.co_freevars):
            assigns = True
        if action == "IMPORT_NAME":
            imports.add(name)
        elif action == "MATCH_CLASS":  # `case Point(x, y)` can read any field
            attributes.add("__dict__")
        elif action in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            variables.add(name)
        elif instruction.opcode in dis.hasname and not action.endswith(("_GLOBAL", "_NAME")):
            attributes.add(name)
    constants = list(code.co_consts)
    for constant in constants:  # the list grows as we go
        if isinstance(constant, str):
            texts.add(constant)
        elif isinstance(constant, (tuple, frozenset)):
            constants += constant
        elif isinstance(constant, types.CodeType):
            inner = names_in(constant)
            assigns |= inner.assigns
            for outer_names, inner_names in zip(found, inner[:4]):
                outer_names |= inner_names
    return Names(
        frozenset(variables), frozenset(attributes), frozenset(texts), frozenset(imports), assigns
    )
