"""Where to find what the pickles of earlier releases name.

A pickle names each function and class by its module, and some of those modules have moved since.
"""

import importlib
import sys
import types

# For each old module: each old name in it, and the module and the name that it has now.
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


class _OldModule(types.ModuleType):
    def __getattr__(self, name: str) -> object:
        package, _, own_name = self.__name__.partition(".")
        if name not in MOVED[own_name]:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, new_name = MOVED[own_name][name]
        return getattr(importlib.import_module(f"{package}.{module}"), new_name)


def register() -> None:
    """Let `pickle` import the old modules."""
    for name in MOVED:
        sys.modules[f"{__package__}.{name}"] = _OldModule(f"{__package__}.{name}")
