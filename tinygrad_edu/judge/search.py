"""The search for the fewest known mistakes that give a learner's numbers."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..sheet.expressions import Item, Ref
from ..sheet.network import NetworkSheet
from ..support.tables import Array
from .factors import fitted_factor
from .mistakes import MISTAKES, slips_in, usual_among
from .reworking import CellSet, Reworking
from .slips import Slip, sites_by_layer

MOST_CAUSES = 2
_MOST_SLIPS_AT_ONCE = 2  # that first show in the same layer
_MOST_TRAILS = 400  # with rough numbers, very many slips fit the first layer
_MOST_REFUSED = 8  # confirming takes long, and what comes after so many is unlikely
_MOST_NUMBERS_KEPT = 1_000_000
_CHANGES = ("dw", "db")


class Answers:
    """A learner's `numbers` by cell, with NaN where there is none, and how far off each may be."""

    def __init__(
        self, numbers: Mapping[Ref, Array], tolerance: Mapping[Ref, Array] | float
    ) -> None:
        self.numbers = numbers
        self._is_blank = {ref: np.isnan(array) for ref, array in numbers.items()}
        self._tolerance = (
            tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(numbers, tolerance)
        )

    def agree(self, ref: Ref, result: Array, slack: float = 1.0) -> NDArray[np.bool_]:
        """Number by number, whether the learner has this result. A blank agrees with anything."""
        tolerance = self._tolerance[ref] if slack == 1 else slack * self._tolerance[ref]
        return np.asarray((np.abs(self.numbers[ref] - result) <= tolerance) | self._is_blank[ref])


class Scaling(NamedTuple):
    """The `cells` that may be off by a constant factor: at `most` so many, and one in each layer.

    A factor is fitted to the learner's numbers, unless the `factors` to choose from are known.
    """

    cells: Collection[Ref] = ()
    most: int = 1
    factors: Collection[float] = ()

    def factor(self, ref: Ref, numbers: Reworking, answers: Answers) -> float | None:
        """The constant that makes the learner's answers of this cell, if there is one."""
        if ref not in self.cells:
            return None
        result = numbers.result(ref)
        if not self.factors and result.size <= 2 and numbers.slips:
            return None  # one or two numbers can be scaled to fit nearly anything
        for factor in self.factors or [fitted_factor(answers.numbers[ref], result)]:
            # It is fitted to rounded numbers, so it is itself a little off.
            if factor and answers.agree(ref, factor * result, slack=2.0).all():
                return factor
        return None


_NO_SCALING = Scaling()


class Explanation(NamedTuple):
    """Slips, and the cells that are `scaled`, each with the factor that it is off by."""

    slips: tuple[Slip, ...] = ()
    scaled: tuple[tuple[Ref, float], ...] = ()

    @property
    def causes(self) -> list[str]:
        """The mistakes, by name."""
        names = [slip.cause for slip in self.slips]
        if self.scaled:
            names.append("scaled")
        return list(dict.fromkeys(names))

    @property
    def is_unusual(self) -> bool:
        """Whether one of the slips is seldom made."""
        return not all(slip.is_common for slip in self.slips)

    @property
    def cost(self) -> tuple[bool, int, bool]:
        """Lower is likelier."""
        return self.is_unusual, len(self.causes), bool(self.scaled)


class _Trail(NamedTuple):
    """An explanation of the cells so far, and the numbers that it leads to."""

    explanation: Explanation
    numbers: Reworking


