"""This writes down backpropagation as cells: some patterns go forward, and their δs come back.

    net = W·inputs + b        out = f(net)        δ = (what comes back) · f′(net)

The parts that a learner may get wrong have names (`Part`), for judge/mistakes.py to rewrite.
A *slot* numbers an input, a constant or a unit, and a *place* a weight: see delta/network.py.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import ops
from ..delta.network import Network, WiredLayer
from ..delta.output_rules import OutputRule
from ..delta.transfers import SOFTMAX
from ..support.tables import Array, Index
from .banks import Banks
from .cells import Sheet
from .expressions import (
    ActivationCall,
    Expr,
    Gather,
    OpCall,
    OutputCount,
    Part,
    Product,
    Reduced,
    Ref,
    Scatter,
    Selection,
    Softmax,
    Transposed,
    times,
    total,
)


@dataclass
class WeightBlock:
    """These weights read one array. A recurrent layer has two blocks: for its input and state."""

    sources: Index  # the slots that it reads
    places: Index  # of its weights, [to][from]
    inputs: Expr
    weights: Expr = 0.0


@dataclass
class LayerCells:
    """These are the cells of one layer in one pass, and the parts of their formulas."""

    at: int  # the layer's position in the network
    layer: WiredLayer
    net: Ref  # A pool has no such cell.
    out: Ref
    delta: Ref
    blocks: list[WeightBlock] = field(default_factory=list)
    slope: Ref | None = None  # f′, where it is a step of its own
    target: Expr | None = None  # in a layer of outputs
    probability: Expr | None = None  # under a cross-entropy
    upstream: Expr = 0.0  # all that comes back to its outs, before f′
    is_cancelled: bool = False  # whether its δ is just d − out, since the loss cancels f′


class _FromLoss(NamedTuple):
    """The backward pass starts from these, which have a row for each of the model's outputs."""

    signal: Expr  # ∂E/∂out, with the course's sign
    miss: Expr  # d − out, with the course's sign
    cancels: str  # the activation whose f′ the loss cancels, if there is one
    sums_to_1: bool  # whether each pattern's targets do


