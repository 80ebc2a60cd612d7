"""The compiler's passes, in the order in which they run."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...engine import Value
from ..recorder import Trace
from .gradient import with_gradients, with_training
from .graph import Graph
from .layout import WeightLayout
from .lowering import lowered

if TYPE_CHECKING:
    from .llvm.tape import Tape
    from .llvm.training_driver import TrainingOptions


class Pipeline:
    """This takes one trace through the passes. `graph` is its forward pass."""

    def __init__(
        self, trace: Trace, trained: Sequence[Value] = (), *, with_scans: bool = True
    ) -> None:
        self.layout = WeightLayout(trace, trained)
        self.graph = lowered(trace, self.layout, with_scans=with_scans)

    def tape(self, rows: int, columns: tuple[int, int], *, with_gradient: bool = False) -> Tape:
        """Compile the function for about so many rows a call, of X's and D's `columns`."""
        from .llvm.tape import Tape

        graph = self._differentiated if with_gradient else self.graph
        return Tape(graph, self.layout, (rows, *columns))

    @functools.cached_property
    def _differentiated(self) -> Graph:
        return with_gradients(self.graph, self.graph.inputs)

    def training_tape(self, columns: tuple[int, int], options: TrainingOptions) -> Tape:
        """Compile a whole training loop, for which the function is one pattern's loss."""
        from .llvm.tape import Tape

        graph = with_training(self.graph, self.layout.trained_size)
        return Tape(graph, self.layout, (options.batch, *columns), options)
