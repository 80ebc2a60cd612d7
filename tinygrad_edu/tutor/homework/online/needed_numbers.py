"""This file finds what each blank is worked from, so that the page can keep that in view.

For net = w·x + b, the page shows w, x and b under the field, and lights their units in the diagram.
Only formulas and givens are read here, so nothing here can give an answer away.
"""

from __future__ import annotations

import html
import re

from .... import ops
from ....judge.rounding import with_slopes_from_outs
from ....sheet.expressions import Item, Reduced, Ref, Selection
from ....sheet.items import Itemizer, items_in
from ....sheet.lines import NetworkEquation
from ....sheet.network import NetworkSheet
from ....sheet.writing.markup import number, to_html, to_simple_html
from ..setting.questions import Question, Questions


class NeededNumbers:
    """This describes the blanks and the givens of an exercise, for the page's answer.js."""

    def __init__(self, questions: Questions) -> None:
        self._questions = questions
        self._sheet = questions.solutions.sheet
        # A student may work f′ from the net or from the out, so both ways count.
        self._ways = [self._sheet, with_slopes_from_outs(self._sheet)]
        self._itemizer = Itemizer(self._sheet.shapes)
        self._known_sources: dict[Item, list[Item]] = {}

        # The page refers to the blanks, and to the givens that they need, by their positions.
        self._blank_at = {item: at for at, item in enumerate(questions.solutions.items)}
        self._given_at: dict[Item, int] = {}
        for item in self._blank_at:
            for source in self._sources_of(item):
                if source not in self._blank_at:
                    self._given_at.setdefault(source, len(self._given_at))

    def about_givens(self) -> list[dict[str, str]]:
        """Return the symbol and the number of each given that some blank needs."""
        digits = max(10, self._questions.decimals + 4)
        givens = []
        for item in self._given_at:
            pattern = None
            if isinstance(self._sheet, NetworkSheet) and item.ref.role in ("input", "target"):
                pattern = self._sheet.passes[item.ref.turn].rows[int(item.column)]
            symbol = self._symbol_html(self._questions.symbol_of(item), pattern)
            value = self._sheet.givens[item.ref].item(int(item.row), int(item.column))
            givens.append({"symbol": symbol, "number": number(value, digits)})
        return givens

    def about_blank(self, question: Question) -> dict[str, object]:
        """Return a blank's symbol, the numbers that it needs, and the units to light for it."""
        units = self._units_of(question)
        if self._questions.shows_formulas:
            sources = self._sources_of(question.item)
            needs = {
                "givens": [self._given_at[item] for item in sources if item in self._given_at],
                "answers": [self._blank_at[item] for item in sources if item in self._blank_at],
            }
            symbol = self._symbol_html(question.equation.symbol, question.blank.pattern)
            return {"symbol": symbol, "needs": needs, "units": units}

        # Without formulas, a choice of numbers or of units would give the rule away. The page shows
        # all the earlier answers, and so each symbol must say which step it is from.
        symbol = self._symbol_html(question.wanted, question.blank.pattern)
        if self._questions.blanks[-1].step > 0:
            symbol += f" in step {question.blank.step + 1}"
        return {"symbol": symbol, "needs": None, "units": units[:1]}

    def _sources_of(self, item: Item) -> list[Item]:
        """Return the givens and the blanks that a number is worked from."""
        if item in self._known_sources:
            return self._known_sources[item]
        sources = []
        for sheet in self._ways:
            formula = sheet.cells[item.ref]
            if isinstance(formula, Selection):  # which input a pool takes depends on all of them
                formula = Reduced(ops.largest, formula.inner, sheet.shapes[item.ref][0])
            for operand in items_in(self._itemizer.item(formula, item.row, item.column)):
                if operand in self._blank_at or operand.ref in sheet.givens:
                    sources.append(operand)
                else:  # this is not asked, so the student needs what it is worked from in its turn
                    sources += self._sources_of(operand)
        self._known_sources[item] = list(dict.fromkeys(sources))
        return self._known_sources[item]

    def _units_of(self, question: Question) -> list[str]:
        """Return the diagram's labels for a blank's own unit or node, and for those it reads."""
        if isinstance(question.equation, NetworkEquation):
            labels = _labels_in_network(question.equation)
        else:
            items = [question.item, *self._sources_of(question.item)]
            labels = [self._questions.symbol_of(Item(Ref("value", item.ref.at))) for item in items]
        return list(dict.fromkeys(map(_as_in_diagram, labels)))

    def _symbol_html(self, symbol: str, pattern: int | None) -> str:
        has_several = isinstance(self._sheet, NetworkSheet) and len(self._sheet.problem.X) > 1
        if has_several and pattern is not None:
            return to_html(f"${symbol}$ of pattern {pattern + 1}")
        return to_html(f"${symbol}$")


def _labels_in_network(equation: NetworkEquation) -> list[str]:
    """Return the labels of an equation's unit, and of the two ends of each connection it reads."""
    names = equation.lines.symbols.names(equation.turn)
    network = names.network
    if equation.unit is None or equation.quantity == "error":
        return [names.title(slot) for slot in network.outputs.tolist()]

    links = list(equation.links)
    if equation.other is not None:  # the equation is about a weight
        links.append((equation.layer, equation.unit, equation.other))
    slots = [network.layers[equation.layer].units.start + equation.unit]
    for at, unit, source in links:
        layer = network.layers[at]
        slots += [layer.units.start + unit, layer.sources.item(source)]
    constants = range(network.inputs, network.first_unit)  # such as an image's padding
    return [names.title(slot) for slot in slots if slot not in constants]


def _as_in_diagram(markup: str) -> str:
    """Return a label as a script reads it from the diagram: h_{1} becomes h1."""
    return html.unescape(re.sub("<.*?>", "", to_simple_html(markup)))
