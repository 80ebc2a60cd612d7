"""The walk from a function to all that it can read. `Walk.visit` lists what is understood."""

from __future__ import annotations

import abc
import collections
import enum
import fractions
import functools
import gc
import io
import logging
import operator
import os
import pathlib
import random
import sys
import threading
import types
import typing
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ...core.clock import CONSTANT
from ...core.numpy_functions import ValueArray
from ...engine import Value
from ...ops import Op
from .draws import GENERATORS, SHARED_GENERATORS, state_of
from .libraries import OURS, is_library, is_opaque, is_ours, is_pure, module_of
from .names import names_in
from .watches import MISSING, Watch, contents, gives, has_items, has_keys, has_length, has_type
from .write_only import WriteOnly

NUMBERS = {type(None), bool, int, float, complex, np.float64, np.int64}
_IMMUTABLE = (
    *(bytes, range, slice, types.EllipsisType, types.NotImplementedType),
    *(np.number, np.bool_, np.dtype, fractions.Fraction),
)
_CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
_VIEWS = (types.MappingProxyType, *map(type, ({0: 0}.keys(), {0: 0}.values(), {0: 0}.items())))
_METHODS_IN_C = (types.MethodDescriptorType, types.WrapperDescriptorType)
# An object is plain if its library bases are all here: these keep no state out of our sight.
_PLAIN_BASES = {
    *(object, int, float, str, types.SimpleNamespace, abc.ABC, typing.Generic, typing.Protocol),
    *(*_CONTAINERS, collections.OrderedDict, collections.defaultdict, collections.Counter),
    *(enum.Enum, enum.IntEnum, enum.StrEnum, enum.ReprEnum),
}
# With one of these, code can read an attribute that it does not name.
_REFLECTION = {"getattr", "vars", "attrgetter", "methodcaller", "asdict", "astuple", "replace"}
_REFLECTION |= {"hasattr", "setattr", "copy", "deepcopy"}
_REFLECTIVE_ATTRIBUTES = {"__dict__", "__getattribute__", "format", "format_map"}
# With one of these, it can read things that the walk never comes to.
_BACK_DOORS = {"__globals__", "__closure__", "__subclasses__", "getstate", "get_state"}
_URANDOM = os.urandom
_PATHS = (pathlib.PosixPath, pathlib.WindowsPath)
_FILE_METHODS = set(dir(pathlib.Path)) - set(dir(pathlib.PurePath))
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_NEVER_CALLED = {"__init_subclass__", "__subclasshook__", "__annotate_func__", "__replace__"}

_BYTES_PER_ITEM = 200  # comparing this much of an array takes as long as one item of a list
_MOST_SINGLE_ITEMS = 100  # a longer list gets one watch for all its items
_MOST_FUNCTIONS = 500


