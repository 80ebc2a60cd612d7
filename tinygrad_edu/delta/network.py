"""A Network says which units there are, what feeds them, and which weight each connection uses.

It holds no weights and no results, only their positions in two lists:

- Every number that can feed a unit has a *slot*: first the inputs, then the constants, then the
  units' outputs.
- Every weight has a *place*: first the model's parameters, then the fixed weights of plain sums.

In `nn.MLP(2, [2, 1])`, the inputs have slots 0 and 1, and the hidden units 2 and 3. The hidden
layer's weights have the places [[0, 1], [2, 3]], and its biases [4, 5]. Connections that share a
weight, as in an RNN or a convolution, have the same place.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..support.tables import Array, Index, Mask
from .transfers import Transfer


@dataclass(eq=False)
class WiredLayer:
    """These units read the same slots. Each time step or position of a convolution is a layer.

    A pool is one unit with no weights of its own, which selects its largest input.
    """

    units: slice  # their slots
    sources: Index  # the slots that they read
    weights: Index  # the places of their weights, as [to][from]
    bias: Index | None  # the places of their biases
    f: Transfer
    pool: str = ""  # for a pool: a tie goes to the "first" input, or in "even" shares to all

    @property
    def size(self) -> int:
        """The number of units."""
        return len(self.weights)

    @functools.cached_property
    def span(self) -> slice | None:
        """The sources as a slice if they lie side by side, which spares NumPy a copy."""
        start = int(self.sources[0]) if len(self.sources) else 0
        stop = start + len(self.sources)
        if np.array_equal(self.sources, np.arange(start, stop)):
            return slice(start, stop)
        return None

    @functools.cached_property
    def places(self) -> Index:
        """The places of the weights and the biases together, with a row per unit."""
        return self.weights if self.bias is None else np.column_stack([self.weights, self.bias])


@dataclass(eq=False)
class Network:
    """Each of the `layers` comes after all that it reads. Code calls a layer's position `at`."""

    shape: tuple[int, ...]  # of a pattern
    constants: Array  # the numbers in the slots between the inputs and the units
    layers: list[WiredLayer]
    outputs: Index  # the slots of the model's outputs
    fixed: Array  # the weights that are not parameters, such as the 1s of a skip connection
    keys: dict[str, Index]  # the places of each array of `state_dict`
    is_bias: Mask  # for each parameter
    output_shape: tuple[int, ...] = ()  # if the model returns a table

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
    def first_slots(self) -> Index:
        """For each layer, the slot of its first unit."""
        return np.array([layer.units.start for layer in self.layers])

    def learns(self, layer: WiredLayer) -> bool:
        """Tell whether the layer has any parameter, and not only fixed weights."""
        return bool((layer.places < self.parameters).any())

    def is_zero(self, slot: int) -> bool:
        """Tell whether the slot holds the constant 0, as in an image's padding or a first state."""
        return self.inputs <= slot < self.first_unit and self.constants[slot - self.inputs] == 0

    def by_key(self, numbers: Array) -> dict[str, Array]:
        """Arrange a number for each parameter in arrays like those of `state_dict`."""
        return {key: np.asarray(numbers[places]) for key, places in self.keys.items()}

    # The closed form needs nothing below. It is for naming the layers as a person would.

    @functools.cached_property
    def families(self) -> list[list[int]]:
        """The positions of the layers, grouped so that all the uses of some neurons are together.

        An RNN over three steps with an output layer on top has [[0, 1, 2], [3]].
        """
        families: list[list[int]] = []
        family_with: dict[Hashable, list[int]] = {}
        for at in range(len(self.layers)):
            traits = self._family_traits(at)
            family = next((family_with[trait] for trait in traits if trait in family_with), None)
            if family is None:
                family = []
                families.append(family)
            family.append(at)
            family_with.update(dict.fromkeys(traits, family))
        return families

    def _family_traits(self, at: int) -> list[Hashable]:
        """Return what makes a layer kin to another: a neuron, or else its depth and its job."""
        layer = self.layers[at]
        neurons: list[Hashable] = [
            places.tobytes() for places in layer.places if (places < self.parameters).any()
        ]
        return neurons or [(self.depths[at], layer.f.name, layer.pool)]

    @functools.cached_property
    def depths(self) -> list[int]:
        """For each layer, the most layers that lie on a path from the inputs to it."""
        depths = np.full(self.slots, -1)
        for layer in self.layers:
            depths[layer.units] = depths[layer.sources].max(initial=-1) + 1
        return [int(depths[layer.units.start]) for layer in self.layers]

    @functools.cached_property
    def kinds(self) -> dict[int, str]:
        """For each layer, "hidden" or "output", or if it has nothing to learn, "pool" or "sum"."""
        kinds: dict[int, str] = {}
        for family in self.families:
            first = self.layers[family[0]]
            if self.learns(first):
                kind = "hidden"
            elif first.pool:
                kind = "pool"
            else:
                kind = "sum"
            kinds.update(dict.fromkeys(family, kind))
        last_family = self.families[-1]
        if self.layer_of[self.outputs].min() >= last_family[0]:
            kinds.update(dict.fromkeys(last_family, "output"))
        return kinds

    def is_recurrent(self, family: list[int]) -> bool:
        """Tell whether the layers of this family feed one another."""
        return len({self.depths[at] for at in family}) > 1

    @functools.cached_property
    def time_steps(self) -> int:
        """The number of rows in a pattern that is a sequence for a recurrent layer, and else 0."""
        is_sequence = len(self.shape) == 2 and any(map(self.is_recurrent, self.families))
        return self.shape[0] if is_sequence else 0

    def blocks(self, at: int) -> list[slice]:
        """Return the columns of each weight matrix of a layer.

        Most layers have one. A recurrent layer has two: first on its input, and then on its state.
        """
        return self._recurrent_blocks.get(at, [slice(None)])

    @functools.cached_property
    def _recurrent_blocks(self) -> dict[int, list[slice]]:
        blocks: dict[int, list[slice]] = {}
        for family in filter(self.is_recurrent, self.families):
            input_and_state = self._input_and_state_columns(family)
            if input_and_state:
                blocks.update(dict.fromkeys(family, input_and_state))
        return blocks

    def _input_and_state_columns(self, family: list[int]) -> list[slice]:
        """Return the two blocks of a recurrent family, or [] if its weights do not split so."""
        last = self.layers[family[-1]]
        are_alike = all(np.array_equal(self.layers[at].weights, last.weights) for at in family)
        is_state = np.isin(self.layer_of[last.sources], family)  # for each column
        if last.pool or not are_alike or is_state.all() or not is_state.any():
            return []
        state_size = int(is_state.sum())
        input_size = len(is_state) - state_size
        if is_state[input_size:].all():
            return [slice(input_size), slice(input_size, None)]
        if is_state[:state_size].all():
            return [slice(state_size, None), slice(state_size)]
        return []
