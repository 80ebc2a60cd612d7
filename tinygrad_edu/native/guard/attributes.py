"""This is the part of the walk that watches the attributes of objects, classes and modules.

To follow every attribute would lead to most of the program, and a model's unused DataFrame would
make the guard useless. So an attribute is followed only once some code is found that may read it.
"""

from __future__ import annotations

import abc
import collections
import enum
import functools
import gc
import operator
import threading
import types
import typing

import numpy as np

from ...engine import Value
from .data import CONTAINERS, is_model, visit_container
from .findings import Findings, Owner
from .libraries import is_library, is_opaque, is_ours, module_of
from .watches import Watch, has_keys, has_length, has_type
from .write_only import WriteOnly

METHODS_IN_C = (types.MethodDescriptorType, types.WrapperDescriptorType)
# An object is understood if its library bases are all here. These keep no state out of our sight.
_PLAIN_BASES = {
    *(object, int, float, str, types.SimpleNamespace, abc.ABC, typing.Generic, typing.Protocol),
    *(*CONTAINERS, collections.OrderedDict, collections.defaultdict, collections.Counter),
    *(enum.Enum, enum.IntEnum, enum.StrEnum, enum.ReprEnum),
}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_NEVER_CALLED = {"__init_subclass__", "__subclasshook__", "__annotate_func__", "__replace__"}


# First, the walk notes each owner of attributes that it comes to.


def visit_object(found: Findings, thing: object) -> None:
    """Take in an instance of any class that has no branch of its own in the walk."""
    kind = type(thing)
    found.can_change_things = True
    if any(is_opaque(base) and base not in _PLAIN_BASES for base in kind.__mro__):
        found.unknown.append(thing)  # still, what can be seen of it may show a state or a draw
    if isinstance(thing, Value):
        found.values.append(thing)
    if isinstance(thing, CONTAINERS):
        visit_container(found, thing)
    if isinstance(thing, collections.defaultdict):
        found.follow(getattr, thing, "default_factory")
    if isinstance(thing, enum.Enum):
        found.pending.append(thing.value)
    add_class(found, kind)
    namespace = namespace_of(thing)
    found.watches.append(Watch(_has_class_and_namespace, thing, (kind, namespace)))
    found.owners[id(thing)] = Owner(thing, namespace | _slots_of(kind))


def add_class(found: Findings, kind: type) -> None:
    """Note a class and its bases as owners of attributes, such as methods."""
    for base in kind.__mro__:
        if id(base) in found.owners or is_opaque(base):
            continue
        attributes = {name: held for name, held in vars(base).items() if not _is_slot(held)}
        found.owners[id(base)] = Owner(base, attributes)
        add_class(found, type(base))  # its metaclass
        if not is_ours(module_of(base)):
            found.watches.append(Watch(getattr, base, "__mro__", base.__mro__))


def namespace_of(owner: object) -> dict[str, object]:
    """Return the dict that holds an object's own attributes, or an empty one if it has none."""
    namespace: dict[str, object]
    if isinstance(owner, type):  # `vars` gives a view of the dict, which is slower to read
        (namespace,) = gc.get_referents(vars(owner))
    else:
        try:
            namespace = object.__getattribute__(owner, "__dict__")  # this runs no code of a user's
        except AttributeError:
            namespace = vars(owner) if isinstance(owner, threading.local) else {}
    return namespace


def _has_class_and_namespace(thing: object, before: tuple[type, dict[str, object]]) -> bool:
    kind, namespace = before
    now = namespace_of(thing)
    return type(thing) is kind and (now is namespace or not (now or namespace))


def _slots_of(kind: type) -> dict[str, object]:
    """Return the attributes that `__slots__` declares. They are not in an instance's dict."""
    slots = {}
    for base in kind.__mro__:
        if "__slots__" in vars(base) and not is_opaque(base) and base not in Value.__mro__:
            slots.update({name: held for name, held in vars(base).items() if _is_slot(held)})
    return slots


# Then, time and again, it follows the attributes that the code met so far may read.


def follow_named_attributes(found: Findings) -> bool:
    """Follow the attributes that may be read, and say whether there were any new ones."""
    names = found.readable_attributes()
    watch_count = len(found.watches)
    for owner, unread in list(found.owners.values()):
        if isinstance(owner, types.ModuleType):
            _follow_in_module(found, owner, unread, names)
        elif isinstance(owner, type):
            _follow_in_class(found, owner, unread, names)
        else:
            for name in _readable_in_object(found, owner, unread, names):
                _follow_in_object(found, owner, name, unread.pop(name))
    for owner, unread in found.library_owners.values():
        for name in unread.keys() & names:
            _follow_in_object(found, owner, name, unread.pop(name))
    return len(found.watches) > watch_count or bool(found.pending)


