"""These are the delta rules of Goglia's "Backpropagation for Dummies", for any wiring and loss.

Signs are the article's: δ = −∂E/∂net, and Δw = δ·out = −`w.grad`, without the learning rate.

To compare the rules with a textbook, read the first four files. The others prepare for them.

    network.py       says which units there are, and which weight each connection uses
    closed_form.py   works the delta rule on such a network, in plain NumPy
    transfers.py     has each activation's f and f′
    output_rules.py  has each loss's E and −∂E/∂out
    log_losses.py    cancels a cross-entropy against the f′ of a sigmoid or a softmax
    passes.py        has the public calls `backprop`, `batch`, `update` and `single_unit`
    checking.py      has `check`, which compares autograd with the closed form
    check_table.py   makes the rows of its report
    problem.py       turns a user's model, patterns and loss into a Problem
    targets.py       checks that the loss suits the outputs and the targets
    plain.py         makes the network of a plain MLP from its sizes
    wiring.py        reads the network of any other model off one forward pass
    units.py         finds the units in the graph of that pass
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
