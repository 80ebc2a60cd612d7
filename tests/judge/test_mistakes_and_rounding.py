"""The table of mistakes, the habits of rounding and the search, on sheets of every kind."""

import numpy as np
import pytest

from tinygrad_edu import losses, nn
from tinygrad_edu.delta.problem import Problem
from tinygrad_edu.judge.mistakes import MISTAKES, advice, every_slip, with_mistake
from tinygrad_edu.judge.reworking import Reworking
from tinygrad_edu.judge.rounding import (
    EXACT,
    ON_PAPER,
    Habit,
    numbers_under,
    room_for_rounding,
    rounded,
)
from tinygrad_edu.judge.slips import rewritten_sheet
from tinygrad_edu.judge.wrong_answers import causes_in_network
from tinygrad_edu.sheet.evaluation import evaluate
from tinygrad_edu.sheet.expressions import Item, Ref
from tinygrad_edu.sheet.network import NetworkSheet, TrainingSettings
from tinygrad_edu.sheet.notation import NOTATIONS
from tinygrad_edu.sheet.precision import Precision
from tinygrad_edu.sheet.rules import rules

X, D = [[1.5, -0.8], [0.5, 1.2], [-1, 0.7], [0.8, 2]], [[1, 0], [0, 1], [0, 1], [1, 0]]
TWO_DECIMALS = Precision(2, is_decimals=True)


def mlp_sheet(notation="article", output="sigmoid", loss=losses.squared_error, **training):
    model, course = nn.MLP(2, [2, 2], "tanh", output), NOTATIONS[notation]
    arrays = [[0.4, -0.7], [0.9, 0.3]], [0.2, -0.5], [[-1.1, 0.6], [0.8, 1.3]], [0.3, -0.4]
    model.load_state_dict(dict(zip(model.state_dict(), arrays)))
    problem = Problem(model, X, D, loss, 0, course.reduction)
    return NetworkSheet(problem, course, TrainingSettings(0.4, **training))


def other_sheets():
    images = np.random.default_rng(0).normal(size=(2, 1, 4, 4))
    parts = nn.Conv2d(1, 2, 2, seed=0), nn.MaxPool2d(2, 1), nn.Flatten(), nn.MLP(8, [2], seed=0)
    yield Problem(nn.Sequential(*parts), images, [0, 1], losses.cross_entropy, 0.1, "mean")
    yield Problem(
        nn.RNN(1, 2, seed=0), images[:, 0, :3, :1], np.ones((2, 3, 2)), losses.mse, 0, "sum"
    )


def test_working_only_the_touched_cells_gives_the_whole_sheets_numbers():
    sheets = [NetworkSheet(problem, training=TrainingSettings(0.1)) for problem in other_sheets()]
    sheets.append(mlp_sheet("mitchell", momentum=0.9, batch_size=3))
    sheets.append(mlp_sheet("cs231n", "softmax", losses.negative_log_likelihood, epochs=2))
    for sheet in sheets:
        right, slips = Reworking.of(sheet, {}), every_slip(sheet)
        assert len(slips) > 20
        for slip in slips:
            whole = evaluate(rewritten_sheet(sheet, [slip]))
            partly = right.with_slips((slip,), right.dependencies.fed_by(slip.cells))
            for ref in reversed(sheet.cells):
                assert np.array_equal(partly.result(ref), whole[ref], equal_nan=True), slip.cause


@pytest.mark.parametrize("cause", [c for c in MISTAKES if c not in ("scaled", "forward_pass")])
def test_a_mistake_moves_the_weights_alike_in_every_notation(cause):
    def new_weights(sheet):
        mistaken = with_mistake(sheet, cause)
        return mistaken and sheet.by_place(evaluate(mistaken), "weight", 2).round(12).tolist()

    for head in (("sigmoid", losses.squared_error), ("softmax", losses.negative_log_likelihood)):
        for names in (("article", "bishop", "mitchell"), ("ng", "cs231n")):
            first, *others = (
                new_weights(mlp_sheet(n, *head, momentum=0.5, batch_size=2)) for n in names
            )
            assert all(other == pytest.approx(first) for other in others)


