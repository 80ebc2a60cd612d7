"""Layers for sequences and images: the same neurons, wired another way.

They have PyTorch's shapes and keys, for one pattern with no batch axis.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import ops
from ..core.numpy_functions import for_numpy
from ..support.arguments import as_count
from ..support.columns import labels_of
from ..support.sequences import as_objects, flat_items, one_or_many
from .activations import Activation, checked_activation
from .layers import Layer, Seed
from .module import Module


class RNN(Module):
    """A recurrent layer: one `Layer`, run at each step on the input and on its own last output.

    It takes (steps, nin), and gives every state as (steps, hidden). The state starts at 0.

    >>> RNN(1, 3, seed=0)([[0.5], [0.1]]).shape
    (2, 3)
    """

    def __init__(
        self,
        nin: int,
        hidden: int,
        activation: Activation = "tanh",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
    ) -> None:
        self.nin, self.hidden = as_count(nin, "nin"), as_count(hidden, "hidden")
        activation = checked_activation(activation)
        self.step = Layer(nin + hidden, hidden, activation, init, seed, bias=bias)

    def forward(self, x: Any) -> Any:
        """The state after each step."""
        states = [[0.0] * self.hidden]
        for inputs in as_objects(x, "an RNN", steps=None, nin=self.nin).tolist():
            states.append(one_or_many(self.step(inputs + states[-1]), "a step"))
        return np.array(states[1:], dtype=object)

    def _parts(self) -> Mapping[str, Any]:
        neurons = self.step.neurons
        return {
            "weight_ih": [neuron.w[: self.nin] for neuron in neurons],
            "weight_hh": [neuron.w[self.nin :] for neuron in neurons],
            "bias": [neuron.b for neuron in neurons],
            **self._other_parts("step"),
        }

    def __repr__(self) -> str:
        return f"RNN({self.nin}, {self.hidden}, {self.step.neurons[0].activation!r})"


class Conv2d(Module):
    """A convolution: one `Layer`, with a neuron per output channel, run on each patch of an image.

    It takes (cin, height, width), and gives (cout, height′, width′). `kernel`, `stride` and
    `padding` are each a number or a pair.

    >>> Conv2d(1, 4, 3, seed=0)(np.ones((1, 8, 8))).shape
    (4, 6, 6)
    """

    def __init__(
        self,
        cin: int,
        cout: int,
        kernel: Any,
        stride: Any = 1,
        padding: Any = 0,
        activation: Activation = "relu",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
    ) -> None:
        self.cin, self.kernel = as_count(cin, "cin"), _pair(kernel, "kernel")
        self.stride, self.padding = _pair(stride, "stride"), _pair(padding, "padding", 0)
        nin, activation = cin * self.kernel[0] * self.kernel[1], checked_activation(activation)
        self.patch = Layer(nin, as_count(cout, "cout"), activation, init, seed, bias=bias)

    def forward(self, x: Any) -> Any:
        """A map of outputs for each channel."""
        image = as_objects(x, "a Conv2d", cin=self.cin, height=None, width=None)
        (down, across), (_, height, width) = self.padding, image.shape
        padded = np.full((self.cin, height + 2 * down, width + 2 * across), 0.0, dtype=object)
        padded[:, down : down + height, across : across + width] = image
        patches = _windows(padded, self.kernel, self.stride).transpose(1, 2, 0, 3, 4)
        outs = [[self.patch(patch.ravel().tolist()) for patch in row] for row in patches]
        return np.array(outs, dtype=object).reshape(*patches.shape[:2], -1).transpose(2, 0, 1)

    def _parts(self) -> Mapping[str, Any]:
        neurons = self.patch.neurons
        weight = np.array([neuron.w for neuron in neurons], dtype=object)
        return {
            "weight": weight.reshape(-1, self.cin, *self.kernel),
            "bias": [neuron.b for neuron in neurons],
            **self._other_parts("patch"),
        }

    def __repr__(self) -> str:
        neurons = self.patch.neurons
        return f"Conv2d({self.cin}, {len(neurons)}, {self.kernel}, {neurons[0].activation!r})"


class MaxPool2d(Module):
    """The largest number in each tile of each channel. At a tie, the first one is taken.

    The tiles lie side by side, unless a `stride` is given.
    """

    def __init__(
        self, kernel: Any, stride: Any = None, *, init: float | None = None, seed: Seed = None
    ) -> None:
        self.kernel = _pair(kernel, "kernel")
        self.stride = self.kernel if stride is None else _pair(stride, "stride")

    def forward(self, x: Any) -> Any:
        """(channels, height, width), made smaller. Rows and columns that fill no tile are left."""
        image = as_objects(x, "a MaxPool2d", channels=None, height=None, width=None)
        tiles = _windows(image, self.kernel, self.stride)
        flat = tiles.reshape(-1, self.kernel[0] * self.kernel[1]).tolist()
        return np.array([ops.largest(*tile) for tile in flat], object).reshape(tiles.shape[:3])

    def __repr__(self) -> str:
        return f"MaxPool2d({self.kernel}, {self.stride})"


class Flatten(Module):
    """A pattern of any shape as one list, row by row."""

    def __init__(self, *, init: float | None = None, seed: Seed = None) -> None:
        pass

    def forward(self, x: Any) -> Any:
        """The list."""
        labels = labels_of(x) if getattr(x, "ndim", 1) == 1 else None
        return for_numpy(list(flat_items(x, "Flatten")), labels)

    def __repr__(self) -> str:
        return "Flatten()"


class Sequential(Module):
    """Modules, or functions, one after another. Their keys start with `0.`, `1.` and so on."""

    def __init__(self, *modules: Any) -> None:
        for position, module in enumerate(modules):
            if isinstance(module, type) or not callable(module):
                raise TypeError(
                    f"part {position} is {module!r}, but must be a module, as in "
                    "Sequential(Flatten(), Layer(4, 2))"
                )
        self.modules = list(modules)
        if names := getattr(self.modules[0], "column_names", None) if modules else None:
            self.column_names = names

    def forward(self, x: Any) -> Any:
        """The last module's output."""
        for module in self.modules:
            x = module(x)
        return x

    def _parts(self) -> Mapping[str, Any]:
        return {**{str(i): part for i, part in enumerate(self)}, **self._other_parts("modules")}

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return Sequential(*self.modules[position])
        return self.modules[position]

    def __len__(self) -> int:
        return len(self.modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.modules)

    def __repr__(self) -> str:
        return f"Sequential({', '.join(map(repr, self))})"


def _pair(size: Any, name: str, least: int = 1) -> tuple[int, int]:
    sizes = [as_count(each, name, least) for each in one_or_many(size, name)]
    if len(sizes) not in (1, 2):
        raise ValueError(f"{name} must be a number or a pair, not {size!r}")
    return sizes[0], sizes[-1]


def _windows(image: Any, kernel: tuple[int, int], stride: tuple[int, int]) -> Any:
    """The axes are channel, row and column of the window, and then row and column within it."""
    if kernel[0] > image.shape[1] or kernel[1] > image.shape[2]:
        raise ValueError(
            f"a kernel of {kernel} does not fit in an image of {image.shape[1:]}: "
            "use a smaller kernel, or padding"
        )
    return sliding_window_view(image, kernel, axis=(1, 2))[:, :: stride[0], :: stride[1]]
