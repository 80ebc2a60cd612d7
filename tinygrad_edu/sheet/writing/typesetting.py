"""MathML and LaTeX share these rules: what is upright, what is tall, and where lines break."""

from __future__ import annotations

import re
import unicodedata

from .tree import Atom, Brackets, Fraction, MathNode, MathRow, Scripts, is_a

SHORT = 22  # So many characters fit on any line, even on a phone.
_TIMES = ("·", "×", "⊙", "∗", "⊗", "/")


def is_word(name: str, is_index: bool) -> bool:
    """Return whether a name is set upright as a word. net and W1[0,1] are; w, h1 and dW are not."""
    if re.search(r"[_\[]|[A-Za-z]{3}", name):
        return True
    # Two letters in an index are two indices, as in w_ji.
    return not is_index and re.match("(?!d)[A-Za-z]{2}", name) is not None


def is_accented_letter(text: str) -> bool:
    """Return whether a user's text is a letter such as ŷ, which is italic as y is."""
    return re.fullmatch("[A-Za-z][\u0300-\u036f]", unicodedata.normalize("NFD", text)) is not None


def power_of_ten(number: str) -> tuple[str, str]:
    """Split a number into its digits and its exponent, which is empty if it has none.

    >>> power_of_ten("2.5e-06")
    ('2.5', '-6')
    """
    digits, _, exponent = number.partition("e")
    return digits, exponent.replace("-0", "-").lstrip("+0")


def base_of(node: Scripts) -> MathNode:
    """Return what the scripts are on. 1e-06 is set as a product, and so gets brackets."""
    match node.base:
        case Atom("number", text) if "e" in text:
            return Brackets("(", [node.base], ")")
    return node.base


def unbracketed(row: MathRow) -> MathRow:
    """Take off the brackets that a numerator or a denominator needs only on one line."""
    match row:
        case [Brackets(_, inside, _)]:
            return inside
    return row


def is_tall(row: MathRow) -> bool:
    """Return whether the row holds a fraction or a matrix, so that brackets around it must grow."""
    for node in row:
        match node:
            case Fraction() | Atom("matrix", _):
                return True
            case Brackets(_, inside, _) if is_tall(inside):
                return True
            case Scripts(base, _) if is_tall([base]):
                return True
    return False


def width(row: MathRow) -> float:
    """Return roughly how many characters wide the row is."""
    return sum(map(_width, row))


def _width(node: MathNode) -> float:
    match node:
        case Atom("name", text):  # In a template, each run of digits is a hole of six.
            return len(re.sub(r"\d+", "0", text))
        case Atom(_, text):
            return len(text)
        case Brackets(_, inside, _):
            return width(inside) + 2
        case Scripts(base, scripts):
            return _width(base) + 0.7 * max(map(width, scripts.values()))
        case Fraction(numerator, _, denominator):
            return max(width(numerator), width(denominator))


def terms(row: MathRow) -> list[MathRow]:
    """Cut the row before each +, − and =, where a line may break. Long brackets are cut too."""
    found: list[MathRow] = [[]]
    for node in _opened(row):
        match node:
            case Atom("operator", text) if found[-1] and text.strip() not in _TIMES:
                found.append([])
        found[-1].append(node)
    return found


def factors(term: MathRow) -> list[MathRow]:
    """Cut the term where it may break if it does not fit on a line by itself."""
    found: list[MathRow] = [[]]
    for node in term:
        if found[-1] and (is_a(node, "operator") or is_a(found[-1][-1], "comma")):
            found.append([])
        found[-1].append(node)
    return found


def _opened(row: MathRow) -> MathRow:
    """Turn each long pair of brackets in the row into two separate signs around what it holds."""
    nodes: MathRow = []
    for node in row:
        stands_alone = not nodes or is_a(nodes[-1], "operator")
        match node:
            case Brackets("(", [Fraction() as fraction], _) if stands_alone:
                nodes.append(fraction)  # Its bar holds it together.
            case Brackets() if _can_break(node):
                nodes += _apart(node)
            case Scripts(Brackets() as base, scripts) if _can_break(base):
                *rest, right = _apart(base)
                nodes += [*rest, Scripts(right, scripts)]
            case _:
                nodes.append(node)
    return nodes


def _can_break(node: Brackets) -> bool:
    """Return whether the brackets are too long for a line, and have a place to break at."""
    if width(node.inside) <= SHORT:
        return False
    return any(is_a(each, "operator", "comma") for each in _opened(node.inside))


def _apart(node: Brackets) -> MathRow:
    """Return the left bracket, the nodes inside and the right bracket as one row."""
    kind = "tall" if is_tall(node.inside) else "sign"
    return [Atom(kind, node.left), *_opened(node.inside), Atom(kind, node.right)]
