"""Network: units, connections, and which weight each connection uses. It holds no results.

Every number that can feed a unit has a *slot*: first the inputs, then the constants, then the
units. Every weight has a *place*: first the model's parameters, then the fixed weights of sums.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.tables import Array, Index, Mask
from .transfers import Transfer


@dataclass(eq=False)
class WiredLayer:
    """Units that read the same slots. A time step, or a position of a convolution, is a layer.

    A pool is one unit with no weights of its own, which selects its largest input.
    """

    units: slice  # their slots
    sources: Index  # the slots that they read
    weights: Index  # places, [to][from]
    bias: Index | None  # places
    f: Transfer
    pool: str = ""  # how a pool settles a tie: "first", or "even" shares

    @property
    def size(self) -> int:
        """The number of units."""
        return len(self.weights)

    @functools.cached_property
    def span(self) -> slice | None:
        """The sources as a slice, if they lie side by side, which spares NumPy a copy."""
        start = int(self.sources[0]) if len(self.sources) else 0
        is_run = np.array_equal(self.sources, np.arange(start, start + len(self.sources)))
        return slice(start, start + len(self.sources)) if is_run else None

    @functools.cached_property
    def places(self) -> Index:
        """Of its weights and its biases, a row per unit."""
        return self.weights if self.bias is None else np.column_stack([self.weights, self.bias])


@dataclass(eq=False)
class Network:
    """Layers in an order in which each comes after all that it reads."""

    shape: tuple[int, ...]  # of a pattern
    constants: Array
    layers: list[WiredLayer]
    outputs: Index  # slots
    fixed: Array  # the weights that are not parameters
    keys: dict[str, Index]  # the places of each array of `state_dict`
    is_bias: Mask  # for each parameter
    output_shape: tuple[int, ...] = ()  # if the model gives a table

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return math.prod(self.shape)

    @property
    def first_unit(self) -> int:
        """The slot of the first unit."""
        return self.inputs + len(self.constants)

    @property
    def slots(self) -> int:
        """The number of slots."""
        return int(self.layers[-1].units.stop)

    @property
    def parameters(self) -> int:
        """The number of weights and biases that learn."""
        return len(self.is_bias)

    @functools.cached_property
    def layer_of(self) -> Index:
        """For each slot, the position of its layer, or −1 for an input or a constant."""
        sizes = [self.first_unit, *(layer.size for layer in self.layers)]
        return np.repeat(np.arange(-1, len(self.layers)), sizes)

    @functools.cached_property
    def families(self) -> list[list[int]]:
        """The positions of the layers, grouped: those that use the same neurons again are one."""
        families: list[list[int]] = []
        owner: dict[Any, list[int]] = {}
        for at, layer in enumerate(self.layers):
            neurons = [row.tobytes() for row in layer.places if (row < self.parameters).any()]
            marks: list[Any] = neurons or [(self.depths[at], layer.f.name, layer.pool)]
            family = next((owner[mark] for mark in marks if mark in owner), [])
            if not family:
                families.append(family)
            family.append(at)
            owner.update(dict.fromkeys(marks, family))
        return families

    @functools.cached_property
    def depths(self) -> list[int]:
        """For each layer, the longest way to it from the inputs. The first layer has 0."""
        depths = np.full(self.slots, -1)
        for layer in self.layers:
            depths[layer.units] = depths[layer.sources].max(initial=-1) + 1
        return [int(depths[layer.units.start]) for layer in self.layers]

    @functools.cached_property
    def first_slots(self) -> Index:
        """For each layer, the slot of its first unit."""
        return np.array([layer.units.start for layer in self.layers])

    @functools.cached_property
    def kinds(self) -> dict[int, str]:
        """For each layer: "hidden" or "output", or if it has nothing to learn, "pool" or "sum"."""
        kinds: dict[int, str] = {}
        for family in self.families:
            first = self.layers[family[0]]
            is_learning = (first.places < self.parameters).any()
            kind = "hidden" if is_learning else "pool" if first.pool else "sum"
            kinds.update(dict.fromkeys(family, kind))
        if self.layer_of[self.outputs].min() >= self.families[-1][0]:
            kinds.update(dict.fromkeys(self.families[-1], "output"))
        return kinds

    def is_recurrent(self, family: list[int]) -> bool:
        """Whether these layers, which use the same neurons, feed one another."""
        return len({self.depths[at] for at in family}) > 1

    @functools.cached_property
    def time_steps(self) -> int:
        """The rows of a pattern, if it is a sequence for a recurrent layer, and else 0."""
        is_sequence = len(self.shape) == 2 and any(map(self.is_recurrent, self.families))
        return self.shape[0] if is_sequence else 0

    def blocks(self, at: int) -> list[slice]:
        """A layer's columns of weights: all in one, or those on its input and on its own state."""
        return self._blocks.get(at, [slice(None)])

    @functools.cached_property
    def _blocks(self) -> dict[int, list[slice]]:
        blocks = {}
        for family in filter(self.is_recurrent, self.families):
            last = self.layers[family[-1]]
            state = np.flatnonzero(np.isin(self.layer_of[last.sources], family)).tolist()
            count = len(last.sources)
            is_alike = all(np.array_equal(self.layers[at].weights, last.weights) for at in family)
            if is_alike and not last.pool and 0 < len(state) < count:
                if state == list(range(count - len(state), count)):
                    blocks.update({at: [slice(state[0]), slice(state[0], None)] for at in family})
                elif state == list(range(len(state))):
                    blocks.update(
                        {at: [slice(len(state), None), slice(len(state))] for at in family}
                    )
        return blocks

    def by_key(self, numbers: Array) -> dict[str, Array]:
        """A number for each parameter, arranged like `state_dict`."""
        return {key: np.asarray(numbers[places]) for key, places in self.keys.items()}

    def is_zero(self, slot: int) -> bool:
        """Whether this is the constant 0, as in an image's padding or a first state."""
        return self.inputs <= slot < self.first_unit and self.constants[slot - self.inputs] == 0
