"""This turns a list of watches into one quick function, which runs at each jitted call.

A loop over the watches would take longer than the native code does. So we write them out as
Python source, and compile that. A list of three may become

    holder0.settings is expected0 and holder1[key1] is expected1 and len(holder2) == key2
"""

from __future__ import annotations

import functools
import keyword
import operator
import sys
import types
from collections.abc import Callable, Sequence

from .watches import Watch, has_length

_MOST_TO_WRITE_OUT = 200  # for more watches than this, Python takes too long to compile the source
_SOURCE = """
def holds():
    try:
        return {condition}
    except (LookupError, AttributeError, ValueError):  # something has been deleted
        return False
"""


def quick_check(watches: Sequence[Watch]) -> Callable[[], bool]:
    """Return a function that says whether all the watches hold."""
    if len(watches) > _MOST_TO_WRITE_OUT:
        return _loop_over(watches)
    conditions = []
    variables: dict[str, object] = {}
    for i, watch in enumerate(map(_by_attribute, watches)):
        conditions.append(_condition(watch, i))
        variables[f"read{i}"] = watch.read
        variables[f"holder{i}"] = watch.holder
        variables[f"key{i}"] = watch.key
        variables[f"expected{i}"] = watch.expected
    # Python tunes a piece of code to the variables that it meets, so each function gets a copy.
    code = _compiled(" and ".join(conditions) or "True").replace()
    return types.FunctionType(code, variables)


def _loop_over(watches: Sequence[Watch]) -> Callable[[], bool]:
    """Return a function that goes through the watches with `map`, whose loop runs in C."""
    reads, holders, keys, expected, _ = zip(*watches)

    def holds() -> bool:
        found = map(operator.call, reads, holders, keys)
        try:
            return all(map(operator.is_, found, expected))
        except (LookupError, AttributeError, ValueError):  # something has been deleted
            return False

    return holds


def _by_attribute(watch: Watch) -> Watch:
    """Turn a watch on `vars(module)["name"]` into one on `module.name`, which is quicker."""
    namespace, name = watch.holder, watch.key
    if watch.read is not operator.getitem or type(namespace) is not dict:
        return watch
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        return watch
    module = sys.modules.get(str(namespace.get("__name__")))
    if type(module) is types.ModuleType and vars(module) is namespace:
        return Watch(getattr, module, name, watch.expected)
    return watch


def _condition(watch: Watch, i: int) -> str:
    """Return the source of an expression that is true while the i-th watch holds."""
    if watch.read is getattr:
        return f"holder{i}.{watch.key} is expected{i}"
    if watch.read is operator.getitem and type(watch.key) is str:
        return f"holder{i}[{watch.key!r}] is expected{i}"  # a literal is quicker than a variable
    if watch.read is operator.getitem:
        return f"holder{i}[key{i}] is expected{i}"
    if watch.read is operator.contains and not watch.expected:
        return f"key{i} not in holder{i}"
    if watch.read is has_length:
        return f"len(holder{i}) == key{i}"
    return f"read{i}(holder{i}, key{i}) is expected{i}"


@functools.lru_cache(maxsize=100)
def _compiled(condition: str) -> types.CodeType:
    defined: dict[str, types.FunctionType] = {}
    exec(_SOURCE.format(condition=condition), defined)
    return defined["holds"].__code__
