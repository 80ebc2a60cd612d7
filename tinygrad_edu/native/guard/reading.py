"""Which names a piece of code may read, from its bytecode."""

from __future__ import annotations

import dis
import functools
import re
import types
from typing import NamedTuple

_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"}
_LOADS |= {"LOAD_SUPER_ATTR", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_STORES = {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "DELETE_GLOBAL", "DELETE_ATTR"}
# What may follow the load of a name that is only tallied.
_TALLY = re.compile(
    r"literal \+=? (SWAP |LOAD_FAST\w* )?store_same "  # n += 1, or n = n + 1
    r"|LOAD_GLOBAL LOAD_FAST\w* (PRECALL )?CALL \+= (SWAP )?store_same "  # n += len(x)
    r"|literal COPY COPY (BINARY_SUBSCR|\[\]) literal \+= SWAP SWAP STORE_SUBSCR "  # n[0] += 1
    r"|append "  # n.append(x)
)
# Uses of reflection that reach no further than the names in the code do.
_PLAIN_USE = re.compile(
    r"(getattr|hasattr) LOAD_\w+ literal (literal )?(PRECALL )?CALL "  # getattr(x, "k", 0)
    r"|type LOAD_\w+ (\w+ )??(PRECALL )?CALL (__name__|LOAD_GLOBAL (IS|COMPARE)_OP) "
    r"|__class__ __name__ "
)


class Names(NamedTuple):
    """Variables and attributes alike. Text counts as read, since it may name an attribute."""

    read: frozenset[str]
    written: frozenset[str]
    tallied: frozenset[str]  # those of the written that are counted up or appended to
    imported: frozenset[str]
    variables: frozenset[str]  # the global ones


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> Names:
    """The names in this code and in the functions that it defines."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    found = read, written, tallied, imported, variables = [set[str]() for _ in Names._fields]
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            variables.add(step.argval)
        if step.opname == "LOAD_DEREF" and step.argval == "__class__":
            continue  # this is how `super()` compiles
        if step.opname in _LOADS:
            following = "".join(f"{_word(each, step.argval)} " for each in steps[at + 1 : at + 10])
            if not _PLAIN_USE.match(f"{step.argval} {following}"):
                (tallied if _TALLY.match(following) else read).add(step.argval)
        elif step.opname in _STORES:
            written.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            imported.add(step.argval)
    written |= tallied
    constants = list(code.co_consts)
    for constant in constants:
        if isinstance(constant, types.CodeType):
            for names, inner in zip(found, names_in(constant)):
                names |= inner
        elif isinstance(constant, tuple):
            constants += constant
        elif isinstance(constant, str) and not re.search(r"\s", constant):
            read.update(re.findall(r"\w+", constant))
    return Names(*map(frozenset, found))


def _word(step: dis.Instruction, name: str) -> str:
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return "literal"
    if step.opname in _STORES and step.argval == name:
        return "store_same"
    if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
        return str(step.argval)
    return step.argrepr if step.opname == "BINARY_OP" else step.opname
