"""This file finds which ops a class has, where to try each, and which are built from which."""

from __future__ import annotations

import inspect
from types import FrameType

from ..running import is_on_purpose
from .attempts import Engine
from .methods import is_stub, listening, plain_function
from .programs import Measurement, SamplePoint, Usage, Usages, close, one_op

# Plain numbers first, then the other signs and zero. No kinks: any slope there is a convention.
PAIRS: list[SamplePoint] = [(2, 3), (-1.5, 0.5), (4, -2.5), (0, 3), (-2, -2), (12, 7)]
NOT_ZERO: list[SamplePoint] = [(0.5,), (2,), (-1.5,), (-0.25,), (7,)]
ANYWHERE: list[SamplePoint] = [*NOT_ZERO, (0,)]
POSITIVE: list[SamplePoint] = [(2,), (0.5,), (9,)]
POWERS: list[SamplePoint] = [(2, 3), (3, 2), (2, -1), (4, 0.5), (0.5, -2), (3, 1), (3, 0)]
WHOLE_POWERS: list[SamplePoint] = [(-3, 2), (-2, 3), (-2, -1), (0, 2)]  # for a fixed exponent

# Each op's points, and the names that its method may have, in upper or lower case.
# `**` is "pow", whatever its exponent is.
OPS: dict[str, tuple[list[SamplePoint], list[str]]] = {
    "add": (PAIRS, ["__add__", "add"]),
    "mul": ([*PAIRS, (3, 0)], ["__mul__", "mul", "multiply"]),
    "pow": (POWERS, ["__pow__", "pow", "power"]),
    "neg": (ANYWHERE, ["__neg__"]),
    "sub": (PAIRS, ["__sub__", "sub", "subtract"]),
    "div": (PAIRS, ["__truediv__", "div", "divide"]),
    "exp": (ANYWHERE, ["exp"]),
    "log": (POSITIVE, ["ln", "log"]),  # beside an ln, log may have another base
    "tanh": (ANYWHERE, ["tanh"]),
    "relu": (NOT_ZERO, ["relu"]),
    "sigmoid": (ANYWHERE, ["sigmoid"]),
    "sqrt": (POSITIVE, ["sqrt"]),
    "abs": (NOT_ZERO, ["__abs__", "abs"]),
    "sin": (ANYWHERE, ["sin"]),
    "cos": (ANYWHERE, ["cos"]),
    "tan": (ANYWHERE, ["tan"]),
    "arctan": (ANYWHERE, ["arctan", "atan"]),
    "log1p": (POSITIVE, ["log1p"]),
    "erf": (ANYWHERE, ["erf"]),
    "softplus": (ANYWHERE, ["softplus"]),
    "leaky_relu": (NOT_ZERO, ["leaky_relu", "leakyrelu", "lrelu"]),
}
# Their constants are the learner's choice, or we have no such op. Either way, the slope must be
# that of the learner's own values.
MEASURED = {
    **dict.fromkeys(("leaky_relu", "elu", "selu", "gelu", "silu", "swish", "mish"), NOT_ZERO),
    **dict.fromkeys(("softsign", "sinh", "cosh", "square"), NOT_ZERO),
    **dict.fromkeys(("log2", "log10", "reciprocal"), POSITIVE),
}
NUDGE = 1 / 128  # large enough for float32
WRONG_TYPE = (AttributeError, TypeError, ValueError)


def find_usages(engine: Engine) -> Usages:
    """Return every usage that the engine offers, with the points that it takes."""
    usages: Usages = {}
    for op, (points, names) in OPS.items():
        method = _find_method(engine.cls, names, len(points[0]))
        if method is None or op in MEASURED:
            continue
        if len(points[0]) == 1:
            usages |= _accepted(engine, Usage(op, method, "V"), points, may_refuse=False)
        else:
            usages |= _binary_usages(engine, op, method, usages)
    for op, points in MEASURED.items():
        names = [op]
        if op in OPS:
            _, names = OPS[op]
        method = _find_method(engine.cls, names, operands=1)
        if method:
            usages |= _measured(engine, Usage(op, method, "V"), points)
    return usages


def _find_method(cls: type, names: list[str], operands: int) -> str | None:
    # Beside operators, a method such as `add` is a helper, and may mean anything.
    if operands == 2 and (hasattr(cls, "__add__") or hasattr(cls, "__mul__")):
        names = names[:1]
    for name in names:
        for spelling in reversed(dir(cls)):  # lower case comes first
            if spelling.lower() == name and _is_written(cls, spelling, operands):
                return spelling
    return None


