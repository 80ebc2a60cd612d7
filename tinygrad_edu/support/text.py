"""Long lists of terms, shortened for a reader."""

from collections.abc import Callable


def abridged(count: int, term: Callable[[int], str], glue: str, most: int = 6) -> str:
    """The terms joined by `glue`, with `…` in place of the middle ones if there are many."""
    if count <= most:
        return glue.join(map(term, range(count)))
    return glue.join([*map(term, range(most - 3)), "…", term(count - 1)])
