"""This finds where in a network's picture a step's numbers stand.

A formula is made of `Item`s, each of which is one number of the sheet. A step lights the parts
that its items belong to, and no others, so what is lit is just what the formula reads.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ....sheet.expressions import Item, Ref
from ....sheet.formulas import prime
from ....sheet.lines import ArrayEquation, NetworkEquation, TermEquation
from ....sheet.symbols import OF_WEIGHTS
from ....sheet.writing.markup import to_text
from ...pictures.network_parts import PatternIndex
from .network_boxes import NetworkBoxes
from .scene import Frame, StepNumber

# A part shows so many numbers of one kind at most. With more it is only lit, and the page says so.
_MOST_IN_A_UNIT = 10  # a unit has one for each pattern of a batch
_MOST_ELSEWHERE = 6  # a gap has one for each unit that it stands for, and so does its line


class _Use(NamedTuple):
    """The `part` that shows one use of a parameter, and the slots at its ends."""

    part: str
    source: int | None  # a bias has none
    target: int


class _UnitsAtWork(NamedTuple):
    """The units and the patterns that a step has numbers of."""

    slots: set[int]
    targets: set[int]  # those of the slots that it has a net or a δ of
    patterns: set[PatternIndex]

    def has_ends_of(self, use: _Use) -> bool:
        """Say whether the step is about this one of a shared weight's uses."""
        return use.target in self.targets and (use.source is None or use.source in self.slots)


_LitItems = list[tuple[Item, list[str]]]  # each item, with the ids of the parts that it lights


