"""Notations: how a course writes each quantity, as data. A teacher's own starts from one of these.

In the indices of a symbol, @l is the layer, @j the unit and @i the unit that it reads. @u and @v
are the same two by the article's names, such as h1. @t tells apart the uses of a layer, such as
time steps. @s is a comma where indices have several digits, and @c a comma between names.
"""

from __future__ import annotations

import copy
import functools
import re
from collections import defaultdict
from typing import NamedTuple

from .writing.markup import literal, to_text


class Symbol(NamedTuple):
    """A letter or a word, and its indices. Both are markup."""

    letter: str
    indices: str = ""

    def filled(self, **marks: object) -> str:
        """The symbol with these indices."""
        return self.letter + fill(self.indices, **marks)


class SymbolSet(NamedTuple):
    """How a course writes each quantity. `last_…` are for the output layer."""

    input: Symbol
    net: Symbol
    last_net: Symbol
    out: Symbol
    last_out: Symbol
    target: Symbol
    delta: Symbol
    last_delta: Symbol
    weight: Symbol
    bias: Symbol


class Letters(NamedTuple):
    """The indices in the general rules."""

    unit: str
    below: str
    above: str
    output: str
    pattern: str


_WORDS = ("input", "net", "out", "target", "delta", "weight", "bias", "error", "rate", "momentum")
_OPTIONS = (*_WORDS, "sign", "rate_in_change", "order")
_MAY_BE_ALIKE = ({"input", "out"}, {"weight", "bias"})  # their indices tell them apart
_LONGEST_WORD = 20