def _follow_in_module(
    found: Findings, module: types.ModuleType, unread: dict[str, object], names: set[str]
) -> None:
    namespace = namespace_of(module)
    readable = unread.keys() & names
    passed_on = namespace.keys() & found.passed_attributes  # as `linalg` is in `f(np.linalg)`
    if not is_library(module.__name__):
        readable |= unread.keys() & {"__getattr__"}  # Python calls it for any missing name
        if _may_get_computed_name(found, module):
            passed_on |= {name for name in namespace if not _is_dunder(name)}
            readable |= unread.keys() & passed_on
    for name in readable:
        del unread[name]
        found.follow(operator.getitem, namespace, name, operator.setitem, only_before_dot=True)
    for name in passed_on:
        held = namespace[name]
        if isinstance(held, types.ModuleType) and id(held) not in found.visited:
            found.pending.append(held)


def _may_get_computed_name(found: Findings, module: types.ModuleType) -> bool:
    """Say whether the code can hand the module to `getattr` or its like, with any name at all."""
    return found.uses_reflection and id(module) in found.visited


def _follow_in_class(
    found: Findings, kind: type, unread: dict[str, object], names: set[str]
) -> None:
    def assign(_: object, name: str, new: object) -> None:
        type.__setattr__(kind, name, new)  # writing to the dict would leave Python's caches stale

    for name, held in list(unread.items()):
        if name in ("__dict__", "__weakref__"):
            continue
        if name in names or _is_used_unnamed(found, kind, name, held):
            del unread[name]
            found.follow(operator.getitem, namespace_of(kind), name, assign)


def _is_used_unnamed(found: Findings, kind: type, name: str, held: object) -> bool:
    """Say whether a class's attribute may be used although the user's code does not name it."""
    if name in _CONSTRUCTORS:
        may_be_called = kind in found.constructed or found.constructs_any_class
        return may_be_called and _is_users_method(held)
    if kind in Value.__mro__:  # its own operators are watched once a trace has used them
        return (_is_dunder(name) or name in found.our_attributes) and _is_users_method(held)
    if name == "__repr__":
        return _is_users_method(held)
    if _is_dunder(name):  # Python calls these for `+`, `[]`, `for` and so on
        return _is_method(held) and name not in _NEVER_CALLED
    if found.uses_reflection and not is_ours(module_of(kind)):
        return name != "_abc_impl"  # which is a cache that `abc` keeps
    return name in found.our_attributes


def _readable_in_object(
    found: Findings, owner: object, unread: dict[str, object], names: set[str]
) -> list[str]:
    """Return the names of those of an object's unread attributes that the code may read."""
    if found.uses_reflection:
        return list(unread)
    is_searched_for_weights = found.gathers_weights and is_model(owner)
    readable = []
    for name, held in unread.items():
        is_named = name in names or name in found.our_attributes
        if is_named or (is_searched_for_weights and _may_hold_weights(held)):
            readable.append(name)
    return readable


def _follow_in_object(found: Findings, owner: object, name: str, held: object) -> None:
    if _is_slot(held):
        found.follow(object.__getattribute__, owner, name, object.__setattr__)
    else:
        found.follow(operator.getitem, namespace_of(owner), name, operator.setitem)


# Last, it watches for attributes that are not there yet.


def watch_for_new_attributes(found: Findings) -> None:
    """Watch each owner's set of names. A new attribute may hide one that its class has."""
    for owner, unread in found.owners.values():
        namespace = namespace_of(owner)
        if found.gathers_weights and is_model(owner):  # any attribute may be made a weight
            for name, held in unread.items():
                found.watches.append(Watch(has_type, Watch(dict.get, namespace, name), type(held)))
        if isinstance(owner, types.ModuleType) and is_library(owner.__name__):
            if _may_get_computed_name(found, owner):  # it has too much in it to follow
                found.unknown.append(owner)
            if "__getattr__" in namespace:  # NumPy makes `np.random` only when it is asked for
                found.watches.append(Watch(has_length, namespace, len(namespace)))
        elif isinstance(owner, types.FunctionType) and not namespace:
            if found.attributes or found.uses_reflection:
                found.watches.append(Watch(has_length, namespace, 0))
        elif owner is Value:  # each jitted call checks this one, so it has the quicker watch
            found.watches.append(Watch(has_length, namespace, len(namespace)))
        elif not any(owner is base for base in Value.__mro__):
            found.watches.append(Watch(has_keys, namespace, tuple(namespace)))


def _may_hold_weights(held: object) -> bool:
    is_holder = isinstance(held, (Value, np.ndarray, WriteOnly, *CONTAINERS))
    return is_holder or is_model(held) or _is_slot(held)


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_slot(held: object) -> bool:
    return type(held) is types.MemberDescriptorType


def _is_method(held: object) -> bool:
    return callable(held) or isinstance(held, (property, classmethod, functools.partialmethod))


def _is_users_method(held: object) -> bool:
    """Say whether it is a method, and not one that this package or Python defines."""
    if isinstance(held, property):
        return _is_users_method(held.fget)
    if not _is_method(held) or type(held) in METHODS_IN_C:
        return False
    return not is_ours(module_of(held))
