"""The blanks of an exercise: which lines have one, and what each is called."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from ....sheet.conventions import change_of
from ....sheet.expressions import Item
from ....sheet.lines import NetworkEquation
from ....sheet.writing.markup import to_text

# For each role of a cell that is asked for, the kind of its blanks.
_KINDS = {
    "net": "net",
    "out": "out",
    "error": "error",
    "total": "error",
    "slope": "slope",
    "delta": "delta",
    "dw": "change",
    "db": "change",
    "move": "move",
    "weight": "weight",
    "bias": "weight",
}


@dataclass(frozen=True, repr=False)
class Blank:
    """One number to find. `name` is printed beside it, and `value` is not rounded.

    `kind` is "net", "out", "error", "slope", "delta", "change", "move" or "weight". `place` is
    (layer, unit), (layer, unit, input) with None for a bias, or (). `step` is the update that it
    belongs to, and `pattern` its row, or None if it is for the whole step. All count from 0.
    """

    name: str
    kind: str
    place: tuple[int | str | None, ...]
    value: float
    step: int = 0
    pattern: int | None = None

    def __repr__(self) -> str:
        return f"Blank({self.name!r}, {self.kind!r}, {self.place})"


def is_asked(line: NetworkEquation) -> bool:
    """Whether this line has a blank. A linear unit's f′ of 1 would be a mark for nothing."""
    if line.quantity == "slope":
        return line.lines.sheet.passes[line.turn].network.layers[line.layer].f.name != "linear"
    return line.quantity in _KINDS


def blanks_for(lines: Iterable[NetworkEquation]) -> list[Blank]:
    """A blank for each line. Their names differ even if case is ignored, as it is in marking."""
    blanks, taken = [], set[str]()
    for line in lines:
        name, kind = _name(line), _KINDS[line.quantity]
        while name.lower() in taken:
            name += "x"
        taken.add(name.lower())
        place: tuple[int | None, ...] = ()
        if kind in ("change", "move", "weight"):
            place = line.layer, line.unit, line.other
        elif kind != "error":
            place = line.layer, line.unit
        blanks.append(Blank(name, kind, place, line.value, line.step, line.pattern))
    return blanks


def _name(line: NetworkEquation) -> str:
    """Such as net_h1, or net_h1_s2_p3 in the second of several steps, for the third pattern."""
    sheet, name = line.lines.sheet, _name_of_symbol(line)
    if len(sheet.batches) > 1:
        name += f"_s{line.step + 1}"
    if len(sheet.problem.X) > 1 and line.pattern is not None:
        name += f"_p{line.pattern + 1}"
    return name


def _name_of_symbol(line: NetworkEquation) -> str:
    symbols, sheet, kind = line.lines.symbols, line.lines.sheet, _KINDS[line.quantity]
    if kind == "slope":
        net = sheet.passes[line.turn].layers[line.layer].net
        return "slope_" + ascii_name(symbols.leaf(Item(net, *line.index))[0], "net")
    if line.place is None:
        return ascii_name(line.symbol, kind)
    weight = ascii_name(symbols.weight(line.place), "b" if line.other is None else "w")
    if kind == "change":
        return ascii_name(change_of(symbols.notation, weight, sheet.problem.has_rows), "E")
    return f"move_{weight}" if kind == "move" else f"new_{weight}"


def ascii_name(symbol: str, stand_in: str) -> str:
    """A symbol as a name that any keyboard and any spreadsheet can hold.

    Greek letters are spelled out. A word in any other script gives way to the `stand_in`.

    >>> ascii_name("∂C/∂θ^{ 2}_{1}", "b"), ascii_name("сумма_{h1}", "net")
    ('dC_dtheta2_1', 'net_h1')
    """
    text = re.sub(r"\^[\[(]?", "", to_text(symbol))
    if not text.isascii():
        text = "".join(map(_spelled, unicodedata.normalize("NFKD", text)))
        text = re.sub(r"[^\W\x00-\x7f]+", stand_in, text)
    return re.sub(r"[\W_]+", "_", text).strip("_") or stand_in


def _spelled(char: str) -> str:
    if char in "Δ∂":
        return "d"
    if unicodedata.category(char).startswith("M"):  # an accent
        return ""
    words = unicodedata.name(char, "").split()
    if words[:1] != ["GREEK"] or not char.isalpha():
        return char
    letter = words[-1].replace("LAMDA", "LAMBDA")  # Unicode has its own spelling
    return letter.capitalize() if char.isupper() else letter.lower()
