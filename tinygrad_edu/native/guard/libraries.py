"""Whose code a thing is, and which libraries' functions depend on their arguments alone."""

from __future__ import annotations

import functools
import os
import site
import sys
import sysconfig
from typing import Any

OURS = __name__.partition(".")[0]
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_PURE = {
    *("builtins", "math", "cmath", "operator", "itertools", "functools", "collections", "copy"),
    *("abc", "typing", "types", "dataclasses", "enum", "numbers", "fractions", "decimal", "re"),
    *("statistics", "bisect", "heapq", "array", "contextlib", "logging", "warnings"),
    *("numpy", "scipy", "pandas", OURS),
}
_IMPURE_WORDS = (
    *("open", "input", "eval", "exec", "import", "read_", "load", "from_file", "fromfile"),
    *("datetime64", "Timestamp"),
)
# Chance that no generator in reach accounts for.
_CHANCE = {"urandom", "getrandom", "secrets", "uuid"}


def package_of(thing: Any) -> str:
    """The top package that defines a function or a class."""
    name = getattr(thing, "__module__", None) or type(thing).__module__
    return _package(str(name))


def is_library(thing: Any) -> bool:
    """Whether a function or a class belongs to Python or to an installed package."""
    return _is_installed(str(getattr(thing, "__module__", None)).partition(".")[0])


def is_library_module(name: str) -> bool:
    """Likewise, for a module."""
    return _is_installed(name.partition(".")[0])


def is_pure(module: str, name: str) -> bool:
    """Whether a library's function or class is known to consult nothing but its arguments."""
    if _package(module) == OURS:
        return True
    is_doubtful = name.strip("_").startswith(_IMPURE_WORDS) or "random" in module or "txt" in name
    return _package(module) in _PURE and not is_doubtful


def is_chance(module: str, name: str) -> bool:
    """Whether a library's function gives random numbers from the operating system."""
    return not _CHANCE.isdisjoint((_package(module), name))


def _package(module: str) -> str:
    return module.partition(".")[0].strip("_")


@functools.lru_cache(maxsize=1000)
def _is_installed(package: str) -> bool:
    if package == "__main__" or package not in sys.modules:
        return False
    if package == OURS or package in sys.builtin_module_names:
        return True
    module = vars(sys.modules[package])
    place = module.get("__file__") or next(iter(module.get("__path__", ())), None)
    if place is None:  # made by an extension, unless Python code has run in it, as in a notebook
        return package in sys.stdlib_module_names or "__builtins__" not in module
    return str(place).startswith(tuple(path + os.sep for path in _INSTALLED))
