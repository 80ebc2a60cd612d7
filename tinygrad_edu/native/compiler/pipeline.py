"""These are the compiler's passes, in the order in which `Pipeline` runs them.

    front end     1. find_dense_layers     trace → the sums that form a matrix product
                  2. WeightLayout          gives each weight an address
                  3. find_loops            trace → its long loops
                  4. lowered               trace → graph
    middle        5. with_gradients        graph → graph with a backward pass (or with_training)
                  6. OPTIMIZATIONS         graph → a better graph
    back end      7. scheduled             graph → calls of kernels, with an address for each number
                  8. emitted               calls → LLVM's assembly
                  9. Tape                  assembly → machine code

A rewrite of one node, such as x² → x·x, needs no pass of its own: it goes in simplify.py.
A new pass over the whole graph goes in `OPTIMIZATIONS`, below, and rewriting.py has an example.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ...engine import Value
from ..recorder import Trace
from .dead_code import pruned
from .dense_layers import find_dense_layers
from .gradient import with_gradients, with_training
from .graph import Graph
from .layout import WeightLayout
from .lowering import lowered
from .scans import find_loops
from .schedule import scheduled

if TYPE_CHECKING:
    from .llvm.tape import Tape
    from .llvm.training_driver import TrainingOptions

# Each returns a new graph and leaves the old one as it is, since several tapes are made from that.
# `pruned` stays last, to clear up after the others.
OPTIMIZATIONS: list[Callable[[Graph], Graph]] = [pruned]


class Pipeline:
    """This takes one trace through the passes. The front end runs at once, and gives `graph`.

    `trained` are the weights that will be trained. A back end without loops, such as the
    playground's, asks for a graph that is not `with_scans`.
    """

    def __init__(
        self, trace: Trace, trained: Sequence[Value] = (), *, with_scans: bool = True
    ) -> None:
        dense_layers = find_dense_layers(trace)
        self.layout = WeightLayout(trace, trained, dense_layers)
        loops = find_loops(trace, self.layout.steps_in_layers) if with_scans else []
        self.graph = lowered(trace, self.layout, loops)

    def tape(self, rows: int, columns: tuple[int, int], *, with_gradient: bool = False) -> Tape:
        """Compile the function, for calls on about so many `rows`.

        Its inputs are a row of X and then a row of D, which have so many `columns`.
        """
        graph = self._differentiated if with_gradient else self.graph
        return self._compile(graph, rows, columns, None)

    def training_tape(self, columns: tuple[int, int], options: TrainingOptions) -> Tape:
        """Compile a whole training loop, for which the function is one pattern's loss."""
        graph = with_training(self.graph, self.layout.trained_size)
        return self._compile(graph, options.batch, columns, options)

    @functools.cached_property
    def _differentiated(self) -> Graph:
        graph = with_gradients(self.graph, self.graph.inputs)
        return graph.with_only(graph.nodes)  # this frees the table that finds equal nodes

    def _compile(
        self, graph: Graph, rows: int, columns: tuple[int, int], training: TrainingOptions | None
    ) -> Tape:
        # These are imported late, because the front end has to work without llvmlite.
        from .llvm.emission import emitted
        from .llvm.tape import Tape
        from .llvm.tiling import choose_tile

        tile = choose_tile(graph, rows, is_training=training is not None)
        if training is not None and tile.used < rows:
            # The weights must hold still until the batch's last tile is done.
            training = training._replace(is_in_place=False)
        keeps_gradients_apart = training is not None and not training.is_in_place

        for optimization in OPTIMIZATIONS:
            graph = optimization(graph)
        schedule = scheduled(graph, self.layout, tile.lanes, tile.width, keeps_gradients_apart)
        assembly = emitted(schedule, tile, columns, training)
        return Tape(graph, self.layout, schedule, tile, assembly)
