"""The sheet of a plain graph gives the engine's numbers, and carries a learner's errors forward."""

import math

import numpy as np
import pytest
from helpers import points, programs, run_program
from hypothesis import given

import tinygrad_edu as tg
from tinygrad_edu import Value
from tinygrad_edu.sheet.evaluation import evaluate
from tinygrad_edu.sheet.graph import GraphSheet


def assert_it_has_the_engines_numbers(output):
    sheet = GraphSheet(output)
    found = {ref: array.item() for ref, array in evaluate(sheet).items()}
    output.backward()
    for node in sheet.names:
        assert found[sheet.value(node)] == pytest.approx(node.data, rel=1e-9, abs=1e-12)
        assert found[sheet.gradient(node)] == pytest.approx(node.grad, rel=1e-9, abs=1e-12)
    for user, position, _, amount, _ in sheet.shares:
        assert found[sheet.share(user, position)] == pytest.approx(amount or 0, rel=1e-9, abs=1e-12)


@given(programs, points)
def test_the_formulas_give_the_engines_numbers(program, point):
    assert_it_has_the_engines_numbers(run_program(program, [Value(x) for x in point]))


@pytest.mark.parametrize("op", tg.ops.TABLE.values(), ids=tg.ops.TABLE)
def test_every_op_has_its_formulas(op):
    count = op.partials.__code__.co_argcount - 1 or 4
    inputs = [Value(x) for x in (0.6, 1.5, 0.3, 2.0)[:count]]
    assert_it_has_the_engines_numbers(op(*inputs) * 3)


def test_later_cells_follow_from_what_a_learner_wrote():
    x, y, z = Value(-2, "x"), Value(5, "y"), Value(-4, "z")
    q = x + y
    sheet = GraphSheet(f := q * z)
    assert list(sheet.givens) == [sheet.value(leaf) for leaf in (x, y, z)]

    def follows(written):
        found = evaluate(sheet, {ref: np.array([[number]]) for ref, number in written.items()})
        return [found[ref].item() for ref in (sheet.value(f), *map(sheet.gradient, (x, y, z)))]

    assert follows({}) == [-12, -4, -4, 3]
    assert follows({sheet.value(q): 7.0}) == [-28, -4, -4, 7]
    assert follows({sheet.gradient(q): 4.0}) == [-12, 4, 4, 3]
    assert follows({sheet.share(q, 1): 9.0, sheet.value(q): math.nan}) == [-12, -4, 9, 3]
    rewritten = sheet.with_formulas({sheet.share(f, 0): sheet.gradient(f)})
    assert evaluate(rewritten)[sheet.gradient(x)] == 1


def test_a_wrong_sign_opens_a_relu_that_was_shut():
    x = Value(1, "x")
    sheet = GraphSheet((h := x * -2).relu())
    assert evaluate(sheet)[sheet.gradient(x)] == 0
    assert evaluate(sheet, {sheet.value(h): np.array([[2.0]])})[sheet.gradient(x)] == -2


def test_a_branch_that_is_not_taken_passes_nothing_of_an_infinite_slope():
    assert_it_has_the_engines_numbers(tg.maximum(Value(0.0).sqrt(), Value(1.0)))
    assert_it_has_the_engines_numbers(Value(-1.0).relu().sqrt())


def test_a_users_rule_is_a_formula_if_it_can_be_and_else_a_number():
    x = Value(2, "x")
    cube = tg.Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    wave = tg.Op("wave", math.sin, lambda out, x: (math.cos(x),))
    for op, slope in ((cube, 27), (wave, math.cos(2))):
        sheet = GraphSheet(op(h := x + 0))
        assert evaluate(sheet, {sheet.value(h): np.array([[3.0]])})[sheet.gradient(x)] == slope


def test_the_sheet_keeps_the_point_that_it_was_made_at():
    x = Value(2, "x")
    sheet = GraphSheet(x * x)
    x.data = 5
    assert evaluate(sheet)[sheet.gradient(x)] == 4 and x.grad == 0
