"""Where a network's units go: a column per layer, or, for a recurrent net, a column per step."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from ...sheet.names import Family, NetworkNames
from ...support.tables import Array

_STAIR = 230.0  # within a step, each layer stands this far right of the one that it reads


class Stack(NamedTuple):
    """Units drawn one above another. A `family` of None is the input."""

    family: Family | None
    slots: list[int]
    x: float
    middle: float
    most_shown: int

    @property
    def title(self) -> str:
        """Such as "input" or "hidden 2"."""
        return self.family.title.replace(" layer", "") if self.family else "input"

    @property
    def shown(self) -> list[int | None]:
        """The slots to draw, with None for those left out."""
        slots: list[int | None] = list(self.slots)
        return slots if len(slots) <= self.most_shown else [*slots[:4], None, slots[-1]]


class Layout:
    """`stacks`, the `place` of each slot that is shown, and the edges of each time step.

    A stack of more than `most_shown` units is abridged.
    """

    def __init__(
        self,
        names: NetworkNames,
        row_height: float = 100,
        box_width: float = 100,
        most_shown: int = 9,
    ) -> None:
        self.most_shown = most_shown
        self.names, self.network, self.row_height = names, names.network, row_height
        self.is_unrolled = any(family.is_recurrent for family in names.families)
        self.steps: list[tuple[float, float]] = []  # the left and the right edge of each
        self.is_deep = max(self.network.depths) > 2
        spread = box_width - 100
        self.column_width = spread + (
            _STAIR if self.is_unrolled else 165.0 if self.is_deep else 310.0
        )
        self.stacks = self._unrolled() if self.is_unrolled else self._in_columns()
        self.place: dict[int, tuple[float, float]] = {}
        self.stack_of = {slot: i for i, stack in enumerate(self.stacks) for slot in stack.slots}
        for stack in self.stacks:
            self.place.update((s, self.at(stack, s)) for s in stack.shown if s is not None)
        self.top = max(self.top_of(stack) for stack in self.stacks)
        self.bottom = min(2 * stack.middle - self.top_of(stack) for stack in self.stacks)

    def at(self, stack: Stack, slot: int | None) -> tuple[float, float]:
        """The middle of a unit's box, or of the gap."""
        shown = stack.shown
        return stack.x, stack.middle + ((len(shown) - 1) / 2 - shown.index(slot)) * self.row_height

    def top_of(self, stack: Stack) -> float:
        """Where its heading goes."""
        return stack.middle + (len(stack.shown) / 2 + 0.1) * self.row_height

    def _stack(self, family: Family | None, slots: list[int], x: float) -> Stack:
        return Stack(family, slots, x, 0.0, self.most_shown)

    def _slots(self, layers: list[int]) -> list[int]:
        """Neuron by neuron, so that a convolution's channels stay together."""
        units = [self.network.layers[at].units for at in layers]
        grid = itertools.zip_longest(*(range(each.start, each.stop) for each in units))
        return [slot for row in grid for slot in row if slot is not None]

    def _in_columns(self) -> list[Stack]:
        stacks = [self._stack(None, list(range(self.network.inputs)), -self.column_width)]
        columns: dict[int, list[Stack]] = {}
        for family in self.names.families:
            depth = self.network.depths[family.layers[0]]
            stack = self._stack(family, self._slots(family.layers), depth * self.column_width)
            columns.setdefault(depth, []).append(stack)
        for column in columns.values():
            heights = [(len(stack.shown) + 0.3) * self.row_height for stack in column]
            for stack, height, below in zip(column, heights, itertools.accumulate(heights)):
                stacks.append(stack._replace(middle=sum(heights) / 2 - below + height / 2))
        return stacks

    def _unrolled(self) -> list[Stack]:
        network, families = self.network, self.names.families
        step_of: dict[int, int] = {}  # by slot
        cells: dict[tuple[int, int], list[int]] = {}  # by band, from the inputs up, and by step
        for at, layer in enumerate(network.layers):
            family, sources = self.names.family_of[at], layer.sources.tolist()
            use = family.layers.index(at) if family.is_recurrent else 0
            step = max([use, *(step_of.get(slot, 0) for slot in sources)])
            inputs = [slot for slot in sources if slot < network.inputs and slot not in step_of]
            own = list(range(layer.units.start, layer.units.stop))
            step_of.update(dict.fromkeys(inputs + own, step))
            for band, slots in ((0, inputs), (families.index(family) + 1, own)):
                if slots:
                    cells.setdefault((band, step), []).extend(slots)
        bands = [None, *families]
        stairs = 1 + max(
            band for band, family in enumerate(bands) if family and family.is_recurrent
        )
        width = stairs * self.column_width
        left = -self.column_width / 2
        self.steps = [
            (left + t * width, left + (t + 1) * width) for t in range(max(step_of.values()) + 1)
        ]
        stacks = [
            self._stack(bands[band], slots, step * width + band * self.column_width)
            for (band, step), slots in cells.items()
        ]
        heights = [
            (0.3 + max((len(s.shown) for s in stacks if s.family is band), default=0))
            * self.row_height
            for band in bands
        ]
        middles = [
            above - height / 2 for height, above in zip(heights, itertools.accumulate(heights))
        ]
        return [stack._replace(middle=middles[bands.index(stack.family)]) for stack in stacks]


def clear_spots(lines: Array) -> list[Array]:
    """For each line, the point on it where a label is clearest of other lines and labels."""
    along = np.linspace(0.14, 0.86, 37)[:, None]
    points = lines[:, :1] + along * (lines[:, 1:] - lines[:, :1])  # line, place along it, x and y
    spots: list[Array] = []
    for index, candidates in enumerate(points):
        others = np.delete(points, index, axis=0).reshape(-1, 2)
        room = np.minimum(_gaps(candidates, others), 1.5) - 0.1 * np.abs(along[:, 0] - 0.4)
        room += 9 * np.minimum(_gaps(candidates, np.reshape(spots, (-1, 2))), 2.0)
        spots.append(candidates[room.argmax()])
    return spots


def _gaps(points: Array, obstacles: Array) -> Array:
    """Each point's distance to the nearest obstacle, in half sizes of a label."""
    distances = (np.abs(points[:, None] - obstacles) / (24.0, 8.0)).max(axis=2)
    return np.asarray(distances.min(axis=1, initial=np.inf))
