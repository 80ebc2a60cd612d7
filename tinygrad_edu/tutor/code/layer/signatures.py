"""The ways in which courses write the two passes, as their signatures show them."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable

import numpy as np

PassFunction = Callable[..., object]


class Signatures:
    """What the forward pass returns, and what the backward pass takes.

    `names` are those of the forward pass's inputs, and `takes` the backward pass's parameters.
    """

    def __init__(self, forward: PassFunction, backward: PassFunction, input_count: int) -> None:
        names, _ = _parameters(forward)
        self.names = [names[i] if i < len(names) else f"input{i}" for i in range(input_count)]
        self.takes, self.takes_any_number = _parameters(backward)
        self.is_method = inspect.ismethod(backward)

    def split(self, result: object) -> tuple[list[object], list[object]]:
        """The outputs of the forward pass, and a list that holds the cache if there is one."""
        if not isinstance(result, tuple) or len(result) < 2:
            return [result], []
        *outputs, last = result
        takes_inputs = len(self.names) > 1 and self.takes[1:] == self.names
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
        return outputs[: max(len(self.takes) - 1, 1)], [last]

    def _takes_only_douts(self, count: int) -> bool:
        """As `backward(dh, dc, x, h, c)` does, or the method `backward(self, dh, dc)`: no cache."""
        douts, rest = self.takes[:count], self.takes[count:]
        if len(douts) < count or not all(name.startswith(("d", "grad")) for name in douts):
            return False
        return rest == self.names or (not rest and self.is_method and douts[0] != "dout")

    def lacks_dout(self, caches: list[object]) -> bool:
        """Whether the backward pass takes the cache or the inputs alone, as that of a loss may."""
        if self.takes_any_number:
            return False
        return len(self.takes) == len(caches) or (not caches and self.takes == self.names)

    def leading_arguments(self, douts: list[object], caches: list[object]) -> list[object]:
        """A dout for each output, or else one tuple of them, and then the cache."""
        if len(douts) == 1 or self.takes_any_number:
            return douts + caches
        has_room = len(self.takes) >= len(douts) + len(caches)
        if has_room and self.takes[1] not in self.names:
            return douts + caches
        return [tuple(douts), *caches]

    def further_arguments(
        self, start: int, inputs: list[object], out: object, has_cache: bool
    ) -> list[object]:
        """What the backward pass takes from the position `start` on: by name, or else in order."""
        wanted = self.takes[start:]
        known = {"out": out, "output": out} | dict(zip(self.names, inputs))
        by_name = [known[name] for name in itertools.takewhile(known.__contains__, wanted)]
        if has_cache:
            return by_name
        in_order = inputs if self.takes_any_number else inputs[: len(wanted)]
        return by_name if len(by_name) >= len(in_order) else in_order


def _parameters(function: PassFunction) -> tuple[list[str], bool]:
    """The names of the positional parameters, and whether `*args` follows them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # compiled code may have no signature
        return [], True
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [p.name for p in positional], any(p.kind is p.VAR_POSITIONAL for p in parameters)
