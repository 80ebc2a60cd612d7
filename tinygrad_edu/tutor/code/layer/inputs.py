"""This file decides which inputs get a gradient, and which gradient belongs to which."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ....support.sequences import as_numpy
from ....support.tables import Array
from ..objects import as_numbers

_MOST_PAIRINGS = 10_000  # of inputs with gradients that are tried, since there can be very many
_NAME_OF_DATA = re.compile(r"target|label|mask|true|truth|hot|running|moving|noise|^eps", re.I)


class Unusable(Exception):
    """What a pass returns cannot be read. The message tells the learner why."""


@dataclass(eq=False)
class Input:
    """This is a number or an array that the layer takes: an argument, or a dict's item `key`."""

    name: str
    position: int
    values: Array
    dtype: np.dtype[np.generic]  # as given, whereas `values` is float64
    key: str | None = None

    @property
    def is_array(self) -> bool:
        """Whether it is an argument of its own, and no single number."""
        return self.values.ndim > 0 and self.key is None

    @property
    def is_float_array(self) -> bool:
        """Whether a gradient is expected. Any other input is checked only if it gets one."""
        return self.is_array and self.dtype.kind == "f"


def as_argument(given: object) -> object:
    """Return a list or a table of numbers as an array, and anything else as it is."""
    is_table = hasattr(given, "__array__") and not isinstance(given, (np.ndarray, np.generic))
    if (is_table or isinstance(given, list)) and as_numbers(given) is not None:
        return np.asarray(as_numpy(given))
    return given


def numeric_inputs(arguments: Sequence[object], names: Sequence[str]) -> list[Input]:
    """Return the numbers and arrays among the arguments, and those in a dict of parameters."""
    found = []
    for position, argument in enumerate(arguments):
        items = argument.items() if isinstance(argument, dict) else [(None, argument)]
        for key, item in items:
            if not isinstance(item, (int, float, np.number, np.ndarray)):
                continue
            dtype = np.asarray(item).dtype
            if isinstance(key, str | None) and dtype.kind in "iuf":  # int, unsigned int or float
                values = np.array(item, dtype=np.float64)
                found.append(Input(key or names[position], position, values, dtype, key))
    return found


def is_data(candidate: Input, inputs: Sequence[Input], is_loss: bool) -> bool:
    """Return whether an input seems to be targets or a mask, which need no gradient."""
    if is_loss or _NAME_OF_DATA.search(candidate.name):
        return True
    if candidate.name.lower() == "y" and all(other.name.lower() != "x" for other in inputs):
        return True
    distinct = np.unique(candidate.values)
    return len(distinct) == 2 and 0 in distinct  # as one-hot labels and dropout masks have


def split_gradients(result: object, inputs: Sequence[Input]) -> dict[Hashable, object]:
    """Return a backward pass's gradients: by name if it gives a dict, and else by position."""
    if isinstance(result, Mapping):
        return dict(result)
    if isinstance(result, list) and sum(each.is_float_array for each in inputs) == 1:
        whole = as_numbers(result)
        if whole is not None and any(whole.shape == each.values.shape for each in inputs):
            return {0: result}  # one gradient, written as a list of numbers
    if isinstance(result, (tuple, list)):
        return dict(enumerate(result))
    return {0: result}


def match_gradients(
    gradients: Mapping[Hashable, object], inputs: Sequence[Input], argument_count: int
) -> dict[Input, Hashable]:
    """Return the key in `gradients` of each input's gradient: by name, order or else shape."""
    keys = list(gradients)
    arrays = [each for each in inputs if each.is_float_array]
    by_name = _match_by_name(keys, inputs)
    if len(by_name) == len(keys) or (by_name and all(each in by_name for each in arrays)):
        return by_name

    learned = [each for each in arrays if not is_data(each, inputs, is_loss=False)]
    if len(keys) == len(arrays) == len(learned):
        return dict(zip(arrays, keys))

    candidates = [each for each in inputs if each.key is None]
    shapes = {key: getattr(as_numbers(gradients[key]), "shape", None) for key in keys}
    if len(keys) == argument_count:  # every argument has a gradient, or something in its place
        pairs = {each: keys[each.position] for each in candidates}
    else:
        pairs = _match_by_shape(shapes, candidates, learned)
    return {
        each: key
        for each, key in pairs.items()
        if each.is_float_array or each.values.size == np.prod(shapes[key] or ())
    }


def _match_by_name(keys: list[Hashable], inputs: Sequence[Input]) -> dict[Input, Hashable]:
    """Pair each input with a key that is named after it, as "dW" or "grad_w" is after W."""
    pairs: dict[Input, Hashable] = {}
    for each in inputs:
        exact = [key for key in (f"d{each.name}", each.name) if key in keys]
        in_any_case = [key for key in keys if _is_named_after(str(key).lower(), each.name.lower())]
        if exact:  # dW and dw may both be there
            pairs[each] = exact[0]
        elif in_any_case:
            pairs[each] = in_any_case[-1]
    return pairs


def _match_by_shape(
    shapes: Mapping[Hashable, object], candidates: list[Input], learned: list[Input]
) -> dict[Input, Hashable]:
    """Keep the order of inputs and gradients, and pair them so that the most shapes agree."""

    def score(pairs: dict[Input, Hashable]) -> tuple[int, int]:
        same_shapes = sum(each.values.shape == shapes[key] for each, key in pairs.items())
        return same_shapes, sum(each in learned for each in pairs)

    count = min(len(shapes), len(candidates))
    pairings = (
        dict(zip(some_inputs, some_keys))
        for some_inputs in itertools.combinations(candidates, count)
        for some_keys in itertools.combinations(shapes, count)
    )
    return max(itertools.islice(pairings, _MOST_PAIRINGS), key=score)


def _is_named_after(key: str, name: str) -> bool:
    return key in (name, f"d{name}", f"d_{name}", f"grad_{name}", f"{name}_grad")
