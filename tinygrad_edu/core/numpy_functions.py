"""This makes NumPy's functions, such as `np.maximum`, use our ops on Values.

Left alone, `np.maximum` would compare two Values and pick one. That loses a NaN, has the wrong
slope at a tie, and cannot be recorded by `jit`. So we use NumPy's protocol for other types: if an
operand has the method `__array_ufunc__` or `__array_function__`, NumPy hands the call over to it.

NumPy looks only at the operand itself, and not at what a plain list or a plain array holds. That is
why we have `ValueList` and `ValueArray`, and why users have `tg.array`.

NumPy can hand us any arguments at all, and its own types for them are `Any`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self, TypeGuard, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..support.arguments import require_constant
from ..support.collector import collector_paused
from ..support.columns import Labels, by_name, labels_of

if TYPE_CHECKING:
    from ..engine import Operand, Value

T = TypeVar("T")


def array(items: object) -> NDArray[Any]:
    """Return a copy of `items` as an array, as `np.array` does. Use it for items that are Values.

    NumPy's functions on this array use our ops, so they have the right slopes and work under `jit`.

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
    """Return a plain list as a ValueList, an object array as a ValueArray, and all else as it is.

    `labels` names the columns. An array of floats becomes a ValueArray only to carry those.
    """
    if type(thing) is list:
        thing = ValueList(thing)
    elif type(thing) is np.ndarray and (thing.dtype == object or labels is not None):
        thing = thing.view(ValueArray)
    if labels is not None and isinstance(thing, (ValueList, ValueArray)):
        thing.labels = tuple(labels)
    return thing


class KnownToNumpy:
    """This is the base of `Value`, `ValueList` and `ValueArray`. NumPy calls its two methods."""

    __slots__ = ()

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: Any
    ) -> Any:
        """Run a ufunc, which is a function that goes item by item, such as `np.maximum`.

        `method` is "__call__" for a plain call, "reduce" for `np.max` or `np.sum`, and so on.
        """
        first = operands[0]
        if isinstance(first, np.generic) and hasattr(self, "op"):
            # `x[0] * w`, with x an array of floats and w a Value, is common enough for a shortcut.
            is_plain_call = method == "__call__" and not options
            if is_plain_call and ufunc.__name__ in _OPERATORS:
                return _OPERATORS[ufunc.__name__](first.item(), self)

        labels = _shared_labels(operands)
        if labels is not None:  # a Series may have the same columns in another order
            operands = tuple(by_name(x, tuple(map(str, labels))) for x in operands)
        plain = [_as_plain_array(x) for x in operands]  # or NumPy would hand the call back to us
        out = options.get("out")  # as in `x += y`
        if out:
            options["out"] = tuple(map(_as_plain_array, out))
        result = _run_ufunc(ufunc, method, plain, options)
        if out:
            _with_constants(out[0], plain)
            return out[0]
        is_item_by_item = ufunc.signature is None  # this is False for `np.matmul`
        keeps_columns = is_item_by_item and method in ("__call__", "accumulate")
        return for_numpy(_with_constants(result, plain), labels if keeps_columns else None)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        arguments: Iterable[object],
        options: Mapping[str, object],
    ) -> Any:
        """Run any other function, such as `np.clip`. NumPy's own code does so, on ValueArrays."""
        arguments = tuple(map(_as_value_array, arguments))
        options = {name: _as_value_array(option) for name, option in options.items()}
        # This is how a plain array would answer: it runs the function without asking us again.
        result = np.empty(0).__array_function__(function, (np.ndarray,), arguments, options)
        if type(result) not in (np.ndarray, ValueArray):
            return result
        result = _with_constants(result, arguments)
        if result.ndim == 0 and result.dtype == object:
            return result.item()
        return for_numpy(result)


class ValueList(KnownToNumpy, list["Operand"]):
    """NumPy's functions on this list use our ops. `labels` names its columns, if it is set."""

    labels: Labels | None = None

    def columns_at(self, positions: Sequence[int]) -> list[Operand]:
        """Return the items at these positions, with their labels."""
        assert self.labels is not None
        return for_numpy([self[i] for i in positions], [self.labels[i] for i in positions])


class ValueArray(KnownToNumpy, np.ndarray[Any, Any]):
    """NumPy's functions on this array use our ops. `labels` names its last axis, if it is set."""

    labels: Labels | None = None
    # pandas leaves arithmetic to an operand that ranks higher, so that we can align by name.
    __array_priority__ = __pandas_priority__ = 10_000

    def columns_at(self, positions: Sequence[int]) -> ValueArray:
        """Return the columns at these positions, with their labels."""
        columns: ValueArray = self[..., list(positions)]
        return columns

    def __getitem__(self, key: Any) -> Any:
        """Index as any array does. A part keeps its labels if it is made of whole columns."""
        part = super().__getitem__(key)
        if self.labels is not None and type(part) is ValueArray and part.size and part.ndim:
            # Index an array of column numbers in the same way, to see where each item came from.
            came_from = np.broadcast_to(np.arange(len(self.labels)), self.shape)[key]
            first_row, *other_rows = came_from.reshape(-1, part.shape[-1]).tolist()
            has_no_repeats = len(set(first_row)) == len(first_row)
            if has_no_repeats and all(row == first_row for row in other_rows):
                part.labels = tuple(self.labels[i] for i in first_row)
        return part

    def copy(self, order: Literal["K", "A", "C", "F"] | None = "C") -> Self:
        """Return a copy with the same labels."""
        return for_numpy(super().copy(order), self.labels)