class Walk:
    """Finds what to watch. It compares at most `budget` items of data, besides the weights."""

    def __init__(self, roots: Iterable[object], budget: int) -> None:
        self.watches: list[Watch] = []
        self.unknown: list[object] = []  # what is not understood, or is too large to compare
        self.write_only: list[Watch] = []  # the places that hold a `WriteOnly`
        self.generators: list[object] = []  # of random numbers, and the functions that make them
        self.values: list[Value] = []
        self.visited: dict[int, object] = {}
        self.can_change_things = self.is_reflective = False

        self.attributes: set[str] = set()  # those that the user's code names, on any object
        self._our_attributes = {"forward", "partials", "selects", "evaluate", "__wrapped__"}
        self._texts: set[str] = set()
        self._built: set[type] = set()  # the classes whose constructors may run
        self._builds_anything = self._gathers_weights = False
        self._budget, self._functions = budget, 0
        self._owners: dict[int, tuple[Any, dict[str, Any]]] = {}  # with attributes not yet followed
        self._annotated: dict[
            int, tuple[Any, dict[str, Any]]
        ] = {}  # likewise, of libraries' objects
        self._pending = list(roots)

        self._class(Value)  # the function's inputs are Values, whatever else it can reach
        while self._pending:  # new code names more attributes, which lead to more code
            while self._pending:
                self.visit(self._pending.pop())
            for owner, unread in list(self._owners.values()):
                for name in self._named(owner, unread):
                    self._attribute(owner, name, unread.pop(name))
            for owner, unread in self._annotated.values():
                for name in unread.keys() & self._names():
                    self._attribute(owner, name, unread.pop(name))
        self._finish()

    def visit(self, thing: Any) -> None:
        """Watch one thing, and note where it leads."""
        kind = type(thing)
        if kind in NUMBERS or id(thing) in self.visited:
            return
        self.visited[id(thing)] = thing
        if thing is sys.stdout or thing is sys.stderr:
            return
        if kind is str:
            self._texts.add(thing)
        elif kind is Value:  # its number is an input of the native code, and is not frozen
            self.values.append(thing)
        elif kind is types.FunctionType:
            self._function(thing)
        elif issubclass(kind, types.ModuleType):
            self._owners[id(thing)] = thing, dict(vars(thing))
        elif issubclass(kind, type):
            self._built.update(thing.__mro__)
            self._class(thing)
            if is_opaque(thing) or is_ours(module_of(thing)):
                self._library_function(thing)
        elif issubclass(kind, Op) and thing.is_built_in:
            self._follow(getattr, thing, "forward")
            self._follow(getattr, thing, "partials")
        elif kind in _CONTAINERS:
            self._items(thing)
        elif kind is np.ndarray:
            self._array(thing)
        elif self._is_known_library_object(thing):
            if space := namespace(thing):  # a user may have hung attributes on it
                self._annotated[id(thing)] = thing, dict(space)
        else:
            self._object(thing)

    def _follow(
        self,
        read: Callable[[Any, Any], object],
        holder: object,
        key: object,
        write: Callable[[Any, Any, object], None] | None = None,
    ) -> None:
        """Watch a variable, an attribute or an item, and go on to what it holds."""
        place = Watch(read, holder, key, None, write)
        held = place.now()
        if type(held) is WriteOnly:
            self.write_only.append(place)
            self.watches.append(Watch(has_type, place, type(held.hidden)))
        elif held is MISSING:  # a variable or a slot that has not been assigned yet
            self.watches.append(Watch(gives, place.now, MISSING))
        else:
            self.watches.append(Watch(read, holder, key, held, write))
            self._pending.append(held)

    def _watch_result(self, function: Callable[..., object], *arguments: object) -> None:
        look = functools.partial(function, *arguments)
        self.watches.append(Watch(gives, look, look()))

    # Functions.

    def _function(self, function: types.FunctionType) -> None:
        home, code = module_of(function), function.__code__
        if is_library(home):
            if self._library_function(function):  # it may wrap a user's, as `tg.grad(f)` does
                self._pending += gc.get_referents(*function.__closure__ or ())
            self._annotated[id(function)] = function, dict(vars(function))
            if is_ours(home):
                self._our_function(function)
            return
        self._functions += 1
        if self._functions > _MOST_FUNCTIONS:
            self.unknown.append(function)
            return
        names = names_in(code)
        self.attributes |= names.attributes
        self._texts |= names.texts
        self.can_change_things |= names.assigns
        self.is_reflective |= not _REFLECTIVE_ATTRIBUTES.isdisjoint(names.attributes)
        is_by_dataclass = code.co_qualname.startswith("__create_fn__")  # it only compares classes
        if not is_by_dataclass and "__class__" in names.attributes:
            self._builds_anything = True

        self.watches.append(Watch(getattr, function, "__code__", code))
        if function.__defaults__:
            self._follow(getattr, function, "__defaults__")
        if function.__kwdefaults__:
            self._follow(getattr, function, "__kwdefaults__")
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if name == "__class__":  # this is how `super()` finds its way
                self._class(cell.cell_contents)
            else:
                self._follow(getattr, cell, "cell_contents", setattr)
        for name in names.variables:
            self._global(function, name)
        for name in names.imports:
            self._follow(dict.get, sys.modules, name)
            self._follow(dict.get, sys.modules, name.partition(".")[0])
            may_be_relative = bool(function.__globals__.get("__package__"))
            if name not in sys.modules or may_be_relative:
                self.unknown.append(function)
        self._owners[id(function)] = function, dict(vars(function))

    def _global(self, function: Any, name: str) -> None:
        if name in function.__globals__:
            self._follow(operator.getitem, function.__globals__, name, operator.setitem)
            return
        self.watches.append(Watch(operator.contains, function.__globals__, name, False))
        if name in function.__builtins__:
            self._follow(operator.getitem, function.__builtins__, name)

    def _our_function(self, function: types.FunctionType) -> None:
        """We know what our own code does, but a user may have patched what it calls."""
        names, space = names_in(function.__code__), function.__globals__
        self._our_attributes |= names.attributes | names.texts
        self._gathers_weights |= "vars" in names.variables  # as `parameters` does
        for name in names.variables & space.keys():
            held = space[name]
            if isinstance(held, types.FunctionType):
                home = module_of(held)
                if home.startswith(f"{OURS}.ops") or not is_library(home):
                    self._follow(operator.getitem, space, name)
                else:
                    self.watches.append(Watch(operator.getitem, space, name, held))
            elif isinstance(held, (Op, int, float, np.number)):  # such as `kinks.LEAK`
                self._follow(operator.getitem, space, name)

    def _library_function(self, function: Any) -> bool:
        """Take in a library's function or class, and say whether it is pure."""
        if is_pure(function):
            name, home = function.__name__, module_of(function)
            if isinstance(function, np.ufunc):  # on objects, `np.exp` calls their method `exp`
                self.attributes.add(name)
            elif not home.startswith(("numpy", OURS)):
                self.is_reflective |= name in _REFLECTION
                self._builds_anything |= name in ("type", "replace")
                self.can_change_things |= name in ("setattr", "update_wrapper", "wraps")
            return True
        if module_of(function).startswith("numpy.random") or function is random.Random:
            self.generators.append(function)
        else:
            self.unknown.append(function)
        return False

    def _parts_of_wrapper(self, thing: Any) -> list[object] | None:
        """The parts of something that has no state besides them, and None for anything else."""
        kind = type(thing)
        if kind in (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType):
            owner = thing.__self__
            if owner is None or isinstance(owner, types.ModuleType):
                return None
            self.attributes.add(getattr(thing, "__name__", ""))
            self.is_reflective |= getattr(thing, "__name__", "") in _REFLECTIVE_ATTRIBUTES
            if kind is types.MethodType and not isinstance(owner, GENERATORS):
                return [owner, thing.__func__]
            return [owner]
        if kind in (staticmethod, classmethod):
            self._builds_anything |= kind is classmethod
            return [thing.__func__]
        if kind is property:
            return [thing.fget, thing.fset, thing.fdel]
        if kind is functools.cached_property:
            return [thing.func]
        if kind in (functools.partial, functools.partialmethod):
            return [thing.func, thing.args, thing.keywords or None]
        if kind in _VIEWS:
            return gc.get_referents(thing)
        if is_ours(module_of(kind)) and hasattr(thing, "__wrapped__"):  # a jitted function
            return [thing.f]
        return None

    # Data.

    def _is_affordable(self, data: object, items: int) -> bool:
        if items > self._budget:
            self.unknown.append(data)
            return False
        self._budget -= items
        return True

    def _items(self, container: Any) -> None:
        if isinstance(container, (tuple, frozenset)):
            self._visit_all(tuple(container))
            return
        self.can_change_things = True
        first = next(iter(container), None)
        is_weights = type(first) is Value and first.op is None
        has_weights = is_weights or _is_model(first)  # tracing it would take longer still
        if not has_weights and not self._is_affordable(container, len(container)):
            self.watches.append(Watch(has_length, container, len(container)))
        elif isinstance(container, dict):
            keys = tuple(container)
            self.watches.append(Watch(has_items, container, keys))
            self._visit_all(keys)
            for key in keys:
                self._follow(dict.get, container, key, dict.__setitem__)
        elif type(container) is list and not has_weights and len(container) <= _MOST_SINGLE_ITEMS:
            self.watches.append(Watch(has_length, container, len(container)))
            for index in range(len(container)):
                self._follow(operator.getitem, container, index, operator.setitem)
        else:
            items = tuple(container)
            self.watches.append(Watch(has_items, container, items))
            self._visit_all(items)

    def _visit_all(self, things: tuple[Any, ...]) -> None:
        kinds = set(map(type, things))
        if kinds == {Value}:  # a neuron's weights, all at once
            self.values += things
        elif not kinds <= NUMBERS:
            self._pending += things

    def _array(self, array: np.ndarray[Any, Any]) -> None:
        self.can_change_things = True
        is_weights = array.dtype == object and array.size and type(array.flat[0]) is Value
        size = array.size if array.dtype == object else array.nbytes // _BYTES_PER_ITEM
        if array.dtype.hasobject and array.dtype != object:
            self.unknown.append(array)
        elif is_weights or self._is_affordable(array, size):
            self._watch_result(contents, array)
            if array.dtype == object:
                items = tuple(array.flat)
                self.visited[id(items)] = items  # while they live, no others take their addresses
                self._visit_all(items)

    def _is_known_library_object(self, thing: Any) -> bool:
        """Take in one of the few library objects that are understood, or say that it is not one."""
        if (parts := self._parts_of_wrapper(thing)) is not None:
            self._pending += parts
        elif type(thing) is ValueArray:
            self._array(thing)
            self._follow(getattr, thing, "labels")
        elif not is_opaque(type(thing)):
            return False
        elif isinstance(thing, (*_IMMUTABLE, *_METHODS_IN_C, pathlib.PurePath)):
            pass
        elif isinstance(thing, GENERATORS) and not isinstance(thing, random.SystemRandom):
            self.generators.append(thing)
            if thing not in SHARED_GENERATORS:
                self._watch_result(state_of, thing)
        elif isinstance(thing, logging.Logger):
            self._watch_result(lambda: (thing.level, thing.getEffectiveLevel()))
        elif type(thing).__name__ == "_tuplegetter":  # a named tuple's field
            pass
        elif callable(thing) and hasattr(thing, "__name__") and _is_compiled_function(thing):
            self._library_function(thing)
        else:
            return False
        return True

    # Objects, classes and modules. Each is an owner of attributes.

    def _object(self, thing: Any) -> None:
        kind = type(thing)
        self.can_change_things = True
        if any(is_opaque(base) and base not in _PLAIN_BASES for base in kind.__mro__):
            self.unknown.append(thing)  # still, what can be seen of it may show a state or a draw
        if isinstance(thing, Value):
            self.values.append(thing)
        if isinstance(thing, _CONTAINERS):
            self._items(thing)
        if isinstance(thing, collections.defaultdict):
            self._follow(getattr, thing, "default_factory")
        if isinstance(thing, enum.Enum):
            self._pending.append(thing.value)
        self._class(kind)
        space = namespace(thing)
        self.watches.append(Watch(_has_class_and_dict, thing, (kind, space)))
        attributes = dict(space)
        for base in kind.__mro__:
            if "__slots__" in vars(base) and not (is_opaque(base) or base in Value.__mro__):
                slots = vars(base).items()
                attributes.update(pair for pair in slots if _is_slot(pair[1]))
        self._owners[id(thing)] = thing, attributes

    def _class(self, kind: type) -> None:
        for base in kind.__mro__:
            if id(base) not in self._owners and not is_opaque(base):
                attributes = {name: x for name, x in vars(base).items() if not _is_slot(x)}
                self._owners[id(base)] = base, attributes
                self._class(type(base))
                if not is_ours(module_of(base)):
                    self.watches.append(Watch(getattr, base, "__mro__", base.__mro__))

    def _names(self) -> set[str]:
        return self.attributes | self._texts if self.is_reflective else self.attributes

    def _named(self, owner: Any, unread: dict[str, Any]) -> list[str]:
        """Those of an owner's attributes that the code met so far may read."""
        names = self._names()
        if isinstance(owner, types.ModuleType):
            if self.is_reflective and not is_library(owner.__name__):
                return [name for name in unread if name in names or not _is_dunder(name)]
            implied = () if is_library(owner.__name__) else ("__getattr__",)
            return list(unread.keys() & names.union(implied))
        if isinstance(owner, type):
            return [
                name
                for name, held in unread.items()
                if name not in ("__dict__", "__weakref__")
                and (name in names or self._is_implied(owner, name, held))
            ]
        if self.is_reflective:
            return list(unread)
        found = [name for name in unread if name in names or name in self._our_attributes]
        if self._gathers_weights and _is_model(owner):
            return list({*found, *(name for name in unread if _may_hold_weights(unread[name]))})
        return found

    def _is_implied(self, kind: type, name: str, held: object) -> bool:
        """Whether a class's attribute may be used although the user's code does not name it."""
        if name in _CONSTRUCTORS:
            return (kind in self._built or self._builds_anything) and _is_users(held)
        if kind in Value.__mro__:  # its own operators are watched once a trace has used them
            return (_is_dunder(name) or name in self._our_attributes) and _is_users(held)
        if name == "__repr__":
            return _is_users(held)
        if _is_dunder(name):  # Python calls these for `+`, `[]`, `for` and so on
            return _is_method(held) and name not in _NEVER_CALLED
        if self.is_reflective and not is_ours(module_of(kind)):
            return name != "_abc_impl"
        return name in self._our_attributes

    def _attribute(self, owner: Any, name: str, held: object) -> None:
        if _is_slot(held) and not isinstance(owner, types.ModuleType):
            self._follow(object.__getattribute__, owner, name, object.__setattr__)
        elif isinstance(owner, type):
            self._follow(operator.getitem, namespace(owner), name, _setter_of(owner))
        else:
            self._follow(operator.getitem, namespace(owner), name, operator.setitem)

    def _finish(self) -> None:
        """Watch what depends on all the names, which are known only now."""
        for owner, unread in self._owners.values():  # an attribute may be added, and hide another
            space = namespace(owner)
            if self._gathers_weights and _is_model(owner):  # or become a weight
                for name, held in unread.items():
                    self.watches.append(Watch(has_type, Watch(dict.get, space, name), type(held)))
            if isinstance(owner, types.ModuleType) and is_library(owner.__name__):
                self._lazy_attributes(owner)
            elif isinstance(owner, types.FunctionType) and not space:
                if self.attributes or self.is_reflective:
                    self.watches.append(Watch(has_length, space, 0))
            elif owner is Value:
                self.watches.append(Watch(has_length, space, len(space)))
            elif not any(owner is base for base in Value.__mro__):
                self.watches.append(Watch(has_keys, space, tuple(space)))

        if not _BACK_DOORS.isdisjoint(self.attributes):
            self.unknown.append(_BACK_DOORS & self.attributes)
        if not _FILE_METHODS.isdisjoint(self.attributes) or self.is_reflective:
            self.unknown += [x for x in self.visited.values() if type(x) in _PATHS]

        # A trace freezes a constant's number, and any other field of a Value that it reads.
        for value in [value for value in self.values if value.birth == CONSTANT]:
            self.watches.append(Watch(getattr, value, "_data", value._data))
        for field in ("grad", "label"):
            if self.values and self.may_read(field):
                self._watch_result(_fields, self.values, field)

    def _lazy_attributes(self, module: types.ModuleType) -> None:
        """A library may make an attribute only when asked, as NumPy does with `np.random`."""
        if "__getattr__" in vars(module):
            self.watches.append(Watch(has_length, vars(module), len(vars(module))))

    def may_read(self, name: str) -> bool:
        """Whether the user's code, as far as it is understood, may read such an attribute."""
        return name in self.attributes or (self.is_reflective and name in self._texts)

    def has_endless_source(self) -> bool:
        """Whether something in reach gives a new number each time, and has no state to compare."""
        for thing in self.unknown:
            is_iterator = isinstance(thing, Iterator) and not isinstance(thing, io.IOBase)
            if is_iterator or thing is _URANDOM:
                return True
        return False


