"""The steps of backpropagation, written down once: some patterns forward, and their δs back.

    net = W·inputs + b        out = f(net)        δ = (what comes back) · f′(net)

The parts that a learner may get wrong have names (`Part`), for judge/mistakes.py to rewrite.
"""

from __future__ import annotations

from dataclasses import dataclass, field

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
    """Weights on one array of inputs. A recurrent layer has two: on the input, and on the state."""

    sources: Index  # slots
    places: Index
    inputs: Expr
    weights: Expr = 0.0


@dataclass
class LayerCells:
    """The cells of one layer in one pass, and the parts of their formulas."""

    at: int
    layer: WiredLayer
    net: Ref  # a pool has no such cell
    out: Ref
    delta: Ref
    blocks: list[WeightBlock] = field(default_factory=list)
    slope: Ref | None = None  # f′, where it is a step of its own
    target: Expr | None = None  # in a layer of outputs
    probability: Expr | None = None  # under a cross-entropy
    upstream: Expr = 0.0  # all that comes back to its outs, before f′
    is_cancelled: bool = False  # its δ is just d − out, since the loss cancels f′


class PassCells:
    """The cells for some `rows` of the data, which all meet one `network` in one `step`."""

    def __init__(
        self, sheet: Sheet, banks: Banks, network: Network, rows: range, turn: int, step: int
    ) -> None:
        self.sheet, self.banks, self.network = sheet, banks, network
        self.rows, self.turn, self.step = rows, turn, step
        self.layers: list[LayerCells] = []
        self.inputs: list[Ref] = []  # one, or one for each time step of a sequence
        self.target, self.error = Ref("target", -1, turn), Ref("error", -1, turn)
        self.probability: Ref | None = None  # what a loss on logits makes of the outputs

    def forward(self, X: Array) -> None:
        """Add each layer's net and out."""
        network, sheet = self.network, self.sheet
        for at, part in enumerate(np.split(X.T, network.time_steps or 1)):
            self.inputs.append(sheet.give(Ref("input", at, self.turn), part))
        for at, layer in enumerate(network.layers):
            net, out, delta = (Ref(role, at, self.turn) for role in ("net", "out", "delta"))
            self.layers.append(cells := LayerCells(at, layer, net, out, delta))
            cells.blocks = [
                WeightBlock(
                    layer.sources[own], layer.weights[:, own], self.rows_of(layer.sources[own])
                )
                for own in network.blocks(at)
            ]
            if layer.pool:
                inputs = cells.blocks[0].inputs
                self._add(out, Reduced(ops.largest, inputs, len(layer.sources)), 1)
                continue
            self._add(net, self._net(cells), layer.size)
            if layer.f is SOFTMAX:
                self._add(out, Softmax(net, layer.size), layer.size)
            else:
                self._add(
                    out,
                    net if self._only_adds(at) else ActivationCall(layer.f, net, at),
                    layer.size,
                )

    def _net(self, cells: LayerCells) -> Expr:
        terms: list[Expr] = []
        for block in cells.blocks:
            block.weights = self.banks.formula(block.places, self.network.fixed, self.step)
            if not _is_zero(block.inputs):  # as the state is before the first time step
                terms.append(Product(block.weights, block.inputs, len(block.sources)))
        if cells.layer.bias is not None:
            bias = self.banks.formula(cells.layer.bias[:, None], self.network.fixed, self.step)
            terms.append(self._part("added bias", bias, cells.at))
        return total(terms)

    def add_error(self, loss: OutputRule, D: Array, is_saturated: bool) -> None:
        """Add each pattern's error. If a probability `is_saturated`, its log is from the nets."""
        count, outputs = len(self.network.outputs), self.rows_of(self.network.outputs)
        self.sheet.give(self.target, D.T)
        if loss.squash_name:
            self.probability = Ref("probability", -1, self.turn)
            squashed = (
                Softmax(outputs, count) if loss.squash_name == "softmax" else _logistic(outputs)
            )
            self._add(self.probability, squashed, count)
        term = loss.term(self.target, self.probability or outputs)
        if is_saturated:
            term = self._term_from_scores(loss) or term
        self._add(self.error, loss.whole(Reduced(ops.total, term, count), OutputCount(count)), 1)

    def _term_from_scores(self, loss: OutputRule) -> Expr | None:
        """log σ(z) = −softplus(−z), and log softmax(z) = z − log Σ exp(z)."""
        last, scores = self.layers[-1], self.rows_of(self.network.outputs)
        squash, count = loss.squash_name, len(self.network.outputs)
        if not squash:
            if scores != last.out or last.layer.f.name != loss.partner:
                return None
            squash, scores = loss.partner, last.net
        if squash == "sigmoid":
            d = self.target
            return -(d * ops.softplus(ops.neg(scores)) + (1.0 - d) * ops.softplus(scores))
        gaps = ops.sub(scores, Reduced(ops.largest, scores, count))
        return OpCall(
            ops.mul, (self.target, gaps - ops.log(Reduced(ops.total, ops.exp(gaps), count)))
        )

    def backward(self, loss: OutputRule, sign: int, mean: Expr, sums_to_1: bool) -> None:
        """Add each layer's f′ and δ.

        `sign` is 1 if δ = −∂E/∂net, and −1 if δ = +∂E/∂net. The loss's signal is multiplied by
        `mean`. `sums_to_1` says whether each pattern's targets do.
        """
        network, count = self.network, len(self.network.outputs)
        outputs, target = self.rows_of(network.outputs), self.target
        signal = times(
            mean, loss.signal(target, self.probability or outputs, OutputCount(count), sign)
        )
        miss = times(mean, target - outputs if sign > 0 else ops.sub(outputs, target))
        coming: dict[int, list[Expr]] = {}  # by layer: what the layers above have passed back
        for cells in reversed(self.layers):
            layer, at = cells.layer, cells.at
            above = coming.get(at, [])[::-1]
            positions = np.flatnonzero(network.layer_of[network.outputs] == at)
            if not len(positions):
                cells.upstream = total(above)
            else:
                units = network.outputs[positions] - layer.units.start

                def own(by_output: Expr) -> Expr:
                    return _spread(by_output, count, positions, units, layer.size)  # noqa: B023

                cells.target, cells.upstream = own(target), total([own(signal), *above])
                if self.probability or loss.partner:
                    cells.probability = own(self.probability or outputs)
                is_just_output = not above and sorted(units) == list(range(layer.size))
                is_whole = sums_to_1 and len(positions) == count
                cells.is_cancelled = (
                    loss.partner == layer.f.name
                    and is_just_output
                    and (layer.f is not SOFTMAX or is_whole)
                )
            self._add(
                cells.delta, own(miss) if cells.is_cancelled else self._delta(cells), layer.size
            )
            self._pass_back(cells, coming)

    def _delta(self, cells: LayerCells) -> Expr:
        layer, at = cells.layer, cells.at
        if layer.pool or self._only_adds(at):
            return cells.upstream
        if layer.f is SOFTMAX:  # each net moves every output
            upstream = self._add(Ref("upstream", at, self.turn), cells.upstream, layer.size)
            return cells.out * (upstream - Reduced(ops.total, upstream * cells.out, layer.size))
        slope = ActivationCall(layer.f, cells.net, at, is_slope=True)
        cells.slope = self._add(Ref("slope", at, self.turn), slope, layer.size)
        return OpCall(ops.mul, (cells.upstream, cells.slope))

    def _pass_back(self, cells: LayerCells, coming: dict[int, list[Expr]]) -> None:
        """Σ_k δ_k·w_kj, for each unit j that this layer reads."""
        layer, layers = cells.layer, self.network.layers
        for number, block in enumerate(cells.blocks):
            below = self.network.layer_of[block.sources]
            if not (below >= 0).any():  # nothing goes back to an input
                continue
            if layer.pool:
                selection = Selection(block.inputs, layer.pool)
                selected = Ref("selected", cells.at, self.turn)
                shares: Expr = cells.delta * self._add(selected, selection, len(below))
            else:
                weights = self._part("weights going back", block.weights, cells.at, number)
                signal = self._part("signal going back", cells.delta, cells.at, number)
                shares = Product(Transposed(weights), signal, layer.size)
            for at in np.unique(below[below >= 0]).tolist():
                own = np.flatnonzero(below == at)
                units = block.sources[own] - layers[at].units.start
                coming.setdefault(at, []).append(
                    _spread(shares, len(below), own, units, layers[at].size)
                )

    def shares_of_changes(self) -> list[tuple[int, Expr]]:
        """δ_j·out_i for each use of a weight, summed over the patterns, each with its bank."""
        shares: list[tuple[int, Expr]] = []
        count = len(self.rows)
        for cells in (cells for cells in self.layers if not cells.layer.pool):
            at = cells.at
            delta = self._part("signal in a change", cells.delta, at)
            for number, block in enumerate(cells.blocks):
                if not _is_zero(block.inputs):
                    inputs = self._part("inputs in a change", block.inputs, at, number)
                    product = Product(delta, Transposed(inputs), count, "patterns")
                    share = self._part("weights' share", product, at, number)
                    shares += self.banks.shares(block.places, share).items()
            if cells.layer.bias is not None:  # a bias is a weight on a constant input of 1
                share = self._part(
                    "biases' share", Reduced(ops.total, delta, count, "patterns"), at
                )
                shares += self.banks.shares(cells.layer.bias[:, None], share).items()
        return shares

    def rows_of(self, slots: Index) -> Expr:
        """The inputs, constants and outs in these slots, as one array."""
        network, size = self.network, self.network.inputs // len(self.inputs)
        layers, is_input = network.layer_of[slots], slots < network.inputs
        # Each slot's array has a number: first those of the inputs, and then those of the layers.
        arrays = np.where(is_input, slots // size, len(self.inputs) + layers)
        rows = np.where(is_input, slots % size, slots - network.first_slots[layers])
        is_constant = ~is_input & (layers < 0)
        used = np.unique(arrays[~is_constant])
        refs = [*self.inputs, *(cells.out for cells in self.layers)] if len(used) else []
        parts: tuple[Ref, ...] = tuple(refs[array] for array in used.tolist())
        is_whole = len(parts) == 1 and np.array_equal(
            rows, np.arange(self.sheet.shapes[parts[0]][0])
        )
        if is_whole and not is_constant.any():
            return parts[0]
        numbers = np.zeros(len(slots))
        numbers[is_constant] = network.constants[slots[is_constant] - network.inputs]
        which = np.where(is_constant, -1, np.searchsorted(used, arrays))
        return Gather(parts, which, rows, numbers, len(self.rows))

    def _only_adds(self, at: int) -> bool:
        """Whether the layer is a plain sum, as in a skip connection, and so has no f."""
        return self.network.kinds[at] == "sum" and self.network.layers[at].f.name == "linear"

    def _add(self, ref: Ref, formula: Expr, rows: int) -> Ref:
        return self.sheet.add(ref, formula, (rows, len(self.rows)))

    def _part(self, name: str, inner: Expr, at: int, block: int = 0) -> Part:
        return Part(name, inner, at, self.turn, block)


def _logistic(scores: Expr) -> Expr:
    return 1.0 / (1.0 + ops.exp(ops.neg(scores)))


def _is_zero(inputs: Expr) -> bool:
    return isinstance(inputs, Gather) and not inputs.parts and not inputs.numbers.any()


def _spread(inner: Expr, count: int, sources: Index, targets: Index, size: int) -> Expr:
    """Some of the `count` rows of a formula, as rows of an array of this size."""
    if count == size == len(sources) and np.array_equal(sources, targets):
        return inner
    return Scatter(inner, sources, targets, size)
