"""The delta rule on any wiring, in plain NumPy.

    net_j = Σ_i w_ji·out_i + b_j          δ_j = f′(net_j) · Σ_k δ_k·w_kj, over the k that j feeds
    out_j = f(net_j)                      Δw  = Σ δ_j·out_i, over the connections that use w

This is the oracle for the engine and the sheet, so it shares no code with them. Arrays have a row
per unit and a column per pattern. A unit's `upstream` is −∂E/∂out.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.tables import Array
from .network import Network, WiredLayer
from .output_rules import OutputRule
from .transfers import SIGMOID, SOFTMAX, log_softmax, logistic


@dataclass(eq=False)
class LayerNumbers:
    """The numbers at one layer, filled in step by step."""

    layer: WiredLayer
    weight: Array  # [to][from]; for a pool, how far each input is selected in each pattern
    inputs: Array
    net: Any = None
    out: Any = None
    slope: Any = None  # f′(net)
    cancelled: Any = None  # the δ from a loss whose 1/p cancels against f′
    delta: Any = None


class Run:
    """The forward pass of patterns through a network, and then, at `backward`, the δs."""

    def __init__(
        self, network: Network, parameters: Array, X: Array, D: Array, loss: OutputRule
    ) -> None:
        self.network, self.loss, self.X, self.D = network, loss, X, D
        self.weights = np.concatenate([parameters, network.fixed])
        self.outs = np.empty((network.slots, len(X)))
        self.outs[network.inputs : network.first_unit] = network.constants[:, None]
        self._has_inputs = False
        with np.errstate(all="ignore"):  # overflow gives inf, as it does for a Value
            self.layers = [self._forward(layer) for layer in network.layers]
            self.errors, self._upstream = self._at_outputs(D.T)

    def _forward(self, layer: WiredLayer) -> LayerNumbers:
        site = LayerNumbers(layer, self.weights[layer.weights], self._read(layer))
        if layer.pool:
            site.weight = _selection(site.inputs, layer.pool)
            net = site.inputs.max(axis=0, keepdims=True)
        else:
            net = site.weight @ site.inputs
            net += 0.0 if layer.bias is None else self.weights[layer.bias, None]
        site.net, site.slope = net, layer.f.f_prime(net)
        site.out = self.outs[layer.units] = layer.f.f(net)
        return site

    def _read(self, layer: WiredLayer) -> Array:
        if layer.span is not None and layer.span.stop <= self.network.inputs:
            return self.X[:, layer.span].T
        if not self._has_inputs and layer.sources.min(initial=self.X.shape[1]) < self.X.shape[1]:
            self.outs[: self.network.inputs], self._has_inputs = self.X.T, True
        return self.outs[layer.span or layer.sources]

    def _at_outputs(self, d: Array) -> tuple[Array, Array]:
        """Each pattern's error, and what the loss sends back to each unit."""
        network, out = self.network, self.outs[self.network.outputs]
        first, second = self.loss.rule(out, d)
        if not self.loss.partner:
            return first, self._spread(second)
        a, b, upstream, errors = self._spread(first), self._spread(second), self._spread(0 * d), 0.0
        for site in (self.layers[at] for at in np.unique(network.layer_of[network.outputs])):
            error, self._own(upstream, site)[:] = _on_probabilities(
                site, self._own(a, site), self._own(b, site)
            )
            errors += error.sum(axis=0)
        return np.asarray(errors), upstream

    def _spread(self, by_output: Array) -> Array:
        """From a row per output to a row per unit."""
        network = self.network
        by_unit = np.zeros((network.slots - network.first_unit, by_output.shape[1]))
        _add_rows(by_unit, network.outputs - network.first_unit, by_output)
        return by_unit

    def _own(self, by_unit: Array, site: LayerNumbers) -> Array:
        start = site.layer.units.start - self.network.first_unit
        return by_unit[start : start + site.layer.size]

    def backward(self) -> Array:
        """Δw for each parameter, summed over the patterns."""
        network, upstream = self.network, self._upstream.copy()
        changes = np.zeros(len(self.weights))
        with np.errstate(all="ignore"):
            for site in reversed(self.layers):
                site.delta = through_f(site, self._own(upstream, site))
                _add_changes(changes, site)
                sources = site.layer.sources
                units = sources >= network.first_unit  # nothing goes back to an input
                if units.any():
                    shares = _passed_back(site)[units]
                    _add_rows(upstream, sources[units] - network.first_unit, shares)
        return changes[: network.parameters]


def through_f(site: LayerNumbers, upstream: Array) -> Any:
    """δ = f′(net) · upstream. In a softmax layer, each net moves every output."""
    if site.layer.f is SOFTMAX:
        upstream = upstream - (upstream * site.out).sum(axis=0)
    delta = upstream * site.slope
    return delta if site.cancelled is None else delta + site.cancelled


def _add_changes(changes: Array, site: LayerNumbers) -> None:
    if site.layer.pool:
        return
    np.add.at(
        changes, site.layer.weights.ravel(), (site.delta @ site.inputs.T).ravel()
    )  # δ_j·out_i
    if site.layer.bias is not None:  # a bias is a weight on a constant input of 1
        np.add.at(changes, site.layer.bias, site.delta.sum(axis=1))


def _passed_back(site: LayerNumbers) -> Any:
    """Σ_k δ_k·w_kj, for each j that the layer reads."""
    if site.layer.pool:
        return site.weight * site.delta
    return site.weight.T @ site.delta


def _on_probabilities(site: LayerNumbers, a: Array, b: Array) -> tuple[Any, Any]:
    """The error −a·log p − b·log(1 − p), and what is left of −∂E/∂p once f′ has cancelled."""
    p, f = site.out, site.layer.f
    log_p, log_rest = np.log(p), np.log1p(-p)
    from_a, from_b = _times(a, 1.0 / p), -_times(b, 1.0 / (1.0 - p))
    if f is SIGMOID:
        log_p, log_rest = -np.logaddexp(0.0, -site.net), -np.logaddexp(0.0, site.net)
        site.cancelled = a * logistic(-site.net) - b * p
        upstream = 0.0 * a
    elif f is SOFTMAX:
        log_p = log_softmax(site.net)
        site.cancelled, upstream = a - p * a.sum(axis=0), from_b
        if b.any():
            # Only the largest p can round to 1. Its 1 − p is the sum of the others, exactly.
            is_top = _selection(site.net, "first") == 1
            others = np.where(is_top, -np.inf, log_p)
            log_rest = np.where(is_top, np.logaddexp.reduce(others), log_rest)
            site.cancelled += (b * p * is_top).sum(axis=0) * (np.exp(log_softmax(others)) - is_top)
            upstream = np.where(is_top, 0.0, from_b)
    else:
        upstream = from_a + from_b
    return -_times(a, log_p) - _times(b, log_rest), upstream


def _times(weight: Array, term: Array) -> Any:
    return np.where(weight == 0, 0.0, weight * term)


def _selection(inputs: Array, ties: str) -> Array:
    is_top = inputs == inputs.max(axis=0)
    if ties == "first":
        is_top &= is_top.cumsum(axis=0) == 1
    return np.asarray(is_top / is_top.sum(axis=0))


def _add_rows(table: Array, rows: Any, terms: Array) -> None:
    if len(set(rows.tolist())) == len(rows):
        table[rows] += terms
    else:  # `+=` would count a row that occurs twice only once
        np.add.at(table, rows, terms)