class NumberFinder:
    """This makes the part of each frame that says what is lit, read and found."""

    def __init__(self, picture: NetworkBoxes) -> None:
        self.picture = picture
        self.network = picture.network
        self.sheet = picture.example.sheet
        self.solved = picture.example.lines
        self._drawn_parts = {*picture.boxes, *picture.lines}
        self._uses = functools.cache(self._find_uses)

    def frame(self, step: NetworkEquation, shown: PatternIndex) -> Frame:
        """Return a step's frame, while the picture has the numbers of the pattern `shown`."""
        result = step.cell if isinstance(step, ArrayEquation) else Item(step.cell, *step.index)
        found_items = self._items(result, shown)
        read_items = [item for leaf in step.reads for item in self._items(leaf, shown)]
        units = self._units_at_work(found_items + read_items)
        found = [(item, self._parts(item, units)) for item in found_items]
        read = [(item, self._parts(item, units)) for item in read_items]

        # One term of a sum has no row of its own in the picture.
        found_numbers = [] if isinstance(step, TermEquation) else found
        marks_patterns = units.patterns != {shown}
        finds, omits_finds = self._numbers(found_numbers, marks_patterns)
        reads, omits_reads = self._numbers(read, marks_patterns)
        if step.quantity in ("weight", "bias"):  # the old value stays in sight beside the new
            finds = [x._replace(row=f"new {x.row}", name=f"new {x.name}") for x in finds]
        elif step.quantity not in OF_WEIGHTS:  # a line's only number needs no name
            reads = [x._replace(name="") if x.row == "weight" else x for x in reads]
        fixed_lines = self._fixed_lines(step)
        for line, factor in fixed_lines.items():
            if factor:
                reads.append(StepNumber(line, "weight", "", factor))

        focus = _all_parts(found)
        lit = _all_parts(read) | dict.fromkeys(fixed_lines)
        return Frame(
            focus=list(focus),
            lit=[part for part in lit if part not in focus],
            reads=reads,
            finds=finds,
            omits_numbers=omits_reads or omits_finds,
        )

    # From a formula's leaves to items.

    def _items(self, leaf: Item | Ref, shown: PatternIndex) -> list[Item]:
        """Return the numbers of a leaf, which in the matrix form is a whole array."""
        if isinstance(leaf, Item):
            return [leaf]
        if leaf.role in OF_WEIGHTS:
            rows, columns = self._rows_and_columns(leaf)
            return [Item(leaf, row, column) for row in rows for column in columns]
        # The array has a column for each pattern of the batch, and the picture shows one.
        row_count, _ = self.sheet.shapes[leaf]
        return [Item(leaf, row, shown.column) for row in range(row_count)]

    def _rows_and_columns(self, weights: Ref) -> tuple[list[int], list[int]]:
        """Return the rows and the columns of an array of weights that can change the picture.

        Most of a large matrix lies in gaps. Once a gap has too many numbers to show, more of
        them change nothing.
        """
        row_count, column_count = self.sheet.shapes[weights]
        bank = self.sheet.banks[weights.at]
        if self.picture.shared or bank.role == "bias" or not bank.is_whole:
            return list(range(row_count)), list(range(column_count))

        def ends_of(place: int) -> tuple[int, int]:
            ((at, j, i),) = self.picture.names.uses[place]
            assert i is not None
            return self.picture.ends((at, j, i))

        targets = [target for _, target in map(ends_of, bank.places[:, 0].tolist())]
        sources = [source for source, _ in map(ends_of, bank.places[0].tolist())]
        return self._first_in_each_box(targets), self._first_in_each_box(sources)

    def _first_in_each_box(self, slots: Iterable[int]) -> list[int]:
        """Return the indices of the slots, with only one more in a box than it can show."""
        counts = Counter[str]()
        indices = []
        for index, slot in enumerate(slots):
            box = self.picture.unit_id(slot)
            counts[box] += 1
            if counts[box] <= _MOST_ELSEWHERE + 1:
                indices.append(index)
        return indices

    # From items to parts.

    def _units_at_work(self, items: list[Item]) -> _UnitsAtWork:
        units = _UnitsAtWork(set(), set(), set())
        for item in items:
            slot = self._slot(item)
            if slot is None:
                continue
            units.slots.add(slot)
            units.patterns.add(PatternIndex(item.ref.turn, int(item.column)))
            if item.ref.role in ("net", "delta"):
                units.targets.add(slot)
        return units

    def _parts(self, item: Item, units: _UnitsAtWork) -> list[str]:
        """Return the ids of the boxes or lines that a number belongs to in this step."""
        if item.ref.role in OF_WEIGHTS:
            all_uses = self._uses(self._place(item))
            uses_here = [use for use in all_uses if units.has_ends_of(use)]
            # A step that has no units, such as an update, is about all the uses.
            parts = [use.part for use in uses_here or all_uses]
        elif item.ref.role == "selected":  # it says whether a pool took this line
            parts = [self.picture.line_id((item.ref.at, 0, int(item.row)))]
        else:
            slot = self._slot(item)
            parts = [] if slot is None else [self.picture.unit_id(slot)]
        return [part for part in parts if part in self._drawn_parts]

    def _slot(self, item: Item) -> int | None:
        """Return the unit that a number belongs to. A weight, an error or a setting has none."""
        ref = item.ref
        row = int(item.row)
        if ref.role in OF_WEIGHTS:
            return None
        if ref.role == "input":
            inputs_per_time_step, _ = self.sheet.shapes[ref]
            return ref.at * inputs_per_time_step + row
        if ref.role in ("target", "probability"):
            return self.network.outputs.item(row)
        if ref.role == "selected":
            return self.network.layers[ref.at].sources.item(row)
        if ref.at < 0:
            return None
        return int(self.network.layers[ref.at].units.start + row)

    def _place(self, item: Item) -> int:
        return self.sheet.banks[item.ref.at].places.item(int(item.row), int(item.column))

    def _find_uses(self, place: int) -> list[_Use]:
        uses = []
        for at, j, i in self.picture.uses_of(place):
            if i is None:  # a bias stands in its unit's box
                unit = self.network.layers[at].units.start + j
                uses.append(_Use(self.picture.unit_id(unit), None, unit))
            else:
                link = at, j, i
                uses.append(_Use(self.picture.line_id(link), *self.picture.ends(link)))
        return uses

    def _fixed_lines(self, step: NetworkEquation) -> dict[str, str]:
        """Return the step's lines into sums and pools, each with its factor.

        Such a line has no weight for the formula to read, but it carries what is read.
        """
        if not len(self.network.fixed):
            return {}
        factors = {}
        for link in step.links:
            line = self.picture.line_id(link)
            if self.picture.is_fixed(self.picture.place_of(link)) and line in self.picture.lines:
                factors[line] = self.picture.fixed_factor(link)
        return factors

    # From items to the numbers that are written.

    def _numbers(self, items: _LitItems, marks_patterns: bool) -> tuple[list[StepNumber], bool]:
        """Return the numbers to write, and whether any were left out for being too many.

        Each is written once, in its first part, though a shared weight may light several.
        """
        groups: dict[tuple[str, str], list[Item]] = {}  # by part and role
        for item, parts in items:
            if parts:
                groups.setdefault((parts[0], item.ref.role), []).append(item)
        numbers = []
        omits_some = False
        for (part, _), group in groups.items():
            if len(group) > (_MOST_IN_A_UNIT if self._is_unit(part) else _MOST_ELSEWHERE):
                omits_some = True
            else:
                numbers += [self._number(item, part, marks_patterns) for item in group]
        return numbers, omits_some

    def _number(self, item: Item, part: str, marks_patterns: bool) -> StepNumber:
        """Return a number with its row and its name. A mark such as (p=2) tells its pattern."""
        row, name = self._row_and_name(item, part)
        if marks_patterns and item.ref.role not in OF_WEIGHTS:
            pattern = self.sheet.passes[item.ref.turn].rows[int(item.column)] + 1
            mark = f"({self.picture.notation.letters.pattern}={pattern})"
            row += mark
            name += mark
        return StepNumber(part, row, name, self.picture.text(self.solved.number_of(item)))

    def _row_and_name(self, item: Item, part: str) -> tuple[str, str]:
        """A number goes in the part's own row for it, or else in a new row named by its symbol."""
        role = "out" if item.ref.role == "input" else item.ref.role
        box = self.picture.boxes.get(part)
        if box is not None and role in box.rows:
            return role, box.rows[role]
        if role == "weight" and self._has_own_line(item):
            return role, self._short_symbol(item)
        symbol = self._symbol(item)
        if self._is_unit(part) or self._has_own_line(item):
            return to_text(symbol), self._short_symbol(item)
        return to_text(symbol), symbol

    def _is_unit(self, part: str) -> bool:
        return part in self.picture.boxes and self.picture.boxes[part].kind == "unit"

    def _has_own_line(self, item: Item) -> bool:
        """Say whether a number is about a weight that is drawn, and not shared."""
        if item.ref.role not in OF_WEIGHTS:
            return False
        place = self._place(item)
        return place in self.picture.links_of and not self.picture.is_shared(place)

    def _symbol(self, item: Item) -> str:
        symbol, _ = self.solved.symbols.leaf(item)
        return symbol

    def _short_symbol(self, item: Item) -> str:
        """Return a symbol such as Δw or f′. It has no indices, as its part says whose it is."""
        names = self.picture.names
        if item.ref.role == "slope":
            return prime(names.f(item.ref.at))
        if item.ref.role not in OF_WEIGHTS:
            return self._symbol(item)
        place = self._place(item)
        if self.network.is_bias[place]:
            letter = names.bias_label(place)
        else:
            letter = names.notation.units.weight.letter
        return self._symbol(item).replace(self.solved.symbols.weight(place), letter)


def _all_parts(items: _LitItems) -> dict[str, None]:
    """Return each part once, in order, as the keys of a dict."""
    return dict.fromkeys(part for _, parts in items for part in parts)
