"""Banks: a model's parameters, sorted into the arrays that a sheet has cells for.

In an MLP, each layer's weights are a bank, and so are its biases. Layers that share their weights
share the bank. Parameters that form no such array, as when just two are tied, lie in a column.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..delta.network import Network
from ..support.tables import Array, Index
from .expressions import Expr, Gather, Ref, Reshaped, Scatter


class Bank(NamedTuple):
    """Its `role` is "weight" or "bias", and `places` says which parameter each item is.

    `at` is the first layer that uses it, or -1, and `block` which of that layer's blocks it is.
    It `is_whole` if that block is just this array.
    """

    role: str
    places: Index
    at: int
    block: int
    is_whole: bool

    @property
    def change_role(self) -> str:
        """The role of the cell that has its Δw, or its gradient."""
        return "db" if self.role == "bias" else "dw"


class Banks(list[Bank]):
    """The banks so far. `bank_of` and `position_of` say where each parameter lies, row by row."""

    def __init__(self, network: Network) -> None:
        self.is_bias = network.is_bias
        self.bank_of = np.full(network.parameters, -1)
        self.position_of = np.zeros(network.parameters, np.int64)
        self._wholes: dict[tuple[int, bytes], int] = {}

    def take_in(self, places: Index, at: int, block: int) -> None:
        """Give a bank to those parameters among these places that have none yet."""
        if self.whole(places) is not None:
            return
        known = places[places < len(self.bank_of)]
        is_new = np.zeros(len(self.bank_of), bool)
        is_new[known] = True
        is_new &= self.bank_of < 0
        for role, is_of_role in (("weight", ~self.is_bias), ("bias", self.is_bias)):
            new = np.flatnonzero(is_new & is_of_role)
            if not len(new):
                continue
            is_whole = len(new) == places.size and at >= 0
            if is_whole:
                self._wholes[len(places), places.tobytes()] = len(self)
            own = places if is_whole else new[:, None]
            self.bank_of[own.ravel()], self.position_of[own.ravel()] = (
                len(self),
                np.arange(own.size),
            )
            self.append(Bank(role, own, at, block, is_whole))

    def whole(self, places: Index) -> int | None:
        """The bank that has just these places, in this arrangement."""
        return self._wholes.get((len(places), places.tobytes()))

    def ref(self, bank: int, step: int) -> Ref:
        """The bank's numbers before this step."""
        return Ref(self[bank].role, bank, step)

    def formula(self, places: Index, fixed: Array, step: int) -> Expr:
        """The array of the weights at these places. Those past the parameters are `fixed`."""
        if (bank := self.whole(places)) is not None:
            return self.ref(bank, step)
        flat, count = places.ravel(), len(self.bank_of)
        banks = np.append(self.bank_of, np.full(len(fixed), -1))[flat]
        used = np.unique(banks[banks >= 0])
        parts = tuple(
            Reshaped(self.ref(b, step), self[b].places.shape[1], 1) for b in used.tolist()
        )
        which = np.where(banks >= 0, np.searchsorted(used, banks), -1)
        rows = np.append(self.position_of, np.zeros(len(fixed), np.int64))[flat]
        numbers = np.append(np.zeros(count), fixed)[flat]
        return Reshaped(Gather(parts, which, rows, numbers), 1, places.shape[1])

    def shares(self, places: Index, term: Expr) -> dict[int, Expr]:
        """What each bank gets of a term that has a number for each of these places."""
        if (bank := self.whole(places)) is not None:
            return {bank: term}
        flat = places.ravel()
        learning = np.flatnonzero(flat < len(self.bank_of))
        banks, shares = self.bank_of[flat[learning]], dict[int, Expr]()
        for bank in np.unique(banks).tolist():
            sources, own = learning[banks == bank], self[bank].places
            column = Reshaped(term, places.shape[1], 1)
            spread = Scatter(column, sources, self.position_of[flat[sources]], own.size)
            shares[bank] = Reshaped(spread, 1, own.shape[1])
        return shares
