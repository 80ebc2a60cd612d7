"""Neural networks, built from Values. Read the files in this order.

- module.py has `Module`, the base of every model, which finds the weights in its attributes.
- layers.py has `Neuron`, `Layer` and `MLP`, and `load`.
- activations.py lists the activations that have a name.
- shaped.py has the layers for sequences and images, and `Sequential`.

The rest can be skipped, since training does not depend on it.

- arrays.py runs an MLP on many rows at once in NumPy, for `predict`.
- model_file.py reads and writes the file of a saved MLP.
- calls.py remembers which module made which nodes, for the boxes in a picture.
"""

from .layers import MLP, Layer, Neuron, load
from .module import Model as Model  # a type for annotations, so it is not in `__all__`
from .module import Module
from .shaped import RNN, Conv2d, Flatten, MaxPool2d, Sequential

__all__ = [
    "MLP",
    "RNN",
    "Conv2d",
    "Flatten",
    "Layer",
    "MaxPool2d",
    "Module",
    "Neuron",
    "Sequential",
    "load",
]
