"""NumPy's functions on Values. By its own protocol, NumPy hands each call over to this file.

Left alone, `np.maximum` would compare two Values and pick one, which loses a NaN, has the wrong
slope at a tie, and cannot be traced. NumPy asks only the types that are defined here. It asks
neither a plain list nor a plain object array, whatever they hold. For those there is `tg.array`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Real
from typing import Any, TypeVar, overload

import numpy as np

from .. import ops
from ..support.columns import Labels, by_name, labels_of
from ..support.errors import TraceError

T = TypeVar("T")


def _clip(x: Any, low: Any, high: Any) -> Any:
    """On a bound, x keeps its whole slope, as in PyTorch. `maximum` would leave it half."""
    x = ops.where(ops.wins(low, x) - 0.5, low, x)
    return ops.where(ops.wins(x, high) - 0.5, high, x)


def _unless_nan(choose: ops.Op, a: Any, b: Any) -> Any:
    """`fmax` and `fmin` pass over a NaN, which is the one number that does not equal itself."""
    return ops.where(ops.equals(b, b), ops.where(ops.equals(a, a), choose(a, b), b), a)


# A function reaches the op of its own name. These are the ones that are named otherwise.
_OTHER_NAMES: dict[str, Callable[..., Any]] = {
    "clip": _clip,
    "exp2": functools.partial(ops.pow, 2.0),
    "expit": ops.sigmoid,
    "fabs": ops.absolute,
    "float_power": operator.pow,
    "fmax": functools.partial(_unless_nan, ops.maximum),
    "fmin": functools.partial(_unless_nan, ops.minimum),
    "logaddexp": ops.logsumexp,
}
# For arithmetic on arrays, NumPy itself calls Value's operators.
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
}


class KnownToNumpy:
    """The base of `Value`, `ValueList` and `ValueArray`: NumPy calls these two methods first."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """A function that goes item by item, such as `np.maximum`, or a reduction by one."""
        is_on_one_number = isinstance(operands[0], np.generic) and hasattr(self, "op")
        if (
            is_on_one_number
            and method == "__call__"
            and ufunc.__name__ in _OPERATORS
            and not options
        ):
            # `x[0] * w`, with x[0] from an array, is common enough to be spared all that follows.
            return _OPERATORS[ufunc.__name__](operands[0].item(), self)
        labels = _shared_labels(operands)
        if labels is not None:
            operands = tuple(by_name(x, tuple(map(str, labels))) for x in operands)
        plain = [_as_plain_array(x) for x in operands]
        targets = options.get("out")
        if targets:
            options["out"] = tuple(map(_as_plain_array, targets))
        result = _apply(ufunc, method, plain, options)
        if targets:
            _with_constants(targets[0], plain)
            return targets[0]
        keeps_columns = method in ("__call__", "accumulate") and ufunc.signature is None
        return for_numpy(_with_constants(result, plain), labels if keeps_columns else None)

    def __array_function__(
        self, function: Callable[..., Any], _: Any, arguments: Any, options: Any
    ) -> Any:
        """Any other function, such as `np.clip`: NumPy's own code runs, on ValueArrays."""
        arguments = tuple(map(_as_value_array, arguments))
        options = {name: _as_value_array(option) for name, option in options.items()}
        result = np.empty(0).__array_function__(function, (np.ndarray,), arguments, options)
        if type(result) not in (np.ndarray, ValueArray):
            return result
        result = _with_constants(result, arguments)
        if result.ndim == 0 and result.dtype == object:
            return result.item()
        return for_numpy(result)


class ValueList(KnownToNumpy, list[Any]):
    """A list that NumPy's functions can see into. `labels` has its columns' names, if any."""

    labels: Labels | None = None

    def columns_at(self, positions: Sequence[int]) -> Any:
        """These items, with their labels."""
        assert self.labels is not None
        return for_numpy([self[i] for i in positions], [self.labels[i] for i in positions])