def _clip(x: Operand, low: Operand, high: Operand) -> Operand:
    """Keep x between the bounds. On a bound, it keeps its whole slope, as in PyTorch."""
    x = ops.where(ops.wins(low, x) - 0.5, low, x)  # the condition is above 0 only if low > x
    return ops.where(ops.wins(x, high) - 0.5, high, x)


def _unless_nan(choose: ops.Op, a: Operand, b: Operand) -> Operand:
    """Return `choose(a, b)`, or the other one if one of them is NaN, which differs from itself."""
    return ops.where(ops.equals(b, b), ops.where(ops.equals(a, a), choose(a, b), b), a)


# A ufunc uses the op of its own name, unless it is listed here.
_OTHER_NAMES: dict[str, Callable[..., Operand]] = {
    "clip": _clip,
    "exp2": functools.partial(ops.pow, 2.0),
    "expit": ops.sigmoid,  # SciPy's name
    "fabs": ops.absolute,
    "float_power": operator.pow,
    "fmax": functools.partial(_unless_nan, ops.maximum),
    "fmin": functools.partial(_unless_nan, ops.minimum),
    "logaddexp": ops.logsumexp,
}
# For these, NumPy itself calls the operators of Value.
_OPERATORS: dict[str, Callable[[object, object], object]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
}


@collector_paused
def _run_ufunc(
    ufunc: np.ufunc, method: str, operands: Sequence[object], options: Mapping[str, object]
) -> Any:
    """Run the ufunc on plain arrays. If they hold objects, run our op in its place."""
    name = ufunc.__name__
    if not any(getattr(x, "dtype", None) == np.object_ for x in operands):
        return getattr(ufunc, method)(*operands, **options)
    op = _OTHER_NAMES.get(name) or ops.TABLE.get(name)
    if op is not None and name not in _OPERATORS:
        # `identity=None` lets a reduction, such as `np.max`, run over several axes at once.
        ufunc = np.frompyfunc(op, ufunc.nin, 1, identity=None)
    try:
        return getattr(ufunc, method)(*operands, **options)
    except (TypeError, AttributeError) as error:
        # Without an op, NumPy looks for a method of the ufunc's name, if it takes objects at all.
        lacks_method = isinstance(error.__cause__ or error, AttributeError)
        takes_objects = any("O" in types for types in ufunc.types)
        if op is None and (lacks_method or not takes_objects):
            raise TypeError(
                f"NumPy's {name} has no op, and so no gradient. Write it in our ops, "
                "declare it with tg.Op(name, forward, partials), or give it v.data for a number"
            ) from None
        raise


def _shared_labels(operands: Sequence[object]) -> Labels | None:
    """Return the labels of our own operands, if those agree and any from pandas have them too."""
    ours = {x.labels for x in operands if isinstance(x, (ValueList, ValueArray)) and x.labels}
    if len(ours) != 1:
        return None
    (labels,) = ours
    for operand in operands:
        theirs = labels_of(operand)
        if theirs and set(theirs) != set(labels):
            return None
    return labels


def _as_plain_array(operand: object) -> object:
    require_constant(operand)
    return np.asarray(operand) if isinstance(operand, KnownToNumpy) else operand


def _as_value_array(operand: object) -> object:
    if isinstance(operand, KnownToNumpy) and not isinstance(operand, ValueArray):
        return for_numpy(np.asarray(operand), labels_of(operand))
    return operand


def _with_constants(result: NDArray[Any], operands: Sequence[object]) -> NDArray[Any]:
    """Turn the plain numbers in an object array into constant Values, if the operands hold Values.

    Otherwise `np.where(w > 0, w, 0)[0].exp()` would fail on just those data that put a 0 there.
    """
    if not _holds_objects(result):
        return result
    items = result.ravel().tolist()
    plain_types = {kind for kind in set(map(type, items)) if issubclass(kind, Real)}
    if not plain_types:
        return result
    value = _first_value([result, *operands])
    if value is None:
        return result
    filled = result if result.flags.writeable else result.copy()
    filled.flat[:] = [value._constant(x) if type(x) in plain_types else x for x in items]
    return filled


def _first_value(operands: Iterable[object]) -> Value | None:
    items = (item for array in filter(_holds_objects, operands) for item in array.flat)
    return next((item for item in items if hasattr(item, "_constant")), None)


def _holds_objects(thing: object) -> TypeGuard[NDArray[Any]]:
    return isinstance(thing, np.ndarray) and thing.dtype == object
