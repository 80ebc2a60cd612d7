"""A Module is anything with weights. It finds them among its own attributes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..core.clock import CONSTANT, clock
from ..core.numpy_functions import for_numpy
from ..core.patterns import as_pattern, in_columns
from ..engine import Value, as_value
from ..support.columns import column_names, inputs_for
from ..support.files import StrPath
from ..support.sequences import as_numpy, flat_items
from ..support.tables import Array, as_rows, as_table
from .calls import note_call

HOW_ELSE_TO_SAVE = (
    "Store its weights with np.savez(path, **model.state_dict()), and read them into a model "
    "built by the same code with model.load_state_dict(np.load(path))"
)


class Module:
    """The base of all models. Keep Values and sub-modules in attributes, and define `forward`.

    >>> class Line(Module):
    ...     def __init__(self):
    ...         self.slope, self.offset = Value(2), Value(1)
    ...     def forward(self, x):
    ...         return self.slope * x[0] + self.offset
    >>> len(Line().parameters()), Line().predict([0, 10]).tolist()
    (2, [[1.0], [21.0]])
    """

    # `fit` sets these two.
    column_names: tuple[str, ...] | None = None  # those of the DataFrame that it was fitted on
    gives_logits: bool | None = None  # whether the loss that it was fitted with takes logits

    # What goes in and what comes out is each subclass's own choice, so the types here are `Any`.
    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Return the output for one pattern. Each subclass defines this, and `model(x)` runs it."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(self, x) method")

    def __call__(self, *inputs: object, **options: object) -> Any:
        """Run `forward`. If the model knows its columns' names, put them in order first."""
        if self.column_names and inputs:
            inputs = (in_columns(inputs[0], self.column_names), *inputs[1:])
        start = next(clock)
        out = self.forward(*inputs, **options)
        note_call(self, start)
        return for_numpy(out)

    def parameters(self) -> list[Value]:
        """Return the leaf Values in the attributes, and in their lists, dicts, arrays and modules.

        A weight that is held in several places is listed once.
        """
        found: dict[Value, None] = {}  # a dict is a set that keeps its order
        _find_parameters(self._attribute_values(), found, {id(self)})
        return list(found)

    def zero_grad(self) -> None:
        """Reset every parameter's gradient, since `backward` adds to it."""
        for parameter in self.parameters():
            parameter.grad = 0.0

    def predict(self, X: ArrayLike) -> Array:
        """Return the outputs for each pattern of `X`, as an array of shape (patterns, outputs).

        A model whose output has several axes keeps them, after the axis of the patterns.
        """
        X = inputs_for(self, X)
        rows, pattern_shape = as_table(X, "X")
        labels = column_names(X)
        outputs: list[list[float]] = []
        output_shape: tuple[int, ...] = (0,)
        for row in rows.tolist():
            out = self(as_pattern(row, pattern_shape, labels))
            if not outputs:
                output_shape = np.shape(out) or (1,)  # a bare Value is one column
            outputs.append([as_value(item, "predict").data for item in flat_items(out, "predict")])
        return np.array(outputs, dtype=np.float64).reshape(len(rows), *output_shape)

    def state_dict(self) -> dict[str, Array]:
        """Return copies of the weights, as arrays named after the attributes that hold them."""
        return {
            name: np.array([value.data for value in array.values]).reshape(array.shape)
            for name, array in self.weight_arrays().items()
        }

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Set every weight from arrays like `state_dict`'s. After an error, none has changed."""
        own = self.weight_arrays()
        given = checked_state(state, {name: array.shape for name, array in own.items()})
        new_numbers: dict[Value, float] = {}
        for name, array in own.items():
            for value, number in zip(array.values, given[name].ravel().tolist()):
                if value in new_numbers and new_numbers[value] != number:
                    raise ValueError(f"{name!r} gives a second, different value to a tied weight")
                new_numbers[value] = number
        for value, number in new_numbers.items():
            value.data = number

    def save(self, path: StrPath) -> None:
        """Refuse, since only an `MLP` can be saved: `load` runs no code to rebuild another."""
        raise ValueError(f"a {type(self).__name__} is not a plain nn.MLP. {HOW_ELSE_TO_SAVE}")

    def weight_arrays(self) -> dict[str, WeightArray]:
        """Return the model's own Values, under the keys of `state_dict`."""
        self.parameters()  # this raises if a weight has been replaced by a plain number
        return dict(_named_arrays(self, "", ()))

    def _attribute_values(self) -> Iterable[object]:
        """Return the things that `parameters` searches."""
        return vars(self).values()

    def _parts(self) -> Mapping[str, object]:
        """Return the things that `state_dict` searches. A layer names them as PyTorch does."""
        return vars(self)

    def _attributes_except(self, left_out: str) -> dict[str, object]:
        return {name: part for name, part in vars(self).items() if name != left_out}