class PassCells:
    """These are the cells for some `rows` of the data, which all meet one `network` in one `step`.

    `turn` is the number of this pass among all the passes of the sheet.
    """

    def __init__(
        self, sheet: Sheet, banks: Banks, network: Network, rows: range, turn: int, step: int
    ) -> None:
        self.sheet = sheet
        self.banks = banks
        self.network = network
        self.rows = rows
        self.turn = turn
        self.step = step
        self.layers: list[LayerCells] = []
        self.inputs: list[Ref] = []  # There is one, or one for each time step of a sequence.
        self.target = self._ref("target")
        self.error = self._ref("error")
        self.probability: Ref | None = None  # what a loss on logits makes of the outputs

    # The forward pass.

    def forward(self, X: Array) -> None:
        """Add the inputs, and each layer's net and out."""
        for time, inputs in enumerate(np.split(X.T, self.network.time_steps or 1)):
            self.inputs.append(self.sheet.give(self._ref("input", time), inputs))
        for at, layer in enumerate(self.network.layers):
            cells = LayerCells(
                at, layer, self._ref("net", at), self._ref("out", at), self._ref("delta", at)
            )
            self.layers.append(cells)
            for columns in self.network.blocks(at):
                sources = layer.sources[columns]
                block = WeightBlock(sources, layer.weights[:, columns], self.rows_of(sources))
                cells.blocks.append(block)
            if not layer.pool:
                self._add(cells.net, self._net(cells), layer.size)
            self._add(cells.out, self._out(cells), layer.size)

    def _net(self, cells: LayerCells) -> Expr:
        """Return W·inputs + b."""
        terms: list[Expr] = []
        for block in cells.blocks:
            block.weights = self.banks.formula(block.places, self.network.fixed, self.step)
            if not _is_zero(block.inputs):  # The state is 0 before the first time step.
                terms.append(Product(block.weights, block.inputs, len(block.sources)))
        if cells.layer.bias is not None:
            bias = self.banks.formula(cells.layer.bias[:, None], self.network.fixed, self.step)
            terms.append(self._part("added bias", bias, cells.at))
        return total(terms)

    def _out(self, cells: LayerCells) -> Expr:
        """Return f(net), or for a pool its largest input."""
        layer = cells.layer
        if layer.pool:
            return Reduced(ops.largest, cells.blocks[0].inputs, len(layer.sources))
        if layer.f is SOFTMAX:
            return Softmax(cells.net, layer.size)
        if self._only_adds(cells.at):
            return cells.net
        return ActivationCall(layer.f, cells.net, cells.at)

    # The error.

    def add_error(self, loss: OutputRule, D: Array, is_saturated: bool) -> None:
        """Add each pattern's error. If a probability `is_saturated`, its log is from the nets."""
        count = len(self.network.outputs)
        self.sheet.give(self.target, D.T)
        if loss.squash_name == "softmax":
            squashed: Expr = Softmax(self.outputs, count)
            self.probability = self._add(self._ref("probability"), squashed, count)
        elif loss.squash_name == "sigmoid":
            squashed = 1.0 / (1.0 + ops.exp(ops.neg(self.outputs)))
            self.probability = self._add(self._ref("probability"), squashed, count)
        term = loss.term(self.target, self.probability or self.outputs)
        if is_saturated:
            term = self._term_from_logits(loss) or term
        self._add(self.error, loss.whole(Reduced(ops.total, term, count), OutputCount(count)), 1)

    def _term_from_logits(self, loss: OutputRule) -> Expr | None:
        """Return a cross-entropy's term in a form that takes no log of a rounded probability."""
        last = self.layers[-1]
        if loss.squash_name:
            activation, logits = loss.squash_name, self.outputs
        elif self.outputs == last.out and last.layer.f.name == loss.partner:
            activation, logits = loss.partner, last.net
        else:
            return None
        d = self.target
        count = len(self.network.outputs)
        if activation == "sigmoid":  # log σ(z) = −softplus(−z)
            return -(d * ops.softplus(ops.neg(logits)) + (1.0 - d) * ops.softplus(logits))
        # log softmax(z) = z − log Σ exp(z), which is the same with the largest z taken off.
        shifted = ops.sub(logits, Reduced(ops.largest, logits, count))
        return d * (shifted - ops.log(Reduced(ops.total, ops.exp(shifted), count)))

    # The backward pass.

    def backward(self, loss: OutputRule, sign: int, mean: Expr, sums_to_1: bool) -> None:
        """Add each layer's f′ and δ.

        `sign` is 1 if δ = −∂E/∂net, and −1 if δ = +∂E/∂net. The loss's signal is multiplied by
        `mean`. `sums_to_1` says whether each pattern's targets do.
        """
        count = OutputCount(len(self.network.outputs))
        signal = loss.signal(self.target, self.probability or self.outputs, count, sign)
        miss = self.target - self.outputs if sign > 0 else ops.sub(self.outputs, self.target)
        from_loss = _FromLoss(times(mean, signal), times(mean, miss), loss.partner, sums_to_1)

        with_outputs = set(self.network.layer_of[self.network.outputs].tolist())
        passed_back: list[list[Expr]] = [[] for _ in self.layers]  # to each, by the layers above it
        for cells in reversed(self.layers):
            from_above = passed_back[cells.at][::-1]  # They are written with the lowest first.
            if cells.at in with_outputs:
                delta = self._delta_of_outputs(cells, from_loss, from_above)
            else:
                cells.upstream = total(from_above)
                delta = self._delta(cells)
            self._add(cells.delta, delta, cells.layer.size)
            for below, share in self._shares_going_back(cells):
                passed_back[below].append(share)

    def _delta_of_outputs(
        self, cells: LayerCells, from_loss: _FromLoss, from_above: list[Expr]
    ) -> Expr:
        """Return the δ of a layer that has some of the model's outputs. It may feed others too."""
        layer, outputs = cells.layer, self.network.outputs
        positions = np.flatnonzero(self.network.layer_of[outputs] == cells.at)
        units = outputs[positions] - layer.units.start

        def by_unit(by_output: Expr) -> Expr:
            return _scattered(by_output, len(outputs), positions, units, layer.size)

        cells.target = by_unit(self.target)
        cells.upstream = total([by_unit(from_loss.signal), *from_above])
        if self.probability or from_loss.cancels:
            cells.probability = by_unit(self.probability or self.outputs)

        # The 1/p of a cross-entropy cancels f′, if each unit gets nothing else.
        has_each_once = sorted(units) == list(range(layer.size))
        cells.is_cancelled = from_loss.cancels == layer.f.name and has_each_once and not from_above
        if layer.f is SOFTMAX and not (from_loss.sums_to_1 and len(positions) == len(outputs)):
            cells.is_cancelled = False
        return by_unit(from_loss.miss) if cells.is_cancelled else self._delta(cells)

    def _delta(self, cells: LayerCells) -> Expr:
        """Return upstream · f′(net), and add any cell that this reads."""
        layer, at = cells.layer, cells.at
        if layer.pool or self._only_adds(at):
            return cells.upstream
        if layer.f is SOFTMAX:  # Each net moves every output.
            upstream = self._add(self._ref("upstream", at), cells.upstream, layer.size)
            return cells.out * (upstream - Reduced(ops.total, upstream * cells.out, layer.size))
        slope = ActivationCall(layer.f, cells.net, at, is_slope=True)
        cells.slope = self._add(self._ref("slope", at), slope, layer.size)
        return OpCall(ops.mul, (cells.upstream, cells.slope))

    def _shares_going_back(self, cells: LayerCells) -> Iterator[tuple[int, Expr]]:
        """Yield each layer that this one reads, with Σ_k δ_k·w_kj for its units j."""
        for number, block in enumerate(cells.blocks):
            layer_of_source = self.network.layer_of[block.sources]
            layers_below = sorted(set(layer_of_source.tolist()) - {-1})
            if not layers_below:  # Nothing goes back to an input or a constant.
                continue
            by_source = self._going_back(cells, number)
            for at in layers_below:
                below = self.network.layers[at]
                positions = np.flatnonzero(layer_of_source == at)
                units = block.sources[positions] - below.units.start
                yield at, _scattered(by_source, len(block.sources), positions, units, below.size)

    def _going_back(self, cells: LayerCells, block_number: int) -> Expr:
        """Return Wᵀ·δ. A pool passes its δ to the input that it selected."""
        layer, block = cells.layer, cells.blocks[block_number]
        if layer.pool:
            selection = Selection(block.inputs, layer.pool)
            selected = self._add(self._ref("selected", cells.at), selection, len(block.sources))
            return cells.delta * selected
        weights = self._part("weights going back", block.weights, cells.at, block_number)
        signal = self._part("signal going back", cells.delta, cells.at, block_number)
        return Product(Transposed(weights), signal, layer.size)

    # The changes of the weights.

    def shares_of_changes(self) -> list[tuple[int, Expr]]:
        """Return δ_j·out_i for each use of a bank, summed over the patterns, with its bank."""
        shares: list[tuple[int, Expr]] = []
        patterns = len(self.rows)
        for cells in self.layers:
            if cells.layer.pool:
                continue
            delta = self._part("signal in a change", cells.delta, cells.at)
            for number, block in enumerate(cells.blocks):
                if not _is_zero(block.inputs):
                    inputs = self._part("inputs in a change", block.inputs, cells.at, number)
                    product = Product(delta, Transposed(inputs), patterns, "patterns")
                    share = self._part("weights' share", product, cells.at, number)
                    shares += self.banks.shares(block.places, share).items()
            if cells.layer.bias is not None:  # A bias is a weight on a constant input of 1.
                summed = Reduced(ops.total, delta, patterns, "patterns")
                share = self._part("biases' share", summed, cells.at)
                shares += self.banks.shares(cells.layer.bias[:, None], share).items()
        return shares

    # What a layer or the loss reads.

    @functools.cached_property
    def outputs(self) -> Expr:
        """The model's outputs, as one array."""
        return self.rows_of(self.network.outputs)

    def rows_of(self, slots: Index) -> Expr:
        """Return the inputs, the constants and the outs in these slots, as one array."""
        return self._whole_array(slots) or self._gathered(slots)

    def _whole_array(self, slots: Index) -> Ref | None:
        """Return the given or the cell that has just these slots, as there is in a plain MLP."""
        if not len(slots):
            return None
        first = slots.item(0)
        if first < self.network.inputs:
            size = self.network.inputs // len(self.inputs)
            time = first // size
            ref = self.inputs[time]
            start = time * size
        elif first >= self.network.first_unit:
            cells = self.layers[self.network.layer_of[first]]
            ref = cells.out
            start = cells.layer.units.start
            size = cells.layer.size
        else:
            return None
        return ref if np.array_equal(slots, np.arange(start, start + size)) else None

    def _gathered(self, slots: Index) -> Gather:
        network = self.network
        layers = network.layer_of[slots]
        is_input = slots < network.inputs
        is_constant = ~is_input & (layers < 0)
        # Number the arrays that slots lie in: first those of the inputs, and then the layers' outs.
        size = network.inputs // len(self.inputs)
        arrays = np.where(is_input, slots // size, len(self.inputs) + layers)
        rows = np.where(is_input, slots % size, slots - network.first_slots[layers])
        used = np.unique(arrays[~is_constant])
        parts = []
        for array in used.tolist():
            if array < len(self.inputs):
                parts.append(self.inputs[array])
            else:
                parts.append(self.layers[array - len(self.inputs)].out)
        which = np.where(is_constant, -1, np.searchsorted(used, arrays))
        constants = np.zeros(len(slots))
        constants[is_constant] = network.constants[slots[is_constant] - network.inputs]
        return Gather(tuple(parts), which, rows, constants, len(self.rows))

    def _only_adds(self, at: int) -> bool:
        """Return whether the layer is a plain sum, as in a skip connection, and so has no f."""
        return self.network.layers[at].f.name == "linear" and self.network.kinds[at] == "sum"

    def _ref(self, role: str, at: int = -1) -> Ref:
        return Ref(role, at, self.turn)

    def _add(self, ref: Ref, formula: Expr, units: int) -> Ref:
        return self.sheet.add(ref, formula, (units, len(self.rows)))

    def _part(self, name: str, inner: Expr, at: int, block: int = 0) -> Part:
        return Part(name, inner, at, self.turn, block)


def _is_zero(inputs: Expr) -> bool:
    return isinstance(inputs, Gather) and not inputs.parts and not inputs.numbers.any()


def _scattered(inner: Expr, count: int, sources: Index, targets: Index, size: int) -> Expr:
    """Return some of the `count` rows of a formula as rows of an array of this size."""
    if count == size == len(sources) and np.array_equal(sources, targets):
        return inner
    return Scatter(inner, sources, targets, size)
