"""This is the part of the walk for the few objects of libraries that it understands."""

from __future__ import annotations

import fractions
import functools
import gc
import logging
import pathlib
import random
import types

import numpy as np

from ...core.numpy_functions import ValueArray
from .attributes import METHODS_IN_C, namespace_of
from .data import visit_array
from .draws import GENERATORS, SHARED_GENERATORS, state_of
from .findings import Findings, Owner
from .functions import visit_library_function
from .libraries import is_compiled_function, is_opaque, is_ours, module_of
from .names import REFLECTIVE_ATTRIBUTES

_IMMUTABLE = (
    *(bytes, range, slice, types.EllipsisType, types.NotImplementedType, pathlib.PurePath),
    *(np.number, np.bool_, np.dtype, fractions.Fraction, *METHODS_IN_C),
)
_VIEWS = (types.MappingProxyType, type({0: 0}.keys()), type({0: 0}.values()), type({0: 0}.items()))
_BOUND_METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)


def visit_library_object(found: Findings, thing: object) -> bool:
    """Take in the thing and return True, if it is one of the kinds below."""
    parts = _parts_of_wrapper(found, thing)
    if parts is not None:
        found.pending += parts
    elif type(thing) is ValueArray:
        visit_array(found, thing)
        found.follow(getattr, thing, "labels")
    elif not is_opaque(type(thing)):  # a user's subclass of what follows is an ordinary object
        return False
    elif isinstance(thing, _IMMUTABLE) or _is_field_of_named_tuple(thing):
        pass  # there is nothing to watch
    elif isinstance(thing, GENERATORS) and not isinstance(thing, random.SystemRandom):
        found.generators.append(thing)
        if thing not in SHARED_GENERATORS:  # any other code may draw from those, between calls
            found.watch_result(state_of, thing)
    elif isinstance(thing, logging.Logger):
        found.watch_result(_levels, thing)
    elif is_compiled_function(thing):
        visit_library_function(found, thing)
    else:
        return False

    attributes = namespace_of(thing)
    if attributes:
        found.library_owners[id(thing)] = Owner(thing, dict(attributes))
    return True


def _parts_of_wrapper(found: Findings, thing: object) -> list[object] | None:
    """Return the parts of something that has no state besides them, or None for anything else."""
    if type(thing) in _BOUND_METHODS:
        return _parts_of_method(found, thing)
    if type(thing) is staticmethod:
        return [thing.__func__]
    if type(thing) is classmethod:
        found.constructs_any_class = True  # by `cls()`
        return [thing.__func__]
    if type(thing) is property:
        return [thing.fget, thing.fset, thing.fdel]
    if type(thing) is functools.cached_property:
        return [thing.func]
    if type(thing) is functools.partial or type(thing) is functools.partialmethod:
        return [thing.func, thing.args, thing.keywords or None]  # an empty dict would cost a watch
    if type(thing) in _VIEWS:
        return gc.get_referents(thing)  # this is the one way to the dict behind a view
    if is_ours(module_of(type(thing))) and hasattr(thing, "__wrapped__"):  # a jitted function
        return [vars(thing)["f"]]
    return None


def _parts_of_method(found: Findings, method: object) -> list[object] | None:
    """Return a method's object and its function. To Python, `math.exp` is a method of `math`."""
    owner = getattr(method, "__self__", None)
    if owner is None or isinstance(owner, types.ModuleType):
        return None
    name = getattr(method, "__name__", "")
    found.attributes.add(name)
    if name in REFLECTIVE_ATTRIBUTES:
        found.uses_reflection = True
    if type(method) is types.MethodType and not isinstance(owner, GENERATORS):
        return [owner, method.__func__]
    return [owner]


def _is_field_of_named_tuple(thing: object) -> bool:
    return type(thing).__name__ == "_tuplegetter"


def _levels(logger: logging.Logger) -> tuple[int, int]:
    return logger.level, logger.getEffectiveLevel()