class Search:
    """Tries the known slips on the `cells` that a learner has filled in.

    Where their `written` numbers are given too, each cell is worked from their own earlier ones.
    """

    def __init__(
        self,
        sheet: NetworkSheet,
        cells: Collection[Ref],
        written: Mapping[Ref, Array] | None = None,
    ) -> None:
        self.sheet, self.right = sheet, Reworking.of(sheet, written or {})
        self._dependencies = dependencies = self.right.dependencies
        self._tried: dict[tuple[Slip, ...], Reworking] = {}
        self._cells = dependencies.set_of(cells)
        self._has_slopes = any(ref.role == "slope" for ref in cells)
        self._layers = sites_by_layer(sheet)
        self._slips: dict[str, list[Slip]] = {}
        self._reach: dict[Slip, CellSet] = {}  # the cells that each slip can change
        # The cells are judged a layer at a time, and within a layer the smallest first.
        groups = itertools.groupby(dependencies.in_order(self._cells), self._layer_of)
        self._stages = [sorted(refs, key=lambda ref: sheet.shapes[ref][1]) for _, refs in groups]

    def slips_of(self, cause: str) -> list[Slip]:
        """The ways to make this mistake that could show in the learner's cells."""
        if cause not in self._slips:
            self._slips[cause] = []
            for slip in slips_in(self._layers, cause):
                # Unless f′ is written, a wrong f′ is the same as the slip in δ that goes with it.
                if self._has_slopes or slip.target != "slope":
                    self._reach[slip] = self._dependencies.fed_by(slip.cells)
                    if self._reach[slip] & self._cells:
                        self._slips[cause].append(slip)
        return self._slips[cause]

    def _layer_of(self, ref: Ref) -> object:
        return (self.sheet.banks[ref.at].at, ref.turn) if ref.role in _CHANGES else ref

    def _with_slips(self, numbers: Reworking, slips: tuple[Slip, ...]) -> Reworking:
        if not slips:
            return numbers
        if (found := self._tried.get(numbers.slips + slips)) is None:
            found = numbers.with_slips(slips, self._reach_of(slips))
            if self.sheet.problem.network.parameters * len(self._tried) < _MOST_NUMBERS_KEPT:
                self._tried[found.slips] = found
        return found

    def _reach_of(self, slips: tuple[Slip, ...]) -> CellSet:
        reach = 0
        for slip in slips:
            reach |= self._reach[slip]
        return reach

    def explanations(
        self,
        answers: Answers,
        among: Collection[str] = MISTAKES,
        scaling: Scaling = _NO_SCALING,
        most: int = MOST_CAUSES,
        confirm: Callable[[Explanation], bool] | None = None,
    ) -> list[Explanation]:
        """The likeliest explanations of all the answers: one for each set of causes that ties.

        They have at `most` so many causes, from `among` these. `confirm` may turn some down.
        """
        causes = [cause for cause in MISTAKES if cause in among]
        found: list[Explanation] = []
        for count in range(1, min(most, len(causes)) + 1):
            for starts in self._starts(causes, count):
                with np.errstate(all="ignore"):
                    more = self._fitting(starts, answers, causes, scaling, count)
                found = _likeliest(more, confirm, to_beat=found)
                if found and not found[0].is_unusual and not found[0].scaled:
                    return found
            if found and not found[0].is_unusual:
                break
        return found

    def _starts(self, causes: list[str], most: int) -> Iterator[list[tuple[Slip, ...]]]:
        """The slips to start from: first none, and then each mistake as made in every layer.

        A slip may be too small to show in its own layer, or that layer's cells may be left out.
        And the slips of a forward pass all show in the last layer, too many to be tried at once.
        """
        yield [()]
        usual = [tuple(usual_among(self.slips_of(cause))) for cause in causes]
        usual = [slips for slips in usual if len(slips) > 1]
        if most > 1 and len(self._stages) >= len(self._layers):
            last = self._dependencies.set_of(self._stages[0])
            usual = [slips for slips in usual if all(self._reach[slip] & last for slip in slips)]
        yield usual

    def _fitting(
        self,
        starts: list[tuple[Slip, ...]],
        answers: Answers,
        causes: list[str],
        scaling: Scaling,
        most: int,
    ) -> list[Explanation]:
        """It goes backward through the layers, and drops each trail as soon as it stops fitting."""
        trails = [_Trail(Explanation(each), self._with_slips(self.right, each)) for each in starts]
        waiting = [slip for cause in causes for slip in self.slips_of(cause)]
        for refs in self._stages:
            own = self._dependencies.set_of(refs)
            options = [slip for slip in waiting if self._reach[slip] & own]  # which first show here
            waiting = [slip for slip in waiting if not self._reach[slip] & own]
            trails = [
                longer
                for trail in trails
                for longer in self._extended(trail, refs, options, answers, scaling, most)
            ]
            trails.sort(key=self._rank)
            del trails[_MOST_TRAILS:]
        return [trail.explanation for trail in trails if trail.explanation.causes]

    def _rank(self, trail: _Trail) -> tuple[object, ...]:
        """Of those that are equally likely, the one that assumes least comes first."""
        slips = trail.explanation.slips
        return trail.explanation.cost, len(slips), self._reach_of(slips).bit_count()

    def _extended(
        self,
        trail: _Trail,
        refs: list[Ref],
        options: list[Slip],
        answers: Answers,
        scaling: Scaling,
        most: int,
    ) -> Iterator[_Trail]:
        """The trail with each choice of further slips under which these cells fit too."""
        so_far, causes = trail.explanation, set(trail.explanation.causes)
        made = set(map(_kind, so_far.slips))
        options = [slip for slip in options if len(causes) < most or slip.cause in causes]
        options = [slip for slip in options if _kind(slip) not in made]
        may_scale = bool(scaling.cells) and len(so_far.scaled) < scaling.most

        @functools.cache
        def misfits_with(*slips: Slip) -> CellSet:
            numbers = self._with_slips(trail.numbers, slips)
            return self._dependencies.set_of(_misfits(numbers, refs, answers))

        for count in range(_MOST_SLIPS_AT_ONCE + 1):
            is_settled = False
            for chosen in _choices(options, count, causes, most):
                with_scaled = causes.union(["scaled"], (slip.cause for slip in chosen))
                most_misfits = 1 if may_scale and len(with_scaled) <= most else 0
                # The last slip must at least reach the cells that the others leave wrong.
                out_of_reach = misfits_with(*chosen[:-1]) & ~self._reach_of(chosen[-1:])
                if out_of_reach.bit_count() > most_misfits:
                    continue
                numbers = self._with_slips(trail.numbers, chosen)
                misfits = list(itertools.islice(_misfits(numbers, refs, answers), most_misfits + 1))
                if not misfits:
                    is_settled |= all(slip.is_common for slip in chosen)
                    yield _Trail(Explanation(numbers.slips, so_far.scaled), numbers)
                elif len(misfits) == most_misfits:
                    factor = scaling.factor(misfits[0], numbers, answers)
                    if factor is not None:
                        scaled = (*so_far.scaled, (misfits[0], factor))
                        yield _Trail(Explanation(numbers.slips, scaled), numbers)
            if is_settled:  # more slips would explain nothing more
                return

    def causes_of(self, wrong: Collection[Item], answers: Answers) -> dict[str, Item]:
        """The fewest causes for as many as possible of the `wrong` answers, and where each starts.

        This is for marking, where some wrong answers have no known cause. A mistake is named if, in
        some layer, it gives every answer that it would change. Those that tie are all named.
        """
        explained: dict[tuple[str, bool], set[Item]] = {}
        with np.errstate(all="ignore"):
            for cause, is_common, items in self._partial_fits(set(wrong), answers):
                explained.setdefault((cause, is_common), set()).update(items)
        left, causes = set(wrong), dict[str, Item]()
        while True:
            ranks = {
                (cause, is_common): (len(items & left), is_common, cause != "scaled")
                for (cause, is_common), items in explained.items()
                if items & left
            }
            if not ranks:
                return causes
            best = [each for each, rank in ranks.items() if rank == max(ranks.values())]
            for each in best:
                causes.setdefault(each[0], min(explained[each] & left, key=self._position))
            left = left.difference(*(explained[each] for each in best))

    def _position(self, item: Item) -> tuple[int, int, int]:
        return self._dependencies.bit[item.ref], int(item.row), int(item.column)

    def _partial_fits(
        self, wrong: set[Item], answers: Answers
    ) -> Iterator[tuple[str, bool, set[Item]]]:
        """Each cause that gives all the answers that it changes, and the wrong ones of those."""
        has_wrong = self._dependencies.set_of(item.ref for item in wrong)
        for slip in itertools.chain(*map(self.slips_of, MISTAKES)):
            if self._reach[slip] & has_wrong:
                yield slip.cause, slip.is_common, wrong & self._given_by(slip, answers)
        for ref in self._dependencies.in_order(has_wrong):
            items, right = {item for item in wrong if item.ref == ref}, self.right.result(ref)
            if ref.role in _CHANGES and len(items) > 1:
                factor = fitted_factor(answers.numbers[ref], right)
                if factor and answers.agree(ref, factor * right).all():
                    yield "scaled", False, items

    def _given_by(self, slip: Slip, answers: Answers) -> set[Item]:
        """The answers that a slip changes, if it gives every one of them, and else none."""
        numbers, items = self._with_slips(self.right, (slip,)), set[Item]()
        for ref in self._dependencies.in_order(self._reach[slip] & self._cells):
            result = numbers.result(ref)
            is_changed = ~(np.abs(result - self.right.result(ref)) < 1e-12)
            if not answers.agree(ref, result)[is_changed].all():
                return set()
            items.update(Item(ref, *index) for index in np.argwhere(is_changed).tolist())
        return items


