"""This file finds the attributes in which a node holds its number and its gradient."""

from __future__ import annotations

import contextlib
import inspect
from dataclasses import replace

import numpy as np

from ..running import Crash, run
from .attempts import Engine
from .methods import assignments_to, reachable_code
from .nodes import attributes_of, can_lend_hash, methods_of

GRADIENT_WORDS = ("grad", "deriv", "adj")


def inspect_new_node(cls: type) -> Engine:
    """Return the engine, with all that one new node shows of it."""
    engine = Engine(cls)
    # If the class crashes here, our first program will show that to the learner.
    with contextlib.suppress(Crash):
        node = run(engine.new_node, "a", 2.0)
        engine = replace(engine, value_name=run(_find_value_name, node, 2.0))
        engine = replace(engine, orders_sets=run(can_lend_hash, node))
    return engine


def possible_gradients(engine: Engine, node: object) -> list[str]:
    """Return the attributes that may hold the gradient, the likeliest first."""
    stored = dict(zip(_public_names(node), attributes_of(node).values()))
    # A class may set `.grad` for the first time in its backward pass.
    code = [c for method in methods_of(node).values() for c in reachable_code(method, engine.cls)]
    has_grad = "grad" in stored or hasattr(type(node), "grad") or assignments_to("grad", code)
    if has_grad and not inspect.isroutine(getattr(type(node), "grad", None)):
        return ["grad"]
    numbers = [
        name
        for name, x in stored.items()
        if name != engine.value_name
        and (x is None or isinstance(x, float | np.floating | np.ndarray) or type(x) is int)
    ]
    return [name for name in numbers if sounds_like_gradient(name)] or numbers


def sounds_like_gradient(name: str) -> bool:
    """Return whether it is a name such as `gradient` or `adjoint`. A `grad_fn` is not."""
    return any(word in name.lower() for word in GRADIENT_WORDS) and not name.endswith("_fn")


def _find_value_name(node: object, number: float) -> str:
    """Return the name of the attribute in which the node holds this number."""
    usual = [name for name in ("data", "value") if hasattr(node, name)]
    for name in [*usual, *_public_names(node)]:
        held = getattr(node, name)
        if not isinstance(held, type(node)) and held == number:
            return name
    return usual[0] if usual else "data"


def _public_names(node: object) -> list[str]:
    """Return the names of the node's attributes, with a property `x` in place of its `_x`."""
    names = []
    for name in attributes_of(node):
        has_property = isinstance(getattr(type(node), name.lstrip("_"), None), property)
        names.append(name.lstrip("_") if has_property else name)
    return names
