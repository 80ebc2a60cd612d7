"""This is the search for the fewest known mistakes that give all of a learner's gradients.

Trying every set of slips would take too long, so it is a beam search that goes as the learner did,
from the last layer to the first. Suppose that the last layer's gradients are twice the right ones.
Of all the slips that show there, only "δ is doubled" and "Δw is doubled" fit, so just those two
go on to the layer below. There they give different numbers, and one of them drops out.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..sheet.expressions import Ref
from ..sheet.network import NetworkSheet
from ..support.tables import Array, Mask
from .candidates import Candidates
from .factors import fitted_factor
from .mistakes import MISTAKES, usual_among
from .reworking import CellSet, Reworking
from .slips import Slip

MOST_CAUSES = 2
_MOST_SLIPS_PER_LAYER = 2
_BEAM_WIDTH = 400  # with rough numbers, very many slips fit the last layer
_MOST_REFUSED = 8  # confirming takes long, and what comes after so many is unlikely


class Answers:
    """These are a learner's `numbers` by cell, with NaN for a blank, and their `tolerance`."""

    def __init__(
        self, numbers: Mapping[Ref, Array], tolerance: Mapping[Ref, Array | float]
    ) -> None:
        self.numbers = numbers
        self._tolerance = tolerance
        self._is_blank = {ref: np.isnan(array) for ref, array in numbers.items()}

    def agree(self, ref: Ref, result: Array, slack: float = 1.0) -> Mask:
        """Tell for each number whether the learner has this result. A blank always agrees."""
        tolerance = self._tolerance[ref] if slack == 1 else slack * self._tolerance[ref]
        return np.asarray((np.abs(self.numbers[ref] - result) <= tolerance) | self._is_blank[ref])

    def misfits(self, refs: Iterable[Ref], numbers: Reworking) -> Iterator[Ref]:
        """Yield those of the cells in which the learner does not have these numbers."""
        return (ref for ref in refs if not self.agree(ref, numbers.result(ref)).all())


class Scaling(NamedTuple):
    """These `cells` may be off by a constant factor: at `most` so many, and one in each layer.

    A factor is fitted to the learner's numbers, unless the `factors` to choose from are known.
    """

    cells: Collection[Ref] = ()
    most: int = 1
    factors: Collection[float] = ()

    def factor(self, ref: Ref, numbers: Reworking, answers: Answers) -> float | None:
        """Return the constant that turns this cell into the learner's answers, or None."""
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


class Cost(NamedTuple):
    """This says how unlikely an explanation is. Costs are compared field by field, like tuples."""

    is_unusual: bool
    causes: int
    is_scaled: bool


class Explanation(NamedTuple):
    """This is a set of `slips`, and the cells that are `scaled`, each with its factor."""

    slips: tuple[Slip, ...] = ()
    scaled: tuple[tuple[Ref, float], ...] = ()

    @property
    def causes(self) -> list[str]:
        """The names of the mistakes."""
        names = [slip.cause for slip in self.slips]
        if self.scaled:
            names.append("scaled")
        return list(dict.fromkeys(names))

    @property
    def is_unusual(self) -> bool:
        """Whether one of the slips is seldom made."""
        return not all(slip.is_common for slip in self.slips)

    @property
    def cost(self) -> Cost:
        """The cost, which is lower for a likelier explanation."""
        return Cost(self.is_unusual, len(self.causes), bool(self.scaled))


def causes_in(explanations: Iterable[Explanation]) -> list[str]:
    """Return the name of each mistake that is in any of the explanations."""
    return list(dict.fromkeys(cause for each in explanations for cause in each.causes))


class _Question(NamedTuple):
    """One round of the search must give these `answers`, by at `most` so many of the `causes`."""

    answers: Answers
    causes: list[str]
    most: int
    scaling: Scaling


class _Hypothesis(NamedTuple):
    """This is an explanation of the layers so far, with the numbers that it leads to."""

    explanation: Explanation
    numbers: Reworking


