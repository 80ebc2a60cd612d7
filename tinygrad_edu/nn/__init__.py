"""Neural networks: `Module`, `Neuron`, `Layer`, `MLP`, and `load`."""

from .layers import MLP, Layer, Neuron, load
from .module import Module

__all__ = ["MLP", "Layer", "Module", "Neuron", "load"]
