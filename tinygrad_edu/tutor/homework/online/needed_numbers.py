"""What each blank needs to have in view: some givens, some earlier answers, and some units."""

from __future__ import annotations

import functools
import html
import re
from typing import TYPE_CHECKING, Any

from .... import ops
from ....judge.rounding import with_slopes_from_outs
from ....sheet.cells import Sheet
from ....sheet.expressions import Item, Reduced, Ref, Selection
from ....sheet.graph_by_hand import EquationByHand
from ....sheet.items import Itemizer, items_in
from ....sheet.lines import NetworkEquation
from ....sheet.network import NetworkSheet
from ....sheet.writing.markup import number, to_html, to_simple_html
from ..setting.questions import Questions

if TYPE_CHECKING:
    from ..exercise import Exercise


class Needs:
    """It reads only the formulas and the givens, so nothing here can give an answer away."""

    def __init__(self, exercise: Exercise) -> None:
        self.sheet, self.items = exercise.solutions.sheet, exercise.solutions.items
        self.lines: list[NetworkEquation | EquationByHand] = [*exercise.paper.blanks]
        self.blanks = exercise.blanks
        self._paper: Questions[Any] = exercise.paper
        self._symbols, self._digits = exercise.paper.example.symbols, max(10, exercise.decimals + 4)
        self._positions = {item: at for at, item in enumerate(self.items)}
        self._sources = functools.cache(self._find_sources)
        # f′ may be worked from the net or from the out, so both are shown.
        self._sheets: list[Sheet] = [self.sheet, with_slopes_from_outs(self.sheet)]
        read = (source for item in self.items for source in self._sources(item))
        givens = dict.fromkeys(source for source in read if source not in self._positions)
        self._givens = {item: at for at, item in enumerate(givens)}

    def givens(self) -> list[tuple[str, str]]:
        """The symbol and the number of each given that some blank needs."""
        found = []
        for item in self._givens:
            pattern = None
            if isinstance(self.sheet, NetworkSheet) and item.ref.role in ("input", "target"):
                pattern = self.sheet.passes[item.ref.turn].rows[int(item.column)]
            value = self.sheet.givens[item.ref].item(int(item.row), int(item.column))
            symbol = self._labelled(self._symbols.leaf(item)[0], pattern)
            found.append((symbol, number(value, self._digits)))
        return found

    def symbol(self, at: int) -> str:
        """That of a blank, as HTML. With no formulas it stands among all the others."""
        line, blank = self.lines[at], self.blanks[at]
        if self._paper.formulas:
            return self._labelled(line.symbol, blank.pattern)
        when = f" in step {blank.step + 1}" if self.blanks[-1].step else ""
        return self._labelled(self._paper.wanted(line), blank.pattern) + when

    def numbers(self, at: int) -> dict[str, list[int]]:
        """The positions of the givens and of the answers that a blank is worked from."""
        sources = self._sources(self.items[at])
        return {
            "givens": [self._givens[item] for item in sources if item in self._givens],
            "answers": [self._positions[item] for item in sources if item in self._positions],
        }

    def units(self, at: int) -> list[str]:
        """The diagram's labels for a blank's own unit or node, and then for those that it reads."""
        line, item = self.lines[at], self.items[at]
        if isinstance(line, NetworkEquation):
            titles = _titles_of_units(line)
        else:
            nodes = (Ref("value", each.ref.at) for each in (item, *self._sources(item)))
            titles = [self._symbols.leaf(Item(node))[0] for node in nodes]
        plain = (html.unescape(re.sub("<.*?>", "", to_simple_html(title))) for title in titles)
        return list(dict.fromkeys(plain))

    def _labelled(self, symbol: str, pattern: int | None) -> str:
        has_several = isinstance(self.sheet, NetworkSheet) and len(self.sheet.problem.X) > 1
        which = f" of pattern {pattern + 1}" if has_several and pattern is not None else ""
        return to_html(f"${symbol}${which}")

    def _find_sources(self, item: Item) -> list[Item]:
        """A cell that is not asked stands for the givens and the answers that it comes from."""
        itemizer, found = Itemizer(self.sheet.shapes), list[Item]()
        for sheet in self._sheets:
            formula = sheet.cells[item.ref]
            if isinstance(formula, Selection):  # which input a pool takes depends on all of them
                formula = Reduced(ops.largest, formula.inner, sheet.shapes[item.ref][0])
            for read in items_in(itemizer.item(formula, item.row, item.column)):
                is_known = read in self._positions or read.ref in sheet.givens
                found += [read] if is_known else self._sources(read)
        return list(dict.fromkeys(found))


def _titles_of_units(line: NetworkEquation) -> list[str]:
    names = line.lines.symbols.names(line.turn)
    layers = names.network.layers
    if line.unit is None or line.quantity == "error":
        return [names.title(slot) for slot in names.network.outputs.tolist()]
    links = line.links
    if line.other is not None:
        links = [*links, (line.layer, line.unit, line.other)]
    slots = [layers[line.layer].units.start + line.unit]
    for at, unit, source in links:
        slots += [layers[at].units.start + unit, layers[at].sources.item(source)]
    constants = range(names.network.inputs, names.network.first_unit)  # as an image's padding
    return [names.title(slot) for slot in slots if slot not in constants]
