import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ACTIVATIONS, everything, random_net
from networks import random_case

from tinygrad_edu import Value, delta, losses, nn, ops
from tinygrad_edu.delta import closed_form
from tinygrad_edu.delta.problem import Problem


@pytest.mark.parametrize("activation", [*ACTIVATIONS, None])
def test_autograd_agrees_with_the_closed_form_on_random_nets(activation):
    for seed in range(15):
        model, X, D = random_net(seed, activation)
        model.parameters()[0].grad = 3.0
        before, report = everything(model), delta.check(model, X, D)
        assert report.ok and report.max_error < 1e-12 and everything(model) == before


def test_check_covers_every_number_per_pattern_and_summed(mazur):
    model, x, d = mazur
    rows = delta.check(model, [x, x, x], [d, d, d]).rows
    assert len(rows) == 4 * (4 + 8 + 4)
    assert rows[2][:3] == ("sum", 1, "Δw[0,0]") and rows[2][3] == pytest.approx(-3 * 0.082167041)


@pytest.mark.parametrize(
    ("op", "wrong"),
    [
        (ops.sigmoid, lambda out, x: (out * (1 - out) * (1 + 1e-8),)),
        (ops.sub, lambda out, a, b: (1.0, 1.0)),
        (ops.dot, lambda out, *both: both),
        (ops.sigmoid, lambda out, x: (float("nan"),)),
    ],
)
def test_check_fails_when_a_wrong_rule_is_planted(mazur, monkeypatch, op, wrong):
    model, x, d = mazur
    monkeypatch.setattr(op, "partials", wrong)
    assert "disagree" in str(report := delta.check(model, [x], [d])) and not report


def test_check_raises_no_alarm_on_large_data():
    model, X, D = random_net(0, "relu", [4, 6, 6, 2])
    assert delta.check(model, 1e6 * X, 1e6 * D)


@pytest.mark.parametrize("seed", range(16))
def test_the_closed_form_runs_no_code_of_the_engine_or_the_sheet(seed):
    model, X, D, loss = random_case(seed)
    problem, files = Problem(model, X, D, loss, 0, "sum"), set()
    sys.setprofile(lambda frame, event, _: files.add(Path(frame.f_code.co_filename)))
    try:
        problem.run().backward()
    finally:
        sys.setprofile(None)
    folder = Path(closed_form.__file__).parent
    ours = {file for file in files if folder.parent in file.parents}
    assert Path(closed_form.__file__) in ours and {file.parent for file in ours} == {folder}


def test_signs_are_the_articles(mazur):
    model, x, d = mazur
    result = delta.backprop(model, x, d)
    losses.squared_error(model(x), d).backward()
    assert result.error == pytest.approx(0.298371109)
    assert result.layers[1].delta[0] == result.layers[1].db[0] == pytest.approx(-0.138498562)
    assert result.layers[0].dw[0, 1] == pytest.approx(-model.layers[0].neurons[0].w[1].grad)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_single_unit_is_minus_two_delta_x(activation):
    unit, x = nn.Neuron(3, activation, seed=2), [0.5, -1.0, 2.0]
    ((0.3 - unit(x)) ** 2).backward()
    assert delta.single_unit(unit, x, 0.3) == pytest.approx([w.grad for w in unit.w], abs=1e-14)


def test_a_model_with_no_closed_form_says_so():
    for activation, op in ((lambda v: v * v, "mul"), (Value.sin, "sin"), (Value.detach, "detach")):
        with pytest.raises(ValueError, match=f"no closed form.*op {op}.*tg.gradcheck"):
            delta.check(nn.MLP(2, [2, 1], activation), [[1, 2]], [1])
    with pytest.raises(ValueError, match="no closed form"):
        delta.check(nn.Module(), [[1, 2]], [1])


def test_the_worksheet_has_mazurs_figures_and_a_blank_twin(mazur):
    before = everything(mazur[0])
    key, blank = (delta.worksheet(*mazur, answers=answers) for answers in (True, False))
    assert [step.rule for step in key.steps] == [step.rule for step in blank.steps]
    for figure in ("0.59327", "0.751365", "0.298371", "-0.138499", "0.358916", "0.149781"):
        for form in (str, lambda sheet: sheet.to_markdown(), lambda sheet: sheet.to_latex()):
            assert figure in form(key) and figure[:5] not in form(blank)
    assert everything(mazur[0]) == before


# A learner's backpropagation, which shares nothing with the library.

SLOPES = {
    "sigmoid": lambda z: np.exp(-z) / (1 + np.exp(-z)) ** 2,
    "tanh": lambda z: 1 / np.cosh(z) ** 2,
}
CAUSES = ["sign", "factor_two", "mean_over_outputs", "missing_derivative", "derivative_at_output"]
CAUSES += ["updated_weights", "transposed", "missing_sum", "missing_bias"]


def learner(model, x, d, activation, mistakes=(), only=None, rounded=lambda array: array):
    state, slope = model.state_dict(), SLOPES[activation]
    depth, outs, nets, gradients = len(state) // 2, [x], [], {}
    for at in range(depth):
        nets.append(rounded(state[f"layers.{at}.weight"] @ outs[-1] + state[f"layers.{at}.bias"]))
        outs.append(
            rounded(np.tanh(nets[-1]) if activation == "tanh" else 1 / (1 + np.exp(-nets[-1])))
        )
    back = outs[-1] - d
    for at in reversed(range(depth)):
        here = mistakes if only in (None, at) else ()
        if at == depth - 1 or only is not None:
            back = back * (-1 if "sign" in here else 1) * (2 if "factor_two" in here else 1)
            back = back / (len(d) if "mean_over_outputs" in here else 1)
        if "missing_derivative" not in here:
            back = back * slope(outs[at + 1] if "derivative_at_output" in here else nets[at])
        back = rounded(back)
        gradients[f"layers.{at}.weight"] = rounded(np.outer(back, outs[at]))
        gradients[f"layers.{at}.bias"] = back * ("missing_bias" not in here)
        w, below = state[f"layers.{at}.weight"], mistakes if only in (None, at - 1) else ()
        w = w - 0.5 * np.outer(back, outs[at]) * ("updated_weights" in below)
        w = w.T if "transposed" in below and at else w
        back = w[0] * back[0] if "missing_sum" in below else w.T @ back
    return gradients


