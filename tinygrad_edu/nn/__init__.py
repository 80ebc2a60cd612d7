"""Neural networks: `Module`, neurons and the layers made of them, and `load`."""

from .layers import MLP, Layer, Neuron, load
from .module import Model as Model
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
