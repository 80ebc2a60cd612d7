"""A slip is one way to make a mistake in one layer. It is a rewrite of some formulas of a sheet."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..sheet.expressions import Expr, Part, Ref, replaced
from ..sheet.network import NetworkSheet
from ..sheet.passes import LayerCells, PassCells, WeightBlock

# What a slip may rewrite, besides the named parts of a pass's formulas.
_ROLES = ("slope", "delta")  # a layer's whole cell
_OF_BANKS = ("change", "update", "rate", "sum over uses")  # in the cells of a layer's weights


@dataclass(eq=False)
class Site:
    """One use of a layer, in one pass. `block_number` is that of the part being rewritten."""

    sheet: NetworkSheet
    of_pass: PassCells
    cells: LayerCells
    block_number: int = 0
    _cells_with: dict[str, list[Ref]] = field(default_factory=dict)

    @property
    def block(self) -> WeightBlock:
        """The block of weights that the rewritten part belongs to."""
        return self.cells.blocks[self.block_number]

    @property
    def patterns(self) -> int:
        """The number of patterns in this step's batch."""
        return len(self.sheet.batches[self.of_pass.step])

    @property
    def mean(self) -> float:
        """1/n for a mean over the n patterns, and 1 for their sum."""
        return 1 / self.patterns if self.sheet.problem.is_mean else 1.0

    @functools.cached_property
    def banks(self) -> list[int]:
        """The banks that hold the layer's weights and biases."""
        bank_of, places = self.sheet.banks.bank_of, self.cells.layer.places
        return np.flatnonzero(np.bincount(bank_of[places[places < len(bank_of)]])).tolist()

    def in_block(self, number: int) -> Site:
        """The same site, for a part of another block."""
        return Site(self.sheet, self.of_pass, self.cells, number)

    def cells_with(self, target: str) -> list[Ref]:
        """The cells that a slip with this target rewrites here."""
        if target not in self._cells_with:
            self._cells_with[target] = _cells(self, target)
        return self._cells_with[target]

    def parts(self, name: str) -> list[tuple[Ref, Part]]:
        """The layer's parts of this name, each with the cell that it is in."""
        return self.sheet.parts.get((name, self.cells.at, self.of_pass.turn), [])


Rewrite = Callable[[Site, Expr], Expr]


@dataclass(eq=False)
class Slip:
    """`rewrite(site, right formula)` replaces the `target` at each of the `sites`.

    The target is the name of a Part, or one of these whole cells: the layer's "slope" or
    "delta", its weights' "change" or "update", or the pass's "error". The sites are all the uses of
    the layer, in every pass and step. `rank` orders the slips that have one target.
    """

    target: str
    rewrite: Rewrite
    is_common: bool = True
    is_factor: bool = False  # all that it does is to multiply
    cause: str = ""
    rank: int = 0
    sites: tuple[Site, ...] = ()
    cells: dict[Ref, Site] = field(default_factory=dict)  # whose formulas it rewrites

    @functools.cached_property
    def is_in_part(self) -> bool:
        """Whether it rewrites a named part, and not a whole cell."""
        return self.target not in (*_ROLES, "error", "change", "update")

    @property
    def layer(self) -> int:
        """The position of the layer's first use."""
        return self.sites[0].cells.at

    @functools.cached_property
    def _site_at(self) -> dict[tuple[int, int], Site]:
        return {(site.cells.at, site.of_pass.turn): site for site in self.sites}

    def site_of(self, part: Part, ref: Ref) -> Site | None:
        """The site of a part of the cell `ref`, if this slip rewrites that part."""
        if self.target in _OF_BANKS:
            return self.cells.get(ref)
        site = self._site_at.get((part.at, part.turn))
        return site.in_block(part.block) if site and part.block else site


def _cells(site: Site, target: str) -> list[Ref]:
    sheet, step = site.sheet, site.of_pass.step
    if target in _ROLES:
        refs = [getattr(site.cells, target)]
    elif target == "error":
        refs = [site.of_pass.error]
    elif target in _OF_BANKS:
        refs = [_bank_cell(sheet, target, bank, step) for bank in site.banks]
    else:
        return [ref for ref, _ in site.parts(target)]
    return [ref for ref in refs if ref in sheet.cells]


def _bank_cell(sheet: NetworkSheet, target: str, bank: int, step: int) -> Ref:
    is_in_update = target == "rate" and not sheet.notation.rate_in_change
    if is_in_update and sheet.training.momentum:
        return sheet.bank_ref("move", bank, step)
    if is_in_update or target == "update":
        return sheet.bank_ref("weight", bank, step + 1)
    return sheet.bank_ref("change", bank, step)


def sites_by_layer(sheet: NetworkSheet) -> list[tuple[Site, ...]]:
    """For each layer but the pools, all its uses: in every time step, pattern and step."""
    uses: dict[object, list[Site]] = {}
    for each in sheet.passes:
        network = each.network
        for number, family in enumerate(network.families):
            first = network.layers[family[0]]
            if first.pool:
                continue
            # Where each pattern has its own wiring, a layer is known by its first weight.
            place = int(first.weights.flat[0])
            name = (place if place < network.parameters else -1 - number, first.f.name)
            uses.setdefault(name, []).extend(Site(sheet, each, each.layers[at]) for at in family)
    return [tuple(sites) for sites in uses.values()]


def making(sheet: NetworkSheet, slips: Iterable[Slip]) -> NetworkSheet:
    """The sheet of a learner who makes all these slips."""
    ordered = in_order(slips)

    def rewritten(ref: Ref) -> Expr:
        def change(expr: Expr) -> Expr:
            if not isinstance(expr, Part):
                return expr
            inner = part_with(ordered, expr, ref)
            # A rewrite may bring in parts of other formulas, in which further slips are made.
            return expr if inner is expr.inner else replaced(inner, change)

        formula = cell_with(ordered, ref, sheet.cells[ref])
        return replaced(formula, change) if any(slip.is_in_part for slip in ordered) else formula

    touched = {ref for slip in ordered for ref in slip.cells}
    return sheet.with_formulas({ref: rewritten(ref) for ref in touched})


def in_order(slips: Iterable[Slip]) -> list[Slip]:
    """The slips in the order in which they are made, which the next two functions need."""
    return sorted(slips, key=lambda slip: slip.rank)


def cell_with(slips: list[Slip], ref: Ref, formula: Expr) -> Expr:
    """A cell's formula, with those of the slips that rewrite it as a whole."""
    for slip in slips:
        if not slip.is_in_part and (site := slip.cells.get(ref)):
            formula = slip.rewrite(site, formula)
    return formula


def part_with(slips: list[Slip], part: Part, ref: Ref) -> Expr:
    """What a part of the cell `ref` holds, with those of the slips that rewrite it."""
    inner = part.inner
    for slip in slips:
        if slip.target == part.name and (site := slip.site_of(part, ref)):
            inner = slip.rewrite(site, inner)
    return inner
