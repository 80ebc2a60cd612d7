"""This file tries the learner's backward pass with `+=` in place of `=`.

Where an input is used twice, the Jacobian holds only the sum of the two paths, so it cannot show
that one of them was overwritten. The learner's source can.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import inspect
import textwrap
import types
from collections.abc import Iterator

from ..running import Crash
from .comparison import Comparison
from .signatures import PassFunction

MOST_TRIES = 8  # each one runs all the tests again


def line_that_overwrites(comparison: Comparison) -> str:
    """Return the assignment that makes the gradient right if it adds instead, or else ""."""
    for line, repaired in _repairs(comparison.tried.layer.backward):
        layer = copy.copy(comparison.tried.layer)
        layer.backward = repaired
        backward = comparison.backward_of(layer)
        with contextlib.suppress(Crash):
            if comparison.fits(backward):
                return line
    return ""


def _repairs(backward: PassFunction) -> Iterator[tuple[str, PassFunction]]:
    """Yield each line that may overwrite a gradient, with a backward pass that adds there."""
    function = getattr(backward, "__func__", backward)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        names = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    except (OSError, TypeError, SyntaxError, AttributeError, ValueError):  # there is no source
        return
    definition = tree.body[0]
    if not isinstance(definition, ast.FunctionDef) or definition.decorator_list:
        return
    for assignments in _reassignments(definition)[:MOST_TRIES]:
        code = _compiled_with_sums(definition, assignments)
        repaired: PassFunction = types.FunctionType(code, names, argdefs=function.__defaults__)
        if inspect.ismethod(backward):
            repaired = types.MethodType(repaired, backward.__self__)
        yield ast.unparse(assignments[0]), repaired


def _compiled_with_sums(
    definition: ast.FunctionDef, assignments: list[ast.Assign]
) -> types.CodeType:
    """Compile the function with `a = a + b` for each `a = b`, and leave its tree as it was."""
    values = [each.value for each in assignments]
    for each in assignments:
        each.value = ast.BinOp(each.targets[0], ast.Add(), each.value)
    module = compile(ast.unparse(definition), "<repaired>", "exec")
    for each, value in zip(assignments, values):
        each.value = value
    codes = [constant for constant in module.co_consts if isinstance(constant, types.CodeType)]
    return next(code for code in codes if code.co_name == definition.name)


def _reassignments(definition: ast.FunctionDef) -> list[list[ast.Assign]]:
    """Return the groups of assignments that are worth turning into sums.

    A variable's first assignment overwrites nothing. Its later ones, also to a part of it, are
    tried first all together, and then one by one.
    """
    later: dict[str, list[ast.Assign]] = {argument.arg: [] for argument in definition.args.args}
    assignments = [node for node in ast.walk(definition) if isinstance(node, ast.Assign)]
    for assignment in sorted(assignments, key=lambda node: node.lineno):
        for target in getattr(assignment.targets[0], "elts", assignment.targets[:1]):
            variable = ast.unparse(target).partition("[")[0]
            if variable not in later:
                later[variable] = []
            elif target is assignment.targets[0] and not isinstance(assignment.value, ast.Constant):
                later[variable].append(assignment)
    together = [group for group in later.values() if group]
    return together + [[each] for group in together if len(group) > 1 for each in group]
