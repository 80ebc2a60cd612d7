"""This says where a network's units stand: in a column for each layer, or for each time step.

A unit or an input is known by its *slot*, which is its number in `delta.network.Network`.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sheet.names import Family, NetworkNames
from ...support.tables import Array

# These are the distances from one column to the next, in points, for boxes of the usual width.
USUAL_BOX_WIDTH = 100.0
_WIDE_COLUMN = 310.0  # has room for the weights' labels
_NARROW_COLUMN = 165.0  # for a deep net
_UNROLLED_COLUMN = 230.0
_UNITS_ABOVE_A_GAP = 4
_HALF_A_LABEL = (24.0, 8.0)  # its width and its height, in points


class Position(NamedTuple):
    """A place in the picture. `y` counts upward."""

    x: float
    y: float


class Stack(NamedTuple):
    """Units that are drawn one above another. The input's `family` is None.

    A stack of more than `most_shown` units has its first few, then a gap, and then its last.
    """

    family: Family | None
    slots: list[int]
    most_shown: int
    x: float
    middle_y: float = 0.0

    @property
    def title(self) -> str:
        """A name such as "input" or "hidden 2"."""
        return self.family.title.replace(" layer", "") if self.family else "input"

    @property
    def hidden_count(self) -> int:
        """The number of units that the gap stands for, or 0 if there is no gap."""
        if len(self.slots) <= self.most_shown:
            return 0
        return len(self.slots) - _UNITS_ABOVE_A_GAP - 1

    @property
    def shown(self) -> Sequence[int | None]:
        """The slots to draw, from the top, with None for the gap."""
        if self.hidden_count:
            return [*self.slots[:_UNITS_ABOVE_A_GAP], None, self.slots[-1]]
        return self.slots


class NetworkLayout:
    """The `stacks` of a network, and the `positions` of the slots that are shown.

    `stack_of` gives the index of any slot's stack. A recurrent net `is_unrolled`, and then
    `time_steps` has the left and the right edge of each step.
    """

    def __init__(
        self,
        names: NetworkNames,
        row_height: float = 100,
        box_width: float = USUAL_BOX_WIDTH,
        most_shown: int = 9,
    ) -> None:
        self.names = names
        self.network = names.network
        self.row_height = row_height
        self.most_shown = most_shown
        self.is_unrolled = any(family.is_recurrent for family in names.families)
        self.is_deep = max(self.network.depths) > 2
        self.column_width = self._usual_column_width() + (box_width - USUAL_BOX_WIDTH)
        self.time_steps: list[tuple[float, float]] = []
        self.stacks = self._stacks_by_time_step() if self.is_unrolled else self._stacks_by_depth()

        self.stack_of = {slot: i for i, stack in enumerate(self.stacks) for slot in stack.slots}
        self.positions: dict[int, Position] = {}
        for stack in self.stacks:
            for slot in stack.shown:
                if slot is not None:
                    self.positions[slot] = self.position_in(stack, slot)
        self.top = max(self.top_of(stack) for stack in self.stacks)
        self.bottom = min(2 * stack.middle_y - self.top_of(stack) for stack in self.stacks)

    def position_in(self, stack: Stack, slot: int | None) -> Position:
        """Return the middle of a unit's box, or with None the middle of the gap."""
        rows_above_middle = (len(stack.shown) - 1) / 2 - stack.shown.index(slot)
        return Position(stack.x, stack.middle_y + rows_above_middle * self.row_height)

    def top_of(self, stack: Stack) -> float:
        """Return the height at which a stack's heading goes."""
        return stack.middle_y + (len(stack.shown) / 2 + 0.1) * self.row_height

    def _usual_column_width(self) -> float:
        if self.is_unrolled:
            return _UNROLLED_COLUMN
        return _NARROW_COLUMN if self.is_deep else _WIDE_COLUMN

    def _height_for(self, rows: int) -> float:
        """Return the room that a stack of so many rows needs, with its heading."""
        return (rows + 0.3) * self.row_height

    def _stacks_by_depth(self) -> list[Stack]:
        """Give each depth a column. Layers of the same depth stand one above another."""
        columns: dict[int, list[Stack]] = {}
        for family in self.names.families:
            depth = self.network.depths[family.layers[0]]
            stack = Stack(
                family, self._slots_of(family), self.most_shown, depth * self.column_width
            )
            columns.setdefault(depth, []).append(stack)

        inputs = list(range(self.network.inputs))
        stacks = [Stack(None, inputs, self.most_shown, -self.column_width)]
        for column in columns.values():
            heights = [self._height_for(len(stack.shown)) for stack in column]
            top = sum(heights) / 2
            for stack, height, drop in zip(column, heights, itertools.accumulate(heights)):
                stacks.append(stack._replace(middle_y=top - drop + height / 2))
        return stacks

    def _slots_of(self, family: Family) -> list[int]:
        """Return the slots neuron by neuron, so that a convolution's channels stay together."""
        units = [self.network.layers[at].units for at in family.layers]
        by_neuron = itertools.zip_longest(*(range(each.start, each.stop) for each in units))
        return [slot for slots in by_neuron for slot in slots if slot is not None]

    def _stacks_by_time_step(self) -> list[Stack]:
        """Time runs to the right. Within a step, the layers climb like stairs from the input."""
        families = [None, *self.names.families]  # a family's index here is its level
        slots_at = self._slots_by_level_and_step()
        last_step = max(step for _, step in slots_at)
        last_recurrent_level = max(
            level for level, family in enumerate(families) if family and family.is_recurrent
        )
        step_width = (last_recurrent_level + 1) * self.column_width
        left = -self.column_width / 2
        for step in range(last_step + 1):
            self.time_steps.append((left + step * step_width, left + (step + 1) * step_width))

        stacks = []
        for (level, step), slots in slots_at.items():
            x = step * step_width + level * self.column_width
            stacks.append(Stack(families[level], slots, self.most_shown, x))

        middles = []  # of each level
        top = 0.0
        for family in families:
            rows = max((len(each.shown) for each in stacks if each.family is family), default=0)
            top += self._height_for(rows)
            middles.append(top - self._height_for(rows) / 2)
        return [stack._replace(middle_y=middles[families.index(stack.family)]) for stack in stacks]

    def _slots_by_level_and_step(self) -> dict[tuple[int, int], list[int]]:
        """Sort the slots by level, which is 0 for the inputs, and by time step.

        A layer is in the latest step that it reads from. An input is in that of its first reader.
        """
        step_of: dict[int, int] = {}  # for each slot so far
        slots_at: dict[tuple[int, int], list[int]] = {}
        for at, layer in enumerate(self.network.layers):
            family = self.names.family_of[at]
            sources = layer.sources.tolist()
            own_step = family.layers.index(at) if family.is_recurrent else 0
            step = max([own_step, *(step_of.get(slot, 0) for slot in sources)])
            new_inputs = [x for x in sources if x < self.network.inputs and x not in step_of]
            units = list(range(layer.units.start, layer.units.stop))
            step_of.update(dict.fromkeys(new_inputs + units, step))
            if new_inputs:
                slots_at.setdefault((0, step), []).extend(new_inputs)
            level = self.names.families.index(family) + 1
            slots_at.setdefault((level, step), []).extend(units)
        return slots_at


