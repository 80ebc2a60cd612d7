"""A worked step with gaps, for the page to fill with the numbers of the moment.

The worksheet's own code writes it, on Values in place of floats. Wherever that would print a
number, it leaves a gap, and the Value becomes one more result of the traced graph.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .... import ops
from ....calculus import gradients
from ....core.functions import dot, softmax
from ....delta.closed_form import Site
from ....delta.notation import Notation
from ....delta.problem import Problem
from ....delta.transfers import LINEAR, SOFTMAX
from ....delta.unit_form import Both, Link, UnitForm
from ....delta.worked import Step
from ....engine import Value, as_value, topological_order
from ....sheet.writing.markup import to_simple_html

Loss = Callable[[list[Value], list[Value]], Value]  # of flat outputs, and a row of D
SEED = Value(1.0)  # marks where the backward pass starts, for `branches` to find


def gap(table: str, index: object, is_factor: bool = False) -> str:
    """Where the page puts `table[index]`. A factor gets brackets if it is negative."""
    return f"‹{table} {index}{' factor' * is_factor}›"


class Chains(UnitForm):
    """After `record` has been traced, `formulas` has them as HTML.

    Its results are the error, then each unit's out, then its δ, then its f′, and then the rest.
    `problem` has one pattern. If `is_own_loss`, its loss only stands in for the user's.
    """

    def __init__(self, problem: Problem, notation: Notation, loss: Loss, is_own_loss: bool) -> None:
        super().__init__(copy.copy(problem), notation, digits=4)
        self.user_loss, self.is_own_loss = loss, is_own_loss
        self.places = problem.parameters.place
        self.results: dict[Value, int] = {}

    def record(self, row: list[Value]) -> list[Value]:
        """Run the network on a row of X and of D, and write the formulas."""
        network, run, d = self.network, self.run, row[self.network.inputs :]
        run.weights = _column([*self.places, *network.fixed.tolist()])[:, 0]
        self.outs = _column([*row[: network.inputs], *network.constants.tolist()])
        run.sites = [self._run_layer(site) for site in run.sites]
        outputs = self.outs[network.outputs, 0].tolist()
        error = self.user_loss(outputs, d)
        nets, outs, slopes = (
            [x for site in run.sites for x in getattr(site, part)[:, 0]]
            for part in ("net", "out", "slope")
        )
        found = -_column(gradients(SEED * error, nets + outs))
        for site in run.sites:
            own = np.arange(site.layer.size) + site.layer.units.start - network.first_unit
            site.delta, site.blame, site.uncancelled = found[own], found[own + len(nets)], 0.0
        run.errors = np.array([error])
        self.chances = _column(squashed(outputs, self.loss.squash_text))
        if len(d) == 1 < len(outputs):  # a class index
            d = [ops.equals(d[0], k) for k in range(len(outputs))]
        self.problem.D = _column(d).T
        self.changes = np.array([_Change(place) for place in range(network.parameters)])
        self.penalties = self._penalties(outputs, row[network.inputs :]) if self.is_own_loss else {}
        self._first = 1 + 3 * len(nets)
        self.formulas = self._formulas()
        firsts = [error, *outs, *found[: len(nets), 0], *slopes]
        return [as_value(x) for x in (*firsts, *self.results)]

    def _penalties(self, outputs: list[Value], d: list[Value]) -> dict[int, Value]:
        """The loss's slope for each weight that it reads other than through the outputs."""
        alone = as_value(self.user_loss([as_value(out).detach() for out in outputs], d))
        read = {x: None for node in topological_order(alone) for x in node.inputs}
        weights = [x for x in read if x in self.places]
        return dict(zip(map(self.places.__getitem__, weights), gradients(SEED * alone, weights)))

    def _change(self, place: int) -> str:
        rule, working, result = _lines([self.change(place)])[0].split("\n")
        if place in self.penalties:
            sign = "−" if self.notation.sign > 0 else "+"
            working = working or " = " + to_simple_html(
                self._product(*self.names.uses[place][0], 0)[1]
            )
            rule += to_simple_html(f" {sign} ∂penalty/∂{self.names.weight(place)}")
            working += f" {sign} {self.f(self.penalties[place])}"
        return f"{rule}\n{working}\n{result}"

    def _run_layer(self, site: Site) -> Site:
        layer, inputs = site.layer, self.outs[site.layer.sources, 0].tolist()
        weight = self.run.weights[layer.weights]
        if layer.pool:
            op = ops.largest if layer.pool == "first" else ops.maximum
            nets = [op(*map(as_value, inputs))]
            weight = _column(op.partials(nets[0], *inputs))
        else:
            extra = [1.0] * (layer.bias is not None)
            nets = [dot(row.tolist(), inputs + extra) for row in self.run.weights[layer.places]]
        if layer.f is SOFTMAX:
            outs = slopes = softmax(nets)
        else:
            f = ops.identity if layer.f is LINEAR else ops.TABLE[layer.f.name]
            outs = list(map(f, nets))
            slopes = [f.partials(out, net)[0] for out, net in zip(outs, nets)]
        self.outs = np.concatenate([self.outs, _column(outs)])
        numbers = {"net": _column(nets), "out": _column(outs), "slope": _column(slopes)}
        return dataclasses.replace(site, weight=weight, **numbers)

    def _formulas(self) -> dict[str, Any]:
        units = [{"forward": list[str](), "back": []} for _ in range(self.network.slots)]
        for site in self.run.sites:
            for way, steps in (
                ("forward", self.forward(site, 0)),
                ("back", self.deltas(site, 0, term_by_term=False)),
            ):
                for step in steps:
                    units[site.layer.units.start + (step.unit or 0)][way] += _lines([step])
        if self.is_own_loss:
            error = [Step(self.notation.error, "", self.n(self.run.errors[0]))]
        else:
            error = [*self.squashed(0), self.error(0, self.notation.error)]
        changes = {place: self._change(place) for place in self.names.uses}
        inputs = [
            to_simple_html(self.names.unit("out", slot)) for slot in range(self.network.inputs)
        ]
        return {"inputs": inputs, "units": units, "error": _lines(error), "changes": changes}

    def _blame(self, slot: int, links: list[Link], p: int, is_cancelled: bool) -> Both:
        if not (self.is_own_loss and slot in self.outputs):
            return super()._blame(slot, links, p, is_cancelled)
        site = self.run.sites[self.network.layer_of[slot]]
        slope = f"∂{self.notation.error}/∂{self.names.unit('out', slot)}"
        blame = self.signal * site.blame[slot - site.layer.units.start, p]
        return f"({'−' * (self.notation.sign > 0)}{slope})", self.f(blame)

    def n(self, value: Any) -> str:
        """A gap for a number."""
        return self._gap(value, False) or super().n(value)

    def f(self, value: Any) -> str:
        """A gap for a factor."""
        return self._gap(value, True) or super().f(value)

    def _gap(self, value: Any, is_factor: bool) -> str | None:
        if isinstance(value, _Change):
            return gap("changes", value.place)
        if not isinstance(value, Value):
            return None
        if value in self.places:
            return gap("weights", self.places[value], is_factor)
        index = self.results.setdefault(value, self._first + len(self.results))
        return gap("results", index, is_factor)


@dataclasses.dataclass
class _Change:
    """A weight's Δw. The page takes that from the very code that it trains with."""

    place: int


def squashed(outputs: list[Any], activation: str) -> list[Any]:
    """The probabilities that a loss on logits makes of the outputs, or else the outputs."""
    if activation == "softmax":
        return list(softmax(outputs))
    return list(map(ops.sigmoid, outputs)) if activation else outputs


def _column(items: Iterable[Any]) -> Any:
    return np.fromiter(items, dtype=object)[:, None]


def _lines(steps: Iterable[Step]) -> list[str]:
    """Each as its rule, its working and its result, for the page to lay out."""
    return [
        "\n".join(map(to_simple_html, (step.rule, step.question[len(step.rule) :], step.result)))
        for step in steps
    ]
