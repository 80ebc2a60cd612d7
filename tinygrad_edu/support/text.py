"""This shortens a long list of terms for a reader."""

from collections.abc import Callable


def abridged(count: int, term: Callable[[int], str], glue: str, most: int = 6) -> str:
    """Join `count` terms with `glue`. If there are more than `most`, put `…` for the middle ones.

    >>> abridged(100, lambda i: f"x{i}", " + ")
    'x0 + x1 + x2 + … + x99'
    """
    if count <= most:
        return glue.join(map(term, range(count)))
    return glue.join([*map(term, range(most - 3)), "…", term(count - 1)])
