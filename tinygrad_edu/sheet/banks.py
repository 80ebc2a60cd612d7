"""A *bank* is an array of parameters that a sheet has one cell for, such as a weight matrix.

In an MLP, each layer's weights are a bank, and so are its biases. Layers that share their weights
share the bank. Parameters that form no such array, as when just two are tied, lie in a column.

A parameter's *place* is its position in the flat list of all the model's parameters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..delta.network import Network
from ..support.tables import Array, Index
from .expressions import Expr, Gather, Ref, Reshaped, Scatter


class Bank(NamedTuple):
    """This is one array of weights, or of biases."""

    role: str  # "weight" or "bias"
    places: Index  # which parameter each item is
    at: int  # the first layer that uses it, or -1 if none does
    block: int  # which of that layer's blocks of weights it is in
    is_whole: bool  # whether that block is just this array

    @property
    def change_role(self) -> str:
        """The role of the cell that has its Δw, or its gradient."""
        return "db" if self.role == "bias" else "dw"


class Banks(list[Bank]):
    """These are a model's banks. They are known by their numbers in this list.

    For each parameter, `bank_of` has its bank, and `position_of` its position there, row by row.
    """

    def __init__(self, network: Network) -> None:
        self.is_bias = network.is_bias
        self.bank_of = np.full(network.parameters, -1)
        self.position_of = np.zeros(network.parameters, np.int64)
        self._wholes: dict[tuple[int, bytes], int] = {}

    def take_in(self, places: Index, at: int, block: int) -> None:
        """Give a bank to those parameters among these places that have none yet."""
        if self.whole(places) is not None:
            return
        learning = places[places < len(self.bank_of)]  # Any others are fixed weights.
        is_new = np.zeros(len(self.bank_of), bool)
        is_new[learning] = self.bank_of[learning] < 0
        for role, is_of_role in (("weight", ~self.is_bias), ("bias", self.is_bias)):
            new = np.flatnonzero(is_new & is_of_role)
            if not len(new):
                continue
            if len(new) == places.size and at >= 0:
                self._wholes[_key(places)] = len(self)
                self._add(Bank(role, places, at, block, is_whole=True))
            else:
                self._add(Bank(role, new[:, None], at, block, is_whole=False))

    def _add(self, bank: Bank) -> None:
        places = bank.places.ravel()
        self.bank_of[places] = len(self)
        self.position_of[places] = np.arange(len(places))
        self.append(bank)

    def whole(self, places: Index) -> int | None:
        """Return the bank that has just these places in this arrangement, if there is one."""
        return self._wholes.get(_key(places))

    def ref(self, bank: int, step: int) -> Ref:
        """Return the given or the cell that has the bank's numbers before this step."""
        return Ref(self[bank].role, bank, step)

    def formula(self, places: Index, fixed: Array, step: int) -> Expr:
        """Return the array of the weights at these places. Any past the parameters are `fixed`."""
        whole = self.whole(places)
        if whole is not None:
            return self.ref(whole, step)
        # Each bank is laid out as a column. The weights are gathered from those, and reshaped.
        flat = places.ravel()
        banks = np.append(self.bank_of, np.full(len(fixed), -1))[flat]
        rows = np.append(self.position_of, np.zeros(len(fixed), np.int64))[flat]
        constants = np.append(np.zeros(len(self.bank_of)), fixed)[flat]
        used = np.unique(banks[banks >= 0])
        columns = [_as_column(self.ref(bank, step), self[bank].places) for bank in used.tolist()]
        which = np.where(banks >= 0, np.searchsorted(used, banks), -1)
        return _shaped_like(Gather(tuple(columns), which, rows, constants), places)

    def shares(self, places: Index, term: Expr) -> dict[int, Expr]:
        """Return what each bank gets of a term that has a number for each of these places.

        This is the reverse of `formula`.
        """
        whole = self.whole(places)
        if whole is not None:
            return {whole: term}
        flat = places.ravel()
        learning = np.flatnonzero(flat < len(self.bank_of))
        banks = self.bank_of[flat[learning]]
        shares: dict[int, Expr] = {}
        for bank in np.unique(banks).tolist():
            sources = learning[banks == bank]
            targets = self.position_of[flat[sources]]
            column = Scatter(_as_column(term, places), sources, targets, self[bank].places.size)
            shares[bank] = _shaped_like(column, self[bank].places)
        return shares


def _key(places: Index) -> tuple[int, bytes]:
    """Return what stands for an array in a dict: its number of rows, and its contents."""
    return len(places), places.tobytes()


def _as_column(array: Expr, places: Index) -> Expr:
    return Reshaped(array, inner_columns=places.shape[1], columns=1)


def _shaped_like(column: Expr, places: Index) -> Expr:
    return Reshaped(column, inner_columns=1, columns=places.shape[1])