@pytest.mark.parametrize("name", NOTATIONS)
def test_each_mistake_has_advice_in_each_notation(name):
    general = rules(NOTATIONS[name], mlp_sheet().problem.rule, "sigmoid")
    assert all(len(advice(cause, general)) > 10 for cause in MISTAKES)


def test_updated_weights_are_those_of_the_next_step_momentum_and_all():
    sheet = mlp_sheet(momentum=0.9, batch_size=2)
    numbers = evaluate(with_mistake(sheet, "updated_weights"))
    for step in (0, 1):
        back = numbers[Ref("weight", 2, step + 1)].T @ numbers[Ref("delta", 1, step)]
        assert numbers[Ref("delta", 0, step)] == pytest.approx(
            back * numbers[Ref("slope", 0, step)]
        )


@pytest.mark.parametrize(
    ("cause", "notation", "first"),
    [
        ("forgotten_bias", "article", Ref("net", 0)),
        ("log_base", "ng", Ref("error")),
        ("other_slope", "bishop", Ref("slope", 0)),
        ("missing_derivative", "article", Ref("delta", 0)),
        ("missing_rate", "article", Ref("move", 2)),
        ("missing_rate", "han", Ref("dw", 2)),
        ("batch_scale", "cs231n", Ref("delta", 1)),
    ],
)
def test_marking_finds_a_mistake_over_several_steps_and_where_it_starts(cause, notation, first):
    sheet = mlp_sheet(notation, loss=losses.log_loss, momentum=0.5, batch_size=3)
    precision = Precision(4, is_decimals=True)
    numbers = numbers_under(with_mistake(sheet, cause), ON_PAPER, precision)
    written = {ref: rounded(numbers[ref], precision) for ref in sheet.cells}
    own = evaluate(sheet, written)
    wrong = [
        Item(ref, *index)
        for ref in written
        for index in np.argwhere(np.abs(written[ref] - own[ref]) > 2.5e-4).tolist()
    ]
    assert causes_in_network(sheet, written, wrong, 2.5e-4) == {cause: Item(first)}


def test_the_habits_are_those_of_a_pocket_calculator():
    model = nn.MLP(2, [1], output="sigmoid")
    model.load_state_dict({"layers.0.weight": [[0.33, 0.47]], "layers.0.bias": [0]})
    sheet = NetworkSheet(Problem(model, [[1.8, 2.2]], [1], losses.squared_error, 0, "sum"))
    net, out, slope, delta = (Ref(role, 0) for role in ("net", "out", "slope", "delta"))
    by_terms = numbers_under(sheet, Habit(True, True), TWO_DECIMALS)
    assert by_terms[net] == pytest.approx(0.59 + 1.03)
    on_paper = numbers_under(sheet, ON_PAPER, TWO_DECIMALS)
    assert on_paper[out] == pytest.approx(1 / (1 + np.exp(-1.63)))
    assert on_paper[slope] == pytest.approx(0.84 * 0.16)
    assert on_paper[delta] == pytest.approx(0.16 * 0.13)
    carried = numbers_under(sheet, ON_PAPER, TWO_DECIMALS, {out: np.array([[0.6]])})
    assert carried[delta] == pytest.approx(0.4 * 0.24)
    room, exact = room_for_rounding(sheet, TWO_DECIMALS), numbers_under(sheet, EXACT, TWO_DECIMALS)
    assert room[net] == pytest.approx(1.628 - 1.62)
    assert abs(on_paper[delta] - exact[delta]) <= room[delta] < 0.005


def test_rounding_by_digits_and_of_halves():
    numbers = np.array([0.125, -0.375, 0.0, 1234.5, np.inf, 1e-320])
    assert rounded(numbers, TWO_DECIMALS, 1)[:2].tolist() == [0.13, -0.38]
    assert rounded(numbers, TWO_DECIMALS, -1)[:2].tolist() == [0.12, -0.37]
    assert rounded(numbers, Precision(3))[:5].tolist() == pytest.approx(
        [0.125, -0.375, 0, 1230, np.inf]
    )
