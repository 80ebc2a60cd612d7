"""What a course's conventions call the quantities of an update."""

from __future__ import annotations

from .notation import Notation


def change_of(notation: Notation, weight: str, has_rows: bool = False) -> str:
    """Return the symbol for what is found for a weight, such as Δw or ∂C/∂w."""
    return notation.change_of(weight, has_rows)
