"""A Problem is a model with its patterns and its error function, checked and ready to be worked.

Every teaching tool turns its user's arguments into a Problem first.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import NamedTuple

import numpy as np

from .. import losses
from ..core.conveniences import numbers_of, set_numbers
from ..engine import Value
from ..losses import Loss
from ..native.guard import Guard
from ..nn.layers import BatchError
from ..nn.module import Module
from ..support.arguments import as_float
from ..support.columns import Labels, by_name, column_names, inputs_for, is_pandas, labels_of
from ..support.sequences import as_numpy, is_sequence
from ..support.tables import Array, Patterns, as_patterns, as_table
from .closed_form import Run
from .network import Network
from .output_rules import output_rule
from .plain import plain_wiring
from .targets import ONE_PATTERN_HINT, checked_targets, require_suitable_outputs
from .transfers import Transfer
from .units import NoClosedFormError, Parameters
from .wiring import Reading

NO_TARGET = object()  # this stands in for D in a picture of the forward pass alone

# A user's `forward` raises one of these when it is given rows in place of one pattern.
_MISREAD_PATTERN = (ValueError, TypeError, IndexError, AttributeError)


class PatternError(ValueError):
    """The model cannot take a pattern of this shape, so `x` may be meant in another way."""


class _KnownWiring(NamedTuple):
    """This wiring was read before. It is still right for its model as long as the guard holds."""

    model: Module
    labels: Labels | None
    guard: Guard
    parameters: Parameters
    network: Network


_last_wiring: _KnownWiring | None = None  # a training loop asks for the same one at every step


class Problem:
    """`X` and `D` have a flat row per pattern, and `D` has a target for each output.

    `weights` has the number of each parameter, and `rule` is the loss's entry in output_rules.py.
    `network` is the wiring that the first pattern meets. All the others meet it too if the problem
    `is_general`, which it is unless the model looks at its numbers, as with `if x[0] > 0`.

    Unless it `has_rows`, the user gave one pattern. If it `takes_functions`, an MLP may have any
    function as its activation, and autograd supplies f′.
    """

    network: Network
    is_general: bool

    def __init__(
        self,
        model: Module,
        X: object,
        D: object,
        loss: Loss,
        l2: float,
        reduction: str,
        has_rows: bool = True,
        takes_functions: bool = True,
    ) -> None:
        require_module(model)
        if reduction not in ("sum", "mean"):
            raise ValueError(f'reduction must be "sum" or "mean", not {reduction!r}')
        self.model = model
        self.loss = loss
        self.rule = output_rule(loss)
        self.l2 = as_float(l2, "l2")
        if not 0 <= self.l2 < math.inf:
            raise ValueError(f"l2 must be 0 or more, not {l2}")
        self.has_rows = has_rows

        patterns = _read_patterns(model, X, 0.0 if D is NO_TARGET else D, has_rows)
        self.X = patterns.X
        self.shape = patterns.x_shape  # of one pattern, as the model takes it
        self.labels = patterns.labels
        self.is_mean = reduction == "mean"
        self.scale = 1.0 / len(self.X) if self.is_mean else 1.0  # of each pattern's share

        self.weights = numbers_of(self._find_wiring(takes_functions))

        self.given_D = patterns.D  # here a class index is still an index
        if D is NO_TARGET:
            self.given_D = np.zeros((1, len(self.network.outputs)))
        losses.require_same_shape(self.network.output_shape, patterns.d_shape, self.rule.name)
        self.D = checked_targets(self.given_D, self.network, loss, has_rows)

    @classmethod
    def of_one_or_many(
        cls, model: Module, x: object, d: object, loss: Loss, l2: float, reduction: str
    ) -> Problem:
        """Read `x` as one pattern if the model takes it as one, and else as rows."""
        if isinstance(x, Iterator):
            x = list(x)
        is_nested = _is_nested(x)
        if is_nested and _are_rows_for_mlp(x, model) and _are_equally_long(x, d):
            # This spares a Value for every number of a large table. A fault is found again below.
            with contextlib.suppress(ValueError):
                return cls(model, x, d, loss, l2, reduction)
        try:
            return cls(model, x, d, loss, l2, reduction, has_rows=False)
        except _MISREAD_PATTERN as error:
            fault = error

        # A flat x that is no pattern may be the rows of a model with one input.
        may_be_rows = is_nested or isinstance(fault, PatternError)
        if may_be_rows and _are_equally_long(x, d):
            try:
                return cls(model, x, d, loss, l2, reduction)
            except PatternError:
                pass  # these are not rows either, so the first fault is the one to report
            except ValueError as error:
                if is_nested:
                    fault = error

        if is_nested and cls.of_columns(model, x, d, loss, l2, reduction):
            raise ValueError(
                f"x has the shape {np.asarray(as_numpy(x)).shape}, with a pattern in each column, "
                "but patterns are passed as rows in every notation: pass x.T and d.T"
            )
        raise fault

    @classmethod
    def of_columns(
        cls, model: Module, x: object, d: object, loss: Loss, l2: float, reduction: str
    ) -> Problem | None:
        """Read `x` as a matrix with a pattern in each column, or return None if it cannot be."""
        with contextlib.suppress(*_MISREAD_PATTERN):
            X = np.asarray(as_numpy(x))
            D = np.asarray(as_numpy(d))
            if X.ndim == 2 and not hasattr(x, "columns"):  # a DataFrame always has rows
                is_one_pattern = X.shape[1] == 1
                targets = D.reshape(1, -1) if is_one_pattern else D.T
                return cls(model, X.T, targets, loss, l2, reduction)
        return None

    # These methods work the closed form.

    def run(self) -> Run:
        """Take all the patterns forward at once."""
        if not self.is_general:
            raise ValueError(
                "this model is wired differently from pattern to pattern, so give one at a time"
            )
        return self.run_on(self.network, range(len(self.X)))

    def runs(self) -> list[Run]:
        """Take all the patterns forward: in one run, or if each has its own wiring, in one each."""
        if self.is_general:
            return [self.run()]
        networks = [self.network, *(self.reading(row).network for row in range(1, len(self.X)))]
        return [self.run_on(network, range(row, row + 1)) for row, network in enumerate(networks)]

    def run_on(self, network: Network, rows: range) -> Run:
        """Take the patterns in these rows forward through the network."""
        require_suitable_outputs(self.rule, network)
        part = slice(rows.start, rows.stop)
        run = Run(network, self.weights, self.X[part], self.D[part], self.rule)
        self.require_probabilities(run.outs[network.outputs])
        return run

    def require_probabilities(self, out: Array) -> None:
        """Refuse outputs that are not from 0 to 1, if the loss takes probabilities."""
        if self.rule.partner:
            refused = out[(out < 0) | (out > 1)]
            if refused.size:
                self.loss(refused[0], 1.0)  # the loss raises, in its own words

    @property
    def decay(self) -> Array | float:
        """The gradient l2·w of the penalty ½·l2·Σw², which leaves out the biases."""
        if not self.l2:
            return 0.0
        return np.where(self.network.is_bias, 0.0, self.l2 * self.weights)

    def error(self, errors: Array) -> float:
        """Return the whole error with its penalty, given each pattern's error."""
        return float(self.scale * np.sum(errors) + 0.5 * np.sum(self.decay * self.weights))

    def changes(self, summed: Array) -> Array:
        """Return the whole Δw with its penalty, given the sum of Δw over the patterns."""
        return self.scale * summed - self.decay

    # These return the problem that a learner may have solved instead of this one.

    def with_loss(self, loss: Loss) -> Problem:
        """Return this problem under another loss. It raises ValueError if that one does not fit."""
        other = copy.copy(self)
        other.loss = loss
        other.rule = output_rule(loss)
        targets = self.D
        is_one_hot = np.isin(targets, (0, 1)).all() and (targets.sum(axis=1) == 1).all()
        if is_one_hot and other.rule.takes_index and targets.shape[1] > 1:
            targets = targets.argmax(axis=1)[:, None]
        other.D = checked_targets(targets, self.network, loss, self.has_rows)
        return other

    def with_penalty(self, l2: float) -> Problem:
        """Return this problem with another l2. It may be negative, as a learner's may be."""
        other = copy.copy(self)
        other.l2 = l2
        return other

    def with_activations(self, hidden: Transfer, output: Transfer) -> Problem:
        """Return this problem with `output` in the last layer, and `hidden` in all the others."""
        layers = [dataclasses.replace(layer, f=hidden) for layer in self.network.layers]
        layers[-1].f = output
        other = copy.copy(self)
        other.network = dataclasses.replace(self.network, layers=layers)
        return other

    # These find out how the model is wired.

    def _find_wiring(self, takes_functions: bool) -> Sequence[Value]:
        """Set `network` and `is_general`, and return the parameters in the order of places."""
        plain = plain_wiring(self.model, self.shape)
        if plain is None:
            try:
                self._read_or_recall_wiring()
                return self.parameters.values
            except NoClosedFormError:
                if takes_functions:
                    plain = plain_wiring(self.model, self.shape, takes_functions=True)
                if plain is None:
                    raise
        self.network = plain.network
        self.is_general = True
        self.ignores_numbers = True
        return plain.parameters

    def _read_or_recall_wiring(self) -> None:
        global _last_wiring
        known = _last_wiring
        if known is not None and known.model is self.model:
            takes_such_patterns = (known.labels, known.network.shape) == (self.labels, self.shape)
            if takes_such_patterns and known.guard.holds():
                self.parameters = known.parameters
                self.network = known.network
                self.is_general = True
                return
        if len(self.X) == 1:  # there is no other pattern that could be wired differently
            self.network = self.reading(0).network
            self.is_general = True
            return
        guard = Guard(self.model)
        reading = self.reading(0)
        self.network = reading.network
        # A model that has changed itself, as by a random draw, may be wired anew each time.
        self.is_general = reading.is_general and guard.holds()
        if self.is_general:
            _last_wiring = _KnownWiring(
                self.model, self.labels, guard, self.parameters, self.network
            )

    @functools.cached_property
    def parameters(self) -> Parameters:
        """The model's parameters, and their places."""
        return Parameters(self.model)

    @functools.cached_property
    def ignores_numbers(self) -> bool:
        """Whether the wiring stays as it is when the weights move."""
        if len(self.X) > 1:
            return self.is_general
        return self.reading(0).is_general

    def reading(self, row: int) -> Reading:
        """Run the model on one pattern, and read its wiring off that pass."""
        x = self.X[row].reshape(self.shape)
        try:
            return Reading(self.model, self.parameters, x, self.labels)
        except NotImplementedError as error:
            raise NoClosedFormError(f"there is no closed form for this model: {error}") from None
        except NoClosedFormError:
            raise
        except (ValueError, IndexError) as error:
            raise PatternError(
                f"the model cannot take a pattern of shape {self.shape}: {self._with_hint(error)}"
            ) from None

    def _with_hint(self, error: Exception) -> str:
        """Return the model's complaint about a pattern, with what the user probably meant."""
        if self.has_rows:
            return f"{error}{ONE_PATTERN_HINT}"
        if isinstance(error, BatchError):  # its own advice is for calling the model
            return f"{error.fault}; for rows, use delta.batch, and for an image, nn.Flatten()"
        return str(error)

    def readings(self) -> Iterator[Reading]:
        """Run the model on each pattern in turn."""
        first = self.reading(0)
        yield first
        for row in range(1, len(self.X)):
            if self.is_general:
                yield first.again(self.model, self.X[row].reshape(self.shape))
            else:
                yield self.reading(row)

    def network_for(self, row: int) -> Network:
        """Return the wiring that one pattern meets."""
        network = self.reading(row).network
        require_suitable_outputs(self.rule, network)
        return network

    @contextlib.contextmanager
    def at_weights(self, weights: Array) -> Iterator[None]:
        """Give the model other weights for the length of a `with` block."""
        values = self.parameters.values
        before = numbers_of(values).tolist()
        try:
            set_numbers(values, weights.tolist())
            yield
        finally:
            set_numbers(values, before)