class ValueArray(KnownToNumpy, np.ndarray[Any, Any]):
    """An array that NumPy's functions can see into. `labels` names its last axis, as for a list."""

    labels: Labels | None = None
    # pandas leaves arithmetic to an operand that ranks higher, so that we can align by name.
    __array_priority__ = __pandas_priority__ = 10_000

    def columns_at(self, positions: Sequence[int]) -> Any:
        """These columns, with their labels."""
        return self[..., list(positions)]

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if self.labels is not None and type(part) is ValueArray and part.size and part.ndim:
            columns = np.broadcast_to(np.arange(len(self.labels)), self.shape)[key]
            first, *others = columns.reshape(-1, part.shape[-1]).tolist()
            if len(set(first)) == len(first) and all(row == first for row in others):
                part.labels = tuple(self.labels[i] for i in first)
        return part

    def copy(self, order: Any = "C") -> Any:
        """A copy, with the same labels."""
        return for_numpy(super().copy(order), self.labels)


def array(items: Any) -> Any:
    """Like `np.array`, but NumPy's functions on the result reach our ops, under `jit` too.

    >>> from tinygrad_edu import Value
    >>> x = Value(0)
    >>> np.maximum(array([x, 2]), 0).sum().backward()
    >>> x.grad
    0.5
    """
    copy = np.array(items)
    return for_numpy(_with_constants(copy, [copy]), labels_of(items))


@overload
def for_numpy(thing: T) -> T: ...
@overload
def for_numpy(thing: T, labels: Iterable[Hashable] | None) -> T: ...
def for_numpy(thing: object, labels: Iterable[Hashable] | None = None) -> object:
    """A plain list or object array as one that NumPy can see into, and anything else as it is."""
    if type(thing) is list:
        thing = ValueList(thing)
    elif type(thing) is np.ndarray and (thing.dtype == object or labels is not None):
        thing = thing.view(ValueArray)
    if labels is not None and isinstance(thing, (ValueList, ValueArray)):
        thing.labels = tuple(labels)
    return thing


def _apply(ufunc: np.ufunc, method: str, operands: list[Any], options: Any) -> Any:
    name = ufunc.__name__
    if not any(getattr(x, "dtype", None) == np.object_ for x in operands):
        return getattr(ufunc, method)(*operands, **options)
    op = _OTHER_NAMES.get(name) or ops.TABLE.get(name)
    if op is not None and name not in _OPERATORS:
        ufunc = np.frompyfunc(op, ufunc.nin, 1, identity=None)  # so `max` can reduce several axes
    try:
        return getattr(ufunc, method)(*operands, **options)
    except (TypeError, AttributeError) as error:
        lacks_method = isinstance(error.__cause__ or error, AttributeError)
        if op is None and (lacks_method or not any("O" in types for types in ufunc.types)):
            raise TypeError(
                f"NumPy's {name} has no op, and so no gradient. Write it in our ops, "
                "declare it with tg.Op(name, forward, partials), or give it v.data for a number"
            ) from None
        raise


def _shared_labels(operands: Sequence[Any]) -> Labels | None:
    """The labels of our own operands, if those agree, and any from pandas has the same set."""
    ours = {x.labels for x in operands if isinstance(x, (ValueList, ValueArray)) and x.labels}
    if len(ours) != 1:
        return None
    (labels,) = ours
    return labels if all(set(labels_of(x) or labels) == set(labels) for x in operands) else None


def _as_plain_array(operand: Any) -> Any:
    if reason := getattr(
        operand, "why_not_constant", None
    ):  # a result of `jit`, cut off from Values
        raise TraceError(reason)
    return np.asarray(operand) if isinstance(operand, KnownToNumpy) else operand


def _as_value_array(operand: Any) -> Any:
    if isinstance(operand, KnownToNumpy) and not isinstance(operand, ValueArray):
        return for_numpy(np.asarray(operand), labels_of(operand))
    return operand


def _with_constants(result: Any, operands: Sequence[Any]) -> Any:
    """Turn the plain numbers in an object array into constants, if the operands hold Values.

    Else `np.where(w > 0, w, 0)[0].exp()` would fail for just those data that put a 0 there.
    """
    if not _holds_objects(result):
        return result
    items = result.ravel().tolist()
    if plain := {kind for kind in set(map(type, items)) if issubclass(kind, Real)}:
        held = (item for x in (result, *operands) if _holds_objects(x) for item in x.flat)
        if (value := next((x for x in held if isinstance(x, KnownToNumpy)), None)) is not None:
            result = result if result.flags.writeable else result.copy()
            result.flat = [value._constant(x) if type(x) in plain else x for x in items]  # type: ignore[attr-defined]
    return result


def _holds_objects(thing: Any) -> bool:
    return isinstance(thing, np.ndarray) and thing.dtype == object
