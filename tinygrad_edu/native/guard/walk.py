"""The walk from a function to all that it can reach: names, attributes and items, at any depth."""

from __future__ import annotations

import builtins
import functools
import gc
import io
import itertools
import logging
import operator
import random
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...core.clock import CONSTANT
from ...engine import Value
from ...ops import Op
from .insides import FIXED, attributes, cached, in_cell, pickled, referents, state_of
from .libraries import OURS, is_chance, is_library, is_library_module, is_pure, package_of
from .reading import names_in
from .vocabulary import NOT_STATE, Vocabulary

_HARMLESS = (np.number, np.bool_, np.dtype)
_VIEWS = (types.MappingProxyType, *map(type, ({0: 0}.keys(), {0: 0}.values(), {0: 0}.items())))
_CACHE = type(functools.cache(abs))
_OPEN_BASES = (OURS, "types", "typing", "abc", "enum")  # whose state is all in attributes
_OF_A_FUNCTION = ("__code__", "__defaults__", "__kwdefaults__")
_MOST_BYTES = 1 << 22  # tracing again is quicker than comparing more


class Walk:
    """Finds what to watch. Of an object's attributes, it follows those that some code names."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.slots: list[Callable[[], Iterable[Any]]] = []  # each gives things, to compare by `is`
        self.points: list[tuple[Callable[[Any], Any], Any]] = []  # f(x) gives one such thing
        self.contents: list[Callable[[], Any]] = []  # each gives a copy, to compare by `==`
        self.is_complete = True
        self.chance: str | None = None
        self.names = Vocabulary()
        self.pending = list(roots)
        self.visited: dict[int, Any] = {}
        self.values: list[Value] = []
        self.owners: dict[int, tuple[Any, dict[str, Any]]] = {}  # with attributes yet to follow
        while self.pending:  # new code names more attributes, which lead to more code
            while self.pending:
                thing = self.pending.pop()
                if type(thing) not in FIXED and id(thing) not in self.visited:
                    self.visited[id(thing)] = thing
                    self._visit(thing)
            for owner, parts in self.owners.values():
                used = [name for name in parts if self.names.may_read(owner, name, parts[name])]
                self.pending += map(parts.pop, used)
        for owner, unread in self.owners.values():
            self._watch_attributes(owner, unread)
        self._watch_values()

    def is_sealed(self) -> bool:
        """Whether the code assigns to nothing outside it, and has nothing mutable in reach."""
        names = self.names
        if not self.is_complete or names.written or names.reads_anything or self.values:
            return False
        return all(map(_is_inert, self.visited.values()))

    def _visit(self, thing: Any) -> None:
        """Watch one thing, and note where it leads."""
        kind = type(thing)
        if issubclass(kind, Value):  # its number is an input of the trace, and not frozen
            self.values.append(thing)
            if not is_library(kind):
                self._object(thing)
        elif kind is types.FunctionType:
            self._function(thing)
        elif issubclass(kind, types.ModuleType):
            self.owners[id(thing)] = thing, dict(vars(thing))
        elif issubclass(kind, type):
            self.names.built.update(thing.__mro__)  # code that holds a class can call it
            self._class(thing)
        elif (parts := _wrapped_by(thing)) is not None:
            self.pending += parts
            self.names.builds_anything |= kind is classmethod and not is_library(parts[0])
        elif kind in (list, tuple, set, frozenset, dict):
            self._items(thing)
        elif kind is np.ndarray:
            self._array(thing)
        elif issubclass(kind, logging.Logger):
            self.contents.append(thing.getEffectiveLevel)
        elif issubclass(kind, _HARMLESS) or thing is sys.stdout or thing is sys.stderr:
            pass
        elif not is_library(kind) or package_of(kind) == OURS or kind is types.SimpleNamespace:
            if not (issubclass(kind, Op) and thing.is_built_in):
                self._object(thing)
        elif callable(thing) and hasattr(thing, "__name__"):
            self._library_callable(thing)
        else:
            self.names.reads_anything |= kind in (operator.attrgetter, operator.methodcaller)
            self._foreign(thing)

    def _function(self, function: types.FunctionType) -> None:
        code, space = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        names, home = names_in(code), space.get("__name__") or "__main__"
        if is_library_module(home):
            self._trust(home, code.co_name)  # a decorator's own names, not those that it copied
            self.names.add_function(code.co_name)
            if home == "functools" and hasattr(function, "registry"):  # singledispatch
                self.pending.append(function.registry)
                return
            self.pending += [*map(in_cell, cells.values()), getattr(function, "__wrapped__", None)]
            if home.startswith(OURS):
                self.names.add_ours(names)
            return
        variables = {name: space.get(name, vars(builtins).get(name)) for name in names.variables}
        variables.update((name, in_cell(cell)) for name, cell in cells.items())
        used = self.names.add_users(code, variables)
        self.is_complete &= "globals" not in names.read
        self.pending += [variables[name] for name in used]
        self.pending += [function.__defaults__, function.__kwdefaults__]
        self.points += [(function.__getattribute__, name) for name in _OF_A_FUNCTION]
        self.points += [(in_cell, cells[name]) for name in used & cells.keys()]
        self._watch_names(space, used & names.variables)
        self.owners[id(function)] = function, dict(vars(function))
        for name in names.imported:
            self.pending += [sys.modules.get(name), sys.modules.get(name.partition(".")[0])]
            self.is_complete &= name in sys.modules

    def _library_callable(self, function: Any) -> None:
        owner = getattr(function, "__self__", None)
        if type(function) is _CACHE and not is_library(function):
            self.slots.append(functools.partial(cached, function))
            self.pending += cached(function)
        elif hasattr(function, "__wrapped__"):
            self.pending.append(function.__wrapped__)
        elif owner is not None and not isinstance(owner, types.ModuleType):
            self.pending.append(owner)
        else:  # it may hold a user's function, as `np.vectorize` does
            inner = [part for part in referents(function) if callable(part)]
            self.pending += [part for part in inner if not isinstance(part, type)]
            self.names.add_function(function.__name__)
            if not isinstance(function, (np.ufunc, np.vectorize)):
                home = getattr(function, "__module__", None) or type(function).__module__
                self._trust(home, function.__name__)

    def _class(self, kind: type) -> None:
        if is_library(kind) and package_of(kind) != OURS:
            self._trust(kind.__module__, kind.__name__)
        elif id(kind) not in self.owners and not (
            is_library(kind) and issubclass(kind, (Value, Op))
        ):
            self.owners[id(kind)] = (
                kind,
                {n: x for n, x in vars(kind).items() if n not in NOT_STATE},
            )
            for other in (*kind.__bases__, type(kind)):
                self._class(other)

    def _object(self, thing: Any) -> None:
        self.owners[id(thing)] = thing, attributes(thing)
        self._class(type(thing))
        bases = [base for base in type(thing).__mro__[:-1] if is_library(base)]
        if isinstance(thing, (list, tuple, set, dict)):
            self._items(thing)
        elif any(package_of(base) not in _OPEN_BASES for base in bases):
            self._foreign(thing)  # its base may keep state where no attribute shows it

    def _items(self, items: Any) -> None:
        for part in (items.keys, items.values) if isinstance(items, dict) else (items.__iter__,):
            if not isinstance(items, (tuple, frozenset)):
                self.slots.append(part)
            self._follow_all(list(part()))

    def _follow_all(self, things: list[Any]) -> None:
        kinds = set(map(type, things))
        if kinds == {Value}:  # a neuron's weights, all at once
            self.values += things
        elif not FIXED.issuperset(kinds):
            self.pending += things

    def _array(self, array: Any) -> None:
        if array.dtype == object:
            self.slots.append(lambda: array.ravel().tolist())
            self.contents.append(lambda: array.shape)
            self._follow_all(array.ravel().tolist())
        elif array.nbytes > _MOST_BYTES:
            self.is_complete = False
        else:
            self.contents.append(lambda: (array.shape, array.dtype, array.tobytes()))

    def _foreign(self, thing: Any) -> None:
        """A library's object, such as a DataFrame or a random generator: pickle shows its state."""
        if isinstance(thing, np.ndarray) and not hasattr(thing, "mask"):
            self._array(thing)
            return
        try:
            state, inner = pickled(thing)
        except Exception:
            self.is_complete = False
            is_stream = hasattr(thing, "__next__") and not isinstance(thing, io.IOBase)
            if is_stream or isinstance(thing, random.SystemRandom):
                self.chance = type(thing).__name__
            return
        self.pending += inner
        self.is_complete &= len(state) <= _MOST_BYTES and package_of(type(thing)) != "pathlib"
        self.contents.append(lambda: state_of(thing))

    def _trust(self, module: str, name: str) -> None:
        self.is_complete &= is_pure(module, name)
        if is_chance(module, name):
            self.chance = name

    def _watch_names(self, namespace: Any, names: Iterable[str]) -> None:
        self.points += [(namespace.get, name) for name in names]

    def _watch_attributes(self, owner: Any, unread: dict[str, Any]) -> None:
        """Watch those that may be read. One that is missing now may be there later."""
        present = attributes(owner).keys()
        followed = present - unread.keys() - NOT_STATE
        ignored = self.names.ignored() - followed
        if isinstance(owner, types.ModuleType):
            missing = () if is_library_module(owner.__name__) else self.names.read - present
            self._watch_names(vars(owner), followed.union(missing))
        elif isinstance(owner, type) and is_library(owner):
            self._watch_names(vars(owner), self.names.read & present)
        elif isinstance(owner, types.FunctionType) and not (present or ignored - NOT_STATE):
            self.points.append((len, vars(owner)))
        elif ignored.isdisjoint(present) and not hasattr(type(owner), "__slots__"):
            self.slots.append(lambda: (type(owner), *vars(owner), *vars(owner).values()))
        else:
            self.slots.append(functools.partial(_attributes_except, owner, ignored))

    def _watch_values(self) -> None:
        """A trace freezes any field of a Value that is read, and a constant's number."""
        constants = [value for value in self.values if value.birth == CONSTANT]
        watched = {field: self.values for field in self.names.read & {"grad", "label"}}
        for field, values in {**watched, "_data": constants}.items():
            if values:
                self.slots.append(functools.partial(map, operator.attrgetter(field), values))


