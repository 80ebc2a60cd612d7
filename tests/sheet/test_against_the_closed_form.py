"""The sheet and the closed form are written apart, and must give the same numbers."""

import copy

import numpy as np
import pytest
from helpers import weights
from networks import random_case

import tinygrad_edu as tg
from tinygrad_edu import losses, nn, optim
from tinygrad_edu.delta.problem import Problem
from tinygrad_edu.sheet.evaluation import evaluate
from tinygrad_edu.sheet.expressions import Ref
from tinygrad_edu.sheet.network import NetworkSheet, TrainingSettings
from tinygrad_edu.sheet.notation import NOTATIONS, Notation

COURSES = [*NOTATIONS.values(), Notation("ng", rate_in_change=True), Notation("cs231n", sign=1)]


@pytest.mark.parametrize("seed", range(160))
def test_random_wirings_losses_and_batches(seed):
    model, X, D, loss = random_case(seed)
    problem = Problem(model, X, D, loss, 0.1 * (seed % 2), ["sum", "mean"][seed // 3 % 2])
    course = COURSES[seed % 5]
    sheet, run = NetworkSheet(problem, course), problem.run()
    found, changes = evaluate(sheet), problem.changes(run.backward())
    close = {"rtol": 1e-9, "atol": 1e-12}
    np.testing.assert_allclose(course.sign * sheet.by_place(found, "change"), changes, **close)
    np.testing.assert_allclose(found[Ref("total")], problem.error(run.errors), **close)
    factor = course.sign * (problem.scale if course.signal_holds_mean else 1)
    for cells, site in zip(sheet.passes[0].layers, run.layers, strict=True):
        np.testing.assert_allclose(found[cells.out], site.out, **close)
        np.testing.assert_allclose(found[cells.delta], factor * site.delta, **close)


def assert_as_fit(model, X, D, loss, course, training, reduction):
    sheet = NetworkSheet(Problem(model, X, D, loss, 0, reduction), course, training)
    twin, options = copy.deepcopy(model), {"shuffle": False, "reduction": reduction, "loss": loss}
    sgd = optim.SGD(twin.parameters(), training.lr, training.momentum)
    tg.fit(
        twin, X, D, optimizer=sgd, epochs=training.epochs, batch_size=training.batch_size, **options
    )
    found = sheet.problem.network.by_key(
        sheet.by_place(evaluate(sheet), "weight", len(sheet.batches))
    )
    for key, array in twin.state_dict().items():
        np.testing.assert_allclose(found[key], array, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("seed", range(45))
def test_several_steps_are_those_of_fit(seed):
    training = TrainingSettings(0.05, 0.9 * (seed % 4 > 0), [1, 2, None][seed % 3], 1 + seed % 2)
    course = COURSES[seed % len(COURSES)]
    assert_as_fit(*random_case(seed), course, training, ["sum", "mean"][seed // 5 % 2])


class Choosy(nn.Module):
    """It builds a feature, and takes a branch that depends on its weights."""

    def __init__(self):
        self.first, self.either = nn.Neuron(3, "tanh", seed=0), nn.Layer(1, 2, "linear", seed=1)

    def forward(self, x):
        hidden = self.first([x[0], x[1], x[0] * x[1]])
        return self.either.neurons[hidden.data > 0]([hidden])


@pytest.mark.parametrize("rows", [1, 4])
def test_a_model_that_looks_at_its_numbers_is_read_again_at_each_step(rows):
    model, X = Choosy(), np.array([[0.1, 0.2], [1, 0], [1, 1], [-1, 2]])[:rows]
    before = weights(model)
    for target in (-3, 3):
        training = TrainingSettings(0.4, 0.5, 3, 4)
        assert_as_fit(model, X, [target] * rows, losses.mse, COURSES[0], training, "mean")
    assert weights(model) == before


@pytest.mark.parametrize(
    ("output", "loss", "d"),
    [
        ("sigmoid", losses.log_loss, [0, 1]),
        ("linear", losses.binary_cross_entropy, [0, 1]),
        ("softmax", losses.negative_log_likelihood, 1),
        ("linear", losses.cross_entropy, 1),
    ],
)
def test_the_error_is_exact_where_a_probability_has_rounded_to_0(output, loss, d):
    model = nn.MLP(1, [2], output=output, bias=False)
    model.load_state_dict({"layers.0.weight": [[800], [-800]]})
    sheet = NetworkSheet(Problem(model, [1], d, loss, 0, "sum", has_rows=False))
    assert evaluate(sheet)[Ref("error")].item() == pytest.approx(loss(model([1]), d).data)
