"""This is the part of the walk that watches functions: the user's, our own, and libraries'."""

from __future__ import annotations

import gc
import operator
import random
import sys
import types

import numpy as np

from ...ops import Op
from .attributes import add_class
from .findings import Findings, Owner
from .libraries import OUR_PACKAGE, is_library, is_ours, is_pure, module_of
from .names import REFLECTIVE_ATTRIBUTES, CodeNames, names_in
from .watches import Watch

_MOST_FUNCTIONS = 500  # past this many, the walk has strayed into some large package
# With one of these, code can read an attribute that it does not name.
_REFLECTIVE_FUNCTIONS = {
    *("getattr", "hasattr", "setattr", "vars", "attrgetter", "methodcaller"),
    *("asdict", "astuple", "replace", "copy", "deepcopy"),
}


def visit_function(found: Findings, function: types.FunctionType) -> None:
    """Take in a function that is written in Python."""
    module = module_of(function)
    if not is_library(module):
        _visit_users_function(found, function)
        return
    visit_library_function(found, function)
    if is_pure(function) and function.__closure__:  # it may wrap a user's, as `tg.grad(f)` does
        found.pending += gc.get_referents(*function.__closure__)
    found.library_owners[id(function)] = Owner(function, dict(vars(function)))
    if is_ours(module):
        _visit_our_function(found, function)


def visit_library_function(found: Findings, function: object) -> None:
    """Take in a library's function or class. We do not read its code, but look it up in a list."""
    module = module_of(function)
    name = getattr(function, "__name__", "")
    if not is_pure(function):
        if module.startswith("numpy.random") or function is random.Random:
            found.generators.append(function)
        else:
            found.unknown.append(function)
    elif isinstance(function, np.ufunc):  # on objects, `np.exp` calls their method `exp`
        found.attributes.add(name)
    elif not module.startswith(("numpy", OUR_PACKAGE)):
        if name in _REFLECTIVE_FUNCTIONS:
            found.uses_reflection = True
        if name in ("type", "replace"):
            found.constructs_any_class = True
        if name in ("setattr", "update_wrapper", "wraps"):
            found.can_change_things = True


def _visit_users_function(found: Findings, function: types.FunctionType) -> None:
    """Watch its code, its defaults and each variable that it names."""
    found.function_count += 1
    if found.function_count > _MOST_FUNCTIONS:
        found.unknown.append(function)
        return
    code = function.__code__
    names = names_in(code)
    _note_names(found, code, names)

    found.watches.append(Watch(getattr, function, "__code__", code))
    if function.__defaults__:
        found.follow(getattr, function, "__defaults__")
    if function.__kwdefaults__:
        found.follow(getattr, function, "__kwdefaults__")
    _follow_closure(found, function, names)
    _follow_globals(found, function, names)
    _follow_imports(found, function, names)
    found.add_owner(function)


def _note_names(found: Findings, code: types.CodeType, names: CodeNames) -> None:
    found.attributes |= names.attributes
    found.passed_attributes |= names.passed_attributes
    found.texts |= names.texts
    if names.assigns:
        found.can_change_things = True
    if not REFLECTIVE_ATTRIBUTES.isdisjoint(names.attributes):
        found.uses_reflection = True
    # The methods that `dataclass` writes name `__class__` only to compare it.
    is_by_dataclass = code.co_qualname.startswith("__create_fn__")
    if "__class__" in names.attributes and not is_by_dataclass:
        found.constructs_any_class = True


def _follow_closure(found: Findings, function: types.FunctionType, names: CodeNames) -> None:
    """Follow the variables of the functions around this one. Python keeps each in a cell."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if name == "__class__":  # this is how `super()` finds its way
            add_class(found, cell.cell_contents)
        else:
            only_before_dot = name not in names.passed_variables
            found.follow(getattr, cell, "cell_contents", setattr, only_before_dot=only_before_dot)


def _follow_globals(found: Findings, function: types.FunctionType, names: CodeNames) -> None:
    variables = function.__globals__
    builtins = getattr(function, "__builtins__", {})
    for name in names.global_variables:
        if name in variables:
            only_before_dot = name not in names.passed_variables
            found.follow(
                operator.getitem, variables, name, operator.setitem, only_before_dot=only_before_dot
            )
        else:  # it means a builtin, for as long as no global variable hides that
            found.watches.append(Watch(operator.contains, variables, name, False))
            if name in builtins:
                found.follow(operator.getitem, builtins, name)


def _follow_imports(found: Findings, function: types.FunctionType, names: CodeNames) -> None:
    may_be_relative = bool(function.__globals__.get("__package__"))
    for name in names.imports:
        found.follow(dict.get, sys.modules, name)
        found.follow(dict.get, sys.modules, name.partition(".")[0])  # `import a.b` gives `a`
        if name not in sys.modules or may_be_relative:
            found.unknown.append(function)


def _visit_our_function(found: Findings, function: types.FunctionType) -> None:
    """We know what our own code does, but a user may have replaced something that it uses."""
    names = names_in(function.__code__)
    variables = function.__globals__
    found.our_attributes |= names.attributes | names.texts
    if "vars" in names.global_variables:
        found.gathers_weights = True
    for name in names.global_variables & variables.keys():
        held = variables[name]
        if isinstance(held, types.FunctionType):
            module = module_of(held)
            if module.startswith(f"{OUR_PACKAGE}.ops") or not is_library(module):
                found.follow(operator.getitem, variables, name)
            else:
                found.watches.append(Watch(operator.getitem, variables, name, held))
        elif isinstance(held, (Op, int, float, np.number)):  # such as `kinks.LEAK`
            found.follow(operator.getitem, variables, name)
