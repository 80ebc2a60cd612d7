"""This tells whose code a thing is, and which library functions are pure.

A pure function depends on its arguments alone, so a call to it needs no further watching.
"""

from __future__ import annotations

import functools
import sys
import sysconfig
import types
from typing import TypeGuard, TypeVar

import numpy as np

OUR_PACKAGE = __name__.partition(".")[0]
# The walk reads all other code as it reads a user's, wherever that is installed.
_LIBRARIES = {OUR_PACKAGE, "numpy", "scipy", "pandas", "matplotlib", "sklearn", "torch", "jax"}

_HEAP_TYPE = 1 << 9  # CPython sets this flag on a class that was made at run time
_COMPILED_FUNCTIONS = ("ufunc", "_ArrayFunctionDispatcher", "cython_function_or_method")  # types

_PURE_MODULES = (
    *("math", "cmath", "operator", "itertools", "functools", "statistics", "bisect", "heapq"),
    *("collections", "copy", "dataclasses", "enum", "abc", "typing", "types", "contextlib"),
    *("numbers", "fractions", "re", "reprlib", "numpy.linalg", "numpy.polynomial"),
    *(f"{OUR_PACKAGE}.{part}" for part in ("engine", "core", "ops", "nn", "losses", "calculus")),
)
_FILE_FUNCTIONS = {"load", "save", "read", "write"}  # the exceptions, which are all in our `nn`
_PURE_FUNCTIONS = {
    "builtins": """
        abs all any bool bytes callable chr complex dict divmod enumerate filter float format
        frozenset getattr hasattr int isinstance issubclass iter len list map max min next object
        ord pow print range repr reversed round set setattr slice sorted str sum super tuple type
        vars zip __build_class__""",
    "numpy": """
        all allclose amax amin any append arange argmax argmin argsort around array array_equal
        asanyarray asarray atleast_1d atleast_2d average broadcast_to clip column_stack concatenate
        convolve copy correlate count_nonzero cross cumprod cumsum delete diag diagonal diff dot
        dtype einsum empty empty_like errstate expand_dims eye finfo flip fromiter full full_like
        geomspace hstack identity inner insert interp isclose isscalar kron linspace logspace max
        mean median meshgrid min moveaxis ndarray ndenumerate ndim ndindex nonzero ones ones_like
        outer pad polyval prod ravel repeat reshape roll round searchsorted shape size sort split
        squeeze stack std sum swapaxes take tensordot tile trace transpose trapezoid tril triu
        unique var vdot vstack where zeros zeros_like""",
    "warnings": "warn",
}

T = TypeVar("T")


def is_really(thing: object, kind: type[T]) -> TypeGuard[T]:
    """Do as `isinstance` does, but ignore the `__class__` that a proxy or a stand-in claims."""
    return issubclass(type(thing), kind)


def module_of(thing: object) -> str:
    """Return the name of the module that defines a function, a class, or an object's class."""
    if type(thing) is types.FunctionType:  # a decorator may have copied another's `__module__`
        return str(thing.__globals__.get("__name__"))
    return str(getattr(thing, "__module__", None) or type(thing).__module__)


def is_ours(module: str) -> bool:
    """Say whether a module is part of this package."""
    return module.partition(".")[0] == OUR_PACKAGE


@functools.lru_cache(maxsize=1000)
def is_library(module: str) -> bool:
    """Say whether a module is part of Python, of this package or of a large numerical library."""
    package = module.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_shadowed = file.endswith(".py") and not file.startswith(sysconfig.get_path("stdlib"))
    return not is_shadowed  # as by a user's own `code.py`


def is_opaque(kind: type) -> bool:
    """Say whether a class may keep its state where the walk cannot see it."""
    module = module_of(kind)
    # A user's class names one of these if it comes from `exec` or from `make_dataclass`.
    if module in ("builtins", "types", "abc"):
        if hasattr(sys.modules[module], kind.__name__) or not kind.__flags__ & _HEAP_TYPE:
            return True
    elif is_library(module):
        return not is_ours(module)
    return is_compiled_class(kind)


def is_compiled_class(kind: type) -> bool:
    """Say whether a class has special methods of its own that were written in C or its like."""
    for held in vars(kind).values():
        if type(held) is types.WrapperDescriptorType and held.__objclass__ is kind:
            return True
    return isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)


def is_compiled_function(thing: object) -> bool:
    """Say whether it is a function that was written in C, and not an object that wraps another."""
    kind = type(thing)
    return kind is types.BuiltinFunctionType or kind.__name__ in _COMPILED_FUNCTIONS


def is_pure(function: object) -> bool:
    """Say whether a library's function or class is known to consult nothing but its arguments."""
    module = module_of(function).lstrip("_")  # `_operator` is the part of `operator` that is in C
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc):
        return not name.endswith("(vectorized)")  # `np.frompyfunc` has a user's function inside
    if isinstance(function, type) and issubclass(function, (BaseException, np.number, np.bool_)):
        return True
    if any(module == pure or module.startswith(pure + ".") for pure in _PURE_MODULES):
        return name not in _FILE_FUNCTIONS
    package = module.partition(".")[0]
    return name in _PURE_FUNCTIONS.get(package, "").split()
