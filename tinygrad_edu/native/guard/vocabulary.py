"""The names that all the code met so far reads and writes, and so which attributes matter."""

from __future__ import annotations

import collections
import types
from typing import Any

import numpy as np

from .libraries import is_library, is_library_module
from .reading import Names, names_in

NOT_STATE = {"__dict__", "__weakref__", "__annotations__", "__slotnames__", "_abc_impl"}
_REFLECTION = {"getattr", "hasattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"}
_REFLECTION |= {"globals", "eval", "__getattribute__", "getmembers", "deepcopy"}
_NOT_CALLED = {"__repr__", "__reduce__", "__annotate_func__", "__init_subclass__"}
_CONSTRUCTORS = {"__init__", "__post_init__"}
# A dataclass's own methods look at its class, but make no instance.
_ONLY_CHECK_CLASS = {f"__{name}__" for name in ("eq", "lt", "le", "gt", "ge", "setattr", "delattr")}
_TALLIES = {type(None), int, float, np.int64, np.float64, str, list, dict, np.ndarray}
_TALLIES |= {collections.Counter, collections.defaultdict, collections.deque}


class Vocabulary:
    """It errs towards "read": a name that is read on one object counts as read on all."""

    def __init__(self) -> None:
        self.read = {"forward", "partials", "__wrapped__"}
        self.written: set[str] = set()
        self.tallied: set[str] = set()
        self.built: set[type] = set()  # the classes whose `__init__` may run
        self.reads_anything = False  # by `getattr` and the like
        self.builds_anything = False  # by `type(x)(…)` and the like

    def add_ours(self, names: Names) -> None:
        """Take in code of this package, such as `Layer.forward`, which names what a layer reads."""
        self.read |= names.read - names.variables - {"grad", "label"}
        self.reads_anything |= "vars" in names.read

    def add_users(self, code: types.CodeType, variables: dict[str, Any]) -> set[str]:
        """Take in a user's code, and say which of its outer variables it reads."""
        names = names_in(code)
        self.read |= names.read
        self.written |= names.written
        self.tallied |= names.tallied
        self.reads_anything |= not _REFLECTION.isdisjoint(names.read)
        if code.co_name not in _ONLY_CHECK_CLASS:
            self.builds_anything |= not names.read.isdisjoint(("type", "__class__"))
        return {
            n for n, x in variables.items() if n in names.read or _is_more_than_tally(names, n, x)
        }

    def add_function(self, name: str) -> None:
        """Take in a library's function, which the code may know by another name."""
        self.reads_anything |= name in _REFLECTION
        self.builds_anything |= name == "replace"  # of a dataclass

    def may_read(self, owner: Any, name: str, part: Any) -> bool:
        """Whether some code may use this attribute, which now holds `part`."""
        if isinstance(part, types.MemberDescriptorType):  # a slot: each instance shows its own
            return False
        if name in self.read or _is_more_than_tally(self, name, part):
            return True
        is_class = isinstance(owner, type)
        if is_class and name in self.written and hasattr(part, "__set__"):
            return True
        if isinstance(owner, types.ModuleType):
            is_open = self.reads_anything and not name.startswith("__")
            return (is_open or name == "__getattr__") and not is_library_module(owner.__name__)
        if is_class and is_library(owner):
            return name == "__call__"
        if name in _CONSTRUCTORS and is_class:
            return owner in self.built or self.builds_anything
        if name.startswith("__"):
            return is_class and name not in _NOT_CALLED and callable(part)
        return self.reads_anything and name not in self.written

    def ignored(self) -> set[str]:
        """The attributes that may change freely, since nothing reads them."""
        return (self.written - self.read) | NOT_STATE


def _is_more_than_tally(names: Names | Vocabulary, name: str, part: Any) -> bool:
    """`log.append(x)` reads nothing if `log` is a list, but a user's own `append` may."""
    return name in names.tallied and type(part) not in _TALLIES
