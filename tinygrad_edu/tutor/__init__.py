"""This folder has the tools that judge a student's work. Its two parts can be read in any order.

- homework/ sets exercises that mark themselves.
- code/ finds the bug in a learner's own layer, network or engine.
"""

from .code.backprop.check import check_backprop
from .code.engine.check import check_engine
from .code.layer.check import check_layer
from .homework.collecting.scores import mark_class
from .homework.exercise import Exercise
from .homework.online.moodle import to_moodle

__all__ = ["Exercise", "check_backprop", "check_engine", "check_layer", "mark_class", "to_moodle"]
