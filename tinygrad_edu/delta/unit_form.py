"""One training step, worked unit by unit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..sheet.writing.document import Block, Heading, Prose
from .closed_form import Site
from .symbols import blame_text, prime
from .transfers import LINEAR, SOFTMAX
from .worked import Step, Worked

Link = tuple[int, int, int]  # a connection: layer, unit, input
Both = tuple[str, str]  # in symbols, and in numbers


class UnitForm(Worked):
    """Each number has an equation of its own."""

    def givens(self) -> Iterator[Block]:
        """The patterns."""
        names, outputs = self.names, self.network.outputs.tolist()
        for p, (x, d) in enumerate(zip(self.problem.X, self.problem.D)):
            which = f" of pattern {p + 1}" * self.problem.has_rows
            inputs = (f"${names.unit('out', slot)} = {self.n(v)}$" for slot, v in enumerate(x))
            targets = (
                f"${names.unit('target', slot)} = {self.n(v)}$" for slot, v in zip(outputs, d)
            )
            yield Prose(f"Inputs{which}: {', '.join(inputs)}.")
            yield Prose(f"Targets{which}: {', '.join(targets)}.")

    def weights(self) -> Iterator[Block]:
        """Every weight, a line per neuron."""
        lines: dict[int, list[str]] = {}
        for place, ((at, j, _), *_) in self.names.uses.items():
            text = f"${self.names.weight(place)} = {self.n(self.problem.weights[place])}$"
            lines.setdefault(self.network.layers[at].units.start + j, []).append(text)
        for slot, listed in lines.items():
            yield Prose(f"Into ${self.names.title(slot, with_use=False)}$: {', '.join(listed)}.")

    def passes(self, term_by_term: bool = False) -> Iterator[Block]:
        """Each pattern forward and back. `term_by_term` gives each δ_k·w_kj a step too."""
        for p in range(self.patterns):
            which = f", pattern {p + 1}" * self.problem.has_rows
            yield from (
                Heading(f"Forward pass{which}"),
                Prose(f"For each unit, {self.rules['net']}."),
            )
            for site in self.run.sites:
                yield from self.forward(site, p)
            yield from (Heading(f"Error{which}"), Prose(f"{self.rules['error']}."))
            yield from self.squashed(p)
            yield self.error(p, self.notation.error)
            heading = ""
            for site in reversed(self.run.sites):
                family = self.names.family_of[site.at]
                if heading != (heading := f"Error signals{which}: {family.title}"):
                    yield from (Heading(heading), Prose(self._rule_for(site)))
                yield from self.deltas(site, p, term_by_term)
        yield from self.total_error()

    def weight_changes(self) -> Iterator[Block]:
        """Each Δw and Δb, or the gradients that the course has in their place."""
        rule = self.rules["weight"] + f" and {self.rules['bias']}" * self.has_biases + "."
        if any(len(uses) > 1 for uses in self.names.uses.values()):
            rule += " A shared weight gets the sum over its uses."
        yield from (
            Heading("Weight changes" if self.notation.sign > 0 else "Gradients"),
            Prose(rule),
        )
        yield from map(self.change, self._places_backward())

    def change(self, place: int) -> Step:
        """One parameter's Δw: δ·out, summed over its uses and over the patterns."""
        problem, notation, uses = self.problem, self.notation, self.names.uses[place]
        at, j, i = uses[0]
        uses = [use for use in uses if not self._is_idle(*use)]
        rule = self.sum(len(uses), lambda use: self._product(*uses[use], 0)[0])
        terms = [(*use, p) for p in range(self.patterns) for use in uses]
        working = self.sum(len(terms), lambda term: self._product(*terms[term])[1])
        if problem.has_rows:
            mean = "" if notation.signal_holds_mean else self.mean
            rule = f"{mean}Σ_{{{notation.patterns[0]}}} " + (f"({rule})" if len(uses) > 1 else rule)
            working = f"{mean}({working})" if mean else working
        weight = self.names.weight(place)
        if problem.l2 and not self.network.is_bias[place]:
            sign = "−" if notation.sign > 0 else "+"
            rule += f" {sign} {notation.decay} · {weight}"
            working += f" {sign} {self.n(problem.l2)} · {self.f(problem.weights[place])}"
        rule = f"{notation.change_of(weight, problem.has_rows)} = {rule}"
        working = "" if len(terms) == 1 and i is None else working
        links = [use for use in uses if use[2] is not None]
        return self.step(
            rule, working, "db" if i is None else "dw", at, self.changes[place], j, i, links
        )

    def new_weights(self, lr: float) -> Iterator[Block]:
        """Each weight and bias after the step."""
        notation, sign = self.notation, "+" if self.notation.sign > 0 else "−"
        yield Heading("New weights")
        yield Prose(
            f"{self.rules['update']}, with ${notation.rate} = {self.n(lr)}$. "
            f"Weights move once every ${notation.signal}$ is known."
        )
        for place in self._places_backward():
            (at, j, i), weight = self.names.uses[place][0], self.names.weight(place)
            old, change = self.problem.weights[place], self.changes[place]
            symbol = notation.change_of(weight, self.problem.has_rows)
            rule = f"{weight} ← {weight} {sign} {notation.rate} · {symbol}"
            working = f"{self.n(old)} {sign} {self.f(lr)} · {self.f(change)}"
            new = old + notation.sign * lr * change
            yield self.step(rule, working, "bias" if i is None else "weight", at, new, j, i)

    def _places_backward(self) -> list[int]:
        return sorted(self.names.uses, key=lambda place: -self.names.uses[place][0][0])

    def _is_idle(self, at: int, j: int, i: int | None) -> bool:
        return i is not None and self.network.is_zero(self.network.layers[at].sources.item(i))

    def _product(self, at: int, j: int, i: int | None, p: int) -> Both:
        """δ_j·out_i."""
        symbol, number = self._delta(at, j, p)
        if i is None:
            return symbol, number
        slot = self.network.layers[at].sources.item(i)
        return (
            f"{symbol} · {self.names.unit('out', slot)}",
            f"{number} · {self.f(self.outs[slot, p])}",
        )

    def _delta(self, at: int, j: int, p: int) -> Both:
        site = self.run.sites[at]
        symbol = self.names.unit("delta", site.layer.units.start + j)
        return symbol, self.f(self.signal * site.delta.item(j, p))

    def forward(self, site: Site, p: int) -> Iterator[Step]:
        """A layer's nets and outs."""
        layer, names, at = site.layer, self.names, site.at
        slots = range(layer.units.start, layer.units.stop)
        nets, outs = ([names.unit(kind, slot) for slot in slots] for kind in ("net", "out"))
        columns = [
            i for i in range(len(layer.sources)) if layer.pool or not self._is_idle(at, 0, i)
        ]
        later = []
        for j in range(layer.size):
            links = [(at, j, i) for i in columns]
            rule, working = self._both(links, lambda link: self._term(link, p))
            if layer.pool:
                rule, working = (f"max({text.replace(' + ', ', ')})" for text in (rule, working))
                yield self.step(
                    f"{outs[j]} = {rule}", working, "out", at, site.out[j, p], j, None, links
                )
                continue
            if layer.bias is not None:
                rule += f" + {names.weight(layer.bias[j])}"
                working += f" + {self.f(self.run.weights[layer.bias[j]])}"
            rule, working = (text.removeprefix("0 + ") for text in (rule, working))
            yield self.step(
                f"{nets[j]} = {rule}", working, "net", at, site.net[j, p], j, None, links
            )
            rule, working = (f"{names.f(at)}({x})" for x in (nets[j], self.n(site.net[j, p])))
            if layer.f is SOFTMAX:
                rule, working = self._softmax(nets, site.net[:, p], j)
            elif layer.f is LINEAR and names.family_of[at].stem[0] == "s":
                rule, working = nets[j], ""
            later.append(self.step(f"{outs[j]} = {rule}", working, "out", at, site.out[j, p], j))
            if layer.f is not SOFTMAX:  # which needs every net first
                yield later.pop()
        yield from later

    def _term(self, link: Link, p: int) -> Both:
        """w_ji·out_i."""
        at, j, i = link
        layer = self.network.layers[at]
        slot, place = layer.sources[i], layer.weights[j, i]
        symbol, number = self.names.unit("out", slot), self.f(self.outs[slot, p])
        if layer.pool or self.names.weight(place) == "1":
            return symbol, number
        return (
            f"{self.names.weight(place)} · {symbol}",
            f"{self.f(self.run.weights[place])} · {number}",
        )

    def _softmax(self, symbols: Sequence[str], numbers: Any, j: int) -> Both:
        def exp(k: int) -> Both:
            return f"exp({symbols[k]})", f"exp({self.n(numbers[k])})"

        whole = self._both(range(len(symbols)), exp)
        return f"{exp(j)[0]} / ({whole[0]})", f"{exp(j)[1]} / ({whole[1]})"

    def squashed(self, p: int) -> Iterator[Step]:
        """The probabilities that a loss on logits makes of the outputs."""
        if self.loss.squash is None:
            return
        slots = self.network.outputs.tolist()
        outs = [self.names.unit("out", slot) for slot in slots]
        logits = self.outs[slots, p]
        for k, (slot, chance) in enumerate(zip(slots, self.chances[:, p])):
            rule, working = (f"1 / (1 + exp(−{x}))" for x in (outs[k], self.f(logits[k])))
            if self.loss.squash_text == "softmax":
                rule, working = self._softmax(outs, logits, k)
            at = int(self.network.layer_of[slot])
            rule, j = (
                f"{self.output(slot, k, p)[0]['p']} = {rule}",
                slot - self.network.layers[at].units.start,
            )
            yield self.step(rule, working, "chance", at, chance, j)

    def _rule_for(self, site: Site) -> str:
        if site.target is not None and self.names.family_of[site.at].is_last:
            feeds = not self.readers.keys().isdisjoint(self.outputs)
            return (
                self.rules["output"] + ", plus the part from any units that it feeds" * feeds + "."
            )
        return f"{self.rules['hidden']}, over the units that this one feeds."

    def deltas(self, site: Site, p: int, term_by_term: bool) -> Iterator[Step]:
        """A layer's f′s and δs."""
        layer, at, names = site.layer, site.at, self.names
        slots = range(layer.units.start, layer.units.stop)
        is_cancelled, errors = self.is_cancelled(site), list[Both]()
        for j, slot in enumerate(slots):
            links = [
                (above, k, i)
                for above, i in self.readers.get(slot, ())
                for k in range(self.network.layers[above].size)
            ]
            if term_by_term:
                yield from self._gathering(site, j, links, p)
            rule, working = self._blame(slot, links, p, is_cancelled)
            if layer.f is SOFTMAX and not is_cancelled:
                blame = self.signal * (site.blame + site.uncancelled)[j, p]
                errors.append(("e" + names.unit("target", slot)[1:], self.f(blame)))
                yield self.step(
                    f"{errors[-1][0]} = {rule}", working, "blame", at, blame, j, None, links
                )
                continue
            if not is_cancelled and (layer.f is not LINEAR or names.family_of[at].stem[0] in "ho"):
                f, slope = prime(names.f(at)), site.slope[j, p]
                symbol = f"{f}({names.unit('net', slot)})"
                yield self.step(symbol, f"{f}({self.n(site.net[j, p])})", "slope", at, slope, j)
                rule, working = f"{rule} · {symbol}", f"{working} · {self.f(slope)}"
            elif is_cancelled and not (self.mean and self.notation.signal_holds_mean):
                rule, working = rule[1:-1], working[1:-1]
            rule, delta = f"{self._delta(at, j, p)[0]} = {rule}", self.signal * site.delta[j, p]
            yield self.step(rule, working, "delta", at, delta, j, None, links)
        outs = [(names.unit("out", slot), self.f(self.outs[slot, p])) for slot in slots]
        mean = self._both(
            range(len(errors)), lambda m: [f"{e} · {o}" for e, o in zip(errors[m], outs[m])]
        )
        for j, error in enumerate(errors):
            rule, working = (f"{o} · ({e} − ({m}))" for o, e, m in zip(outs[j], error, mean))
            rule = f"{self._delta(at, j, p)[0]} = {rule}"
            yield self.step(rule, working, "delta", at, self.signal * site.delta[j, p], j)

    def _blame(self, slot: int, links: list[Link], p: int, is_cancelled: bool) -> Both:
        """All that comes back to a unit: from the loss, and from the units that it feeds."""
        mean = self.mean * self.notation.signal_holds_mean
        parts = [
            [
                mean + blame_text(self.loss, self.notation.sign, is_cancelled, **each)
                for each in self.output(slot, k, p)
            ]
            for k in self.outputs.get(slot, ())
        ]
        if len(parts) == 1 and not links:
            return parts[0][0], parts[0][1]
        rule, working = self._both(
            [*parts, *links], lambda x: x if isinstance(x, list) else self._share(x, p)
        )
        return f"({rule})", f"({working})"

    def _share(self, link: Link, p: int) -> Both:
        """δ_k·w_kj."""
        at, k, i = link
        site, (symbol, number) = self.run.sites[at], self._delta(at, k, p)
        if site.layer.pool:
            own, top = (
                self.names.unit("out", s) for s in (site.layer.sources[i], site.layer.units.start)
            )
            return f"{symbol} · [{own} = {top}]", f"{number} · {self.n(site.weight[i, p])}"
        weight = self.names.weight(site.layer.weights[k, i])
        return f"{symbol} · {weight}", f"{number} · {self.f(site.weight[k, i])}"

    def _gathering(self, site: Site, j: int, links: list[Link], p: int) -> Iterator[Step]:
        running, unit = 0.0, self.names.title(site.layer.units.start + j)
        for count, (at, k, i) in enumerate(links, 1):
            above = self.run.sites[at]
            share = (
                self.signal
                * above.delta[k, p]
                * above.weight[(i, p) if above.layer.pool else (k, i)]
            )
            running += share
            step = self.step(
                *self._share((at, k, i), p), "share", site.at, share, j, k, [(at, k, i)]
            )
            step.remark = f"{count} of {len(links)} for ${unit}$; sum ${self.n(running)}$"
            yield step

    def _both(self, items: Sequence[Any], term: Callable[[Any], Sequence[str]]) -> Both:
        """A sum, in symbols and in numbers."""
        symbols = self.sum(len(items), lambda i: term(items[i])[0])
        return symbols, self.sum(len(items), lambda i: term(items[i])[1])
