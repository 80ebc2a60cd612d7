"""A copy of a function that sees other versions of `math`'s functions."""

from __future__ import annotations

import math
import types
from collections.abc import Mapping
from typing import Any


def with_math(function: Any, substitutes: Mapping[Any, Any]) -> Any:
    """`function`, with each `math.NAME` that is a key of `substitutes` replaced by its value."""

    def swapped(thing: Any) -> Any:
        if thing is math:
            module = types.ModuleType("math")
            vars(module).update({name: swapped(part) for name, part in vars(math).items()})
            return module
        is_built_in = isinstance(thing, types.BuiltinFunctionType)
        return substitutes.get(thing, thing) if is_built_in else thing

    if not isinstance(function, types.FunctionType):
        return swapped(function)
    code, names = function.__code__, function.__globals__
    used = {name: swapped(names[name]) for name in code.co_names if name in names}
    copy = types.FunctionType(
        code, {**names, **used}, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