class Notation:
    """A course's own notation, to give wherever `notation=` goes.

    Indices, layer numbers and layout follow `like`, which is a name or another `Notation`.

    - `input`, `net`, `out`, `target`, `delta`, `weight`, `bias`, `error`, `rate` and `momentum`
      are the letter or the word for each, as plain text.
    - `sign` is 1 if δ = −∂E/∂net, as in the article, and −1 if δ = +∂E/∂net.
    - `rate_in_change` says whether Δw holds the rate: Δw = η·δ·out, and then w ← w + Δw.
    - `order` is "to-from" or "from-to", for a weight's indices.

    >>> from tinygrad_edu import delta, nn
    >>> ours = delta.Notation(net="s", out="y", input="x", rate_in_change=True)
    >>> delta.worksheet(nn.MLP(1, [1], init=0), [2], [3], notation=ours).steps[-4]
    Δw_o1,i1 = η · δ_o1 · x_i1 = 0.5 · 3 · 2 = 3
    """

    name = source = ""
    units: SymbolSet
    matrices: SymbolSet
    letters: Letters
    error: Symbol  # of one pattern
    total: Symbol  # of a batch
    f = last_f = "f"  # a hidden and an output activation
    rate, momentum, decay = "η", "μ", "λ"
    signal = "δ"  # what the course calls δ in prose
    change = "∂@E/∂@w"  # what is found for a weight
    sign = -1  # of the signal and the change, against the article's δ and Δw
    rate_in_change = False
    reduction = "sum"  # of a batch's errors, unless the user says otherwise
    first_layer = 1  # the number of the first layer that has weights
    first_index = 1
    use = "(@t)"
    times = "⊙"  # item by item
    probability = "p"  # what a loss makes of logits
    softmax_out = ""  # the word for a softmax's outputs, if the course has one
    recurrent: tuple[SymbolSet, SymbolSet] | None = None  # a recurrent layer's units and matrices
    weights_to_from = True
    patterns_in_columns = False  # and then a bias has the shape (n, 1)
    vectors_are_flat = True  # for one pattern
    signal_holds_mean = False

    def __init__(self, like: str | Notation = "article", **changes: object) -> None:
        if unknown := [name for name in changes if name not in _OPTIONS]:
            raise TypeError(f"a Notation has no {unknown[0]!r}: it takes {', '.join(_OPTIONS)}")
        vars(self).update(vars(like := notation_named(like)))
        listed = "".join(f", {name}={change!r}" for name, change in changes.items())
        self.name = f"Notation({repr(like.name) if like.source else like.name}{listed})"
        self.source = ""
        self._set_rules(changes)
        if "out" in changes and like.units.input.letter == like.units.out.letter:
            changes.setdefault("input", changes["out"])
        if "weight" in changes and like.units.bias.letter == like.units.weight.letter:
            changes.setdefault("bias", changes["weight"])
        for name in _WORDS:
            if name in changes:
                self._rename(name, _as_word(changes[name], name))
        self._mend_bias(like)
        self._require_distinct(changes)

    def _set_rules(self, changes: dict[str, object]) -> None:
        sign, order = changes.get("sign", self.sign), changes.get("order")
        if isinstance(sign, bool) or sign not in (1, -1):
            raise ValueError(f"sign must be 1, for δ = −∂E/∂net, or -1, for +∂E/∂net, not {sign!r}")
        if changes.get("rate_in_change", False) not in (True, False):
            raise ValueError(
                f"rate_in_change must be True or False, not {changes['rate_in_change']!r}"
            )
        if order not in (None, "to-from", "from-to"):
            raise ValueError(f'order must be "to-from" or "from-to", not {order!r}')
        if sign == 1 and self.sign == -1 and self.signal != "δ":  # dz would be no derivative now
            self._rename("delta", "δ")
        self.sign = 1 if sign == 1 else -1
        self.rate_in_change = bool(changes.get("rate_in_change", self.rate_in_change))
        if self.sign > 0 or self.rate_in_change:
            self.change = "Δ@w"
        elif self.change == "Δ@w":
            self.change = Notation.change
        if order is not None and (order == "to-from") != self.weights_to_from:
            self.weights_to_from = not self.weights_to_from
            self.units = self.units._replace(weight=_swapped(self.units.weight))
            if self.units.bias.letter == self.units.weight.letter:
                self.units = self.units._replace(bias=_on_input_0(self.units.weight))
            self.recurrent = None

    def _rename(self, name: str, word: str) -> None:
        if name in ("rate", "momentum"):
            setattr(self, name, word)
        elif name == "error":
            self.error, self.total = (
                each._replace(letter=word) for each in (self.error, self.total)
            )
        else:
            fields = [field for field in SymbolSet._fields if field.removeprefix("last_") == name]
            self.units, self.matrices = (
                symbols._replace(**{f: Symbol(word, getattr(symbols, f).indices) for f in fields})
                for symbols in (self.units, self.matrices)
            )
            self.recurrent = None
            self.signal = word if name == "delta" else self.signal
            self.softmax_out = "" if name == "out" else self.softmax_out

    def _mend_bias(self, like: Notation) -> None:
        """A bias that has the weights' letter is the weight on an input number 0, as w_j0 is."""
        weight, bias = self.units.weight, self.units.bias
        was_alike = like.units.weight.letter == like.units.bias.letter
        if (weight.letter == bias.letter) == was_alike:
            return
        indices = self.matrices.weight.indices
        if was_alike:
            self.units = self.units._replace(
                bias=Symbol(bias.letter, self.units.net.indices.replace("@t", ""))
            )
        else:
            self.units = self.units._replace(bias=_on_input_0(weight))
            indices = indices.replace("@u", "@u,0") if "@u" in indices else indices + "_{0}"
        self.matrices = self.matrices._replace(bias=Symbol(bias.letter, indices))

    def _require_distinct(self, changes: dict[str, object]) -> None:
        letters = {name: to_text(symbol.letter) for name, symbol in self.units._asdict().items()}
        letters |= {"rate": to_text(self.rate), "momentum": to_text(self.momentum)}
        for name in changes.keys() & letters.keys():
            for other, letter in letters.items():
                pair = {name, other.removeprefix("last_")}
                if letter == letters[name] and len(pair) == 2 and pair not in _MAY_BE_ALIKE:
                    first, second = sorted(pair)
                    raise ValueError(
                        f"{first} and {second} would both be {letter!r}: give each its own letter"
                    )

    @property
    def move(self) -> str:
        """The letter for a weight's move under momentum: v, unless that is taken."""
        taken = {self.rate, self.momentum, *(symbol.letter for symbol in self.units)}
        return "move" if "v" in taken else "v"

    def change_of(self, weight: str, has_rows: bool = False) -> str:
        """Such as Δw, or ∂C/∂w."""
        return fill(self.change, E=(self.total if has_rows else self.error).filled(), w=weight)

    def with_output(self, activation: str) -> Notation:
        """The notation for a network whose output layer has this activation."""
        if activation != "softmax" or not self.softmax_out:
            return self
        other = copy.copy(self)
        other.units, other.matrices = (
            symbols._replace(last_out=symbols.last_out._replace(letter=self.softmax_out))
            for symbols in (self.units, self.matrices)
        )
        return other

    def with_recurrence(self, in_hidden: bool, in_last: bool) -> Notation:
        """The notation for the general rules, where these layers are recurrent."""
        if self.recurrent is None:
            return self
        other, own = copy.copy(self), self.recurrent[0]._asdict()
        for is_recurrent, prefix in ((in_hidden, ""), (in_last, "last_")):
            fields = [prefix + name for name in ("net", "out", "delta") if is_recurrent]
            other.units = other.units._replace(**{field: own[field] for field in fields})
        return other

    def for_a_total(self) -> Notation:
        """The notation with one pattern's error told apart from the total, if it was not."""
        if self.error != self.total:
            return self
        other = copy.copy(self)
        other.error = self.error._replace(indices=f"_{{{self.letters.pattern}}}")
        return other

    def __repr__(self) -> str:
        return f"Notation({self.name!r})" if self.source else self.name


