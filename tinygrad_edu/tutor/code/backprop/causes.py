"""The fewest known mistakes that give a learner's numbers on every net that was tried.

On one tiny net, several mistakes give the same numbers. Only the true one does so on all of them.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

from .... import losses
from ....delta.output_rules import OUTPUT_RULES
from ....judge.gradients import right_gradients
from ....judge.mistakes import MISTAKES
from ....judge.mix_ups import Loss
from ....judge.search import MOST_CAUSES, Explanation
from .trials import Trial

Factors = dict[str, float]  # by key, for the arrays that are off by a constant


class Theory(NamedTuple):
    """Causes, and how they give each wrong trial's numbers. `factors` has an entry per depth."""

    causes: tuple[str, ...]
    evidence: dict[Trial, Explanation]
    factors: dict[int, Factors]

    @property
    def cost(self) -> tuple[bool, bool]:
        """Lower is likelier."""
        return any(each.is_unusual for each in self.evidence.values()), "scaled" in self.causes


def theories(trials: list[Trial]) -> list[Theory]:
    """The likeliest. There are several only if no net tells them apart."""
    readable = [trial for trial in trials if not trial.fault]
    if all(trial.ok for trial in readable):
        return []
    judge = _Judge(readable, has_faults=len(readable) < len(trials))
    for count in range(1, MOST_CAUSES + 1):
        tried = map(judge.theory, itertools.combinations(MISTAKES, count))
        if found := [theory for theory in tried if theory]:
            least = min(theory.cost for theory in found)
            best = [theory for theory in found if theory.cost == least]
            # Where the nets that would have told them apart gave no numbers, any is a guess.
            return [] if judge.has_faults and len(best) > 1 else best
    return []


class _Judge:
    def __init__(self, trials: list[Trial], has_faults: bool) -> None:
        self.trials, self.has_faults = trials, has_faults
        self.largest = {trial.case.depth: trial for trial in trials}
        self._explained = functools.cache(_explained)

    def theory(self, causes: tuple[str, ...]) -> Theory | None:
        """These causes, if they explain every trial and each of them is needed."""
        theory = Theory(causes, {}, {})
        for trial in list(self.trials):
            # On other nets, a transposed matrix crashes or is broadcast into anything.
            if "transposed" in causes and self.has_faults and not trial.case.is_square:
                continue
            depth = trial.case.depth
            if "scaled" in causes and depth not in theory.factors:
                theory.factors[depth] = _factors(self.largest[depth], causes)
            factors = theory.factors.get(depth, {})
            if trial.ok and not factors:
                continue
            possible = frozenset(filter(trial.search.slips_of, causes))
            found = self._explained(trial, possible, *factors.items())
            if found is None:  # it is likely to refute the next theory too, so it goes first
                self.trials.insert(0, self.trials.pop(self.trials.index(trial)))
                return None
            theory.evidence[trial] = found
        used = {cause for found in theory.evidence.values() for cause in found.causes}
        used |= {"scaled"} if any(theory.factors.values()) else set()
        return theory if used == set(causes) else None


def _explained(
    trial: Trial, causes: frozenset[str], *factors: tuple[str, float]
) -> Explanation | None:
    stray = dict(factors)
    if trial.has({key: stray.get(key, 1.0) * right for key, right in trial.case.right.items()}):
        return Explanation()
    found = trial.search.explanations(trial.answers(stray), causes) if causes else []
    return found[0] if found else None


def _factors(trial: Trial, causes: tuple[str, ...]) -> Factors:
    """They are fitted on one large net, and must then hold as they are on the others."""
    sizes = trial.case.sizes[: -1 if trial.case.task.one_output else None]
    if trial.ok or min(sizes) < 3:  # one or two numbers can be scaled to anything
        return {}
    if len(causes) > 1:
        answers, keys = trial.answers({}), list(trial.case.right)  # an MLP has a bank for each key
        found = trial.search.explanations(answers, causes, may_be_scaled=answers.numbers)
        return {keys[each.scaled[0].at]: each.scaled[1] for each in found if each.scaled}
    wrong = {key: g for key, g in trial.case.right.items() if not trial.fits(key, g).all()}
    layers = [key.rpartition(".")[0] for key in wrong]
    if len(set(layers)) < len(layers):  # with its bias off too, the fault is in δ and in no array
        return {}
    return {key: factor for key, g in wrong.items() if (factor := trial.factor(key, g))}


def common_factor(trials: list[Trial]) -> float | None:
    """The constant by which every number on every net is off, if there is one."""
    last = trials[-1]
    factor = None if last.fault else last.factor(*next(iter(last.case.right.items())))
    if factor is None or math.isclose(factor, 1, rel_tol=2e-3):
        return None
    is_common = all(t.has({key: factor * g for key, g in t.case.right.items()}) for t in trials)
    return factor if is_common else None


def other_loss(trials: list[Trial]) -> Loss | None:
    """A loss under which every trial is right, or None."""

    def is_right(trial: Trial, loss: Loss) -> bool:
        try:
            problem = trial.case.problem.with_loss(loss)
            return trial.has(problem.network.by_key(right_gradients(problem)))
        except ValueError:  # it does not fit these outputs or targets
            return False

    others = (getattr(losses, name) for name in OUTPUT_RULES)
    return next((loss for loss in others if all(is_right(t, loss) for t in trials)), None)
