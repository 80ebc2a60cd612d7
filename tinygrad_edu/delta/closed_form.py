"""This is the delta rule on any wiring, in plain NumPy.

    net_j = Σ_i w_ji·out_i + b_j          δ_j = f′(net_j) · Σ_k δ_k·w_kj, over the k that j feeds
    out_j = f(net_j)                      Δw  = Σ δ_j·out_i, over the connections that use w

A unit's `upstream` is −∂E/∂out: that is Σ_k δ_k·w_kj for a hidden unit, and d − out for an output
under the squared error. Arrays have a row per unit and a column per pattern.

The engine and the sheet are tested against this file, so it runs none of their code.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..support.tables import Array, Index
from .log_losses import log_loss_at
from .network import Network, WiredLayer
from .output_rules import OnProbabilities, OutputRule
from .transfers import SOFTMAX


@dataclass(eq=False)
class LayerNumbers:
    """These are the numbers of one layer. The backward pass adds `delta`."""

    layer: WiredLayer
    inputs: Array  # (sources, patterns)
    net: Array  # (units, patterns), like all the rest
    out: Array
    slope: Array  # f′(net)
    direct_delta: Array | None = None  # the δ that a cross-entropy gives with no f′, as d − out
    delta: Array = field(init=False)


class Run:
    """A Run takes some patterns forward through a network. `backward` then takes their δs back.

    `X` and `D` have a row per pattern. `errors` has each pattern's error, `outs` has a row for
    each slot of the network, and `layers` has the numbers of each layer.
    """

    def __init__(
        self, network: Network, parameters: Array, X: Array, D: Array, loss: OutputRule
    ) -> None:
        self.network = network
        self.loss = loss
        self.X = X
        self.D = D
        self.weights = np.concatenate([parameters, network.fixed])
        self.outs = np.empty((network.slots, len(X)))
        self.outs[network.inputs : network.first_unit] = network.constants[:, None]
        self._outs_has_inputs = False
        with np.errstate(all="ignore"):  # overflow gives inf, as it does for a Value
            self.layers = [self._forward(layer) for layer in network.layers]
            self.errors, self._upstream_from_loss = self._apply_loss()

    def _forward(self, layer: WiredLayer) -> LayerNumbers:
        """Work out one layer: net = W·inputs + b, and out = f(net)."""
        inputs = self._inputs_of(layer)
        if layer.pool:
            net = inputs.max(axis=0, keepdims=True)
        else:
            net = self.weights[layer.weights] @ inputs
            if layer.bias is not None:
                net += self.weights[layer.bias, None]
        out = layer.f.f(net)
        self.outs[layer.units] = out
        return LayerNumbers(layer, inputs, net, out, slope=layer.f.f_prime(net))

    def backward(self) -> Array:
        """Work out every δ, and return each parameter's Δw, summed over the patterns."""
        upstream = self._upstream_from_loss.copy()
        changes = np.zeros(len(self.weights))
        with np.errstate(all="ignore"):
            for numbers in reversed(self.layers):
                numbers.delta = _delta(numbers, upstream[self._rows_of(numbers.layer)])
                _add_changes(numbers, changes)
                self._pass_back(numbers, upstream)
        return changes[: self.network.parameters]

    def _pass_back(self, numbers: LayerNumbers, upstream: Array) -> None:
        """Add Σ_k δ_k·w_kj to the upstream of each unit j that feeds this layer."""
        layer = numbers.layer
        is_unit = layer.sources >= self.network.first_unit  # nothing goes back to an input
        if not is_unit.any():
            return
        if layer.pool:
            shares = _selection(numbers.inputs, layer.pool) * numbers.delta
        else:
            shares = self.weights[layer.weights].T @ numbers.delta
        _add_rows(upstream, layer.sources[is_unit] - self.network.first_unit, shares[is_unit])

    def _apply_loss(self) -> tuple[Array, Array]:
        """Return each pattern's error, and the upstream that the loss sends to each unit."""
        network, loss = self.network, self.loss
        d = self.D.T
        if not isinstance(loss.closed_form, OnProbabilities):
            errors, upstream = loss.closed_form(self.outs[network.outputs], d)
            return errors, self._by_unit(upstream)

        # A cross-entropy's 1/out cancels against f′, so it is worked with each output layer's f.
        a = self._by_unit(loss.closed_form.a(d))
        b = self._by_unit(loss.closed_form.b(d))
        errors = np.zeros(len(self.X))
        upstream = np.zeros_like(a)
        for at in np.unique(network.layer_of[network.outputs]):
            numbers = self.layers[at]
            rows = self._rows_of(numbers.layer)
            part = log_loss_at(numbers.layer.f, numbers.net, numbers.out, a[rows], b[rows])
            errors += part.errors.sum(axis=0)
            upstream[rows] = part.upstream
            numbers.direct_delta = part.direct_delta
        return errors, upstream

    # The rest is bookkeeping: it finds the right rows of the arrays.

    def _inputs_of(self, layer: WiredLayer) -> Array:
        """Return the numbers that the layer reads, with a row for each of its sources."""
        inputs = self.network.inputs
        if layer.span is not None and layer.span.stop <= inputs:
            return self.X[:, layer.span].T  # X may be huge, so it is not copied without need
        if not self._outs_has_inputs and (layer.sources < inputs).any():
            self.outs[:inputs] = self.X.T
            self._outs_has_inputs = True
        if layer.span is not None:
            return self.outs[layer.span]
        return self.outs[layer.sources]

    def _by_unit(self, by_output: Array) -> Array:
        """Turn a row per output into a row per unit, with zeros for the hidden units."""
        network = self.network
        by_unit = np.zeros((network.slots - network.first_unit, by_output.shape[1]))
        _add_rows(by_unit, network.outputs - network.first_unit, by_output)
        return by_unit

    def _rows_of(self, layer: WiredLayer) -> slice:
        """Return the layer's rows in an array that has a row per unit."""
        start = layer.units.start - self.network.first_unit
        return slice(start, start + layer.size)


def _delta(numbers: LayerNumbers, upstream: Array) -> Array:
    """Return δ = f′(net) · upstream."""
    if numbers.layer.f is SOFTMAX:  # each net moves every output of the layer
        upstream = upstream - (upstream * numbers.out).sum(axis=0)
    delta = numbers.slope * upstream
    if numbers.direct_delta is not None:
        delta += numbers.direct_delta
    return delta


def _add_changes(numbers: LayerNumbers, changes: Array) -> None:
    """Add δ_j·out_i to the Δw of each connection's weight, and δ_j to that of each bias."""
    layer = numbers.layer
    if layer.pool:
        return
    products = numbers.delta @ numbers.inputs.T  # (units, sources), summed over the patterns
    np.add.at(changes, layer.weights.ravel(), products.ravel())  # connections may share a weight
    if layer.bias is not None:  # a bias is a weight on a constant input of 1
        np.add.at(changes, layer.bias, numbers.delta.sum(axis=1))


def _selection(inputs: Array, ties: str) -> Array:
    """Return each input's share of a pool's δ: 1 for the largest, and 0 for the others."""
    is_top = inputs == inputs.max(axis=0)
    if ties == "first":
        is_top &= is_top.cumsum(axis=0) == 1
    return np.asarray(is_top / is_top.sum(axis=0))


def _add_rows(table: Array, rows: Index, terms: Array) -> None:
    """Add each row of `terms` to the row of `table` that `rows` names for it."""
    if len(set(rows.tolist())) == len(rows):
        table[rows] += terms
    else:  # `+=` is quicker, but it would count a row that occurs twice only once
        np.add.at(table, rows, terms)
