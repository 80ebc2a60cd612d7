"""The ops that an engine may have, where to try each, and which are built from which."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

from ..running import is_on_purpose
from .programs import Engine, Form, close, one_step

Point = Sequence[float]
Forms = dict[Form, list[Point]]
# Plain numbers first, then the other signs and zero. No kinks: any slope there is a convention.
PAIRS: list[Point] = [(2, 3), (-1.5, 0.5), (4, -2.5), (0, 3), (-2, -2), (12, 7)]
ANY: list[Point] = [(0.5,), (2,), (-1.5,), (-0.25,), (7,)]
SMOOTH: list[Point] = [*ANY, (0,)]
POSITIVE: list[Point] = [(2,), (0.5,), (9,)]
POWERS: list[Point] = [(2, 3), (3, 2), (2, -1), (4, 0.5), (0.5, -2), (3, 1), (3, 0)]
WHOLE_POWERS: list[Point] = [(-3, 2), (-2, 3), (-2, -1), (0, 2)]  # only for a fixed exponent

# Each op's points, and its method's names, in upper or lower case.
# `**` is "pow", whatever its exponent is.
OPS: dict[str, tuple[list[Point], str]] = {
    "add": (PAIRS, "__add__"),
    "mul": ([*PAIRS, (3, 0)], "__mul__"),
    "pow": (POWERS, "__pow__"),
    "neg": (SMOOTH, "__neg__"),
    "sub": (PAIRS, "__sub__"),
    "div": (PAIRS, "__truediv__"),
    "exp": (SMOOTH, "exp"),
    "log": (POSITIVE, "ln log"),  # beside an ln, log may have another base
    "tanh": (SMOOTH, "tanh"),
    "relu": (ANY, "relu"),
    "sigmoid": (SMOOTH, "sigmoid"),
    "sqrt": (POSITIVE, "sqrt"),
    "abs": (ANY, "__abs__ abs"),
    "sin": (SMOOTH, "sin"),
    "cos": (SMOOTH, "cos"),
    "tan": (SMOOTH, "tan"),
    "arctan": (SMOOTH, "arctan atan"),
    "log1p": (POSITIVE, "log1p"),
    "erf": (SMOOTH, "erf"),
    "softplus": (SMOOTH, "softplus"),
    "leaky_relu": (ANY, "leaky_relu leakyrelu lrelu"),
}
# Their constants are the learner's choice, or we have no such op. Either way, the slope must be
# that of the learner's own values.
MEASURED = {
    **dict.fromkeys(("leaky_relu", "elu", "selu", "gelu", "silu", "swish", "mish"), ANY),
    **dict.fromkeys(("softsign", "sinh", "cosh", "square"), ANY),
    **dict.fromkeys(("log2", "log10", "reciprocal"), POSITIVE),
}
NUDGE = 1 / 128  # large enough for float32
WRONG_TYPE = (AttributeError, TypeError, ValueError)


def points_to_try(engine: Engine) -> Forms:
    """Every form that the engine offers, with the points that it takes."""
    offered: Forms = {}
    for op, (points, names) in ({op: (MEASURED[op], op) for op in MEASURED} | OPS).items():
        size = len(points[0])
        spellings = [
            n for name in names.split() for n in dir(engine.cls)[::-1] if n.lower() == name
        ]
        method = next((name for name in spellings if _has(engine.cls, name, size)), None)
        if method and op in MEASURED:
            offered |= _measured(engine, Form(op, method, "V"), points)
        elif method and size == 1:
            offered |= _taken(engine, Form(op, method, "V"), points, optional=False)
        elif method:
            picky = any(
                f.kinds == "Vn" and len(offered[f]) < len(PAIRS) for f in offered if f.op != "pow"
            )
            offered |= _binary_forms(engine, op, method, points, picky)
    return dict(sorted(offered.items(), key=lambda item: bool(item[0].measured)))


def _measured(engine: Engine, form: Form, points: list[Point]) -> Forms:
    """The form with its slopes by central differences, at the points where those settle."""
    measured = []
    for (x,) in points:
        steps = (one_step(form, [x + n * NUDGE]) for n in range(-2, 3))
        y = [engine.attempt(step, backwards=0)["out.data"] for step in steps]
        near, far = (y[3] - y[1]) / (2 * NUDGE), (y[4] - y[0]) / (4 * NUDGE)
        is_rounded = all(value == round(value, 5) for value in y)  # which blurs a difference
        if close(near, far) and not is_rounded:
            measured.append((x, y[2], near))
    form = form._replace(measured=tuple(measured))
    return {form: [(x,) for x, _, _ in measured]} if measured else {}


def _binary_forms(engine: Engine, op: str, method: str, points: list[Point], picky: bool) -> Forms:
    """An operator must work in its usual form. To refuse the others is no fault.

    An engine is `picky` if its earlier operators took only some kinds of plain number.
    """
    usual, other = Form(op, method, "VV"), Form(op, method, "Vn")
    usual_points = points
    if op == "pow":
        usual, other, usual_points = other, usual, points + WHOLE_POWERS
    extra = _taken(engine, other, points, optional=True)
    forms = _taken(engine, usual, usual_points, optional=op == "pow" and bool(extra)) | extra
    reflected = Form(op, "__r" + method[2:], "nV")
    if forms and _has(engine.cls, reflected.method, 2):
        takes_any_number = not picky and op != "pow" and extra.get(other) == points
        forms |= _taken(engine, reflected, points, optional=not takes_any_number)
    return forms


def _taken(engine: Engine, form: Form, points: list[Point], optional: bool) -> Forms:
    """The form with the points that are not refused, up to the first that crashes."""
    taken: dict[Point, list[type]] = {}
    for point in points:
        trial = engine.attempt(one_step(form, point), backwards=0)
        types = [type(x) for x, kind in zip(point, form.kinds) if kind == "n"]
        # An op that takes (2, 3) but breaks on (-2, 3) has a bug, not a taste in types.
        if optional and isinstance(trial.error, WRONG_TYPE) and types not in taken.values():
            continue
        if isinstance(trial.error, NotImplementedError) or (
            (types or form.op == "pow") and is_on_purpose(trial.error)
        ):
            continue
        taken[point] = types
        if trial.crash:
            break
    return {form: list(taken)} if taken else {}


def _has(cls: Any, name: str, operands: int) -> bool:
    """Whether the class has such a method, with a body, and needs no more arguments for it."""
    method = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if not callable(method) or isinstance(method, staticmethod):
        return False
    try:
        inspect.signature(method).bind(*range(operands))
    except TypeError:
        return operands == 2  # an operator has no choice, so its crash will be shown
    except ValueError:  # written in C
        return True
    code = getattr(method, "__code__", None)
    return code is None or code.co_code not in (_pass.__code__.co_code, _todo.__code__.co_code)


def _pass() -> None:
    pass


def _todo() -> None:
    """The body of a method that is yet to be written, with a docstring or without."""


def methods_used(engine: Engine, forms: Forms) -> dict[Form, set[str]]:
    """The other ops' methods that each form calls, as micrograd's `-` calls `+` and `*`."""
    owners: dict[object, set[str]] = {}
    for form in forms:
        code = getattr(inspect.unwrap(getattr(engine.cls, form.method)), "__code__", None)
        owners.setdefault(code, set()).add(form.method)
    called: set[str] = set()

    def listen(frame: FrameType, event: str, _: object) -> None:
        methods = owners.get(frame.f_code, set()) if event == "call" else set()
        if len({form.op for form in forms if form.method in methods}) == 1:  # else shared code
            called.update(methods)

    used = {}
    for form, points in forms.items():
        called.clear()
        before = sys.getprofile()
        if before is None:  # a profiler that is running cannot be put back
            sys.setprofile(listen)
        try:
            engine.attempt(one_step(form, points[0]), backwards=0)
        finally:
            if before is None:
                sys.setprofile(None)
        aliases = next(methods for methods in owners.values() if form.method in methods)
        used[form] = called - aliases
    return used
