"""The playground: a page that trains a user's network in the browser, and shows each step.

All its arithmetic is the compiler's graph, written out by `javascript`. `chains` has the formulas.
"""

from .page import playground

__all__ = ["playground"]
