"""Native code has each op's value and rule built into it, so the ops must be watched too."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from .. import ops
from ..engine import Value
from ..support.errors import TraceError
from .guard import Guard
from .guard.attributes import namespace_of
from .guard.watches import Watch
from .guard.write_only import hiding
from .recorder import Trace

# The compiler rearranges these by the laws of arithmetic, without asking for their rules.
_ARITHMETIC = {ops.add, ops.sub, ops.mul, ops.div, ops.neg, ops.identity, ops.pow, ops.power}
_ARITHMETIC |= {ops.dot, ops.total, ops.mean, ops.take, ops.largest, ops.logsumexp}
_OPERATORS = {"add", "sub", "mul", "div", "pow", "power", "neg"}
_METHOD_NAMES = {"div": "truediv", "power": "pow"}  # `a / b` calls `__truediv__`


def guard_for_ops(trace: Trace, function_guard: Guard) -> Guard:
    """Return a guard on all that the trace's ops can read, or refuse them.

    A run takes one branch of an op's `if`, but the compiler takes them all. So a second run would
    prove nothing here, and an op is refused for whatever it *could* do.
    """
    with hiding(function_guard.found.write_only):
        guard = Guard(*trace.ops_used)
    found = guard.found
    if found.generators or (found.values and found.may_read("data")):
        raise TraceError(
            "an op draws random numbers or looks into a Value, and jit would freeze what it "
            "found: pass those to the op as operands"
        )
    for name, op in ops.BUILT_IN.items():
        forward, partials = op.as_declared
        has_new_rule = op in _ARITHMETIC and op.partials is not partials
        is_changed = id(op) in found.visited and (op.forward is not forward or has_new_rule)
        is_replaced = getattr(ops, name, op) is not op  # the compiler itself uses `ops.mul`
        if is_changed or is_replaced:
            raise TraceError(
                f"the built-in op {name} has been changed, but native code has its own: "
                "declare yours with tg.Op(name, forward, partials)"
            )
    return guard


def watches_on_ways_to_ops(trace: Trace) -> Iterator[Watch]:
    """Watch the places through which our own code came to each op, since a user may change them.

    `a * b` comes by way of `Value.__mul__` and `ops.mul`, and a layer's "tanh" by `ops.TABLE`.
    """
    methods = namespace_of(Value)
    for op in trace.ops_used:
        name = _METHOD_NAMES.get(op.name, op.name)
        for method in methods.keys() & {name, f"__{name}__", f"__r{name}__"}:
            yield Watch(operator.getitem, methods, method, methods[method])
    for name, held in vars(ops).items():
        if isinstance(held, ops.Op) and held in trace.ops_used:
            yield Watch(operator.getitem, vars(ops), name, held)
    for name, held in ops.TABLE.items():
        if held in trace.ops_used and name not in _OPERATORS:  # nothing looks those up by name
            yield Watch(operator.getitem, ops.TABLE, name, held)
