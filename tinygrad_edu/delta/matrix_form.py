"""One training step with an equation per layer, and the shapes that its course gives the arrays."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..sheet.writing.document import Block, Equation, Heading, Prose
from ..sheet.writing.markup import BLANK, matrix
from ..support.text import abridged
from .closed_form import Site
from .symbols import Family, blame_text, prime
from .transfers import SOFTMAX
from .worked import Step, Worked

_LARGEST_FILLED_IN = 12  # numbers in each array of an equation
# The arrays that only unusual wirings need, and no course has a symbol for.
_GLOSSES = {
    "chosen": "is 1 where the pool took its input",
    "elsewhere": "is what the same weights get from their other uses",
    "learns": "is 0 where a weight is fixed",
    "outputs": "lists the units that are outputs",
    "picks": "has a row per output, with 1 at its unit",
}


class LayerStep(Step):
    """Its remark has the shapes, which give no answer away."""

    def unanswered(self) -> Equation:
        """The rule and the shapes, with a blank."""
        return Equation(self.rule, "", BLANK, self.remark)


class Term(NamedTuple):
    """Part of a formula: in symbols, in numbers (empty if there are too many), and in shapes."""

    symbols: str
    numbers: str
    shapes: str


def _formula(template: str, *terms: Term) -> Term:
    symbols, numbers, shapes = (template.format(*each) for each in zip(*terms))
    return Term(symbols, numbers * all(term.numbers for term in terms), shapes)


class MatrixForm(Worked):
    """Arrays come here with a row per unit, and leave in the course's layout."""

    def givens(self) -> Iterator[Block]:
        """The patterns."""
        network, problem = self.network, self.problem
        inputs = self._patterns(self.names.whole("out", -1), problem.X.T)
        targets = self._patterns(self.names.whole("target", -2), problem.D.T)
        layout = "column" if self.notation.patterns_in_columns else "row"
        yield Prose(
            f"Inputs: ${inputs.symbols} = {self._matrix(self._laid(problem.X.T))}$. "
            f"Targets: ${targets.symbols} = {self._matrix(self._laid(problem.D.T))}$. "
            + f"Each pattern is a {layout}. " * problem.has_rows
            + f"Here {self.rules['layout']}."
        )
        for at, layer in enumerate(network.layers):
            if self._whole_source(at) is None:
                sources = [self.names.unit("out", slot) for slot in layer.sources.tolist()]
                listed = abridged(len(sources), sources.__getitem__, ", ", 9)
                yield Prose(f"${self._inputs(self.run.sites[at]).symbols}$ gathers ${listed}$.")

    def weights(self) -> Iterator[Block]:
        """Each layer's weights."""
        for family in self.names.families:
            for site in self._distinct(family):
                arrays = self._parameters(site, self.run.weights)
                yield Prose(", ".join(f"${s} = {self._matrix(a)}$" for _, s, a in arrays) + ".")

    def passes(self, term_by_term: bool = False) -> Iterator[Block]:
        """Forward, and back."""
        yield from (Heading("Forward pass"), Prose("Each line ends with the shapes of its arrays."))
        for site in self.run.sites:
            yield from self._forward(site)
        yield from (Heading("Error"), Prose(f"{self.rules['error']}."))
        if self.loss.squash is not None:
            for site in (site for site in self.run.sites if site.target is not None):
                squashed = _formula(f"{self.loss.squash_text}({{}})", self._outputs(site))
                chances = self._laid(self.chances[self._outputs_in(site)[0]])
                yield self._step(self._chance(site), squashed, "chance", site, chances)
        for p in range(self.patterns):
            step = self.error(p, self.notation.error)
            step.remark = f"pattern {p + 1}" * self.problem.has_rows
            yield step
        yield from self.total_error()
        yield from (
            Heading("Error signals"),
            Prose(f"${self.notation.times}$ multiplies item by item."),
        )
        yield from map(self._delta_step, reversed(self.run.sites))

    def weight_changes(self) -> Iterator[Block]:
        """Each layer's Δw and Δb, or the gradients that the course has in their place."""
        notation, has_rows = self.notation, self.problem.has_rows
        yield Heading("Weight changes" if notation.sign > 0 else "Gradients")
        yield Prose(
            "A layer that is used several times gets the sum over its uses."
            if any(len(f.layers) > 1 for f in self.names.families)
            else f"Number by number, {self.rules['weight']}."
        )
        for site, uses in self._learning():
            for kind, symbol, places in self._parameters(site, self._places):
                change, quantity = self._changes[places], "dw" if kind == "weight" else "db"
                total = self._change(kind, symbol, places, uses)
                yield self._step(
                    notation.change_of(symbol, has_rows), total, quantity, site, change, uses
                )

    def new_weights(self, lr: float) -> Iterator[Block]:
        """Each layer's weights after the step."""
        notation, sign = self.notation, "+" if self.notation.sign > 0 else "−"
        rate = Term(notation.rate, self.f(lr), notation.rate)
        yield from (Heading("New weights"), Prose(f"With ${notation.rate} = {self.n(lr)}$."))
        for site, _ in self._learning():
            for kind, symbol, places in self._parameters(site, self._places):
                old, change = self.run.weights[places], self._changes[places]
                gradient = self._term(notation.change_of(symbol, self.problem.has_rows), change)
                moved = _formula(
                    f"{{}} {sign} {{}} · {{}}", self._term(symbol, old), rate, gradient
                )
                step = self._step(symbol, moved, kind, site, old + notation.sign * lr * change)
                step.rule = step.rule.replace("=", "←", 1)
                yield step

    # The equations.

    def _change(self, kind: str, symbol: str, places: Any, uses: list[Site]) -> Term:
        """The formula for the Δw of one array of weights, or of biases."""
        notation, is_weight = self.notation, kind == "weight"
        terms = [self._outer(use) if is_weight else self._summed(use) for use in uses]
        if self._is_used_elsewhere(places, uses):  # as in a transposed matrix
            own = self._arranged(kind, sum(use.dw if is_weight else use.db for use in uses))
            whole = np.concatenate([self.summed, 0 * self.network.fixed])[places]
            terms.append(self._term(f"elsewhere({symbol})", self.signal * (whole - own)))
        total = self._sum_of(terms)
        if self.mean and not notation.signal_holds_mean:
            total = _formula(self.mean + ("({})" if len(terms) > 1 else "{}"), total)
        if self.problem.l2 and is_weight:
            decay = Term(notation.decay, self.n(self.problem.l2), notation.decay)
            old = self._term(symbol, self.run.weights[places])
            sign = "−" if notation.sign > 0 else "+"
            total = _formula(f"{{}} {sign} {{}} · {{}}", total, decay, old)
        if not (learns := places < self.network.parameters).all():
            mask = self._term(f"learns({symbol})", 1.0 * learns)
            total = _formula(f"({{}}) {notation.times} {{}}", total, mask)
        return total

    def _forward(self, site: Site) -> Iterator[Step]:
        net, out = (self.names.whole(kind, site.at) for kind in ("net", "out"))
        if site.layer.pool:
            yield self._step(
                out,
                _formula("max({})", self._inputs(site)),
                "out",
                site,
                self._laid(site.out),
                [site],
            )
            return
        weight, *bias = (self._term(s, a) for _, s, a in self._parameters(site, self.run.weights))
        if self._in_columns():
            sums = _formula("{} · {}", weight, self._inputs(site))
        else:
            sums = _formula(
                "{} · {}", self._inputs(site), _turned(weight, self.notation.weights_to_from)
            )
        sums = _formula("{} + {}", sums, *bias) if bias else sums
        yield self._step(net, sums, "net", site, self._laid(site.net), [site])
        f = "softmax" if site.layer.f is SOFTMAX else self.names.f(site.at)
        yield self._step(
            out, _applied(f, self._patterns(net, site.net)), "out", site, self._laid(site.out)
        )

    def _delta_step(self, site: Site) -> Step:
        layer, notation, is_cancelled = site.layer, self.notation, self.is_cancelled(site)
        slots = range(layer.units.start, layer.units.stop)
        above = sorted({at for slot in slots for at, _ in self.readers.get(slot, ())})
        terms = [self._from_above(self.run.sites[at], site) for at in above]
        if site.target is not None:
            terms.insert(0, self._from_loss(site, is_cancelled))
        blame = self._sum_of(terms)
        is_product = layer.f is SOFTMAX and not is_cancelled and " · " in blame.symbols
        blame = _formula("({})", blame) if above or is_product else blame
        if layer.f is SOFTMAX and not is_cancelled:
            times = notation.times
            blame = _formula(
                f"{{0}} {times} ({{1}} − Σ {{0}} {times} {{1}})", self._out(site), blame
            )
        elif not (is_cancelled or layer.pool):
            symbol = f"{prime(self.names.f(site.at))}({self.names.whole('net', site.at)})"
            blame = _formula(
                f"{{}} {notation.times} {{}}", blame, self._patterns(symbol, site.slope)
            )
        symbol, uses = self._delta(site).symbols, [self.run.sites[at] for at in above]
        return self._step(symbol, blame, "delta", site, self._laid(self.signal * site.delta), uses)

    def _from_loss(self, site: Site, is_cancelled: bool) -> Term:
        """The blame that the loss lays on a layer."""
        notation, (positions, units) = self.notation, self._outputs_in(site)
        parts = {"d": "{0}", "o": "{1}", "p": "{2}", "k": str(len(self.network.outputs))}
        template = blame_text(self.loss, notation.sign, is_cancelled, **parts)
        template = template.replace("{0} · ", f"{{0}} {notation.times} ")
        mean = self.mean * notation.signal_holds_mean
        blame = _formula(
            template[1:-1] if is_cancelled and not mean else mean + template,
            self._patterns(self.names.whole("target", site.at), self.problem.D.T[positions]),
            self._outputs(site),
            self._patterns(self._chance(site), self.chances[positions]),
        )
        if units == list(range(site.layer.size)):
            return blame
        # A unit may be no output, or several: a matrix of 0 and 1 takes the blame to the units.
        symbol, picks = f"picks({self._out(site).symbols})", np.eye(site.layer.size)[units]
        if self._in_columns():
            return _formula("({} · ({}))", _turned(self._term(symbol, picks)), blame)
        return _formula("(({}) · {})", blame, self._term(symbol, picks))

    def _sum_of(self, terms: list[Term]) -> Term:
        return _formula(self.sum(len(terms), lambda i: f"{{{i}}}"), *terms)

    def _from_above(self, above: Site, site: Site) -> Term:
        """Σ_k δ_k·w_kj for a whole layer, or for the part of its inputs that `site` gave."""
        is_own = self.network.layer_of[above.layer.sources] == site.at
        sources = above.layer.sources[is_own] - site.layer.units.start
        if above.layer.pool:
            chosen = np.zeros_like(site.out)
            np.add.at(chosen, sources, above.weight[is_own])
            choice = self._patterns(f"chosen({self.names.whole('out', above.at)})", chosen)
            return _formula(f"{{}} {self.notation.times} {{}}", self._delta(above), choice)
        symbol, part = self._parameters(above, self.run.weights)[0][1], above.weight
        if self._whole_source(above.at) != site.at:
            part = np.zeros((above.layer.size, site.layer.size))
            np.add.at(part.T, sources, above.weight.T[is_own])
            symbol += f"[{self.names.whole('out', site.at)}]"  # the weights on those inputs
        to_from = self.notation.weights_to_from
        weight = self._term(symbol, part if to_from else part.T)
        if self._in_columns():
            return _formula("{} · {}", _turned(weight), self._delta(above))
        return _formula("{} · {}", self._delta(above), _turned(weight, not to_from))

    def _outer(self, site: Site) -> Term:
        delta, inputs = self._delta(site), self._inputs(site)
        if self._is_flat():
            return _formula("{} ⊗ {}", delta, inputs)
        if self._in_columns():
            return _formula("{} · {}", delta, _turned(inputs))
        first, second = (delta, inputs) if self.notation.weights_to_from else (inputs, delta)
        return _formula("{} · {}", _turned(first), second)

    def _summed(self, site: Site) -> Term:
        is_summed = self.problem.has_rows or not (self._is_flat() or self._in_columns())
        index = self.notation.patterns[0]
        return _formula(f"Σ_{{{{{index}}}}} {{}}" if is_summed else "{}", self._delta(site))

    # The arrays.

    def _learning(self) -> Iterator[tuple[Site, list[Site]]]:
        """From the output down: each distinct matrix of parameters, and the layers that use it."""
        for family in reversed(self.names.families):
            sites = [self.run.sites[at] for at in family.layers]
            for site in self._distinct(family):
                if (site.layer.places < self.network.parameters).any():
                    yield site, [s for s in sites if _mark(s) == _mark(site)]

    def _distinct(self, family: Family) -> list[Site]:
        sites = [self.run.sites[at] for at in reversed(family.layers)]
        return list({_mark(s): s for s in sites if not s.layer.pool}.values())

    def _parameters(self, site: Site, numbers: Any) -> list[tuple[str, str, Any]]:
        """The kind, the symbol and the array, for a layer's weights and for its biases."""
        arrays = {"weight": site.layer.weights, "bias": site.layer.bias}
        return [
            (kind, self.names.whole(kind, site.at), self._arranged(kind, numbers[places]))
            for kind, places in arrays.items()
            if places is not None
        ]

    def _arranged(self, kind: str, array: Any) -> Any:
        """Weights or biases in the course's layout."""
        if kind == "weight":
            return array if self.notation.weights_to_from else array.T
        return array[:, None] if self.notation.patterns_in_columns else array

    @functools.cached_property
    def _places(self) -> Any:
        return np.arange(len(self.run.weights))

    @functools.cached_property
    def _changes(self) -> Any:
        """For each place, with 0 for the fixed weights."""
        return np.concatenate([self.changes, 0 * self.network.fixed])

    def _is_used_elsewhere(self, places: Any, uses: list[Site]) -> bool:
        return any(len(self.names.uses.get(p, ())) > len(uses) for p in places.ravel().tolist())

    def _outputs_in(self, site: Site) -> tuple[list[int], list[int]]:
        """A layer's outputs: their positions among all outputs, and the unit that each one is."""
        start, units = site.layer.units.start, range(site.layer.size)
        pairs = [(k, j) for j in units for k in self.outputs.get(start + j, ())]
        return [k for k, _ in pairs], [j for _, j in pairs]

    def _outputs(self, site: Site) -> Term:
        out, (_, units) = self._out(site), self._outputs_in(site)
        if units == list(range(site.layer.size)):
            return out
        return self._patterns(f"outputs({out.symbols})", site.out[units])

    def _whole_source(self, at: int) -> int | None:
        """The layer that this one reads, if it reads all of it and no more. The input is −1."""
        span, network = self.network.layers[at].span, self.network
        if span is None or span.start == span.stop:
            return None
        source = int(network.layer_of[span.start])
        return (
            source
            if span == (slice(0, network.inputs) if source < 0 else network.layers[source].units)
            else None
        )

    def _inputs(self, site: Site) -> Term:
        source, names = self._whole_source(site.at), self.names
        symbol = (
            f"in({names.whole('net', site.at)})" if source is None else names.whole("out", source)
        )
        return self._patterns(symbol, site.inputs)

    def _out(self, site: Site) -> Term:
        return self._patterns(self.names.whole("out", site.at), site.out)

    def _delta(self, site: Site) -> Term:
        return self._patterns(self.names.whole("delta", site.at), self.signal * site.delta)

    def _chance(self, site: Site) -> str:
        return self.notation.chance + self.names.use_of[site.at]

    def _is_flat(self) -> bool:
        return self.notation.vectors_are_flat and not self.problem.has_rows

    def _in_columns(self) -> bool:
        return self.notation.patterns_in_columns or self._is_flat()

    def _laid(self, by_unit: Any) -> Any:
        return by_unit[:, 0] if self._is_flat() else by_unit if self._in_columns() else by_unit.T

    def _patterns(self, symbol: str, by_unit: Any) -> Term:
        return self._term(symbol, self._laid(by_unit))

    def _term(self, symbol: str, array: Any) -> Term:
        numbers = self._matrix(array) if array.size <= _LARGEST_FILLED_IN else ""
        return Term(symbol, numbers, str(array.shape))

    def _matrix(self, array: Any) -> str:
        return matrix(array, self.digits)

    def _step(
        self,
        symbol: str,
        term: Term,
        quantity: str,
        site: Site,
        value: Any,
        reads: Sequence[Site] = (),
    ) -> Step:
        links = [(s.at, j, i) for s in reads for j, i in np.ndindex(s.layer.weights.shape)]
        rule, remark = f"{symbol} = {term.symbols}", f"shape ${value.shape}$"
        if term.shapes not in (str(value.shape), ""):
            remark += f", from ${term.shapes}$"
        remark += "".join(f"; ${w}$ {gloss}" for w, gloss in _GLOSSES.items() if f"{w}(" in rule)
        result = self._matrix(value)
        return LayerStep(
            rule, term.numbers, result, remark, quantity, site.at, None, None, value, links
        )


def _mark(site: Site) -> tuple[Any, ...]:
    """Equal for layers with the same weights and the same biases."""
    return site.layer.weights.shape, site.layer.places.tobytes()


def _applied(f: str, term: Term) -> Term:
    return Term(f"{f}({term.symbols})", f"{f}({term.numbers})" * bool(term.numbers), term.shapes)


def _turned(term: Term, is_wanted: bool = True) -> Term:
    """The transpose."""
    if not is_wanted:
        return term
    symbol = f"({term.symbols})" if "^" in term.symbols else term.symbols
    shape = "(" + ", ".join(reversed(term.shapes.strip("()").split(", "))) + ")"
    return Term(f"{symbol}^{{T}}", f"{term.numbers}^{{T}}" * bool(term.numbers), shape)
