"""Courses write the two passes in many ways. The names of the parameters tell us which is meant.

forward(x, w) returns    and the backward pass is
out, cache               backward(dout, cache)
out                      backward(dout, x, w)
h, c, cache              backward(dh, dc, cache)
loss, cache              backward(cache)
"""

from __future__ import annotations

import inspect
from collections.abc import Callable

import numpy as np

from ..objects import parameters_of

PassFunction = Callable[..., object]


class Signatures:
    """This splits what the forward pass returns, and lines up the backward pass's arguments.

    `input_names` are the forward pass's parameters, and `backward_names` the backward pass's.
    """

    def __init__(self, forward: PassFunction, backward: PassFunction, input_count: int) -> None:
        names, _ = _parameters(forward)
        self.input_names = [names[i] if i < len(names) else f"input{i}" for i in range(input_count)]
        self.backward_names, self.takes_any_number = _parameters(backward)
        self.is_method = inspect.ismethod(backward)

    def split(self, result: object) -> tuple[list[object], list[object]]:
        """Return the forward pass's outputs, and a list that holds the cache if there is one."""
        if not isinstance(result, tuple) or len(result) < 2:
            return [result], []
        *outputs, last = result
        takes_inputs = len(self.input_names) > 1 and self.backward_names[1:] == self.input_names
        if isinstance(last, (np.ndarray, float)):
            if takes_inputs or self._takes_only_douts(len(result)):
                return list(result), []
        elif takes_inputs:
            return outputs, []  # there is a cache, but the backward pass does without it
        if len(outputs) == 1 and isinstance(outputs[0], tuple):
            return list(outputs[0]), [last]
        if self.takes_any_number:
            return outputs, [last]
        # An output for which the backward pass takes no dout is left out.
        return outputs[: max(len(self.backward_names) - 1, 1)], [last]

    def _takes_only_douts(self, count: int) -> bool:
        """Return whether the backward pass takes `count` douts, and no cache.

        Examples are `backward(dh, dc, x, h, c)` and the method `backward(self, dh, dc)`.
        """
        douts, rest = self.backward_names[:count], self.backward_names[count:]
        if len(douts) < count or not all(name.startswith(("d", "grad")) for name in douts):
            return False
        return rest == self.input_names or (not rest and self.is_method and douts[0] != "dout")

    def lacks_dout(self, caches: list[object]) -> bool:
        """Return whether the backward pass takes only the cache or the inputs, as a loss's may."""
        if self.takes_any_number:
            return False
        return len(self.backward_names) == len(caches) or (
            not caches and self.backward_names == self.input_names
        )

    def leading_arguments(self, douts: list[object], caches: list[object]) -> list[object]:
        """Return the first arguments: the douts, one by one or in a tuple, and then the cache."""
        if len(douts) == 1 or self.takes_any_number:
            return douts + caches
        has_room = len(self.backward_names) >= len(douts) + len(caches)
        if has_room and self.backward_names[1] not in self.input_names:
            return douts + caches
        return [tuple(douts), *caches]

    def further_arguments(
        self, start: int, inputs: list[object], out: object, has_cache: bool
    ) -> list[object]:
        """Return the arguments from the position `start` on, matched by name or else by order."""
        wanted = self.backward_names[start:]
        known = {"out": out, "output": out} | dict(zip(self.input_names, inputs))
        by_name = []
        for name in wanted:
            if name not in known:
                break
            by_name.append(known[name])
        if has_cache:
            return by_name
        in_order = inputs if self.takes_any_number else inputs[: len(wanted)]
        return by_name if len(by_name) >= len(in_order) else in_order


def _parameters(function: PassFunction) -> tuple[list[str], bool]:
    """Return the names of the positional parameters, and whether `*args` follows them."""
    parameters = parameters_of(function)
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [p.name for p in positional], any(p.kind is p.VAR_POSITIONAL for p in parameters)
