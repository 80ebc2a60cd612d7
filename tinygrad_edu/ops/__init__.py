"""Every op is declared here, once: its name, its value, and its rule for the slopes.

A rule uses only arithmetic and other ops. Run on floats, it gives the slopes that `backward`
multiplies. Run on Values, it gives a graph, and so higher derivatives, printed formulas and native
code. That is why no rule has an `if`. In reading order:

    basic       has arithmetic and the smooth functions, most of them in one line.
    op          has the class `Op`, and what calling one does.
    kinks       has the ops that choose, such as relu, maximum and where.
    powers      has `**`, and the helpers that let a slope be infinite.
    sequences   has the ops with any number of inputs, such as dot and logsumexp.

You can skip these:

    failures    writes the error when an op or its rule fails.
    arrays      runs an op on a whole array at once, for `predict` and `gradcheck`.
"""

from .basic import *  # noqa: F403
from .kinks import *  # noqa: F403
from .op import TABLE as TABLE
from .op import Op as Op
from .op import _built_in as _built_in  # stored pickles look for it here
from .powers import *  # noqa: F403
from .sequences import *  # noqa: F403

BUILT_IN = dict(TABLE)  # for native code, which must know its own ops if a user edits `TABLE`
