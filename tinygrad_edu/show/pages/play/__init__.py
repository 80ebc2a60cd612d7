"""The playground: a page that trains a user's network in the browser, and shows each step.

All its arithmetic is the compiler's graph, written out by `javascript`. The formulas are those
of the worked sheet: `live_sheet` finds their numbers, and `chains` prints them with gaps.
"""

from .page import playground

__all__ = ["playground"]