class Search:
    """A Search tries the known slips on those `cells` of gradients that a learner has given."""

    def __init__(self, sheet: NetworkSheet, cells: Collection[Ref]) -> None:
        self._candidates = Candidates(sheet, cells, written={})
        self._dependencies = self._candidates.dependencies
        # The cells are judged a layer at a time, and within a layer the smallest first.
        in_order = self._dependencies.in_order(self._candidates.cells)
        groups = itertools.groupby(in_order, key=lambda ref: sheet.banks[ref.at].at)
        self._cells_by_layer = [
            sorted(refs, key=lambda ref: sheet.shapes[ref][1]) for _, refs in groups
        ]

    def explanations(
        self,
        answers: Answers,
        scaling: Scaling,
        among: Collection[str] = MISTAKES,
        most: int = MOST_CAUSES,
        confirm: Callable[[Explanation], bool] | None = None,
    ) -> list[Explanation]:
        """Return the likeliest explanation of all the answers, or several if their causes tie.

        They have at `most` so many causes, from `among` these. `confirm` may turn some down.
        """
        causes = [cause for cause in MISTAKES if cause in among]
        found: list[Explanation] = []
        for count in range(1, min(most, len(causes)) + 1):
            question = _Question(answers, causes, count, scaling)
            for starts in self._starts(question):
                with np.errstate(all="ignore"):
                    fitting = self._beam_search(starts, question)
                found = _likeliest(fitting, confirm, to_beat=found)
                if found and not found[0].is_unusual and not found[0].scaled:
                    return found  # nothing that is still to be tried could be likelier
            if found and not found[0].is_unusual:
                break
        return found

    def _starts(self, question: _Question) -> Iterator[list[tuple[Slip, ...]]]:
        """Yield the slips to start from: first none, and then each mistake as made in every layer.

        The second try is needed since a slip may be too small to show in its own layer, or that
        layer's cells may be left out. And the slips of a forward pass all show in the last layer,
        where they are too many to be tried at once.
        """
        yield [()]
        candidates = self._candidates
        usual = [tuple(usual_among(candidates.slips_of(cause))) for cause in question.causes]
        usual = [slips for slips in usual if len(slips) > 1]
        has_every_layer = len(self._cells_by_layer) >= len(candidates.layers)
        if question.most > 1 and has_every_layer:  # to save time, only a forward pass's are tried
            last = self._dependencies.set_of(self._cells_by_layer[0])
            usual = [slips for slips in usual if all(candidates.reach[s] & last for s in slips)]
        yield usual

    def _beam_search(
        self, starts: list[tuple[Slip, ...]], question: _Question
    ) -> list[Explanation]:
        """Go backward through the layers, and drop each hypothesis as soon as it stops fitting."""
        candidates = self._candidates
        beam = [
            _Hypothesis(Explanation(slips), candidates.rework(candidates.right, slips))
            for slips in starts
        ]
        untried = [slip for cause in question.causes for slip in candidates.slips_of(cause)]
        for refs in self._cells_by_layer:
            # Each slip is tried in the first layer in which it shows.
            cells = self._dependencies.set_of(refs)
            options = [slip for slip in untried if candidates.reach[slip] & cells]
            untried = [slip for slip in untried if not candidates.reach[slip] & cells]
            extended: list[_Hypothesis] = []
            for hypothesis in beam:
                extended += self._extensions(hypothesis, refs, options, question)
            beam = sorted(extended, key=self._rank)[:_BEAM_WIDTH]
        return [each.explanation for each in beam if each.explanation.causes]

    def _rank(self, hypothesis: _Hypothesis) -> tuple[Cost, int, int]:
        """Among those that are equally likely, put first the one that assumes least."""
        slips = hypothesis.explanation.slips
        cells_changed = self._candidates.reach_of(slips).bit_count()
        return hypothesis.explanation.cost, len(slips), cells_changed

    def _extensions(
        self, hypothesis: _Hypothesis, refs: list[Ref], options: list[Slip], question: _Question
    ) -> Iterator[_Hypothesis]:
        """Yield the hypothesis with each choice of further slips under which `refs` fit too."""
        candidates = self._candidates
        answers = question.answers
        scaling = question.scaling
        so_far = hypothesis.explanation
        causes = set(so_far.causes)
        options = _still_open(options, so_far, question.most)
        may_scale = bool(scaling.cells) and len(so_far.scaled) < scaling.most

        @functools.cache
        def misfits_with(slips: tuple[Slip, ...]) -> CellSet:
            numbers = candidates.rework(hypothesis.numbers, slips)
            return self._dependencies.set_of(answers.misfits(refs, numbers))

        for count in range(_MOST_SLIPS_PER_LAYER + 1):
            common_slips_fit = False
            for chosen in _choices(options, count, causes, question.most):
                # One cell may misfit if there is room for "scaled" among the causes.
                with_scaled = causes.union(["scaled"], (slip.cause for slip in chosen))
                most_misfits = 1 if may_scale and len(with_scaled) <= question.most else 0

                # This is a quick test: the last slip must reach what the others leave wrong.
                out_of_reach = misfits_with(chosen[:-1]) & ~candidates.reach_of(chosen[-1:])
                if out_of_reach.bit_count() > most_misfits:
                    continue

                numbers = candidates.rework(hypothesis.numbers, chosen)
                misfits = list(itertools.islice(answers.misfits(refs, numbers), most_misfits + 1))
                if not misfits:
                    if all(slip.is_common for slip in chosen):
                        common_slips_fit = True
                    yield _Hypothesis(Explanation(numbers.slips, so_far.scaled), numbers)
                elif len(misfits) == most_misfits:
                    factor = scaling.factor(misfits[0], numbers, answers)
                    if factor is not None:
                        scaled = (*so_far.scaled, (misfits[0], factor))
                        yield _Hypothesis(Explanation(numbers.slips, scaled), numbers)
            if common_slips_fit:  # more slips would explain nothing more
                return


