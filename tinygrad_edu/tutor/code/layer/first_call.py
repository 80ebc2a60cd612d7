"""The first call of a layer shows what runs, which gradients come back, and their shapes."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ....support.tables import Array
from ..objects import described
from ..running import Crash
from .calls import InputValues, LearnersLayer, Stage, output_or_nan, require_repeatable
from .inputs import Input, Unusable, is_data, match_gradients


class FirstCall:
    """This is what both passes gave on the learner's own inputs.

    `keys` says which of the `gradients` belongs to each input, `misshapen` what is wrong with the
    form of a gradient, and `remarks` what was changed or left out.
    """

    def __init__(self, layer: LearnersLayer) -> None:
        self.layer = layer
        self.point, self.out, self.gradients = _first_that_runs(layer)
        self.remarks: list[str] = []
        self.misshapen: dict[Input, str] = {}

        matched = match_gradients(self.gradients, layer.inputs, len(layer.arguments))
        self.keys = {each: key for each, key in matched.items() if self._is_gradient(each, key)}
        self.point = {**self.point, **{each: each.values for each in self.keys}}
        for each in layer.inputs:
            if each in self.keys:
                self._check_shape(each, self.gradients[self.keys[each]])
            elif each.is_float_array:
                self._note_missing(each)
        spare = [key for key in self.gradients if key not in matched.values()]
        count = sum(self.gradients[key] is not None for key in spare)
        if count:
            self.remarks.append(f"Not checked, for lack of an input: {count} of your gradients.")
        if layer.has_generator:
            self.remarks.append(
                "Your forward pass may draw at random, so each call got a copy of its generator, "
                "and drew the same numbers."
            )

    def comparable(self) -> dict[Input, Hashable]:
        """Return the `keys` of the gradients that have the right size, whatever their shape."""
        keys = {}
        for each, key in self.keys.items():
            gradient = self.gradients[key]
            if isinstance(gradient, np.ndarray) and gradient.size == each.values.size > 0:
                keys[each] = key
        return keys

    def has_nan(self) -> bool:
        """Return whether a gradient holds NaN or inf."""
        arrays = [each for each in self.gradients.values() if isinstance(each, np.ndarray)]
        return not all(np.isfinite(array).all() for array in arrays)

    def _is_gradient(self, of: Input, key: Hashable) -> bool:
        """Return whether this is meant as a gradient. A label or setting may get None or zeros."""
        gradient = self.gradients[key]
        if gradient is None:
            return False
        inputs = self.layer.inputs
        if isinstance(gradient, np.ndarray) and not gradient.any() and of is not inputs[0]:
            is_setting = not of.is_float_array and inputs[0].values.ndim > 0
            if is_setting or is_data(of, inputs, is_loss=False):
                return False
        if of.dtype.kind == "f":
            return True
        if np.isnan(output_or_nan(self.layer, {**self.point, of: of.values}, self.out)).all():
            return False  # the integers are indices
        self.remarks.append(f"{of.name} holds integers, and was tried as floats.")
        return True

    def _note_missing(self, of: Input) -> None:
        if self.keys and is_data(of, self.layer.inputs, self.layer.is_loss):
            self.remarks.append(f"{of.name} gets no gradient, and was taken to be fixed.")
        else:
            self.misshapen[of] = (
                f"Your backward pass gives no gradient for {of.name}. Return one for each array "
                f"of floats, in order. If {of.name} needs none, fix its value inside a lambda."
            )

    def _check_shape(self, of: Input, gradient: object) -> None:
        if not isinstance(gradient, np.ndarray):
            self.misshapen[of] = f"d{of.name} is {described(gradient)}, not an array of numbers."
            return
        shape, wanted = gradient.shape, of.values.shape
        if shape == wanted or (shape == () and of.values.size == 1):
            return
        text = f"d{of.name} has the shape {shape}, but needs that of {of.name}, which is {wanted}."
        others = [each.name for each in self.keys if each.values.shape == shape]
        if gradient.squeeze().shape == of.values.squeeze().shape:
            text += " Reshape it, or mind keepdims in a sum."
        elif others:
            text += f" It has that of {others[0]}: are the gradients in the order of the inputs?"
        elif gradient.size > of.values.size:
            text += f" Sum over any axis along which {of.name} was broadcast; cut off any padding."
        self.misshapen[of] = text


def _first_that_runs(layer: LearnersLayer) -> tuple[InputValues, Array, dict[Hashable, object]]:
    """Return a point, its output and its gradients, in the first types that the code takes."""
    floats = [each for each in layer.inputs if each.is_float_array]
    arrays = [each for each in layer.inputs if each.is_array]
    # Each attempt has the inputs that are handed over as floats, and whether they keep their types.
    attempts = [(floats, False)]
    if arrays != floats:  # integers may be there by accident, and then `dx += …` fails
        attempts += [(arrays, False), (arrays[:1] + floats, False)]
    if any(each.dtype != np.float64 for each in floats):
        attempts.append((floats, True))

    first_crashes: dict[Stage, Crash] = {}
    for inputs, keeps_dtypes in attempts:
        layer.keeps_dtypes = keeps_dtypes
        point = {each: each.values for each in inputs}
        try:
            out = layer.output(point)
            if not out.size:
                raise Unusable("Nothing could be checked, since the output is empty.")
            require_repeatable(layer, point, out)
            dout = np.random.default_rng(0).uniform(0.5, 1.5, out.shape)
            return point, out, layer.gradients(point, dout)
        except Crash as crash:
            if crash.is_endless:
                raise
            first_crashes.setdefault(layer.stage, crash)
    # The attempt that got furthest shows the learner's own fault.
    layer.stage = "backward" if "backward" in first_crashes else "forward"
    raise first_crashes[layer.stage]
