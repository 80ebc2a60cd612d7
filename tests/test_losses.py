import math

import mpmath as mp
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn


@pytest.mark.parametrize("z", [-800, -250, -40, -3, 0, 0.5, 20, 40, 250, 800])
@pytest.mark.parametrize("d", [0, 0.25, 1])
def test_losses_on_probabilities_are_exact_in_saturation(z, d):
    with mp.workdps(900):
        p = mp.sigmoid(z)
        exact = [float(-d * mp.log(p) - (1 - d) * mp.log(1 - p)), float(p - d)]
    for f in (
        lambda z: losses.log_loss(tg.sigmoid(z), d),
        lambda z: losses.log_loss(tg.softmax([z, 0])[0], d),
        lambda z: losses.negative_log_likelihood(tg.softmax([z, 0]), [d, 1 - d]),
    ):
        for value, slope in (tg.value_and_grad(f)(z), tg.jit(f).value_and_grad(z)):
            assert value == pytest.approx(exact[0], rel=1e-13, abs=0)
            assert slope == pytest.approx(exact[1], rel=1e-13, abs=3e-16)
        assert tg.hessian(f)(z) == pytest.approx(float(p * (1 - p)), abs=1e-15)


def test_the_gradient_of_log_loss_passes_through_the_probability():
    p = Value(1.0).sigmoid()
    losses.log_loss(p, 1).backward()
    assert p.grad == pytest.approx(-1 / p.data, rel=1e-15)


def test_losses_on_plain_probabilities():
    assert losses.log_loss([0.5, 1.0, 0.0], [1, 1, 0]) == math.log(2)
    assert losses.log_loss(1e-20, 0) == 1e-20 and losses.log_loss(0, 1) == math.inf
    assert losses.negative_log_likelihood([0.25, 0.75, 0.0], 0) == math.log(4)
    slopes = tg.grad(
        lambda p: losses.negative_log_likelihood(p, [1, 0]) + losses.log_loss(p, [1, 0])
    )
    assert slopes([1.0, 0.0]).tolist() == [-2, 1]
    with pytest.raises(ValueError, match="binary_cross_entropy"):
        losses.log_loss(2.0, 1)
    with pytest.raises(ValueError, match="cross_entropy"):
        losses.negative_log_likelihood(tg.log_softmax([1, 2]), 0)


@pytest.mark.parametrize("jit", [False, True])
def test_losses_on_logits_refuse_probabilities(jit):
    with pytest.raises(ValueError, match="log_loss"):
        model = nn.MLP(1, [1], output="sigmoid")
        tg.fit(model, [0, 1], [0, 1], loss=losses.binary_cross_entropy, jit=jit)
    exps = [Value(1).exp(), Value(2).exp()]
    for p in (tg.softmax([Value(1), Value(2)]), [e / sum(exps) for e in exps]):
        with pytest.raises(ValueError, match="negative_log_likelihood"):
            losses.cross_entropy(p, 0)


def test_the_sum_of_squares_has_no_half_and_its_own_output_delta(mazur):
    model, x, d = mazur
    assert tg.value_and_grad(losses.sum_of_squares)([1, 5], [0, 2])[1].tolist() == [2, 6]
    half, whole = (
        tg.delta.backprop(model, x, d, loss)
        for loss in (losses.squared_error, losses.sum_of_squares)
    )
    assert whole.error == 2 * half.error == pytest.approx(2 * 0.298371109)
    assert whole.layers[-1].delta == pytest.approx(2 * half.layers[-1].delta)
    assert tg.delta.check(model, [x], [d], loss=losses.sum_of_squares)
