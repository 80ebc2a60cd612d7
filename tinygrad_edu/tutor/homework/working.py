"""The blanks of an exercise, and what each comes to when a learner works from their own answers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...delta.closed_form import Run, Site, through_f
from ...delta.mistakes import Slip, making
from ...delta.network import Array, Network
from ...delta.transfers import SOFTMAX
from ...sheet.writing.markup import to_text

Key = tuple[Any, ...]  # (kind, layer, unit) for a unit, (kind, place) for a weight, or (kind,)
Numbers = dict[Key, float]


@dataclass(frozen=True, repr=False)
class Blank:
    """One number to find. `name` is printed beside it, and `value` is not rounded.

    `kind` is "net", "out", "error", "slope", "delta", "change" or "weight". `place` is
    (layer, unit), (layer, unit, input) with None for a bias, or (). All count from 0.
    """

    name: str
    kind: str
    place: tuple[Any, ...]
    value: float

    def __repr__(self) -> str:
        return f"Blank({self.name!r}, {self.kind!r}, {self.place})"


class Style(NamedTuple):
    """One of the ways in which honest work differs from one learner to the next."""

    rounds: bool = False  # each result, before it is used again
    rounds_terms: bool = False  # each product too, before it is added
    slope_from_out: bool = False  # as out·(1 − out), and not from net
    halves: int = 0  # an exact half is rounded away from 0 (1), towards 0 (−1), or as floats do


EXACT = Style()
HONEST = [EXACT, Style(slope_from_out=True)] + [
    Style(True, terms, from_out) for terms in (False, True) for from_out in (False, True)
]


@dataclass
class Working:
    """The closed form for one pattern. Signs are the course's: `sign` times the article's."""

    run: Run
    lr: float
    decimals: int
    sign: int

    @property
    def unit(self) -> float:
        """One unit of the last decimal that is asked for."""
        return 10.0**-self.decimals

    def follow(
        self,
        given: Mapping[Key, float],
        style: Style = EXACT,
        slips: Iterable[tuple[list[int], Slip]] = (),
    ) -> Numbers:
        """What each step gives from the `given` results of earlier ones, with these slips."""
        found: Numbers = {}
        mistaken, network = making(slips), self.run.network
        sites: list[Site] = []

        def settled(keys: list[Key], values: Array, sign: int = 1) -> Array:
            """Note what the steps give, and go on with what the learner has."""
            found.update(zip(keys, (sign * values).ravel().tolist()))
            own = self._rounded(values, style) if style.rounds else values
            used = [sign * given[k] if k in given else x for k, x in zip(keys, own.ravel())]
            return np.reshape(used, values.shape)

        def vary(step: str, site: Site, value: Any) -> Any:
            if step == "net":
                sites.append(site)
            value = mistaken(step, site, self._in_style(style, step, site, value, sites))
            if step not in ("net", "out", "slope", "delta"):
                return value
            keys = [(step, site.at, j) for j in range(site.layer.size)]
            return settled(keys, value, self.sign if step == "delta" else 1)

        weights = self.run.weights[: network.parameters]
        run = Run(network, weights, self.run.X, self.run.D, self.run.loss, vary)
        found["error",] = self._error(run, style)
        places = range(network.parameters)
        changes = settled([("change", place) for place in places], run.backward(vary), self.sign)
        found.update(zip((("weight", p) for p in places), (weights + self.lr * changes).tolist()))
        return found

    def _in_style(self, style: Style, step: str, site: Site, value: Any, sites: list[Site]) -> Any:
        f, layer = site.layer.f, site.layer
        if step == "slope" and f is SOFTMAX:
            return site.out
        if step == "slope" and style.slope_from_out and f.f_prime_from_out:
            return f.f_prime_from_out(site.out)
        if step == "slope" and style.slope_from_out and f.name.endswith("relu"):
            return f.f_prime(site.out)  # out has the sign of net
        if style.rounds_terms and step == "net" and not layer.pool:
            return value + self._lost(site.weight * site.inputs.T, style)[:, None]
        if style.rounds_terms and step == "delta":
            lost = np.zeros(self.run.network.slots)
            for above in (each for each in sites[site.at + 1 :] if not each.layer.pool):
                np.add.at(
                    lost, above.layer.sources, self._lost((above.weight * above.delta).T, style)
                )
            return through_f(site, site.blame + lost[layer.units, None])
        return value

    def _rounded(self, values: Array, style: Style) -> Any:
        return (values * (1 + 1e-12 * style.halves)).round(self.decimals)

    def _lost(self, terms: Array, style: Style) -> Any:
        """What rounding each term does to the sum of each row."""
        return (self._rounded(terms, style) - terms).sum(axis=1)

    def _error(self, run: Run, style: Style) -> float:
        """On paper, the log is taken of the probability as it was written down."""
        loss, out, d = run.loss, run.outs[run.network.outputs], run.D.T
        if not (loss.partner or loss.squash):
            return float(run.errors[0])
        with np.errstate(all="ignore"):
            p = out if loss.squash is None else loss.squash(out)
            p = p.round(self.decimals) if style.rounds and loss.squash else p
            is_binary = "sigmoid" in (loss.partner, loss.squash_text)
            shares = [(d, p), *[(1 - d, 1 - p)] * is_binary]
            total = sum(np.where(a != 0, a * np.log(x), 0.0).sum() for a, x in shares)
        return float(-total / (len(d) if "@k" in loss.error_text[0] else 1))


def key_of(network: Network, kind: str, place: tuple[Any, ...]) -> Key:
    """Where `Working.follow` keeps a blank's number."""
    if len(place) < 3:
        return kind, *place
    at, j, i = place
    return kind, int(network.layers[at].places[j, -1 if i is None else i])


def ascii_name(symbol: str) -> str:
    """A symbol as a name that any keyboard and any spreadsheet can hold.

    >>> ascii_name("Δw_{h1,i2}"), ascii_name("∂C/∂b^{ 2}_{1}")
    ('dw_h1_i2', 'dC_db2_1')
    """
    text = re.sub(r"\^[\[(]?", "", to_text(symbol)).replace("δ", "delta")
    return re.sub(r"[\W_]+", "_", re.sub("[Δ∂]", "d", text), flags=re.ASCII).strip("_")
