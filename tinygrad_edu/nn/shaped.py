"""Layers for sequences and images are made of the same neurons, wired in another way.

They have PyTorch's shapes and keys, for one pattern with no batch axis. A pattern with several
axes is a NumPy array of objects, each of which is a Value or a plain number.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .. import ops
from ..core.listening import is_tracing
from ..core.numpy_functions import for_numpy
from ..engine import Operand
from ..support.arguments import as_count
from ..support.columns import labels_of
from ..support.sequences import as_objects, flat_items, one_or_many
from .activations import Activation, checked_activation
from .layers import Layer, Seed
from .module import Module

OneOrTwoSizes = int | Iterable[int]  # (height, width), or one number for both


class RNN(Module):
    """A recurrent layer: one `Layer`, run at each step on the input and on its own last output.

    It takes an array of shape (steps, nin), and returns every state, with shape (steps, hidden).
    The state starts at 0. The other arguments are as for `MLP`.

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
        self.nin = as_count(nin, "nin")
        self.hidden = as_count(hidden, "hidden")
        activation = checked_activation(activation)  # this refuses softmax, which a Layer takes
        self.step = Layer(nin + hidden, hidden, activation, init, seed, bias=bias)

    def forward(self, x: object) -> NDArray[np.object_]:
        """Return the state after each step."""
        sequence = as_objects(x, "an RNN", steps=None, nin=self.nin)
        _announce_size(self.step, runs=len(sequence))
        state = [0.0] * self.hidden
        states = []
        for inputs in sequence.tolist():
            state = one_or_many(self.step(inputs + state), "a step")
            states.append(state)
        return _object_array(states, (len(states), self.hidden))

    def _parts(self) -> Mapping[str, object]:
        neurons = self.step.neurons
        return {
            "weight_ih": [neuron.w[: self.nin] for neuron in neurons],  # from input to hidden
            "weight_hh": [neuron.w[self.nin :] for neuron in neurons],  # from hidden to hidden
            "bias": [neuron.b for neuron in neurons],
            **self._attributes_except("step"),
        }

    def __repr__(self) -> str:
        return f"RNN({self.nin}, {self.hidden}, {self.step.neurons[0].activation!r})"


class Conv2d(Module):
    """A convolution: one `Layer`, with a neuron per output channel, run on each patch of an image.

    It takes an array of shape (cin, height, width), and returns one of (cout, height′, width′).
    `kernel` is the size of a patch, `stride` the distance between patches, and `padding` the width
    of a border of zeros. Each is a number or a pair. The other arguments are as for `MLP`.

    >>> Conv2d(1, 4, 3, seed=0)(np.ones((1, 8, 8))).shape
    (4, 6, 6)
    """

    def __init__(
        self,
        cin: int,
        cout: int,
        kernel: OneOrTwoSizes,
        stride: OneOrTwoSizes = 1,
        padding: OneOrTwoSizes = 0,
        activation: Activation = "relu",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
    ) -> None:
        self.cin = as_count(cin, "cin")
        self.kernel = _as_pair(kernel, "kernel")
        self.stride = _as_pair(stride, "stride")
        self.padding = _as_pair(padding, "padding", least=0)
        activation = checked_activation(activation)  # this refuses softmax, which a Layer takes
        nin = cin * self.kernel[0] * self.kernel[1]
        self.patch = Layer(nin, as_count(cout, "cout"), activation, init, seed, bias=bias)

    def forward(self, x: object) -> NDArray[np.object_]:
        """Return a map of outputs for each channel."""
        image = as_objects(x, "a Conv2d", cin=self.cin, height=None, width=None)
        windows = _windows(_padded(image, *self.padding), self.kernel, self.stride)
        _, rows, columns, _, _ = windows.shape
        _announce_size(self.patch, runs=rows * columns)
        # Each row of this table is one patch, through all the channels.
        patches = windows.transpose(1, 2, 0, 3, 4).reshape(rows * columns, -1)
        outs = [one_or_many(self.patch(patch), "a patch") for patch in patches.tolist()]
        return _object_array(outs, (rows, columns, -1)).transpose(2, 0, 1)  # (cout, rows, columns)

    def _parts(self) -> Mapping[str, object]:
        neurons = self.patch.neurons
        return {
            "weight": _object_array([neuron.w for neuron in neurons], (-1, self.cin, *self.kernel)),
            "bias": [neuron.b for neuron in neurons],
            **self._attributes_except("patch"),
        }

    def __repr__(self) -> str:
        neurons = self.patch.neurons
        return f"Conv2d({self.cin}, {len(neurons)}, {self.kernel}, {neurons[0].activation!r})"