def namespace(owner: Any) -> dict[str, Any]:
    """The dict that holds an object's own attributes."""
    if isinstance(owner, type):  # `vars` gives a view of it, which is slower to read
        return gc.get_referents(vars(owner))[0]  # type: ignore[no-any-return]
    try:
        return object.__getattribute__(owner, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return vars(owner) if isinstance(owner, threading.local) else {}


def _setter_of(kind: type) -> Callable[[Any, str, object], None]:
    return lambda _, name, new: type.__setattr__(kind, name, new)


def _has_class_and_dict(thing: object, then: tuple[type, dict[str, Any]]) -> bool:
    space = namespace(thing)
    return type(thing) is then[0] and (space is then[1] or not (space or then[1]))


def _fields(values: list[Value], field: str) -> list[object]:
    return list(map(operator.attrgetter(field), values))


def _is_model(thing: object) -> bool:
    return hasattr(type(thing), "parameters")


def _may_hold_weights(held: object) -> bool:
    is_holder = isinstance(held, (Value, np.ndarray, WriteOnly, *_CONTAINERS))
    return is_holder or _is_model(held) or _is_slot(held)


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_slot(held: object) -> bool:
    return type(held) is types.MemberDescriptorType


def _is_method(held: object) -> bool:
    return callable(held) or isinstance(held, (property, classmethod, functools.partialmethod))


def _is_users(method: object) -> bool:
    """Whether a method is other than one that this package or Python defines."""
    if isinstance(method, property):
        return _is_users(method.fget)
    if not _is_method(method) or type(method) in _METHODS_IN_C:
        return False
    return not is_ours(module_of(method))


def _is_compiled_function(thing: object) -> bool:
    """Whether it is a function that was written in C, and not an object that wraps another."""
    kind = type(thing)
    return kind is types.BuiltinFunctionType or kind.__name__ in (
        *("ufunc", "_ArrayFunctionDispatcher", "cython_function_or_method"),
    )
