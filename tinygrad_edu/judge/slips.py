"""A slip is one way to make a mistake in one layer. It rewrites some formulas of a sheet.

For example, `Slip("delta", lambda at, right: 2.0 * right)` doubles a layer's δ. Its target is one
of these whole cells:

    "slope"                f′(net)
    "delta"                δ
    "error"                the pattern's error
    "change"               Δw, or the gradient that the course has in its place
    "update"               the new weights

or one of the named parts of a formula (see `Part`), which are in brackets here:

    "added bias"           net = W·inputs + [b]
    "weights going back"   the layer below gets [W]ᵀ·δ
    "signal going back"    the layer below gets Wᵀ·[δ]
    "signal in a change"   ΔW = [δ]·inputsᵀ, and Δb = [δ]
    "inputs in a change"   ΔW = δ·[inputs]ᵀ
    "weights' share"       ΔW = [δ·inputsᵀ]
    "biases' share"        Δb = [δ, summed over the patterns]
    "sum over uses"        ΔW = [the sum of the shares from every use of a shared weight]
    "rate"                 W ← W + [η]·ΔW
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..sheet.expressions import Expr, Part, Ref, replaced
from ..sheet.network import NetworkSheet
from ..sheet.passes import LayerCells, PassCells, WeightBlock

_WHOLE_CELLS = ("slope", "delta", "error", "change", "update")
# These belong to a bank of weights, which all the uses of a layer share.
_BANK_TARGETS = ("change", "update", "rate", "sum over uses")


@dataclass(eq=False)
class Site:
    """This is a place where a slip can be made: one use of a layer, in one pass.

    `cells` has the layer's net, out, δ and the rest, from which a wrong formula can be built.
    """

    sheet: NetworkSheet
    of_pass: PassCells
    cells: LayerCells
    block_number: int = 0  # a recurrent layer has two blocks of weights
    _cells_by_target: dict[str, list[Ref]] = field(default_factory=dict)

    @property
    def block(self) -> WeightBlock:
        """The block of weights that the rewritten part belongs to."""
        return self.cells.blocks[self.block_number]

    @property
    def is_output(self) -> bool:
        """Whether the layer has outputs of the network."""
        return self.cells.target is not None

    @property
    def patterns(self) -> int:
        """The number of patterns in this step's batch."""
        return len(self.sheet.batches[self.of_pass.step])

    @property
    def mean_in_delta(self) -> float:
        """The 1/n of a mean over n patterns if the course puts it into δ, and else 1."""
        is_here = self.sheet.problem.is_mean and self.sheet.notation.signal_holds_mean
        return 1 / self.patterns if is_here else 1.0

    @property
    def mean_in_change(self) -> float:
        """The 1/n of a mean over n patterns if the course puts it into Δw, and else 1."""
        is_here = self.sheet.problem.is_mean and not self.sheet.notation.signal_holds_mean
        return 1 / self.patterns if is_here else 1.0

    def in_block(self, number: int) -> Site:
        """Return the same site, for a part of another block."""
        return Site(self.sheet, self.of_pass, self.cells, number)

    def parts(self, name: str) -> list[tuple[Ref, Part]]:
        """Return the layer's parts of this name, each with the cell that it is in."""
        return self.sheet.parts.get((name, self.cells.at, self.of_pass.turn), [])

    def cells_with(self, target: str) -> list[Ref]:
        """Return the cells that a slip with this target rewrites here."""
        if target not in self._cells_by_target:
            refs = self._find_cells(target)
            self._cells_by_target[target] = [ref for ref in refs if ref in self.sheet.cells]
        return self._cells_by_target[target]

    def _find_cells(self, target: str) -> list[Ref]:
        if target == "slope":
            return [] if self.cells.slope is None else [self.cells.slope]
        if target == "delta":
            return [self.cells.delta]
        if target == "error":
            return [self.of_pass.error]
        if target in _BANK_TARGETS:
            return [self._cell_of_bank(bank, target) for bank in self._banks]
        return [ref for ref, _ in self.parts(target)]

    @functools.cached_property
    def _banks(self) -> list[int]:
        """The banks that hold the layer's weights and biases."""
        bank_of = self.sheet.banks.bank_of
        places = self.cells.layer.places
        parameters = places[places < len(bank_of)]  # a fixed weight is in no bank
        return np.flatnonzero(np.bincount(bank_of[parameters])).tolist()

    def _cell_of_bank(self, bank: int, target: str) -> Ref:
        sheet, step = self.sheet, self.of_pass.step
        # Some courses have the learning rate in Δw, and others in the update.
        is_rate_in_update = target == "rate" and not sheet.notation.rate_in_change
        if is_rate_in_update and sheet.training.momentum:
            return sheet.bank_ref("move", bank, step)
        if is_rate_in_update or target == "update":
            return sheet.bank_ref("weight", bank, step + 1)
        return sheet.bank_ref("change", bank, step)


