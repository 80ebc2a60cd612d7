"""Training: `fit`, and the history that it returns."""

from .history import History
from .loop import fit

__all__ = ["History", "fit"]