class Model(Protocol):
    """This is what `fit` can train: any `Module`, or another object with these two methods."""

    def __call__(self, x: Any, /) -> object:
        """Return the outputs for one pattern, whose form is the model's own choice."""

    def parameters(self) -> Iterable[Value]:
        """Return the weights."""


# These are the searches behind `parameters` and `state_dict`.


def _find_parameters(things: Iterable[object], found: dict[Value, None], visited: set[int]) -> None:
    """Add each parameter in or under `things` to `found`. `visited` has the modules' ids."""
    for thing in things:
        if isinstance(thing, Value):
            if thing.op is None and thing.birth != CONSTANT:  # `_is_parameter`, without the call
                found[thing] = None
        elif isinstance(thing, (list, tuple)):
            _find_parameters(thing, found, visited)
        elif not isinstance(thing, Module):
            contents = _contents(thing)
            if contents:
                _find_parameters(contents.values(), found, visited)
        elif id(thing) not in visited:  # a sub-module may be shared, or point to its owner
            visited.add(id(thing))
            if type(thing).parameters is Module.parameters:
                _find_parameters(thing._attribute_values(), found, visited)
            else:  # its class lists them in a way of its own
                _find_parameters(thing.parameters(), found, visited)


class WeightArray(NamedTuple):
    """This is one entry of a state dict, with the model's own Values in place of numbers."""

    shape: tuple[int, ...]
    values: list[Value]  # row after row


def _named_arrays(
    thing: object, name: str, owners: tuple[int, ...]
) -> Iterator[tuple[str, WeightArray]]:
    """Yield each array of weights in or under `thing`, with a name such as "layers.0.bias".

    `owners` has the ids of the things that led here, so that a circle of references ends.
    """
    array = _as_weight_array(thing)
    if array is not None:
        yield name, array
    elif id(thing) not in owners:
        parts = thing._parts() if isinstance(thing, Module) else _contents(thing)
        for key, part in parts.items():
            part_name = f"{name}.{key}" if name else str(key)
            yield from _named_arrays(part, part_name, (*owners, id(thing)))


def _as_weight_array(thing: object) -> WeightArray | None:
    """Return a parameter, or a regular nest of sequences of them, as an array. Else return None."""
    if isinstance(thing, Value):
        return WeightArray((), [thing]) if _is_parameter(thing) else None
    items = list(_contents(thing).values())
    if not items or isinstance(thing, dict):
        return None
    parameters = [item for item in items if isinstance(item, Value) and _is_parameter(item)]
    if len(parameters) == len(items):
        return WeightArray((len(items),), parameters)
    rows = [row for row in map(_as_weight_array, items) if row is not None]
    if len(rows) < len(items) or len({row.shape for row in rows}) > 1:
        return None
    values = [value for row in rows for value in row.values]
    return WeightArray((len(rows), *rows[0].shape), values)


def _is_parameter(value: Value) -> bool:
    return value.op is None and not value.is_constant


def _contents(thing: object) -> Mapping[Hashable, object]:
    """Return the items of a list, tuple, dict or object array, by key. Other things have none."""
    if isinstance(thing, dict):
        return thing
    if isinstance(thing, (list, tuple)):
        return dict(enumerate(thing))
    if isinstance(thing, np.ndarray) and thing.dtype == object and thing.ndim > 0:
        return dict(enumerate(thing.tolist()))
    return {}


def checked_state(state: object, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """Return a user's dict as arrays of finite floats. It must have just these keys and shapes."""
    expected = ", ".join(f"{name!r} {shape}" for name, shape in shapes.items())
    if not isinstance(state, Mapping):
        raise TypeError(f"expected a dict of arrays, not a {type(state).__name__}: {expected}")
    missing = [name for name in shapes if name not in state]
    if missing:
        raise ValueError(f"missing keys {missing}; expected these keys and shapes: {expected}")
    unknown = [name for name in state if name not in shapes]
    if unknown:
        raise ValueError(f"unknown keys {unknown}; expected these keys and shapes: {expected}")
    return {name: _checked_array(state[name], name, shape) for name, shape in shapes.items()}


def _checked_array(given: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    given = as_numpy(given)
    if len(shape) == 1 and np.shape(given) in ((*shape, 1), (1, *shape)):
        given = np.ravel(given)  # courses keep a bias as a column or as a row
    # `as_rows` names any cell that is not a finite number. It takes one axis or two.
    numbers = as_rows(given if len(shape) in (1, 2) else np.ravel(given), repr(name))
    given_shape = tuple(np.shape(given))
    if given_shape != shape:
        message = f"{name!r} has shape {given_shape}, but expected {shape}"
        if given_shape == shape[::-1]:
            message += ": weights are indexed [to][from]"
        raise ValueError(message)
    return numbers.reshape(shape)