def four_digits(array):
    return np.vectorize(lambda x: float(f"{x:.4g}"))(array)


ROUNDINGS = [lambda array: array, four_digits, lambda array: array.round(4), np.float32]


def diagnosis(seed, mistakes, only=None, rounding=ROUNDINGS[0]):
    activation = ("sigmoid", "tanh")[seed % 2]
    model, X, D = random_net(seed, activation, [4, 3, 3, 3])
    answer = learner(model, X[0], D[0], activation, mistakes, only)
    return delta.diagnose(model, X[0], D[0], {k: rounding(v) for k, v in answer.items()}, lr=0.5)


@pytest.mark.parametrize("only", [None, 1])
@pytest.mark.parametrize("cause", CAUSES)
def test_each_cause_is_found_everywhere_or_in_one_layer(cause, only):
    for seed, rounding in itertools.product(range(6), [ROUNDINGS[0], four_digits]):
        report = diagnosis(seed, [cause], only, rounding)
        assert report.causes == [cause] and not report and cause in str(report)


@pytest.mark.parametrize("pair", list(itertools.combinations(CAUSES, 2)), ids="+".join)
def test_two_causes_at_once(pair):
    if set(pair) == {"missing_derivative", "derivative_at_output"}:
        assert diagnosis(0, pair).causes == ["missing_derivative"]  # with no f′, there is no other
    else:
        assert all(set(diagnosis(seed, pair).causes) == set(pair) for seed in range(2))


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_no_false_alarm(rounding):
    for seed in range(40):
        report = diagnosis(seed, (), rounding=rounding)
        assert report.ok and report.causes == [] and report.place is None


@pytest.mark.parametrize("rounded", ROUNDINGS[1:3])
def test_work_on_paper_rounds_every_intermediate_result(rounded):
    for seed in range(40):
        model, X, D = random_net(seed, "sigmoid", [2, 3, 2])
        assert delta.diagnose(
            model, X[0], D[0], learner(model, X[0], D[0], "sigmoid", rounded=rounded)
        )
        wrong = learner(model, X[0], D[0], "sigmoid", ["sign"], rounded=rounded)
        assert delta.diagnose(model, X[0], D[0], wrong).causes == ["sign"]


def test_an_unknown_cause_gets_only_its_place(mazur):
    model, x, d = mazur
    answer = learner(model, np.array(x), d, "sigmoid")
    answer["layers.0.weight"][1, 0] *= 1.02
    report = delta.diagnose(model, x, d, answer, lr=0.5)
    assert (report.ok, report.causes, report.place) == (False, [], "layers.0.weight[1][0]")
    assert "unknown" in str(report)


def test_unknown_keys_and_wrong_shapes_show_the_expected_ones(mazur):
    with pytest.raises(ValueError, match=re.escape("'layers.1.bias' (2,)")):
        delta.diagnose(*mazur, {"W1": np.eye(2)})
    with pytest.raises(ValueError, match=re.escape("(4,), but expected (2, 2)")):
        delta.diagnose(*mazur, mazur[0].state_dict() | {"layers.0.weight": np.ones(4)})


@pytest.mark.parametrize(
    "typed",
    [
        [
            [[0.00044, 0.00088], [0.0005, 0.001]],
            [0.0088, 0.01],
            [[0.0822, 0.0827], [-0.0226, -0.0227]],
            [0.1385, -0.0381],
        ],
        [
            [[0.0088 * 0.05, 0.0088 * 0.1], [0.01 * 0.05, 0.01 * 0.1]],
            [0.0088, 0.01],
            np.outer([0.1385, -0.0381], [0.5933, 0.5969]),
            [0.1385, -0.0381],
        ],
    ],
)
def test_precision_may_differ_from_number_to_number(mazur, typed):
    answer = dict(zip(mazur[0].state_dict(), map(np.array, typed)))
    assert delta.diagnose(*mazur, answer, lr=0.5)
    assert delta.diagnose(*mazur, {key: -array for key, array in answer.items()}).causes == ["sign"]


def test_paper_work_on_narrow_and_saturated_nets_raises_no_alarm():
    for seed, activation in itertools.product(range(150), SLOPES):
        model, X, D = random_net(seed, activation, [2, 1, 1, 1])
        answer = learner(model, 3 * X[0], D[0], activation, rounded=ROUNDINGS[2])
        assert delta.diagnose(model, 3 * X[0], D[0], answer, lr=0.5)


def test_a_learning_rate_left_in_is_pointed_out(mazur):
    model, x, d = mazur
    steps = {key: -0.1 * array for key, array in learner(model, np.array(x), d, "sigmoid").items()}
    assert "-0.1 times the right one. That is the size" in str(
        delta.diagnose(*mazur, steps, lr=0.1)
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_plain_mlps_wiring_is_the_one_that_a_forward_pass_shows(seed):
    model, X, D = random_net(seed)
    quick, model.note = delta.worksheet(model, X, D), "an attribute makes it any Module"
    assert quick.to_text() == delta.worksheet(model, X, D).to_text()