def _still_open(options: list[Slip], so_far: Explanation, most: int) -> list[Slip]:
    """Leave out the slips that would be one cause too many, or that are made already."""
    causes = so_far.causes
    if len(causes) >= most:
        options = [slip for slip in options if slip.cause in causes]
    made = {_kind(slip) for slip in so_far.slips}
    return [slip for slip in options if _kind(slip) not in made]


def _choices(
    options: list[Slip], count: int, causes: set[str], most: int
) -> Iterator[tuple[Slip, ...]]:
    """Yield each choice of `count` slips that, with the `causes` so far, has at `most` so many."""
    for chosen in itertools.combinations(options, count):
        if len(causes.union([slip.cause for slip in chosen])) > most:
            continue
        if count < 2 or len({_kind(slip) for slip in chosen}) == count:
            yield chosen


def _kind(slip: Slip) -> Hashable:
    """Two slips of one kind are two ways to make one mistake in one place, so nobody makes both."""
    return slip.cause, "factor" if slip.is_factor else slip.target, id(slip.sites)


def _likeliest(
    fitting: list[Explanation],
    confirm: Callable[[Explanation], bool] | None,
    to_beat: list[Explanation],
) -> list[Explanation]:
    """Return the confirmed explanations of lowest cost, and only one for each set of causes."""
    best: list[Explanation] = []
    refused = 0
    for explanation in sorted(to_beat + fitting, key=lambda each: each.cost):
        if refused == _MOST_REFUSED or (best and explanation.cost != best[0].cost):
            break
        if any(set(explanation.causes) == set(each.causes) for each in best):
            continue
        if confirm is None or explanation in to_beat or confirm(explanation):
            best.append(explanation)
        else:
            refused += 1
    return best