def require_module(model: object) -> None:
    """Refuse anything that has no named weights."""
    if not hasattr(model, "weight_arrays"):
        raise TypeError(f"the delta rules need an nn.Module, such as nn.MLP, not {model!r}")


def _read_patterns(model: Module, X: object, D: object, has_rows: bool) -> Patterns:
    """Return the user's data as rows of floats, with any named columns in the model's order."""
    if has_rows:
        return as_patterns(inputs_for(model, X), D)
    x = by_name(X, model.column_names, "x")
    labels = column_names(x) if getattr(x, "ndim", 1) > 1 else labels_of(x)
    return as_patterns(_as_one_row(x, "x"), _as_one_row(D, "d"))._replace(labels=labels)


def _as_one_row(pattern: object, name: str) -> Array:
    """Return one pattern as an array that has a first axis of length 1."""
    table, shape = as_table([_without_values(as_numpy(pattern))], name)
    return table.reshape(1, *shape)


def _without_values(part: object) -> object:
    """Replace each Value in nested sequences by its number."""
    if isinstance(part, Value):
        return part.data
    is_array_of_numbers = getattr(getattr(part, "dtype", None), "kind", "O") != "O"
    if is_array_of_numbers or isinstance(part, (dict, set)) or not is_sequence(part):
        return part
    items = part.to_numpy() if is_pandas(part) else part
    assert isinstance(items, Iterable)
    return [_without_values(item) for item in items]


def _is_nested(x: object) -> bool:
    """Tell whether `x` has more than one axis."""
    if isinstance(x, (list, tuple)):
        return any(map(is_sequence, x))
    return getattr(x, "ndim", 0) > 1


def _are_rows_for_mlp(x: object, model: Module) -> bool:
    """Tell whether `x` is a table of several rows, each of which fits a plain MLP."""
    shape: tuple[int, ...] = getattr(x, "shape", ())
    return len(shape) == 2 and shape[0] > 1 and plain_wiring(model, shape[1:]) is not None


def _are_equally_long(x: object, d: object) -> bool:
    if not (is_sequence(x) and is_sequence(d)):
        return False
    return isinstance(x, Sized) and isinstance(d, Sized) and len(x) == len(d)