class MaxPool2d(Module):
    """This takes the largest number in each tile of each channel, and at a tie the first one.

    It takes an array of shape (channels, height, width). `kernel` is the size of a tile, and the
    tiles lie side by side unless a `stride` is given. Rows and columns that fill no tile are left
    out. It has no weights, so it ignores `init` and `seed`, which every layer accepts.
    """

    def __init__(
        self,
        kernel: OneOrTwoSizes,
        stride: OneOrTwoSizes | None = None,
        *,
        init: float | None = None,
        seed: Seed = None,
    ) -> None:
        self.kernel = _as_pair(kernel, "kernel")
        self.stride = self.kernel if stride is None else _as_pair(stride, "stride")

    def forward(self, x: object) -> NDArray[np.object_]:
        """Return the smaller image."""
        image = as_objects(x, "a MaxPool2d", channels=None, height=None, width=None)
        windows = _windows(image, self.kernel, self.stride)
        channels, rows, columns, _, _ = windows.shape
        tiles = windows.reshape(channels * rows * columns, -1).tolist()
        largest = [ops.largest(*tile) for tile in tiles]
        return _object_array([largest], (channels, rows, columns))

    def __repr__(self) -> str:
        return f"MaxPool2d({self.kernel}, {self.stride})"


class Flatten(Module):
    """This turns a pattern of any shape into one list, row after row.

    It has no weights, so it ignores `init` and `seed`, which every layer accepts.
    """

    def __init__(self, *, init: float | None = None, seed: Seed = None) -> None:
        pass

    def forward(self, x: object) -> list[Operand]:
        """Return the list. A pattern that was flat already keeps its columns' labels."""
        labels = labels_of(x) if getattr(x, "ndim", 1) == 1 else None
        return for_numpy(list(flat_items(x, "Flatten")), labels)

    def __repr__(self) -> str:
        return "Flatten()"


class Sequential(Module):
    """This runs modules, or plain functions, one after another.

    `model[0]` is the first of them, and its keys in `state_dict` start with `0.`. A slice is
    another `Sequential`, which shares the weights.
    """

    def __init__(self, *modules: Callable[..., object]) -> None:
        for position, module in enumerate(modules):
            if isinstance(module, type) or not callable(module):
                raise TypeError(
                    f"part {position} is {module!r}, but must be a module, as in "
                    "Sequential(Flatten(), Layer(4, 2))"
                )
        self.modules = list(modules)
        first_names = getattr(modules[0], "column_names", None) if modules else None
        if first_names:
            self.column_names = first_names

    def forward(self, x: object) -> Any:
        """Return the last module's output."""
        for module in self.modules:
            x = module(x)
        return x

    def _parts(self) -> Mapping[str, object]:
        numbered = {str(position): module for position, module in enumerate(self)}
        return {**numbered, **self._attributes_except("modules")}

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


def _as_pair(size: OneOrTwoSizes, name: str, least: int = 1) -> tuple[int, int]:
    sizes = [as_count(each, name, least) for each in one_or_many(size, name)]
    if len(sizes) not in (1, 2):
        raise ValueError(f"{name} must be a number or a pair, not {size!r}")
    return sizes[0], sizes[-1]


def _padded(image: NDArray[np.object_], top: int, left: int) -> NDArray[np.object_]:
    """Return the image with `top` rows of zeros above and below, and `left` columns each side."""
    channels, height, width = image.shape
    padded = np.full((channels, height + 2 * top, width + 2 * left), 0.0, dtype=object)
    padded[:, top : top + height, left : left + width] = image
    return padded


def _windows(
    image: NDArray[np.object_], kernel: tuple[int, int], stride: tuple[int, int]
) -> NDArray[np.object_]:
    """Return the image's windows, with shape (channels, rows, columns, *kernel)."""
    _, height, width = image.shape
    if kernel[0] > height or kernel[1] > width:
        raise ValueError(
            f"a kernel of {kernel} does not fit in an image of {(height, width)}: "
            "use a smaller kernel, or padding"
        )
    at_every_pixel = sliding_window_view(image, kernel, axis=(1, 2))
    return at_every_pixel[:, :: stride[0], :: stride[1]]


def _object_array(rows: Iterable[Iterable[object]], shape: tuple[int, ...]) -> NDArray[np.object_]:
    """Return the items of all the rows, in this shape.

    `np.array` would do the same, but slowly, since it asks each item whether it is a sequence.
    """
    return np.fromiter(itertools.chain.from_iterable(rows), dtype=object).reshape(shape)


def _announce_size(layer: Module, runs: int) -> None:
    """Let `jit` refuse at once, if so many runs of a layer would make too large a graph."""
    if not is_tracing() or type(layer) is not Layer:
        return
    from ..native.limits import expect  # `native` loads only when it is needed

    nodes = operands = 0
    for neuron in layer.neurons:
        nodes += 1 if neuron.activation in ("linear", "softmax") else 2  # its sum, and f of that
        operands += 2 * len(neuron.w)
    expect(runs * nodes, runs * operands)
