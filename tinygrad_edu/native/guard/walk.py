"""The walk goes from some functions to all that they can read, and sets watches on the way."""

from __future__ import annotations

import operator
import pathlib
import sys
import types
from collections.abc import Iterable

import numpy as np

from ...core.clock import CONSTANT
from ...engine import Value
from ...ops import Op
from .attributes import add_class, follow_named_attributes, visit_object, watch_for_new_attributes
from .data import CONTAINERS, NUMBERS, visit_array, visit_container
from .findings import Findings
from .functions import visit_function, visit_library_function
from .libraries import is_opaque, is_ours, is_really, module_of
from .library_objects import visit_library_object
from .watches import Watch

# With one of these attributes, code can read things that the walk never comes to.
_UNTRACEABLE = {"__globals__", "__closure__", "__subclasses__", "getstate", "get_state"}
_PATHS = (pathlib.PosixPath, pathlib.WindowsPath)
_FILE_METHODS = set(dir(pathlib.Path)) - set(dir(pathlib.PurePath))


def walk(roots: Iterable[object], budget: int) -> Findings:
    """Find what to watch. Besides any weights, at most `budget` items of data are watched."""
    found = Findings(budget, pending=list(roots))
    add_class(found, Value)  # the function's inputs are Values, whatever else it can reach
    # New code names more attributes, and those may hold more code. Go on until neither grows.
    is_growing = True
    while is_growing:
        while found.pending:
            _visit(found, found.pending.pop())
        is_growing = follow_named_attributes(found)

    # The rest depends on all the names in the code, which are known only now.
    watch_for_new_attributes(found)
    _watch_fields_of_values(found)
    _note_unwatched_reads(found)
    return found


def _visit(found: Findings, thing: object) -> None:
    """Watch one thing, and note where it leads. Each kind that is understood has a branch here."""
    if type(thing) in NUMBERS or id(thing) in found.visited:
        return
    found.visited[id(thing)] = thing
    if thing is sys.stdout or thing is sys.stderr:  # printing changes no result
        return
    if type(thing) is str:
        found.texts.add(thing)
    elif type(thing) is Value:  # its number is an input of the native code, and is not frozen
        found.values.append(thing)
    elif type(thing) is types.FunctionType:
        visit_function(found, thing)
    elif is_really(thing, types.ModuleType):
        found.add_owner(thing)
    elif is_really(thing, type):
        _visit_class(found, thing)
    elif is_really(thing, Op) and thing.is_built_in:
        found.follow(getattr, thing, "forward")
        found.follow(getattr, thing, "partials")
    elif type(thing) in CONTAINERS:
        visit_container(found, thing)
    elif type(thing) is np.ndarray:
        visit_array(found, thing)
    elif not visit_library_object(found, thing):
        visit_object(found, thing)


def _visit_class(found: Findings, kind: type) -> None:
    """Take in a class that the code can get hold of, and so may call."""
    found.constructed.update(kind.__mro__)
    add_class(found, kind)
    if is_opaque(kind) or is_ours(module_of(kind)):
        visit_library_function(found, kind)


def _watch_fields_of_values(found: Findings) -> None:
    """Watch what a trace freezes of a Value: a constant's number, and any gradient or label."""
    for value in found.values:
        if value.birth == CONSTANT:
            found.watches.append(Watch(getattr, value, "_data", value._data))
    for name in ("grad", "label"):
        if found.values and found.may_read(name):
            found.watch_result(_field_of_each, found.values, name)


def _field_of_each(values: list[Value], name: str) -> list[object]:
    return list(map(operator.attrgetter(name), values))


def _note_unwatched_reads(found: Findings) -> None:
    """Note as unknown any way in which the code may read a file or Python's own insides."""
    found.unknown += _UNTRACEABLE & found.attributes
    if found.uses_reflection or not _FILE_METHODS.isdisjoint(found.attributes):
        found.unknown += [thing for thing in found.visited.values() if type(thing) in _PATHS]