def notation_named(notation: object) -> Notation:
    """A Notation as it is, or a course's by its name in any case."""
    if isinstance(notation, Notation):
        return notation
    if not isinstance(notation, str) or notation.lower() not in NOTATIONS:
        choices = "; ".join(f'"{each.name}" ({each.source})' for each in NOTATIONS.values())
        raise ValueError(
            f"unknown notation {notation!r}: choose from {choices}; or make a delta.Notation"
        )
    return NOTATIONS[notation.lower()]


def fill(template: str, **marks: object) -> str:
    """A template with its @ marks replaced."""
    return _as_format(template).format_map(defaultdict(str, marks))


@functools.lru_cache(maxsize=1024)
def _as_format(template: str) -> str:
    return re.sub("@([A-Za-z])", r"{\1}", template.replace("{", "{{").replace("}", "}}"))


def _as_word(text: object, name: str) -> str:
    """A user's letter or word as markup. Anything but plain Latin or Greek letters is a literal."""
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST_WORD:
        raise ValueError(f"{name} must be a letter or a short word, such as 'a', not {text!r}")
    is_plain = re.fullmatch("[A-Za-z]+|[αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ]", text.strip())
    return text.strip() if is_plain else literal(text.strip())


def _swapped(weight: Symbol) -> Symbol:
    other = {"@j": "@i", "@i": "@j", "@u": "@v", "@v": "@u"}
    return weight._replace(indices=re.sub("@[ijuv]", lambda mark: other[mark[0]], weight.indices))


def _on_input_0(weight: Symbol) -> Symbol:
    return weight._replace(indices=re.sub("@[iv]", "0", weight.indices))


NOTATIONS: dict[str, Notation] = {}


def _course(name: str, source: str, like: Notation | None = None, **fields: object) -> Notation:
    NOTATIONS[name] = notation = like or object.__new__(Notation)
    vars(notation).update(fields, name=name, source=source)
    return notation


def _symbols(**symbols: Symbol) -> SymbolSet:
    """The output layer is written as the others are, unless the course says otherwise."""
    last = {f"last_{name}": symbols[name] for name in ("net", "out", "delta")}
    return SymbolSet(**last | symbols)


def _of_layers(indices: str, **letters: str) -> dict[str, Symbol]:
    return {name: Symbol(letter, indices) for name, letter in letters.items()}