def _likeliest(
    ranked: list[Explanation],
    confirm: Callable[[Explanation], bool] | None,
    to_beat: list[Explanation],
) -> list[Explanation]:
    """Those with the lowest cost, and only one of them for each set of causes."""
    best: list[Explanation] = []
    refused = 0
    for explanation in sorted(to_beat + ranked, key=lambda each: each.cost):
        if refused == _MOST_REFUSED or (best and explanation.cost != best[0].cost):
            break
        if any(set(explanation.causes) == set(each.causes) for each in best):
            continue
        if confirm is None or explanation in to_beat or confirm(explanation):
            best.append(explanation)
        else:
            refused += 1
    return best


def _choices(
    options: list[Slip], count: int, causes: set[str], most: int
) -> Iterator[tuple[Slip, ...]]:
    """Each choice of so many slips that keeps to `most` causes, with those there are already."""
    for chosen in itertools.combinations(options, count):
        is_few = len(causes.union([slip.cause for slip in chosen])) <= most
        if is_few and (count < 2 or len(set(map(_kind, chosen))) == count):
            yield chosen


def _misfits(numbers: Reworking, refs: list[Ref], answers: Answers) -> Iterator[Ref]:
    return (ref for ref in refs if not answers.agree(ref, numbers.result(ref)).all())


def _kind(slip: Slip) -> tuple[str, str, int]:
    """Two slips of one kind are two ways to make the same mistake in the same place."""
    return slip.cause, "factor" if slip.is_factor else slip.target, id(slip.sites)


def causes_of_wrong_answers(
    sheet: NetworkSheet, written: Mapping[Ref, Array], wrong: Collection[Item], tolerance: float
) -> dict[str, Item]:
    """For marking: each mistake that was made, and the first of the `wrong` answers that it gives.

    `written` has all the learner's answers, with NaN for a blank. Errors are carried forward.
    """
    if not wrong or not any(np.nan_to_num(numbers).any() for numbers in written.values()):
        return {}
    return Search(sheet, written, written).causes_of(wrong, Answers(written, tolerance))
