"""This is `delta.Notation`, and what `notation=` accepts. The named ones are in courses.py."""

from __future__ import annotations

from .conventions import Conventions
from .courses import COURSES
from .customizing import customized


class Notation(Conventions):
    """A course's own notation, to give wherever `notation=` goes.

    Indices, layer numbers and layout follow `like`, which is a name or another `Notation`.

    - `input`, `net`, `out`, `target`, `delta`, `weight`, `bias`, `error`, `rate` and `momentum`
      are the letter or the word for each, as plain text.
    - `sign` is 1 if δ = −∂E/∂net, as in the article, and −1 if δ = +∂E/∂net.
    - `rate_in_change` says whether Δw holds the rate: Δw = η·δ·out, and then w ← w + Δw.
    - `order` is "to-from" or "from-to", for a weight's indices.

    >>> from tinygrad_edu import delta, nn
    >>> ours = delta.Notation(net="s", out="y", input="x", rate_in_change=True)
    >>> delta.worksheet(nn.MLP(1, [1], init=0), [2], [3], notation=ours).steps[-4]
    Δw_o1,i1 = η · δ_o1 · x_i1 = 0.5 · 3 · 2 = 3
    """

    def __init__(self, like: str | Notation = "article", **changes: object) -> None:
        like = notation_named(like)
        vars(self).update(vars(customized(like, changes)))
        # Its name is the call that makes it.
        arguments = [repr(like.name) if like.source else like.name]
        arguments += [f"{option}={change!r}" for option, change in changes.items()]
        self.name = f"Notation({', '.join(arguments)})"
        self.source = ""

    def __repr__(self) -> str:
        return f"Notation({self.name!r})" if self.source else self.name


def notation_named(notation: object) -> Notation:
    """Return a course's notation by its name, in any case. A Notation is returned as it is."""
    if isinstance(notation, Notation):
        return notation
    if not isinstance(notation, str) or notation.lower() not in NOTATIONS:
        choices = "; ".join(f'"{course.name}" ({course.source})' for course in COURSES)
        raise ValueError(
            f"unknown notation {notation!r}: choose from {choices}; or make a delta.Notation"
        )
    return NOTATIONS[notation.lower()]


def _as_notation(course: Conventions) -> Notation:
    notation = Notation.__new__(Notation)  # `__init__` would need another Notation to start from.
    vars(notation).update(vars(course))
    return notation


NOTATIONS = {course.name: _as_notation(course) for course in COURSES}
ARTICLE = NOTATIONS["article"]
NIELSEN = NOTATIONS["nielsen"]
CS231N = NOTATIONS["cs231n"]