ARTICLE = _course(
    "article",
    "Goglia, Backpropagation for Dummies; also Rumelhart et al.",
    units=_symbols(
        **_of_layers("_{@u@t}", input="out", net="net", out="out", target="d", delta="δ"),
        weight=Symbol("w", "_{@u@c@v}"),
        bias=Symbol("b", "_{@u}"),
    ),
    matrices=_symbols(
        **_of_layers("_{@u@t}", input="out", net="net", out="out", delta="δ"),
        **_of_layers("_{@u}", weight="W", bias="b"),
        target=Symbol("d", "@t"),
    ),
    letters=Letters(unit="j", below="i", above="k", output="k", pattern="p"),
    error=Symbol("E", "_{p}"),
    total=Symbol("E", "_{tot}"),
    momentum="α",
    change="Δ@w",
    sign=1,
    first_layer=0,
)
NIELSEN = _course(
    "nielsen",
    "Nielsen, Neural Networks and Deep Learning",
    units=_symbols(
        **_of_layers("^{ @l}_{@j}@t", net="z", out="a", delta="δ"),
        input=Symbol("a", "^{ 1}_{@j}@t"),
        target=Symbol("y", "_{@j}@t"),
        weight=Symbol("w", "^{ @l}_{@j@s@i}"),
        bias=Symbol("b", "^{ @l}_{@j}"),
    ),
    matrices=_symbols(
        **_of_layers("^{ @l}@t", net="z", out="a", delta="δ"),
        **_of_layers("^{ @l}", weight="w", bias="b"),
        input=Symbol("a", "^{ 1}@t"),
        target=Symbol("y", "@t"),
    ),
    letters=Letters(unit="j", below="k", above="k", output="j", pattern="x"),
    error=Symbol("C"),
    total=Symbol("C"),
    f="σ",
    last_f="σ",
    decay="(λ/n)",
    reduction="mean",
    first_layer=2,
    patterns_in_columns=True,
    vectors_are_flat=False,
)
_course(
    "ng",
    "Ng, Deep Learning Specialization",
    units=_symbols(
        **_of_layers("^{[@l]@t}_{@j}", net="z", out="a", delta="dz"),
        **_of_layers("_{@j}@t", input="x", target="y"),
        weight=Symbol("W", "^{[@l]}_{@j@s@i}"),
        bias=Symbol("b", "^{[@l]}_{@j}"),
    ),
    matrices=_symbols(
        **_of_layers("^{[@l]@t}", net="Z", out="A", delta="dZ"),
        **_of_layers("@t", input="X", target="Y"),
        **_of_layers("^{[@l]}", weight="W", bias="b"),
    ),
    letters=Letters(unit="j", below="k", above="k", output="j", pattern="i"),
    error=Symbol("L"),
    total=Symbol("J"),
    f="g^{[@l]}",
    last_f="g^{[@l]}",
    rate="α",
    momentum="β",
    decay="(λ/m)",
    signal="dZ",
    change="d@w",
    reduction="mean",
    use="⟨@t⟩",
    times="∗",
    patterns_in_columns=True,
    vectors_are_flat=False,
)
_course(
    "bishop",
    "Bishop, Pattern Recognition and Machine Learning",
    units=_symbols(
        **_of_layers("^{(@l)}_{@j}@t", net="a", out="z", delta="δ"),
        **_of_layers("_{@j}@t", input="x", last_out="y", target="t"),
        weight=Symbol("w", "^{(@l)}_{@j@s@i}"),
        bias=Symbol("w", "^{(@l)}_{@j@s0}"),
    ),
    matrices=_symbols(
        **_of_layers("^{(@l)}@t", net="a", out="z", delta="δ"),
        **_of_layers("@t", input="x", last_out="y", target="t"),
        weight=Symbol("W", "^{(@l)}"),
        bias=Symbol("w", "^{(@l)}_{0}"),
    ),
    letters=Letters(unit="j", below="i", above="k", output="k", pattern="n"),
    error=Symbol("E", "_{n}"),
    total=Symbol("E"),
    f="h",
)
_CS231N_UNITS = _symbols(
    **_of_layers("@l@t[@j]", net="scores", out="hidden", delta="dhidden"),
    **_of_layers("@t[@j]", input="X", target="y"),
    **_of_layers("@t[@j]", last_net="scores", last_out="out", last_delta="dscores"),
    weight=Symbol("W", "@l[@i,@j]"),
    bias=Symbol("b", "@l[@j]"),
)
_CS231N_MATRICES = _symbols(
    **_of_layers("@l@t", net="scores", out="hidden", delta="dhidden"),
    **_of_layers("@t", input="X", target="y"),
    **_of_layers("@t", last_net="scores", last_out="out", last_delta="dscores"),
    **_of_layers("@l", weight="W", bias="b"),
)
_CS231N_STATE = {"net": "a", "out": "h", "delta": "da"}
_CS231N_STATE |= {f"last_{name}": letter for name, letter in _CS231N_STATE.items()}
CS231N = _course(
    "cs231n",
    "Stanford's CS231n",
    units=_CS231N_UNITS,
    matrices=_CS231N_MATRICES,
    recurrent=(
        _CS231N_UNITS._replace(**_of_layers("@l@t[@j]", **_CS231N_STATE)),
        _CS231N_MATRICES._replace(**_of_layers("@l@t", **_CS231N_STATE)),
    ),
    letters=Letters(unit="j", below="i", above="k", output="k", pattern="i"),
    error=Symbol("L", "_{i}"),
    total=Symbol("L"),
    rate="step_size",
    momentum="mu",
    decay="reg",
    signal="dscores",
    change="d@w",
    reduction="mean",
    first_index=0,
    times="∗",
    probability="probs",
    softmax_out="probs",
    weights_to_from=False,
    vectors_are_flat=False,
    signal_holds_mean=True,
)
_course(
    "mitchell",
    "Mitchell, Machine Learning, chapter 4",
    Notation(input="x", out="o", target="t", bias="w", rate_in_change=True),
)
_course(
    "han",
    "Han and Kamber, Data Mining",
    Notation(
        net="I",
        out="O",
        target="T",
        delta="Err",
        bias="θ",
        rate="l",
        order="from-to",
        rate_in_change=True,
    ),
)
