"""Problem: a model, its patterns and its error function, checked and ready for the closed form."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import losses
from ..core.conveniences import numbers_of, set_numbers
from ..engine import Value
from ..native.guard import Guard
from ..support.arguments import as_float
from ..support.columns import Labels, by_name, column_names, inputs_for, labels_of
from ..support.sequences import as_numpy, is_sequence
from ..support.tables import Array, as_patterns, as_table
from .closed_form import Run
from .network import Network
from .output_rules import OUTPUT_RULES, OutputRule
from .plain import plain_wiring
from .transfers import Transfer
from .wiring import NoClosedFormError, Parameters, Reading

NO_TARGET = object()  # for a picture of the forward pass alone
# The latest wiring that holds for all patterns, with what shows that its model is still the same.
_latest: list[tuple[Any, Labels | None, Guard, Parameters, Network]] = []


class PatternError(ValueError):
    """The model cannot take a pattern of this shape, so `x` may be meant in another way."""


class Problem:
    """`X` and `D` have a flat row per pattern, and `D` a target for each output.

    `network` is the first pattern's. It is that of all the others too, if `is_general`. With
    `takes_functions`, an MLP may have any function as its activation, and autograd supplies f′.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        D: Any,
        loss: Any,
        l2: Any,
        reduction: str,
        has_rows: bool = True,
        takes_functions: bool = True,
    ) -> None:
        self.takes_functions = takes_functions
        require_module(model)
        if reduction not in ("sum", "mean"):
            raise ValueError(f'reduction must be "sum" or "mean", not {reduction!r}')
        self.model, self.loss, self.rule = model, loss, output_rule(loss)
        self.has_rows, self.l2 = has_rows, as_float(l2, "l2")
        if not 0 <= self.l2 < math.inf:
            raise ValueError(f"l2 must be 0 or more, not {l2}")
        has_targets, D = D is not NO_TARGET, 0.0 if D is NO_TARGET else D
        X = inputs_for(model, X) if has_rows else by_name(X, model.column_names, "x")
        self.labels = column_names(X) if has_rows or getattr(X, "ndim", 1) > 1 else labels_of(X)
        if not has_rows:
            X, D = _as_one_row(X, "x"), _as_one_row(D, "d")
        patterns = as_patterns(X, D)
        self.X, self.given_D, self.shape = patterns.X, patterns.D, patterns.x_shape
        self.is_mean = reduction == "mean"
        self.scale = 1.0 / len(self.X) if self.is_mean else 1.0
        self.weights = numbers_of(self._read_wiring())
        if not has_targets:
            self.given_D = np.zeros((1, len(self.network.outputs)))
        losses.require_same_shape(self.network.output_shape, patterns.d_shape, self.rule.name)
        self.D = self._targets(self.network, self.given_D)

    @classmethod
    def of_one_or_many(cls, model: Any, x: Any, d: Any, *options: Any) -> Problem:
        """One pattern if the model takes `x` as one, and else rows."""
        x = list(x) if hasattr(x, "__next__") else x
        is_nested = getattr(x, "ndim", 0) > 1 or (
            isinstance(x, (list, tuple)) and any(map(is_sequence, x))
        )
        try:
            return cls(model, x, d, *options, has_rows=False)  # type: ignore[misc]
        except (ValueError, TypeError, IndexError, AttributeError) as error:  # a row's .tanh()
            fault = error
        # A flat x that is no pattern may be the rows of a model with one input.
        may_be_rows = is_nested or (is_sequence(x) and isinstance(fault, PatternError))
        if may_be_rows and is_sequence(d) and hasattr(d, "__len__") and len(d) == len(x):
            try:
                return cls(model, x, d, *options)
            except ValueError as other:  # if these are no rows, the fault is the one pattern's
                fault = other if is_nested and not isinstance(other, PatternError) else fault
        if is_nested and cls.of_columns(model, x, d, *options):
            raise ValueError(
                f"x has the shape {np.shape(x)}, with a pattern in each column, but patterns are "
                "passed as rows in every notation: pass x.T and d.T"
            )
        raise fault

    @classmethod
    def of_columns(cls, model: Any, x: Any, d: Any, *options: Any) -> Problem | None:
        """The reading of `x` as a matrix with a pattern in each column, if the model takes it."""
        with contextlib.suppress(ValueError, TypeError, IndexError, AttributeError):
            X, D = np.asarray(as_numpy(x)), np.asarray(as_numpy(d))
            if X.ndim == 2 and not hasattr(x, "columns"):
                return cls(model, X.T, D.reshape(1, -1) if X.shape[1] == 1 else D.T, *options)
        return None

    @functools.cached_property
    def parameters(self) -> Parameters:
        """The model's parameters, and their places."""
        return Parameters(self.model)

    def _read_wiring(self) -> Sequence[Value]:
        """Find the `network`, and give the parameters in its order."""
        if plain := plain_wiring(self.model, self.shape):
            self.network, self.is_general = plain[1], True
            return plain[0]
        for model, labels, guard, parameters, network in list(_latest):
            is_same = model is self.model and (labels, network.shape) == (self.labels, self.shape)
            if is_same and guard.holds():
                self.parameters, self.network, self.is_general = parameters, network, True
                return parameters.values
        before = Guard(self.model) if len(self.X) > 1 else None
        try:
            reading = self.reading(0)
        except NoClosedFormError:
            if not (self.takes_functions and (plain := plain_wiring(self.model, self.shape, True))):
                raise
            self.network, self.is_general, self.ignores_numbers = plain[1], True, True
            return plain[0]
        self.network = reading.network
        # A model that has changed itself, as by a random draw, may be wired anew each time.
        self.is_general = before is None or (reading.is_general and before.holds())
        if before is not None and self.is_general:
            _latest[:] = [(self.model, self.labels, before, self.parameters, self.network)]
        return self.parameters.values

    def reading(self, row: int) -> Reading:
        """A forward pass of the model on one pattern, and its wiring."""
        try:
            return Reading(
                self.model, self.parameters, self.X[row].reshape(self.shape), self.labels
            )
        except NotImplementedError as error:
            raise NoClosedFormError(f"there is no closed form for this model: {error}") from None
        except NoClosedFormError:
            raise
        except (ValueError, IndexError) as error:
            fault, hint = str(error), "; for one pattern, pass [x] and [d]" * self.has_rows
            if "a batch of" in fault and not self.has_rows:  # its advice is for calling the model
                fault = fault.partition(":")[0]
                hint = "; for rows, use delta.batch, and for an image, nn.Flatten()"
            raise PatternError(
                f"the model cannot take a pattern of shape {self.shape}: {fault}{hint}"
            ) from None

    def network_for(self, row: int) -> Network:
        """The wiring that one pattern meets."""
        network = self.reading(row).network
        _require_fit(self.rule, network)
        return network

    @functools.cached_property
    def ignores_numbers(self) -> bool:
        """Whether the wiring stays as it is when the weights move."""
        if len(self.X) > 1 or plain_wiring(self.model, self.shape):
            return self.is_general
        return self.reading(0).is_general

    @contextlib.contextmanager
    def at_weights(self, weights: Array) -> Iterator[None]:
        """Inside this, the model has other weights."""
        values = self.parameters.values
        before = numbers_of(values).tolist()
        try:
            set_numbers(values, weights.tolist())
            yield
        finally:
            set_numbers(values, before)

    def readings(self) -> Iterator[Reading]:
        """A forward pass on each pattern."""
        yield (first := self.reading(0))
        for row in range(1, len(self.X)):
            x = self.X[row].reshape(self.shape)
            yield first.again(self.model, x) if self.is_general else self.reading(row)

    def _targets(self, network: Network, D: Array) -> Array:
        """A target per output, if the loss fits both those and the outputs."""
        name, count = self.rule.name, len(network.outputs)
        _require_fit(self.rule, network)
        if self.rule.takes_index and D.shape[1] == 1 < count:
            if (bad := D[~np.isin(D, np.arange(count))]).size:
                raise ValueError(
                    f"the model has {count} outputs, so a class index must be a whole number from "
                    f"0 to {count - 1}, not {bad[0]:g}"
                )
            return np.asarray(np.arange(count) == D, dtype=np.float64)
        if name == "cross_entropy":
            losses.cross_entropy([0.0] * count, D[0])  # which has the words for what is wrong
        if D.shape[1] != count:
            hint = losses.index_hint(network.layers[-1].f.name == "softmax") * (D.shape[1] == 1)
            hint = "; for one pattern, pass [x] and [d]" if self.has_rows and not hint else hint
            raise ValueError(f"the model has {count} outputs, but d has {D.shape[1]} numbers{hint}")
        wrong_targets = losses.FACTS[self.loss].wrong_targets
        if wrong_targets is not None and (is_bad := wrong_targets(D, count)).any():
            self.loss(0.5, D[is_bad][0])  # which has the words for what is wrong
        return D

    def with_loss(self, loss: Any) -> Problem:
        """The same, under another loss. It raises ValueError if that one does not fit."""
        other = copy.copy(self)
        other.loss, other.rule = loss, output_rule(loss)
        is_one_hot = np.isin(self.D, (0, 1)).all() and (self.D.sum(axis=1) == 1).all()
        as_index = is_one_hot and other.rule.takes_index and self.D.shape[1] > 1
        other.D = other._targets(
            self.network, self.D.argmax(axis=1)[:, None] if as_index else self.D
        )
        return other

    def with_penalty(self, l2: float) -> Problem:
        """The same, with another l2. It may be negative, as a learner's may be by mistake."""
        other = copy.copy(self)
        other.l2 = l2
        return other

    def with_activations(self, hidden: Transfer, output: Transfer) -> Problem:
        """The same weights, in a net whose last layer has `output`, and the others `hidden`."""
        other, layers = copy.copy(self), self.network.layers
        transfers = [hidden] * (len(layers) - 1) + [output]
        layers = [dataclasses.replace(layer, f=f) for layer, f in zip(layers, transfers)]
        other.network = dataclasses.replace(self.network, layers=layers)
        return other

    def run(self) -> Run:
        """The forward pass of all the patterns at once."""
        if not self.is_general:
            raise ValueError(
                "this model is wired differently from pattern to pattern, so give one at a time"
            )
        return self.run_on(self.network, range(len(self.X)))

    def runs(self) -> list[Run]:
        """`run`, or one for each pattern if each has a wiring of its own."""
        if self.is_general:
            return [self.run()]
        networks = [self.network, *(self.reading(row).network for row in range(1, len(self.X)))]
        return [self.run_on(network, range(row, row + 1)) for row, network in enumerate(networks)]

    def run_on(self, network: Network, rows: range) -> Run:
        """The forward pass of some patterns."""
        _require_fit(self.rule, network)
        part = slice(rows.start, rows.stop)
        run = Run(network, self.weights, self.X[part], self.D[part], self.rule)
        self.require_probabilities(run.outs[network.outputs])
        return run

    def require_probabilities(self, out: Array) -> None:
        """Refuse outputs that are not from 0 to 1, if the loss takes probabilities."""
        if self.rule.partner and (bad := out[(out < 0) | (out > 1)]).size:
            self.loss(bad[0], 1.0)  # which has the words for what is wrong

    @property
    def decay(self) -> Any:
        """∂/∂w of the penalty ½·l2·Σw², which spares the biases."""
        return self.l2 * self.weights * ~self.network.is_bias if self.l2 else 0.0

    def error(self, errors: Any) -> float:
        """The whole error, from each pattern's."""
        return float(self.scale * np.sum(errors) + 0.5 * np.sum(self.decay * self.weights))

    def changes(self, summed: Array) -> Array:
        """The whole Δw, from the sum over the patterns."""
        return np.asarray(self.scale * summed - self.decay)


