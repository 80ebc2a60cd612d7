"""This makes a teacher's own notation from a course's, with the changes that `Notation` takes."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping

from .conventions import (
    GRADIENT,
    OF_A_LAYER,
    WEIGHT_CHANGE,
    Conventions,
    Symbol,
    SymbolSet,
    is_taken,
)
from .writing.markup import literal, to_text

_WORDS = ("input", "net", "out", "target", "delta", "weight", "bias", "error", "rate", "momentum")
_OPTIONS = (*_WORDS, "sign", "rate_in_change", "order")
_MAY_BE_ALIKE = ({"input", "out"}, {"weight", "bias"})  # Their indices tell them apart.
_LONGEST_WORD = 20
_PLAIN_WORD = re.compile("[A-Za-z]+|[αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ]")


def customized(like: Conventions, changes: Mapping[str, object]) -> Conventions:
    """Return a copy of the conventions with these changes, such as `{"net": "s", "sign": 1}`."""
    for name in changes:
        if name not in _OPTIONS:
            raise TypeError(f"a Notation has no {name!r}: it takes {', '.join(_OPTIONS)}")
    ours = copy.copy(like)
    _set_signs(ours, changes.get("sign", like.sign))
    _set_change(ours, changes.get("rate_in_change", like.rate_in_change))
    _set_order(ours, changes.get("order"))

    words = {name: _as_word(changes[name], name) for name in _WORDS if name in changes}
    # Where the course has one letter for two quantities, a new letter goes to both.
    if "out" in words and like.units.input.letter == like.units.out.letter:
        words.setdefault("input", words["out"])
    if "weight" in words and _bias_is_a_weight(like):
        words.setdefault("bias", words["weight"])
    for name, word in words.items():
        _rename(ours, name, word)

    if _bias_is_a_weight(ours) != _bias_is_a_weight(like):
        _set_indices_of_bias(ours)
    if is_taken(ours.probability, ours):
        ours.probability = "probability"
    for name in words:
        _require_own_letter(ours, name)
    return ours


def _set_signs(ours: Conventions, sign: object) -> None:
    if isinstance(sign, bool) or sign not in (1, -1):
        raise ValueError(f"sign must be 1, for δ = −∂E/∂net, or -1, for +∂E/∂net, not {sign!r}")
    if sign == 1 and ours.sign == -1 and ours.signal != "δ":
        _rename(ours, "delta", "δ")  # A name such as dz would no longer mean a derivative.
    ours.sign = 1 if sign == 1 else -1


def _set_change(ours: Conventions, rate_in_change: object) -> None:
    """Call what is found for a weight Δw, unless it is just the gradient."""
    if rate_in_change not in (True, False):
        raise ValueError(f"rate_in_change must be True or False, not {rate_in_change!r}")
    ours.rate_in_change = bool(rate_in_change)
    if ours.sign > 0 or ours.rate_in_change:
        ours.change = WEIGHT_CHANGE
    elif ours.change == WEIGHT_CHANGE:
        ours.change = GRADIENT


def _set_order(ours: Conventions, order: object) -> None:
    """Swap a weight's two indices, if the course has them the other way round."""
    if order not in (None, "to-from", "from-to"):
        raise ValueError(f'order must be "to-from" or "from-to", not {order!r}')
    if order is None or (order == "to-from") == ours.weights_to_from:
        return
    ours.weights_to_from = not ours.weights_to_from
    opposite = {"@j": "@i", "@i": "@j", "@u": "@v", "@v": "@u"}
    indices = re.sub("@[ijuv]", lambda mark: opposite[mark[0]], ours.units.weight.indices)
    ours.units = ours.units._replace(weight=Symbol(ours.units.weight.letter, indices))
    if _bias_is_a_weight(ours):
        ours.units = ours.units._replace(bias=_on_input_0(ours.units.weight))
    ours.recurrent = None


def _as_word(text: object, name: str) -> str:
    """Return a user's letter or word as markup. All but Latin or Greek letters become a literal."""
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST_WORD:
        raise ValueError(f"{name} must be a letter or a short word, such as 'a', not {text!r}")
    word = text.strip()
    return word if _PLAIN_WORD.fullmatch(word) else literal(word)


def _rename(ours: Conventions, name: str, word: str) -> None:
    """Give a quantity a new letter or word. Its indices stay."""
    if name == "rate":
        ours.rate = word
    elif name == "momentum":
        ours.momentum = word
    elif name == "error":
        ours.error = Symbol(word, ours.error.indices)
        ours.total = Symbol(word, ours.total.indices)
    else:
        ours.units = _with_letter(ours.units, name, word)
        ours.matrices = _with_letter(ours.matrices, name, word)
        ours.recurrent = None  # The course's own words for special layers no longer fit.
        if name == "out":
            ours.softmax_out = ""
        if name == "delta":
            ours.signal = word


def _with_letter(symbols: SymbolSet, name: str, letter: str) -> SymbolSet:
    fields = [name, f"last_{name}"] if name in OF_A_LAYER else [name]
    renamed = {field: Symbol(letter, symbols.of(field).indices) for field in fields}
    return symbols._replace(**renamed)


def _bias_is_a_weight(conventions: Conventions) -> bool:
    """Return whether a bias has the weights' letter, as the weight on an input number 0: w_j0."""
    return conventions.units.bias.letter == conventions.units.weight.letter


def _set_indices_of_bias(ours: Conventions) -> None:
    """Turn b_j into w_j0, or w_j0 into b_j, to suit the letter that the bias now has."""
    letter = ours.units.bias.letter
    of_vector = ours.matrices.weight.indices
    if _bias_is_a_weight(ours):
        bias = _on_input_0(ours.units.weight)
        if "@u" in of_vector:
            of_vector = of_vector.replace("@u", "@u,0")
        else:
            of_vector += "_{0}"
    else:
        bias = Symbol(letter, ours.units.net.indices.replace("@t", ""))
    ours.units = ours.units._replace(bias=bias)
    ours.matrices = ours.matrices._replace(bias=Symbol(letter, of_vector))


def _on_input_0(weight: Symbol) -> Symbol:
    return Symbol(weight.letter, re.sub("@[iv]", "0", weight.indices))


def _require_own_letter(ours: Conventions, name: str) -> None:
    """Raise if another quantity has the letter that this one was given."""
    letters = {field: to_text(symbol.letter) for field, symbol in ours.units._asdict().items()}
    letters["rate"] = to_text(ours.rate)
    letters["momentum"] = to_text(ours.momentum)
    clashing = {name}
    for field, letter in letters.items():
        other = field.removeprefix("last_")
        if letter == letters.get(name) and {name, other} not in _MAY_BE_ALIKE:
            clashing.add(other)
    if len(clashing) > 1:
        names = " and ".join(sorted(clashing))
        raise ValueError(f"{names} would share the letter {letters[name]!r}: give each its own")
