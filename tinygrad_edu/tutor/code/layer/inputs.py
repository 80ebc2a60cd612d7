"""Which inputs of a layer get a gradient, and which of the learner's gradients belongs to which."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ....support.sequences import as_numpy
from ....support.tables import Array

_NAME_OF_DATA = re.compile(r"target|label|mask|true|truth|hot|running|moving|noise|^eps", re.I)


class Unusable(Exception):
    """What a pass returns cannot be read. The message tells the learner why."""


@dataclass(eq=False)
class Input:
    """Numbers that the layer is given: an argument, or the item `key` of one that is a dict."""

    name: str
    position: int
    values: Array
    dtype: np.dtype[np.generic]  # as given, whereas `values` is float64
    key: str | None = None

    @property
    def is_float_array(self) -> bool:
        """Whether a gradient is expected. Any other input is checked only if it gets one."""
        return self.dtype.kind == "f" and self.values.ndim > 0 and self.key is None


def as_numbers(thing: object) -> Array | None:
    """A float64 copy of a real number or an array of them, and None for anything else."""
    with contextlib.suppress(ValueError, TypeError):  # a ragged list is no array
        array = np.asarray(as_numpy(thing))
        if array.dtype.kind in "biuf":
            return array.astype(np.float64)
    return None


def as_argument(given: object) -> object:
    """A list or a table of numbers as an array, and anything else as it is."""
    is_table = hasattr(given, "__array__") and not isinstance(given, (np.ndarray, np.generic))
    if (is_table or isinstance(given, list)) and as_numbers(given) is not None:
        return np.asarray(as_numpy(given))
    return given


def numeric_inputs(arguments: Sequence[object], names: Sequence[str]) -> list[Input]:
    """The numbers and arrays among the arguments, and those in a dict of parameters."""
    found = []
    for position, argument in enumerate(arguments):
        items = argument.items() if isinstance(argument, dict) else [(None, argument)]
        for key, item in items:
            is_numeric = isinstance(item, (int, float, np.number, np.ndarray))
            if is_numeric and isinstance(key, str | None) and np.asarray(item).dtype.kind in "iuf":
                values, dtype = np.array(item, dtype=np.float64), np.asarray(item).dtype
                found.append(Input(key or names[position], position, values, dtype, key))
    return found


def is_data(candidate: Input, inputs: Sequence[Input], is_loss: bool) -> bool:
    """Whether floats seem to be targets, a mask or the like, for which nobody needs a gradient."""
    if is_loss or _NAME_OF_DATA.search(candidate.name):
        return True
    if candidate.name.lower() == "y" and all(other.name.lower() != "x" for other in inputs):
        return True
    distinct = np.unique(candidate.values)
    return len(distinct) == 2 and 0 in distinct


def split_gradients(result: object, inputs: Sequence[Input]) -> dict[Hashable, object]:
    """What a backward pass returns, by name if it is a dict, and otherwise by position."""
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
    """For each input that has a gradient, the key of that gradient."""
    by_name = {
        each: key
        for each in inputs
        for key in gradients
        if _is_named_after(str(key).lower(), each.name.lower())
    }
    for each in by_name:  # dW and dw may both be there
        by_name[each] = next(
            (k for k in (f"d{each.name}", each.name) if k in gradients), by_name[each]
        )
    if len(by_name) == len(gradients):
        return by_name

    keys = list(gradients)
    candidates = [each for each in inputs if each.key is None]
    arrays = [each for each in candidates if each.is_float_array]
    if by_name and all(each in by_name for each in arrays):
        return by_name
    learned = [each for each in arrays if not is_data(each, inputs, is_loss=False)]
    if len(keys) == len(arrays) == len(learned):
        return dict(zip(arrays, keys))
    shapes = {key: getattr(as_numbers(gradients[key]), "shape", None) for key in keys}

    def fit(pairs: dict[Input, Hashable]) -> tuple[int, int]:
        same_shapes = sum(each.values.shape == shapes[key] for each, key in pairs.items())
        return same_shapes, sum(each in learned for each in pairs)

    # It is not plain which inputs are meant. Keep the order, and let the shapes decide.
    count = min(len(keys), len(candidates))
    options = (
        dict(zip(some_inputs, some_keys))
        for some_inputs in itertools.combinations(candidates, count)
        for some_keys in itertools.combinations(keys, count)
    )
    if len(keys) == argument_count:
        best = {each: keys[each.position] for each in candidates}
    else:
        best = max(itertools.islice(options, 10_000), key=fit)
    return {
        each: key
        for each, key in best.items()
        if each.is_float_array or each.values.size == np.prod(shapes[key] or ())
    }


def _is_named_after(key: str, name: str) -> bool:
    return key in (name, f"d{name}", f"d_{name}", f"grad_{name}", f"{name}_grad")
