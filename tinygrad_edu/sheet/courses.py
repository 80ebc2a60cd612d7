"""These are the notations that have names, such as `notation="nielsen"`.

To add a textbook, put it in `COURSES` at the end of this file. If it differs from another course
only in what `delta.Notation` can change, call `_variant`, as "mitchell" does. If it has indices or
a layout of its own, write out its `Conventions`, as "bishop" does.
"""

from __future__ import annotations

import dataclasses

from .conventions import (
    OF_A_LAYER,
    WEIGHT_CHANGE,
    Conventions,
    Letters,
    RecurrentSymbols,
    Symbol,
    SymbolSet,
)
from .customizing import customized


def _symbol_set(**symbols: Symbol) -> SymbolSet:
    """Write the output layer as the others are written, unless the course says otherwise."""
    for quantity in OF_A_LAYER:
        symbols.setdefault(f"last_{quantity}", symbols[quantity])
    return SymbolSet(**symbols)


def _with_indices(indices: str, **letters: str) -> dict[str, Symbol]:
    """Give the same indices to the letters of several quantities."""
    return {quantity: Symbol(letter, indices) for quantity, letter in letters.items()}


def _variant(name: str, source: str, like: Conventions, **changes: object) -> Conventions:
    """Make a course from another, with the changes that `delta.Notation` takes."""
    return dataclasses.replace(customized(like, changes), name=name, source=source)


_ARTICLE = Conventions(
    name="article",
    source="Goglia, Backpropagation for Dummies; also Rumelhart et al.",
    units=_symbol_set(
        **_with_indices("_{@u@t}", input="out", net="net", out="out", target="d", delta="δ"),
        weight=Symbol("w", "_{@u@c@v}"),
        bias=Symbol("b", "_{@u}"),
    ),
    matrices=_symbol_set(
        **_with_indices("_{@u@t}", input="out", net="net", out="out", delta="δ"),
        **_with_indices("_{@u}", weight="W", bias="b"),
        target=Symbol("d", "@t"),
    ),
    letters=Letters(unit="j", below="i", above="k", output="k", pattern="p"),
    error=Symbol("E", "_{p}"),
    total=Symbol("E", "_{tot}"),
    momentum="α",
    change=WEIGHT_CHANGE,
    sign=1,
    first_layer=0,
)
_NIELSEN = Conventions(
    name="nielsen",
    source="Nielsen, Neural Networks and Deep Learning",
    units=_symbol_set(
        **_with_indices("^{ @l}_{@j}@t", net="z", out="a", delta="δ"),
        input=Symbol("a", "^{ 1}_{@j}@t"),
        target=Symbol("y", "_{@j}@t"),
        weight=Symbol("w", "^{ @l}_{@j@s@i}"),
        bias=Symbol("b", "^{ @l}_{@j}"),
    ),
    matrices=_symbol_set(
        **_with_indices("^{ @l}@t", net="z", out="a", delta="δ"),
        **_with_indices("^{ @l}", weight="w", bias="b"),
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
_NG = Conventions(
    name="ng",
    source="Ng, Deep Learning Specialization",
    units=_symbol_set(
        **_with_indices("^{[@l]@t}_{@j}", net="z", out="a", delta="dz"),
        **_with_indices("_{@j}@t", input="x", target="y"),
        weight=Symbol("W", "^{[@l]}_{@j@s@i}"),
        bias=Symbol("b", "^{[@l]}_{@j}"),
    ),
    matrices=_symbol_set(
        **_with_indices("^{[@l]@t}", net="Z", out="A", delta="dZ"),
        **_with_indices("@t", input="X", target="Y"),
        **_with_indices("^{[@l]}", weight="W", bias="b"),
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
_BISHOP = Conventions(
    name="bishop",
    source="Bishop, Pattern Recognition and Machine Learning",
    units=_symbol_set(
        **_with_indices("^{(@l)}_{@j}@t", net="a", out="z", delta="δ"),
        **_with_indices("_{@j}@t", input="x", last_out="y", target="t"),
        weight=Symbol("w", "^{(@l)}_{@j@s@i}"),
        bias=Symbol("w", "^{(@l)}_{@j@s0}"),
    ),
    matrices=_symbol_set(
        **_with_indices("^{(@l)}@t", net="a", out="z", delta="δ"),
        **_with_indices("@t", input="x", last_out="y", target="t"),
        weight=Symbol("W", "^{(@l)}"),
        bias=Symbol("w", "^{(@l)}_{0}"),
    ),
    letters=Letters(unit="j", below="i", above="k", output="k", pattern="n"),
    error=Symbol("E", "_{n}"),
    total=Symbol("E"),
    f="h",
)
_CS231N_UNITS = _symbol_set(
    **_with_indices("@l@t[@j]", net="scores", out="hidden", delta="dhidden"),
    **_with_indices("@t[@j]", input="X", target="y"),
    **_with_indices("@t[@j]", last_net="scores", last_out="out", last_delta="dscores"),
    weight=Symbol("W", "@l[@i,@j]"),
    bias=Symbol("b", "@l[@j]"),
)
_CS231N_MATRICES = _symbol_set(
    **_with_indices("@l@t", net="scores", out="hidden", delta="dhidden"),
    **_with_indices("@t", input="X", target="y"),
    **_with_indices("@t", last_net="scores", last_out="out", last_delta="dscores"),
    **_with_indices("@l", weight="W", bias="b"),
)
_CS231N_STATE = dict(net="a", last_net="a", out="h", last_out="h", delta="da", last_delta="da")
_CS231N = Conventions(
    name="cs231n",
    source="Stanford's CS231n",
    units=_CS231N_UNITS,
    matrices=_CS231N_MATRICES,
    recurrent=RecurrentSymbols(
        _CS231N_UNITS._replace(**_with_indices("@l@t[@j]", **_CS231N_STATE)),
        _CS231N_MATRICES._replace(**_with_indices("@l@t", **_CS231N_STATE)),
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
_MITCHELL = _variant(
    "mitchell",
    "Mitchell, Machine Learning, chapter 4",
    like=_ARTICLE,
    input="x",
    out="o",
    target="t",
    bias="w",
    rate_in_change=True,
)
_HAN = _variant(
    "han",
    "Han and Kamber, Data Mining",
    like=_ARTICLE,
    net="I",
    out="O",
    target="T",
    delta="Err",
    bias="θ",
    rate="l",
    order="from-to",
    rate_in_change=True,
)

COURSES = (_ARTICLE, _NIELSEN, _NG, _BISHOP, _CS231N, _MITCHELL, _HAN)
