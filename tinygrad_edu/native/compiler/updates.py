"""This makes a graph of an optimizer's rule, by running the rule on nodes.

SGD.rule, with no momentum         v0 = mul lr g
and no weight decay          →     v1 = sub w v0
                                   results v1 m v
"""

import enum
from collections.abc import Callable
from typing import NamedTuple

from .dead_code import pruned
from .graph import Graph
from .symbols import OnFloats, inlined


class SettingKind(enum.Enum):
    """This says how compiled code gets one of an optimizer's settings."""

    ZERO = enum.auto()  # it is known to be 0, so its terms are left out
    SHARED = enum.auto()  # it is one number for all the weights
    PER_WEIGHT = enum.auto()  # it is an array, with a number for each weight


class UpdateRule(NamedTuple):
    """This is all that the code for an optimizer's update depends on."""

    function: OnFloats  # such as `optim.SGD.rule`
    settings_type: Callable[..., object]  # such as `optim.SGDSettings`
    setting_kinds: tuple[SettingKind, ...]

    @property
    def row_count(self) -> int:
        """How many arrays it needs besides w and g: m, v, and each setting that is per weight."""
        return 2 + self.setting_kinds.count(SettingKind.PER_WEIGHT)


def update_graph(rule: UpdateRule) -> Graph:
    """Return the graph from w, g, m, v, the step and the settings, to the new w, m and v."""

    def update(w: object, g: object, m: object, v: object, step: object, *rest: object) -> object:
        return rule.function(w, g, m, v, step, rule.settings_type(*rest))

    graph = Graph(5 + len(rule.setting_kinds))
    given = graph.inputs[:5]
    for node, kind in zip(graph.inputs[5:], rule.setting_kinds):
        given.append(graph.zero if kind is SettingKind.ZERO else node)
    graph.results = inlined(graph, update, given, size=3, to_check=[])
    return pruned(graph)
