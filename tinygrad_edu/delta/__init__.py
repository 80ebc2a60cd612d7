"""The delta rules of Goglia's "Backpropagation for Dummies", for any wiring, loss and notation.

Signs are the article's: δ = −∂E/∂net, and Δw = δ·out = −`w.grad`, without the learning rate.
"""

import importlib
from typing import TYPE_CHECKING

from ..sheet.notation import Notation
from .checking import check
from .passes import backprop, batch, single_unit, update

if TYPE_CHECKING:
    from ..judge.diagnosis import diagnose
    from ..sheet.worksheet import worksheet

# Users find these here, but they are built on this folder, and so live further on.
_HOMES = {"diagnose": "judge.diagnosis", "worksheet": "sheet.worksheet"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"..{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


__all__ = [
    "Notation",
    "backprop",
    "batch",
    "check",
    "diagnose",
    "single_unit",
    "update",
    "worksheet",
]
