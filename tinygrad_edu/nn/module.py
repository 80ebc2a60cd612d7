"""Module: anything with weights. It finds them among its own attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ..core.clock import CONSTANT, clock
from ..core.numpy_functions import for_numpy
from ..core.patterns import as_pattern, in_columns
from ..engine import Value, as_value
from ..support.columns import column_names, inputs_for
from ..support.files import StrPath
from ..support.sequences import as_numpy, flat_items
from ..support.tables import Array, as_rows, as_table
from .calls import note_call


class Model(Protocol):
    """This is what `fit` can train: any `Module`, or another object with these two methods."""

    def __call__(self, x: Any, /) -> object:
        """Return the outputs for one pattern, whose form is the model's own choice."""

    def parameters(self) -> Iterable[Value]:
        """Return the weights."""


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

    column_names: tuple[str, ...] | None = None  # those of the DataFrame that it was fitted on
    gives_logits: bool | None = None  # whether the loss that it was fitted with takes logits

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """The output for one pattern."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(self, x) method")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """Run `forward`."""
        if self.column_names and inputs:
            inputs = (in_columns(inputs[0], self.column_names), *inputs[1:])
        start, out = next(clock), self.forward(*inputs, **options)
        note_call(self, start)
        return for_numpy(out)

    def parameters(self) -> list[Value]:
        """The leaves in this module's attributes, lists, dicts, arrays and sub-modules."""
        found: dict[Value, None] = {}
        _gather(self._holdings(), found, {id(self)})
        return list(found)

    def zero_grad(self) -> None:
        """Reset every parameter's gradient, since `backward` adds to it."""
        for parameter in self.parameters():
            parameter.grad = 0.0

    def predict(self, X: Any) -> Array:
        """The outputs for many patterns, as an array of shape (patterns, outputs)."""
        X = inputs_for(self, X)
        (rows, shape), labels = as_table(X, "X"), column_names(X)
        outputs, output_shape = list[list[float]](), tuple[int, ...]((0,))
        for row in rows.tolist():
            out = self(as_pattern(row, shape, labels))
            output_shape = output_shape if outputs else np.shape(out) or (1,)
            outputs.append([as_value(item, "predict").data for item in flat_items(out, "predict")])
        return np.array(outputs, dtype=np.float64).reshape(len(rows), *output_shape)

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, as arrays named after the attributes that hold them."""
        return {
            name: np.array([value.data for value in values]).reshape(shape)
            for name, (shape, values) in self.weight_arrays().items()
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Set every weight from arrays like `state_dict`'s. After an error, none has changed."""
        held = self.weight_arrays()
        arrays = checked_state(state, {name: shape for name, (shape, _) in held.items()})
        updates: dict[Value, float] = {}
        for name, (_, values) in held.items():
            for value, number in zip(values, arrays[name].ravel().tolist()):
                if updates.setdefault(value, number) != number:
                    raise ValueError(f"{name!r} gives a second, different value to a tied weight")
        for value, number in updates.items():
            value.data = number

    def save(self, path: StrPath) -> None:
        """Only an `MLP` can be saved: `load` runs no code, so it could not rebuild another."""
        raise ValueError(f"a {type(self).__name__} is not a plain nn.MLP. {WAY_OUT}")

    def _holdings(self) -> Any:
        """What `parameters` looks through."""
        return vars(self).values()

    def _parts(self) -> Mapping[str, Any]:
        """What `state_dict` looks through, by name."""
        return vars(self)

    def _other_parts(self, *names: str) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name not in names}

    def weight_arrays(self) -> dict[str, WeightArray]:
        """For each key of `state_dict`: its shape, and its Values row by row."""
        self.parameters()  # which may object to what it finds
        return dict(_named_arrays(self, "", ()))


WeightArray = tuple[tuple[int, ...], list[Value]]  # a shape, and the Values that fill it row by row
WAY_OUT = (
    "Store its weights with np.savez(path, **model.state_dict()), and read them into a model "
    "built by the same code with model.load_state_dict(np.load(path))"
)


def checked_state(state: Any, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """`state` as finite float arrays, if it has just these keys and shapes."""
    expected = ", ".join(f"{name!r} {shape}" for name, shape in shapes.items())
    if not isinstance(state, Mapping):
        raise TypeError(f"expected a dict of arrays, not a {type(state).__name__}: {expected}")
    for problem, names in (
        ("missing", [name for name in shapes if name not in state]),
        ("unknown", [name for name in state if name not in shapes]),
    ):
        if names:
            raise ValueError(f"{problem} keys {names}; expected these keys and shapes: {expected}")
    arrays = {}
    for name, shape in shapes.items():
        given = as_numpy(state[name])
        if len(shape) == 1 and np.shape(given) in ((*shape, 1), (1, *shape)):
            given = np.ravel(given)  # courses keep a bias as a column or as a row
        numbers = as_rows(given if len(shape) in (1, 2) else np.ravel(given), repr(name))
        if np.shape(given) != shape:
            hint = ": weights are indexed [to][from]" * (np.shape(given) == shape[::-1])
            raise ValueError(
                f"{name!r} has shape {tuple(np.shape(given))}, but expected {shape}{hint}"
            )
        arrays[name] = numbers.reshape(shape)
    return arrays


def _is_parameter(thing: Any) -> bool:
    return isinstance(thing, Value) and thing.op is None and not thing.is_constant


def _contents(thing: Any) -> Mapping[Any, Any] | None:
    """The named items of a container that may hold weights."""
    if isinstance(thing, (list, tuple)):
        return dict(enumerate(thing))
    if isinstance(thing, np.ndarray) and thing.dtype == object and thing.ndim:
        return dict(enumerate(thing.tolist()))
    return thing if isinstance(thing, dict) else None


def _gather(things: Any, found: dict[Value, None], visited: set[int]) -> None:
    for thing in things:
        if isinstance(thing, Value):
            if thing.op is None and thing.birth != CONSTANT:  # `_is_parameter`, but quicker
                found[thing] = None
        elif isinstance(thing, (list, tuple)):
            _gather(thing, found, visited)
        elif isinstance(thing, Module):
            if id(thing) not in visited:  # a sub-module may be shared, or point to its owner
                visited.add(id(thing))
                own_way = type(thing).parameters is not Module.parameters
                _gather(thing.parameters() if own_way else thing._holdings(), found, visited)
        elif contents := _contents(thing):
            _gather(contents.values(), found, visited)


def _as_array(thing: Any) -> WeightArray | None:
    """A parameter, or nested sequences of them that are all of one shape."""
    if _is_parameter(thing):
        return (), [thing]
    contents = _contents(thing)
    if not contents or isinstance(thing, dict):
        return None
    if all(map(_is_parameter, contents.values())):
        return (len(contents),), list(contents.values())
    rows = [row for row in map(_as_array, contents.values()) if row is not None]
    if len(rows) < len(contents) or len({shape for shape, _ in rows}) > 1:
        return None
    return (len(rows), *rows[0][0]), [value for _, values in rows for value in values]


def _named_arrays(
    thing: Any, name: str, owners: tuple[int, ...]
) -> Iterator[tuple[str, WeightArray]]:
    if array := _as_array(thing):
        yield name, array
    elif id(thing) not in owners:
        parts = thing._parts() if isinstance(thing, Module) else _contents(thing) or {}
        for key, part in parts.items():
            yield from _named_arrays(part, f"{name}.{key}" if name else key, (*owners, id(thing)))
