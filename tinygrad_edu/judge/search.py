"""The search for the fewest known mistakes that give a learner's numbers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..sheet.expressions import Item, Ref
from ..sheet.network import NetworkSheet
from ..support.tables import Array
from .mistakes import MISTAKES, every_slip, usual_among
from .reworking import CellSet, Reworking
from .slips import Slip

MOST_CAUSES = 2
_MOST_SLIPS_AT_ONCE = 2  # that first show in the same layer
_MOST_TRAILS = 400  # with rough numbers, very many slips fit the first layer
_MOST_CONFIRMED = 8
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

    def factor(self, ref: Ref, result: Array) -> float | None:
        """The constant that makes the learner's numbers of this result, if there is one."""
        factor = fitted_factor(self.numbers[ref], result)
        # It is fitted to rounded numbers, so it is itself a little off.
        return factor if factor and self.agree(ref, factor * result, slack=2.0).all() else None


def fitted_factor(theirs: Array, ours: Array) -> float:
    """The factor that takes `ours` nearest to `theirs`, where that is not NaN, or else 0."""
    is_given = ~np.isnan(theirs)
    theirs, ours = theirs[is_given], ours[is_given]
    with np.errstate(all="ignore"):
        factor = float(np.divide(theirs @ ours, ours @ ours))
    return factor if np.isfinite(factor) else 0.0