Rewrite = Callable[[Site, Expr], Expr]  # from the right formula at a site to the wrong one


@dataclass(eq=False)
class Slip:
    """A slip replaces its `target` by `rewrite(site, right formula)`, at every use of one layer."""

    target: str
    rewrite: Rewrite
    is_common: bool = True  # a rare slip is named only if no common one gives the numbers
    is_factor: bool = False  # all that it does is to multiply
    may_be_usual: bool = True  # see `usual_among` in mistakes.py

    # `slips_in` fills in the rest.
    cause: str = ""  # the name of the mistake
    rank: int = 0  # its position in the table, which orders the slips that have one target
    sites: tuple[Site, ...] = ()  # all the uses of the layer, in every pass and step
    cells: dict[Ref, Site] = field(default_factory=dict)  # the cells that it rewrites

    @functools.cached_property
    def is_in_part(self) -> bool:
        """Whether it rewrites a named part, and not a whole cell."""
        return self.target not in _WHOLE_CELLS

    @property
    def layer(self) -> int:
        """The position of the layer's first use."""
        return self.sites[0].cells.at

    def site_of(self, part: Part, ref: Ref) -> Site | None:
        """Return the site of a part of the cell `ref`, or None if it is another layer's part."""
        if self.target in _BANK_TARGETS:
            return self.cells.get(ref)
        site = self._site_by_layer_and_pass.get((part.at, part.turn))
        if site is not None and part.block > 0:
            return site.in_block(part.block)
        return site

    @functools.cached_property
    def _site_by_layer_and_pass(self) -> dict[tuple[int, int], Site]:
        return {(site.cells.at, site.of_pass.turn): site for site in self.sites}


def sites_by_layer(sheet: NetworkSheet) -> list[tuple[Site, ...]]:
    """Return all the uses of each layer but the pools: in every time step, pattern and step."""
    uses: dict[tuple[int, str], list[Site]] = {}
    for each_pass in sheet.passes:
        network = each_pass.network
        for number, family in enumerate(network.families):
            first = network.layers[family[0]]
            if first.pool:
                continue
            # Each pattern may have its own wiring, so a layer is known by its first parameter.
            # One that has none is known by its position, made negative so that it is no place.
            place = int(first.places.flat[0])
            identity = place if place < network.parameters else -1 - number
            sites = [Site(sheet, each_pass, each_pass.layers[at]) for at in family]
            uses.setdefault((identity, first.f.name), []).extend(sites)
    return [tuple(sites) for sites in uses.values()]


def rewritten_sheet(sheet: NetworkSheet, slips: Iterable[Slip]) -> NetworkSheet:
    """Return the sheet of a learner who makes all these slips."""
    ordered = in_order(slips)
    has_slips_in_parts = any(slip.is_in_part for slip in ordered)
    touched = {ref for slip in ordered for ref in slip.cells}
    rewritten_parts: dict[Part, Expr] = {}
    formulas = {}
    for ref, right in sheet.cells.items():  # in order, so that each part is rewritten just once
        if ref in touched:
            formulas[ref] = rewrite_cell(ordered, ref, right)
            if has_slips_in_parts:
                formulas[ref] = _rewrite_all_parts(ordered, ref, formulas[ref], rewritten_parts)
    return sheet.with_formulas(formulas)


def _rewrite_all_parts(slips: list[Slip], ref: Ref, formula: Expr, done: dict[Part, Expr]) -> Expr:
    def change(expr: Expr) -> Expr:
        if not isinstance(expr, Part):
            return expr
        if expr not in done:
            inner = rewrite_part(slips, expr, ref)
            # A rewrite may bring in parts of other formulas, in which further slips are made.
            done[expr] = expr if inner is expr.inner else replaced(inner, change)
        return done[expr]

    return replaced(formula, change)


def in_order(slips: Iterable[Slip]) -> list[Slip]:
    """Sort slips into the order in which they are made, which the next two functions need."""
    return sorted(slips, key=lambda slip: slip.rank)


def rewrite_cell(slips: list[Slip], ref: Ref, formula: Expr) -> Expr:
    """Return a cell's formula after those of the slips that rewrite it as a whole."""
    for slip in slips:
        if not slip.is_in_part and ref in slip.cells:
            formula = slip.rewrite(slip.cells[ref], formula)
    return formula


def rewrite_part(slips: list[Slip], part: Part, ref: Ref) -> Expr:
    """Return what a part of the cell `ref` holds after those of the slips that rewrite it."""
    inner = part.inner
    for slip in slips:
        if slip.target == part.name:
            site = slip.site_of(part, ref)
            if site is not None:
                inner = slip.rewrite(site, inner)
    return inner
