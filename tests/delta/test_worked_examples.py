"""Published examples. Most figures are read from the shared folder; Mazur's are also given here."""

import json

import numpy as np
import pytest
from helpers import shared

import tinygrad_edu as tg
from tinygrad_edu import Value, datasets, delta, losses, nn, optim


def network(inputs):
    model = nn.MLP(
        len(inputs["W_hidden"][0]),
        [len(inputs["b_hidden"]), len(inputs["b_out"])],
        "sigmoid",
        "sigmoid",
    )
    arrays = [inputs[name] for name in ("W_hidden", "b_hidden", "W_out", "b_out")]
    model.load_state_dict(dict(zip(model.state_dict(), arrays)))
    return model


def plain_weights(model):
    return [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]


def after(model, x, d, params):
    """The errors after 1 and 10,000 steps on these parameters, and the last outputs."""
    optimizer, found = optim.SGD(params, 0.5), {}
    for name, steps in (("E_after_1", 1), ("E_after_10000", 9999)):
        tg.fit(model, [x], [d], optimizer=optimizer, epochs=steps)
        found[name] = losses.squared_error(model(x), d).data
        if steps == 1:
            found |= {f"w{i}_new": w.data for i, w in enumerate(plain_weights(model), 1)}
    return found | {f"out_o{k}_after_10000": out.data for k, out in enumerate(model(x), 1)}


def mazur_2_2_2(inputs):
    model, x, d = network(inputs), inputs["x"], inputs["target"]
    hidden = model.layers[0](x)
    outs, w = model.layers[1](hidden), plain_weights(model)
    errors = [losses.squared_error(out, target) for out, target in zip(outs, d)]
    (error := errors[0] + errors[1]).backward()
    net_h, net_o = hidden[0].inputs[0], outs[0].inputs[0]
    nodes = {"net_h1": net_h, "out_h1": hidden[0], "out_h2": hidden[1], "net_o1": net_o}
    nodes |= {"out_o1": outs[0], "out_o2": outs[1], "E_o1": errors[0], "E_o2": errors[1]}
    found = {name: node.data for name, node in {**nodes, "E_total": error}.items()}
    found |= {f"dE/d{name}": node.grad for name, node in {**nodes, "w1": w[0], "w5": w[4]}.items()}
    found |= {f"dE_o{k}/dout_h1": tg.gradients(e, hidden[0]).data for k, e in enumerate(errors, 1)}
    found |= {"f'(net_o1)": outs[0].slopes[0], "f'(net_h1)": hidden[0].slopes[0]}
    return found | after(model, x, d, w)


def baydin_2018(inputs):
    x1, x2 = Value(inputs["x1"]), Value(inputs["x2"])
    v = {"v1=log(x1)": x1.log(), "v2=x1*x2": x1 * x2, "v3=sin(x2)": x2.sin()}
    v["v4=v1+v2"] = v["v1=log(x1)"] + v["v2=x1*x2"]
    (y := v["v4=v1+v2"] - v["v3=sin(x2)"]).backward()
    slopes = {f"dy/d{name[:2]}": node.grad for name, node in {**v, "x1": x1, "x2": x2}.items()}
    return {"y": y.data, **{name: node.data for name, node in v.items()}, **slopes}


def cs231n_sigmoid_neuron(inputs):
    v = {name: Value(inputs[name]) for name in ("w0", "w1", "w2", "x0", "x1")}
    v["dot"] = v["w0"] * v["x0"] + v["w1"] * v["x1"] + v["w2"]
    v["(-dot)"] = -v["dot"]
    v["exp"] = v["(-dot)"].exp()
    v["(exp+1)"] = v["exp"] + 1
    (f := 1 / v["(exp+1)"]).backward()
    values = {name.strip("()"): node.data for name, node in v.items()}
    return {"f": f.data, **values, **{f"df/d{name}": node.grad for name, node in v.items()}}


def by_formula(name, f, variables):
    def compute(inputs):
        value, slopes = tg.value_and_grad(lambda v: f(*v))([inputs[x] for x in variables])
        return {name: value, **{f"d{name}/d{x}": slope for x, slope in zip(variables, slopes)}}

    return compute