def _attributes_except(owner: Any, ignored: set[str]) -> list[Any]:
    pairs = [pair for pair in attributes(owner).items() if pair[0] not in ignored]
    return [type(owner), *itertools.chain.from_iterable(pairs)]


def _wrapped_by(thing: Any) -> list[Any] | None:
    """The parts of something that has no state besides them, and None for anything else."""
    kind = type(thing)
    if kind in (types.MethodType, staticmethod, classmethod):
        return [thing.__func__, getattr(thing, "__self__", None)]
    if kind is property:
        return [thing.fget, thing.fset, thing.fdel]
    if kind is functools.cached_property:
        return [thing.func]
    if kind in (functools.partial, functools.partialmethod):
        return [thing.func, thing.args, thing.keywords]
    if kind in _VIEWS:
        return gc.get_referents(thing)
    if package_of(kind) == OURS and hasattr(thing, "__wrapped__"):  # a jitted function
        return [thing.f]
    return None


def _is_inert(thing: Any) -> bool:
    """Whether it holds no state that a call could change without assigning to a name."""
    if isinstance(thing, types.ModuleType):
        return is_library_module(thing.__name__)
    if isinstance(thing, type):
        return is_library(thing)
    is_function = callable(thing) and hasattr(thing, "__name__") and is_library(type(thing))
    return is_function or type(thing) is tuple