def require_module(model: Any) -> None:
    """Refuse anything that has no named weights."""
    if not hasattr(model, "weight_arrays"):
        raise TypeError(f"the delta rules need an nn.Module, such as nn.MLP, not {model!r}")


def output_rule(loss: Any) -> OutputRule:
    """The closed form of one of the functions in `losses`."""
    for name, rule in OUTPUT_RULES.items():
        if loss is getattr(losses, name):
            return rule
    raise ValueError(
        f"there is no closed form for the loss {getattr(loss, '__name__', loss)!r}: give one of "
        f"the functions losses.{', losses.'.join(OUTPUT_RULES)}, or check your own with "
        "tg.gradcheck(model, X, D, loss=...)"
    )


def _require_fit(rule: OutputRule, network: Network) -> None:
    for at in np.unique(network.layer_of[network.outputs]):
        layer = network.layers[at]
        name = layer.f.name
        right = {"sigmoid": "log_loss", "softmax": "negative_log_likelihood"}.get(name)
        if rule.squash_name and right:
            raise ValueError(
                f"{rule.name} takes logits, but the model's output is a {name}, which would be "
                f"squashed twice: use losses.{right}, or a linear output"
            )
        if rule.partner and not right and (layer.places < network.parameters).any():
            other = "binary_cross_entropy" if rule.partner == "sigmoid" else "cross_entropy"
            raise ValueError(
                f"{rule.name} takes probabilities, but the model's output is {name}: give it "
                f'output="{rule.partner}", or use losses.{other}, which takes logits'
            )


def _as_one_row(pattern: Any, name: str) -> Array:
    def plain(part: Any) -> Any:
        if isinstance(part, Value):
            return part.data
        is_numeric = getattr(getattr(part, "dtype", None), "kind", "O") != "O"
        if isinstance(part, (dict, set)) or is_numeric or not is_sequence(part):
            return part
        return [plain(item) for item in (part.to_numpy() if hasattr(part, "iloc") else part)]

    table, shape = as_table([plain(as_numpy(pattern))], name)
    return table.reshape(1, *shape)
