"""This finds the names in a piece of code, which can read nothing else without reflection.

`dis.dis(lambda x: np.exp(x) * k)` shows the instructions that we go through: `LOAD_GLOBAL np`,
`LOAD_ATTR exp`, and so on.
"""

from __future__ import annotations

import dis
import functools
import itertools
import types
from dataclasses import dataclass, field

# With one of these, code can read an attribute that it does not name, as in `"{0.k}".format(a)`.
REFLECTIVE_ATTRIBUTES = {"__dict__", "__getattribute__", "__getattr__", "format", "format_map"}

_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_CLOSURE_LOADS = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_CLOSURE_ASSIGNMENTS = {"STORE_DEREF", "DELETE_DEREF"}
_OTHER_ASSIGNMENTS = {
    *("STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR"),
    *("DELETE_GLOBAL", "DELETE_ATTR", "DELETE_SUBSCR"),
}


@dataclass
class CodeNames:
    """These are the names in a function, and in the functions that it defines.

    A name is *passed* where no dot follows it. `np.linalg.norm(a.k)` passes `norm` and `k`, but
    not `np`, `linalg` or `a`. Only what is passed can end up in the hands of `getattr`.
    """

    global_variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    passed_variables: set[str] = field(default_factory=set)
    passed_attributes: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)  # the string constants
    imports: set[str] = field(default_factory=set)
    assigns: bool = False  # whether it assigns to anything but its own local variables

    def include(self, inner: CodeNames) -> None:
        """Add the names of a function that is defined inside this one."""
        self.global_variables |= inner.global_variables
        self.attributes |= inner.attributes
        self.passed_variables |= inner.passed_variables
        self.passed_attributes |= inner.passed_attributes
        self.texts |= inner.texts
        self.imports |= inner.imports
        self.assigns |= inner.assigns


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> CodeNames:
    """Sort the names in the code by their use. The result is cached, so do not change it."""
    names = CodeNames()
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for instruction, following in itertools.pairwise(instructions):  # the last names nothing
        _note_name(names, instruction, is_passed=not _reads_named_attribute(following))
        if _is_assignment(instruction, code):
            names.assigns = True
    constants = list(code.co_consts)
    for constant in constants:  # the list grows as we go
        if isinstance(constant, str):
            names.texts.add(constant)
        elif isinstance(constant, (tuple, frozenset)):
            constants += constant
        elif isinstance(constant, types.CodeType):
            names.include(names_in(constant))
    return names


def _note_name(names: CodeNames, instruction: dis.Instruction, is_passed: bool) -> None:
    action, name = instruction.opname, instruction.argval
    if action == "IMPORT_NAME":
        names.imports.add(name)
    elif action == "MATCH_CLASS":  # `case Point(x, y)` can read any field
        names.attributes.add("__dict__")
    elif action in _GLOBAL_LOADS or action in _CLOSURE_LOADS:
        if action in _GLOBAL_LOADS:
            names.global_variables.add(name)
        if is_passed:
            names.passed_variables.add(name)
    elif instruction.opcode in dis.hasname and not action.endswith(("_GLOBAL", "_NAME")):
        names.attributes.add(name)
        if is_passed:
            names.passed_attributes.add(name)


def _reads_named_attribute(instruction: dis.Instruction) -> bool:
    is_read = instruction.opname in ("LOAD_ATTR", "LOAD_METHOD")
    return is_read and instruction.argval not in REFLECTIVE_ATTRIBUTES


def _is_assignment(instruction: dis.Instruction, code: types.CodeType) -> bool:
    """Say whether the instruction assigns to anything but the code's own local variables."""
    if instruction.opname in _CLOSURE_ASSIGNMENTS:
        return instruction.argval in code.co_freevars
    return instruction.opname in _OTHER_ASSIGNMENTS