def readme_steps(a, b):
    c, d = a + b, a * b + b**3
    c = c + c + 1
    c = c + 1 + c - a
    d = d + d * 2 + (b + a).relu()
    d = d + 3 * d + (b - a).relu()
    f = (c - d) ** 2
    return f / 2 + 10 / f


def xor_network(inputs):
    model, found = network(inputs), {}
    for x in datasets.xor()[0]:
        net = model(x).inputs[0] + tg.dot(inputs.get("W_skip", [[0, 0]])[0], x)
        found[f"out({x[0]:g},{x[1]:g})"] = net.sigmoid().data
    return found


def monk_network(inputs):
    X, D = datasets.monks(int(inputs["data"][-6]))
    right = ((network(inputs).predict(X)[:, 0] > inputs["threshold"]) == D).sum()
    return {"correct_of_432": right, "test_accuracy_percent": 100 * right / 432}


EXAMPLES = {
    **{f.__name__: f for f in (mazur_2_2_2, baydin_2018, cs231n_sigmoid_neuron)},
    "cs231n_add_mul": by_formula("f", lambda x, y, z: (x + y) * z, "xyz"),
    "colah_2015": by_formula("e", lambda a, b: (a + b) * (b + 1), "ab"),
    "micrograd_readme": by_formula("g", readme_steps, "ab"),
    **dict.fromkeys(["pdp_fig3_xor_skip", "pdp_fig5_xor_local_minimum"], xor_network),
    **{f"thrun_monk{which}": monk_network for which in ("1", "2", "3", "3_weight_decay")},
}


def published():
    examples = json.loads(shared("worked_examples.json").read_text())["examples"]
    assert {example["name"] for example in examples} == set(EXAMPLES)
    return {example["name"]: example for example in examples}


def assert_figures(found, figures):
    for figure in figures:
        assert found[figure["name"]] == pytest.approx(figure["float64"], rel=1e-11), figure["name"]
        if figure["status"] == "rounds":
            decimals = len(figure["published"].partition(".")[2])
            assert round(found[figure["name"]], decimals) == float(figure["published"])


@pytest.mark.parametrize("name", EXAMPLES)
def test_published_example(name):
    example = published()[name]
    assert_figures(EXAMPLES[name](example["inputs"]), example["values"])


def test_mazur_with_trained_biases(mazur):
    figures = published()["mazur_2_2_2"]["variants"]["biases_trained_one_per_unit"]
    assert_figures(after(*mazur, mazur[0].parameters()), figures)


def hasty_step(state, x, d):
    """Mazur's way: the output weights move before the hidden δs are computed."""
    w1, b1, w2, b2 = state.values()
    hidden = 1 / (1 + np.exp(-(w1 @ x + b1)))
    out = 1 / (1 + np.exp(-(w2 @ hidden + b2)))
    outer = (out - d) * out * (1 - out)
    w2 -= 0.5 * np.outer(outer, hidden)
    inner = (w2.T @ outer) * hidden * (1 - hidden)
    w1 -= 0.5 * np.outer(inner, x)
    return dict(zip(state, (np.outer(inner, x), inner, np.outer(outer, hidden), outer)))


def test_mazurs_closing_figures_come_from_updated_weights(mazur):
    model, x, d = mazur
    state = model.state_dict()
    assert delta.diagnose(model, x, d, hasty_step(state, x, d), lr=0.5).causes == [
        "updated_weights"
    ]
    model.load_state_dict(state)
    assert round(losses.squared_error(model(x), d).data, 9) == 0.291027924
    for _ in range(9999):
        hasty_step(state, x, d)
    model.load_state_dict(state)
    assert [round(out.data, 9) for out in model(x)] == [0.015912196, 0.984065734]
    assert round(losses.squared_error(model(x), d).data, 9) == 0.000035085


def test_the_right_error_after_one_of_mazurs_steps(mazur):
    model, x, d = mazur
    tg.fit(model, [x], [d], optimizer=optim.SGD(plain_weights(model), 0.5), epochs=1)
    assert round(losses.squared_error(model(x), d).data, 10) == 0.2910277737


@pytest.mark.parametrize("problem", [1, 2, 3])
def test_monks_rules_give_the_official_test_files(problem):
    official = datasets.read_monks(shared(f"monks/monks-{problem}.test"))
    for ours, theirs in zip(datasets.monks(problem), official):
        np.testing.assert_array_equal(ours, theirs)