class Explanation(NamedTuple):
    """Slips, and perhaps one cell with the factor that it is off by."""

    slips: tuple[Slip, ...] = ()
    scaled: tuple[Ref, float] | None = None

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
        self._cells = dependencies.set_of(cells)
        reaches = {slip: dependencies.fed_by(slip.cells) for slip in every_slip(sheet)}
        # Unless f′ is written, a wrong f′ is the same as the slip in δ that stands beside it.
        has_slopes = any(ref.role == "slope" for ref in cells)
        self._reach = {
            slip: reach
            for slip, reach in reaches.items()
            if reach & self._cells and (has_slopes or slip.target != "slope")
        }
        self.causes = list(dict.fromkeys(slip.cause for slip in self._reach))  # that could show
        self._usual = {
            cause: tuple(usual_among(slip for slip in self._reach if slip.cause == cause))
            for cause in self.causes
        }
        # The cells are judged a layer at a time, each with the slips that first show there.
        self._stages: list[tuple[list[Ref], list[Slip]]] = []
        waiting = list(self._reach)
        for _, group in itertools.groupby(dependencies.in_order(self._cells), self._layer_of):
            refs = sorted(group, key=lambda ref: sheet.shapes[ref][1])  # the quickest first
            own = dependencies.set_of(refs)
            self._stages.append((refs, [slip for slip in waiting if self._reach[slip] & own]))
            waiting = [slip for slip in waiting if not self._reach[slip] & own]

    def _layer_of(self, ref: Ref) -> object:
        return (self.sheet.banks[ref.at].at, ref.turn) if ref.role in _CHANGES else ref

    def _with_slips(self, numbers: Reworking, slips: tuple[Slip, ...]) -> Reworking:
        return numbers.with_slips(slips, self._reach_of(slips)) if slips else numbers

    def _reach_of(self, slips: tuple[Slip, ...]) -> CellSet:
        reach = 0
        for slip in slips:
            reach |= self._reach[slip]
        return reach

    def explanations(
        self,
        answers: Answers,
        among: Collection[str] = MISTAKES,
        may_be_scaled: Collection[Ref] = (),
        most: int = MOST_CAUSES,
        confirm: Callable[[Explanation], bool] | None = None,
    ) -> list[Explanation]:
        """The likeliest explanations of all the answers: one for each set of causes that ties.

        They have at `most` so many causes, from `among` these. `confirm` may turn some down.
        """
        found: list[Explanation] = []
        for count in range(1, min(most, len(among)) + 1):
            with np.errstate(all="ignore"):
                found = self._fitting(answers, among, may_be_scaled, count)
            if confirm is not None:
                found = list(filter(confirm, found[:_MOST_CONFIRMED]))
            if found and not found[0].is_unusual:
                break
        best: dict[frozenset[str], Explanation] = {}
        for explanation in found:
            if explanation.cost == found[0].cost:
                best.setdefault(frozenset(explanation.causes), explanation)
        return list(best.values())

    def _fitting(
        self, answers: Answers, among: Collection[str], may_be_scaled: Collection[Ref], most: int
    ) -> list[Explanation]:
        """It goes backward through the layers, and drops each trail as soon as it stops fitting."""
        starts: list[tuple[Slip, ...]] = [()]
        # A slip may be too small to show in its own layer, or that layer's cells may be left out.
        # So some trails start with a mistake that is made in every layer.
        if most == 1 or len(self._stages) < len(self.sheet.problem.network.families):
            starts += [slips for c, slips in self._usual.items() if c in among and len(slips) > 1]
        trails = [_Trail(Explanation(each), self._with_slips(self.right, each)) for each in starts]
        for refs, slips in self._stages:
            options = [slip for slip in slips if slip.cause in among]
            trails = [
                longer
                for trail in trails
                for longer in self._extended(trail, refs, options, answers, may_be_scaled, most)
            ]
            trails.sort(key=lambda trail: (trail.explanation.cost, len(trail.explanation.slips)))
            del trails[_MOST_TRAILS:]
        return [trail.explanation for trail in trails if trail.explanation.causes]

    def _extended(
        self,
        trail: _Trail,
        refs: list[Ref],
        options: list[Slip],
        answers: Answers,
        may_be_scaled: Collection[Ref],
        most: int,
    ) -> Iterator[_Trail]:
        """The trail with each choice of further slips under which these cells fit too."""
        so_far, causes = trail.explanation, set(trail.explanation.causes)
        options = [slip for slip in options if len(causes) < most or slip.cause in causes]
        made = set(map(_kind, so_far.slips))
        options = [slip for slip in options if _kind(slip) not in made]
        wrong = self._dependencies.set_of(_misfits(trail.numbers, refs, answers))
        for count in range(_MOST_SLIPS_AT_ONCE + 1):
            is_settled = False
            for chosen in itertools.combinations(options, count):
                named = causes.union([slip.cause for slip in chosen])
                if len(named) > most or len(set(map(_kind, chosen))) < count:
                    continue
                can_scale = bool(may_be_scaled) and not so_far.scaled and len(named) < most
                if (wrong & ~self._reach_of(chosen)).bit_count() > can_scale:
                    continue
                numbers = self._with_slips(trail.numbers, chosen)
                misfits = list(itertools.islice(_misfits(numbers, refs, answers), 1 + can_scale))
                if not misfits:
                    is_settled |= all(slip.is_common for slip in chosen)
                    yield _Trail(Explanation(numbers.slips, so_far.scaled), numbers)
                elif can_scale and len(misfits) == 1 and (ref := misfits[0]) in may_be_scaled:
                    result = numbers.result(ref)
                    # One or two numbers can be scaled to fit nearly anything.
                    is_telling = result.size > 2 or not numbers.slips
                    if is_telling and (factor := answers.factor(ref, result)):
                        yield _Trail(Explanation(numbers.slips, (ref, factor)), numbers)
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
        for slip, reach in self._reach.items():
            if reach & has_wrong:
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


def _misfits(numbers: Reworking, refs: list[Ref], answers: Answers) -> Iterator[Ref]:
    return (ref for ref in refs if not answers.agree(ref, numbers.result(ref)).all())


def _kind(slip: Slip) -> tuple[str, str, int]:
    """Two slips of one kind are two ways to make the same mistake in the same place."""
    return slip.cause, slip.target, id(slip.sites)


def causes_of_wrong_answers(
    sheet: NetworkSheet, written: Mapping[Ref, Array], wrong: Collection[Item], tolerance: float
) -> dict[str, Item]:
    """For marking: each mistake that was made, and the first of the `wrong` answers that it gives.

    `written` has all the learner's answers, with NaN for a blank. Errors are carried forward.
    """
    if not wrong or not any(np.nan_to_num(numbers).any() for numbers in written.values()):
        return {}
    return Search(sheet, written, written).causes_of(wrong, Answers(written, tolerance))