def clear_spots(lines: Sequence[Sequence[tuple[float, float]]]) -> list[Position]:
    """Return a spot on each (start, end) for its label, as clear of the others as can be."""
    ends = np.array(lines, float).reshape(-1, 2, 2)  # (line, start or end, x or y)
    starts = ends[:, :1]
    fractions = np.linspace(0.14, 0.86, 37)  # of the way along a line
    points = starts + fractions[:, None] * (ends[:, 1:] - starts)  # (line, fraction, x or y)
    spots: list[Position] = []
    for index, candidates in enumerate(points):
        on_other_lines = np.delete(points, index, axis=0).reshape(-1, 2)
        from_lines = np.minimum(_distances(candidates, on_other_lines), 1.5)
        from_labels = np.minimum(_distances(candidates, np.reshape(spots, (-1, 2))), 2.0)
        # It matters most to cover no label, then to cover no line, and least to be near the middle.
        scores = from_lines - 0.1 * np.abs(fractions - 0.4) + 9 * from_labels
        spots.append(Position(*candidates[scores.argmax()]))
    return spots


def _distances(points: Array, obstacles: Array) -> Array:
    """Return each point's distance to the nearest obstacle. Below 1, a label there covers it."""
    distances = (np.abs(points[:, None] - obstacles) / _HALF_A_LABEL).max(axis=2)
    return np.asarray(distances.min(axis=1, initial=np.inf))
