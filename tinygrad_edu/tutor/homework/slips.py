"""The known mistakes as they show on paper, and the wrong answers that each leads to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...delta.mistakes import MISTAKES, Setting, Slip, slips_at, usual_slips
from .working import EXACT, HONEST, Key, Numbers, Style, Working

Placed = tuple[list[int], Slip]


def setting_of(working: Working) -> Setting:
    """What the table of mistakes needs to know."""
    return Setting(working.run, working.lr, 1.0)


def _in_the_slope(slip: Slip) -> Slip:
    """On paper f′ has a blank of its own, so a wrong f′ shows there."""
    slope = slip.slope
    assert slope is not None
    return slip._replace(step="slope", change=lambda site, right: slope(site) + 0 * right)


def every_slip(working: Working) -> Iterator[Placed]:
    """Each known way to go wrong in one layer, or in all the uses of a shared one."""
    for family in working.run.network.families:
        for slip in slips_at(working.run.sites[family[-1]], setting_of(working)):
            yield family, slip
            if slip.slope is not None:
                yield family, _in_the_slope(slip)


def with_mistake(working: Working, cause: str, style: Style = EXACT) -> Numbers | None:
    """The answers of a learner who makes this mistake in the usual way, if it can be made."""
    slips = [
        (layers, _in_the_slope(slip) if slip.slope and cause != "missing_derivative" else slip)
        for layers, slip in usual_slips(cause, setting_of(working))
    ]
    return working.follow({}, style, slips) if slips else None


class Target(NamedTuple):
    """What to accept for a blank that is marked by itself, with no errors carried forward."""

    value: float
    tolerance: float
    mistakes: dict[str, tuple[float, float]]  # the value that each gives, and its tolerance

    def grouped(self) -> list[tuple[list[str], tuple[float, float]]]:
        """The mistakes, with those that give one and the same answer together."""
        groups: dict[float, tuple[list[str], tuple[float, float]]] = {}
        for cause, span in self.mistakes.items():
            groups.setdefault(round(span[0], 10), ([], span))[0].append(cause)
        return list(groups.values())


def targets(working: Working, keys: list[Key]) -> list[Target]:
    """A tolerance takes in all honest rounding, and one unit of the last decimal more."""

    def spans(sheets: list[Numbers]) -> list[tuple[float, float]]:
        return [
            (sheets[0][key], working.unit + max(abs(s[key] - sheets[0][key]) for s in sheets))
            for key in keys
        ]

    # Products of short decimals often end in exactly 5, and later steps magnify the choice there.
    styles = HONEST + [s._replace(halves=way) for s in HONEST if s.rounds for way in (1, -1)]
    found = [Target(*span, {}) for span in spans([working.follow({}, style) for style in styles])]
    for cause in MISTAKES:
        sheets = [with_mistake(working, cause, style) for style in (EXACT, HONEST[3])]
        for target, span in zip(found, spans(sheets) if sheets[0] else ()):  # type: ignore[arg-type]
            if abs(span[0] - target.value) > target.tolerance:
                target.mistakes[cause] = span
    return found