def _is_written(cls: type, name: str, operands: int) -> bool:
    """Return whether the class has such a method, with a body, and for so many operands."""
    # A class that derives from float or tuple has operators that the learner did not write.
    bases = [base for base in cls.__mro__ if base not in (float, int, tuple, list)]
    method = next((vars(base)[name] for base in bases if name in vars(base)), None)
    if not callable(method) or isinstance(method, staticmethod) or is_stub(method):
        return False
    try:
        inspect.signature(method).bind(*range(operands))
    except TypeError:  # an operator has no choice, so its crash will be shown
        return operands == 2 and name.startswith("__")
    except ValueError:  # it is written in C
        pass
    return True


def _binary_usages(engine: Engine, op: str, method: str, earlier: Usages) -> Usages:
    """Find the usages of one operator. Its usual one must work, but it may refuse the others."""
    points, _ = OPS[op]
    two_values = Usage(op, method, "VV")
    with_number = Usage(op, method, "Vn")
    if op == "pow":
        other = _accepted(engine, two_values, points, may_refuse=True)
        usual = _accepted(engine, with_number, points + WHOLE_POWERS, may_refuse=bool(other))
    else:
        other = _accepted(engine, with_number, points, may_refuse=True)
        usual = _accepted(engine, two_values, points, may_refuse=False)
    usages = usual | other
    reflected = Usage(op, "__r" + method[2:], "nV")
    if usages and _is_written(engine.cls, reflected.method, 2):
        refuses_some_numbers = any(
            usage.operands == "Vn" and usage.op != "pow" and len(earlier[usage]) < len(PAIRS)
            for usage in earlier
        )
        may_refuse = refuses_some_numbers or other.get(with_number) != points
        usages |= _accepted(engine, reflected, points, may_refuse)
    return usages


def _accepted(engine: Engine, usage: Usage, points: list[SamplePoint], may_refuse: bool) -> Usages:
    """Return the usage with the points that are not refused, up to the first that crashes."""
    accepted, accepted_types = [], []
    for point in points:
        attempt = engine.forward(one_op(usage, point))
        types = [type(x) for x, kind in zip(point, usage.operands) if kind == "n"]
        # An op that takes (2, 3) but breaks on (-2, 3) has a bug, and does not just refuse a type.
        if may_refuse and isinstance(attempt.error, WRONG_TYPE) and types not in accepted_types:
            continue
        if isinstance(attempt.error, NotImplementedError):
            continue
        if (types or usage.op == "pow") and is_on_purpose(attempt.error):
            continue
        accepted.append(point)
        accepted_types.append(types)
        if attempt.crash:
            break
    return {usage: accepted} if accepted else {}


def _measured(engine: Engine, usage: Usage, points: list[SamplePoint]) -> Usages:
    """Return the usage with its slopes by central differences, where two steps agree on them."""
    measured = []
    for (x,) in points:
        values = [engine.forward(one_op(usage, [x + n * NUDGE])).value("out") for n in range(-2, 3)]
        far_left, left, middle, right, far_right = values
        slope = (right - left) / (2 * NUDGE)
        coarser_slope = (far_right - far_left) / (4 * NUDGE)
        is_rounded = all(value == round(value, 5) for value in values)  # which blurs a difference
        if close(slope, coarser_slope) and not is_rounded:
            measured.append(Measurement(x, middle, slope))
    if not measured:
        return {}
    return {usage._replace(measured=tuple(measured)): [(each.x,) for each in measured]}


def built_from(engine: Engine, usages: Usages) -> dict[Usage, set[str]]:
    """Return the other ops' methods that each usage calls, as micrograd's `-` calls `+`."""
    usages_by_code: dict[object, list[Usage]] = {}
    for usage in usages:
        function = plain_function(getattr(engine.cls, usage.method))
        code = function.__code__ if function else None
        usages_by_code.setdefault(code, []).append(usage)
    called: set[str] = set()

    def listener(frame: FrameType, event: str, _: object) -> None:
        owners = usages_by_code.get(frame.f_code, [])
        # Code that several ops share does not tell us which of them was called.
        if event == "call" and len({owner.op for owner in owners}) == 1:
            called.update(owner.method for owner in owners)

    parts = {}
    for owners in usages_by_code.values():
        for usage in owners:
            called.clear()
            with listening(listener):
                engine.forward(one_op(usage, usages[usage][0]))
            parts[usage] = called - {owner.method for owner in owners}
    return parts
