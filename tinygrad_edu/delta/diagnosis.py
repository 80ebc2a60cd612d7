"""delta.diagnose: where a learner's gradients first go wrong, and which mistake explains them."""

from __future__ import annotations

import functools
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import as_float
from ..nn.dense import Dense
from ..nn.module import checked_state
from ..report import Report
from ..tables import Array
from ..writing.markup import number, to_text
from . import closed_form
from .closed_form import ACTIVATIONS, Pass
from .mistakes import CAUSES, Explanation, explanations
from .passes import as_pattern, closed_layers

_FLOAT32_SLACK = 2e-6  # learners' code may well run in single precision


class Diagnosis(Report):
    """`causes` names the mistakes that reproduce the numbers. `place` is the first wrong one."""

    causes: list[str]
    place: str | None


def diagnose(model: Any, x: Any, d: Any, gradients: Any, lr: float | None = None) -> Diagnosis:
    """Check a learner's own ∂E_p/∂w, keyed like `state_dict()`, and find their mistake.

    Rounded numbers are fine. Give their learning rate `lr` to test for "updated_weights" too.
    A cause is named only if it reproduces every number; up to two are found at once.

    >>> from tinygrad_edu import nn
    >>> mine = {"layers.0.weight": [[3, 6]], "layers.0.bias": [3]}
    >>> diagnose(nn.MLP(2, [1], init=0), [1, 2], 3, mine).causes
    ['sign']
    """
    layers = closed_layers(model)
    x, d = as_pattern(layers, x, d)
    rate = None if lr is None else as_float(lr, "lr")
    right = closed_form.backprop(layers, x, d)
    shapes = {name: array.shape for name, array in model.state_dict().items()}
    answer = _Answer(checked_state(gradients, shapes), layers, x, right)

    found: list[Explanation] = []
    for by_hand in (False, True):
        matches = functools.partial(answer.matches, by_hand)
        if all(
            matches(at, layer.delta, layer.delta, False) for at, layer in enumerate(right.layers)
        ):
            found = [{}]
        if found := found or explanations(layers, d, right, rate, matches):
            break

    rows: list[Any] = []
    flagged: list[int] = []
    for at in reversed(range(len(layers))):  # in the order that the backward pass reaches them
        for part, change in enumerate((right.layers[at].dw, right.layers[at].db)):
            name, theirs = answer.names[2 * at + part], answer.arrays[2 * at + part]
            fits = answer.fits(by_hand, 2 * at + part, -change).ravel()
            flagged += (len(rows) + np.flatnonzero(~fits)).tolist()
            places = (name + "".join(f"[{i}]" for i in index) for index in np.ndindex(shapes[name]))
            verdicts = np.where(fits, "", "WRONG").tolist()
            rows += zip(places, theirs.ravel().tolist(), (-change).ravel().tolist(), verdicts)

    summary = "Your gradients are right, to the digits given."
    if flagged:
        place, theirs, ours, _ = rows[flagged[0]]
        summary = (
            f"Going backward, the first wrong number is {place}: you have {number(theirs, 6)}, "
            f"and it should be {number(ours, 6)}.\n{_advice(found, rate, len(layers))}"
        )
    report = Diagnosis(not flagged, summary, ("∂E/∂w", "yours", "right", ""), rows, flagged)
    report.causes = list(dict.fromkeys(cause for causes in found for cause in causes))
    report.place = rows[flagged[0]][0] if flagged else None
    return report


class _Answer:
    """A learner's gradients, weights then biases for each layer, and how they were rounded."""

    def __init__(
        self, gradients: dict[str, Array], layers: list[Dense], x: Array, right: Pass
    ) -> None:
        self.names, self.inputs = list(gradients), [x, *(layer.out for layer in right.layers)]
        self.arrays = [
            np.atleast_1d(array) if i % 2 else np.atleast_2d(array)
            for i, array in enumerate(gradients.values())
        ]
        numbers = np.concatenate([array.ravel() for array in self.arrays])
        typed = [Decimal(f"{n:.15g}").normalize().as_tuple() for n in numbers.tolist() if n]
        # Fewer than 3 digits or decimals are more likely exact numbers than rounded ones.
        digits = max([len(n.digits) for n in typed], default=0)
        decimals = max([-int(n.exponent) for n in typed], default=15)
        digits, decimals = (count if count >= 3 else 4 for count in (digits, decimals))
        self.exact, self.by_hand = [], []
        unit = 10.0 ** -max(digits, 4)
        for array, carried in zip(
            self.arrays, _carried_errors(layers, right, self.inputs, unit, decimals)
        ):
            size = np.abs(array)
            magnitude = 10.0 ** np.floor(np.log10(np.maximum(size, 1e-300)))
            last_place = np.maximum(10.0**-decimals, magnitude * 10.0 ** (1 - digits))
            self.exact.append(0.51 * last_place + _FLOAT32_SLACK * (size + size.max()))
            self.by_hand.append(self.exact[-1] + carried + 10 * unit * size.max())

    def fits(self, by_hand: bool, which: int, gradient: Array, part: Any = ...) -> Any:
        """Number by number, whether `gradient` is what the learner has."""
        allowed = (self.by_hand if by_hand else self.exact)[which][part]
        return np.abs(self.arrays[which][part] - gradient) <= allowed

    def matches(self, by_hand: bool, at: int, delta: Array, bias_delta: Array, flip: bool) -> bool:
        """Whether these δs give the learner's gradients for a whole layer."""
        if not self.fits(by_hand, 2 * at + 1, -bias_delta).all():
            return False
        rows, columns = (self.inputs[at], delta) if flip else (delta, self.inputs[at])
        widest = int(np.argmax(np.abs(columns)))  # one column rules out most candidates cheaply
        return bool(
            self.fits(by_hand, 2 * at, -rows * columns[widest], np.s_[:, widest]).all()
            and self.fits(by_hand, 2 * at, -np.outer(rows, columns)).all()
        )


def _carried_errors(
    layers: list[Dense], right: Pass, inputs: list[Array], unit: float, decimals: int
) -> list[Array]:
    """How far off each gradient may be on paper, where every net, out and δ is rounded too."""
    errors: list[Array] = []
    slack = 2 * unit * np.maximum(np.abs(inputs[-1]), 1.0)  # in d − out
    for at, (weight, _, activation) in reversed(list(enumerate(layers))):
        slack = slack * ACTIVATIONS[str(activation)].f_prime(right.layers[at].net) + 10.0**-decimals
        errors[:0] = [np.outer(slack, np.abs(inputs[at])), slack]
        slack = np.abs(weight).T @ slack
    return errors


def _advice(found: list[Explanation], lr: float | None, depth: int) -> str:
    if not found:
        hint = " Pass your learning rate as lr to test for one more." * (lr is None and depth > 1)
        return f"The cause is unknown: no known mistake, or pair of them, gives your numbers.{hint}"
    lines: list[str] = []
    for explanation in found:
        lines.append("Or, just as well:" if lines else "This reproduces all your numbers:")
        for cause, layers in explanation.items():
            mistake, rule = CAUSES[cause]
            where = ", ".join(f"layers.{at}" for at in dict.fromkeys(layers))
            lines += [f"  {cause} (in {where}): {mistake}.", f"    The rule: {to_text(rule)}."]
    return "\n".join(lines)
