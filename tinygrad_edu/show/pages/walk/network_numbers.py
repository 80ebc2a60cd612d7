"""Where in a network's picture the numbers of a step stand: those that it reads, and its own."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

from ....sheet.expressions import Item, Ref
from ....sheet.formulas import prime
from ....sheet.lines import ArrayEquation, NetworkEquation, TermEquation
from ....sheet.symbols import OF_WEIGHTS
from ....sheet.writing.markup import to_text
from ...pictures.network_parts import Pattern
from .network_boxes import NetworkBoxes
from .scene import Frame, Number

_MOST_NUMBERS_OF_A_KIND = 6  # in one box or on one line. With more, it is only lit


class _Use(NamedTuple):
    """The `part` that shows one use of a parameter, and the slots at its ends."""

    part: str
    source: int | None  # a bias has none
    target: int


class _Units(NamedTuple):
    """The units that a step has numbers of. The `receivers` are those with a net or a δ."""

    slots: set[int]
    receivers: set[int]
    patterns: set[Pattern]

    def has_ends_of(self, use: _Use) -> bool:
        """Whether a shared weight is at work in this one of its uses."""
        return use.target in self.receivers and (use.source is None or use.source in self.slots)


class StepNumbers:
    """A step lights the parts that the items of its formula belong to, and no others."""

    def __init__(self, picture: NetworkBoxes) -> None:
        self.picture, self.network = picture, picture.network
        self.sheet, self.lines = picture.example.sheet, picture.example.lines
        self._drawn = {*picture.boxes, *picture.lines}
        self._uses = functools.cache(self._find_uses)

    def frame(self, step: NetworkEquation, drawn: Pattern) -> Frame:
        """The frame of a step, while the picture has the numbers of the pattern `drawn`."""
        read = [item for leaf in step.reads for item in self._items(leaf, drawn)]
        result = step.cell if isinstance(step, ArrayEquation) else Item(step.cell, *step.index)
        own = self._items(result, drawn)
        units = self._units(own + read)
        own_parts = [self._parts(item, units) for item in own]
        read_parts = [self._parts(item, units) for item in read]
        names_patterns = units.patterns != {drawn}
        reads = self._numbers(read, read_parts, names_patterns)
        finds = (
            [] if isinstance(step, TermEquation) else self._numbers(own, own_parts, names_patterns)
        )
        if step.quantity in ("weight", "bias"):  # the old value stays in sight beside it
            finds = [x._replace(row=f"new {x.row}", name=f"new {x.name}") for x in finds]
        elif step.quantity not in OF_WEIGHTS:  # a line's only number needs no name
            reads = [x._replace(name="") if x.row == "weight" else x for x in reads]
        fixed = self._fixed_lines(step)
        reads += [Number(line, "weight", "", factor) for line, factor in fixed.items() if factor]
        focus = dict.fromkeys(itertools.chain(*own_parts))
        lit = dict.fromkeys(itertools.chain(*read_parts, fixed))
        return Frame(list(focus), [part for part in lit if part not in focus], reads, finds)

    def _units(self, items: list[Item]) -> _Units:
        units = _Units(set(), set(), set())
        for item in items:
            if item.ref.role not in OF_WEIGHTS and (slot := self._slot(item)) is not None:
                units.slots.add(slot)
                units.patterns.add(Pattern(item.ref.turn, int(item.column)))
                if item.ref.role in ("net", "delta"):
                    units.receivers.add(slot)
        return units

    def _parts(self, item: Item, units: _Units) -> list[str]:
        """The ids of the boxes or lines that a number belongs to in this step."""
        if item.ref.role in OF_WEIGHTS:
            uses = self._uses(self._place(item))
            if len(uses) > 1:  # a step that has no units, such as an update, is about all the uses
                uses = [use for use in uses if units.has_ends_of(use)] or uses
            parts = [use.part for use in uses]
        elif item.ref.role == "selected":  # it says whether a pool took this line
            parts = [self.picture.line_id((item.ref.at, 0, int(item.row)))]
        else:
            slot = self._slot(item)
            parts = [] if slot is None else [self.picture.unit_id(slot)]
        return [part for part in parts if part in self._drawn]

    def _items(self, leaf: Item | Ref, drawn: Pattern) -> list[Item]:
        """A matrix holds a whole batch, of which the picture has one pattern."""
        if isinstance(leaf, Item):
            return [leaf]
        if leaf.role not in OF_WEIGHTS:
            return [Item(leaf, row, drawn.column) for row in range(self.sheet.shapes[leaf][0])]
        rows, columns = self.sheet.shapes[leaf]
        return [Item(leaf, row, column) for row in range(rows) for column in range(columns)]

    def _slot(self, item: Item) -> int | None:
        """The unit that a number belongs to. An error or a setting belongs to none."""
        ref, row = item.ref, int(item.row)
        if ref.role == "input":
            return ref.at * self.sheet.shapes[ref][0] + row
        if ref.role in ("target", "probability"):
            return self.network.outputs.item(row)
        if ref.role == "selected":
            return self.network.layers[ref.at].sources.item(row)
        return self.network.layers[ref.at].units.start + row if ref.at >= 0 else None

    def _place(self, item: Item) -> int:
        return self.sheet.banks[item.ref.at].places.item(int(item.row), int(item.column))

    def _find_uses(self, place: int) -> list[_Use]:
        uses = []
        for at, j, i in self.picture.uses_of(place):
            if i is None:
                unit = self.network.layers[at].units.start + j
                uses.append(_Use(self.picture.unit_id(unit), None, unit))
            else:
                link = at, j, i
                uses.append(_Use(self.picture.line_id(link), *self.picture.ends(link)))
        return uses

    def _fixed_lines(self, step: NetworkEquation) -> dict[str, str]:
        """A line into a sum or a pool has no weight to read, but it carries what is read."""
        if not len(self.network.fixed):
            return {}
        picture, lines = self.picture, {}
        for link in step.links:
            line = picture.line_id(link)
            if picture.place_of(link) >= self.network.parameters and line in picture.lines:
                lines[line] = picture.fixed_factor(link)
        return lines

    def _numbers(
        self, items: list[Item], parts: list[list[str]], names_patterns: bool
    ) -> list[Number]:
        """Each number is written once, though a shared weight may be lit in several places."""
        kinds: dict[tuple[str, str], list[Item]] = {}
        for item, own in zip(items, parts):
            if own:
                kinds.setdefault((own[0], item.ref.role), []).append(item)
        return [
            self._number(item, part, names_patterns)
            for (part, _), alike in kinds.items()
            if len(alike) <= _MOST_NUMBERS_OF_A_KIND
            for item in alike
        ]

    def _number(self, item: Item, part: str, names_patterns: bool) -> Number:
        """A number of a unit or a weight, in its own row if the part has one."""
        symbol = self.lines.symbols.leaf(item)[0]
        role = "out" if item.ref.role == "input" else item.ref.role
        box = self.picture.boxes.get(part)
        if box is not None and role in box.rows:
            row, name = role, box.rows[role]
        elif role == "weight" and self._has_own_line(item):
            row, name = role, self._short_symbol(item)
        elif (box is not None and box.kind == "unit") or self._has_own_line(item):
            row, name = to_text(symbol), self._short_symbol(item)
        else:
            row, name = to_text(symbol), symbol
        if names_patterns and role not in OF_WEIGHTS:
            pattern = self.sheet.passes[item.ref.turn].rows[int(item.column)] + 1
            mark = f"({self.picture.notation.letters.pattern}={pattern})"
            row, name = row + mark, name + mark
        return Number(part, row, name, self.picture.text(self.lines.number_of(item)))

    def _has_own_line(self, item: Item) -> bool:
        """Whether it is about a weight that is drawn, and not shared."""
        if item.ref.role not in OF_WEIGHTS:
            return False
        place = self._place(item)
        return place in self.picture.lines_of and len(self.picture.names.uses[place]) == 1

    def _short_symbol(self, item: Item) -> str:
        """Such as Δw or f′, where the part says which weight or unit it is of."""
        symbols, ref = self.lines.symbols, item.ref
        symbol = symbols.leaf(item)[0]
        if ref.role == "slope":
            return prime(self.picture.names.f(ref.at))
        if ref.role not in OF_WEIGHTS:
            return symbol
        place, names = self._place(item), self.picture.names
        if self.network.is_bias[place]:
            return symbol.replace(symbols.weight(place), names.bias_label(place))
        return symbol.replace(symbols.weight(place), names.notation.units.weight.letter)
