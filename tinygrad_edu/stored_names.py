"""This file lets the pickles of earlier releases open. You can skip it.

A pickle names each function and class by its module, and some of those modules have moved since.
So we register a stand-in for each old module, which finds each name in its new home.
"""

import importlib
import sys
import types

# For each old module, this maps each name in it to the module and the name that it has now.
MOVED = {
    "functions": {
        name: ("core.functions", name)
        for name in ("dot", "log_softmax", "logsumexp", "mean", "softmax", "take", "total")
    },
    "jitted": {"Jitted": ("native.jitted", "Jitted"), "jit": ("native.jitted", "jit")},
    "node": {"Node": ("engine", "Value")},
    "operators": {"Operators": ("engine", "Value")},
    "pickling": {"_inner": ("core.pickling", "_inner"), "_leaf": ("core.pickling", "_leaf")},
    "shortcuts": {"Value": ("engine", "Value")},
}


def register() -> None:
    """Let `pickle` import the old modules."""
    for name in MOVED:
        full_name = f"{__package__}.{name}"
        sys.modules[full_name] = _OldModule(full_name)


class _OldModule(types.ModuleType):
    """This stands in for a module that has moved. It imports the new one only when asked."""

    def __getattr__(self, name: str) -> object:
        package, _, old_module = self.__name__.partition(".")
        if name not in MOVED[old_module]:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        new_module, new_name = MOVED[old_module][name]
        return getattr(importlib.import_module(f"{package}.{new_module}"), new_name)
