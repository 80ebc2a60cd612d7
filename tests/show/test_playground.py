"""The playground, in a real browser. Its oracles are `fit`, the worksheet and the closed form."""

import copy
import decimal
import json
import math
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from browsers import LEAST_CONTRAST
from helpers import LABELS, ROOT
from playwright.sync_api import expect

import tinygrad_edu as tg
from tinygrad_edu import Value, datasets, delta, losses, nn, optim
from tinygrad_edu.sheet.writing.markup import to_mathml

MOONS = datasets.moons(24, seed=0)
LINE = np.linspace(-1, 1, 11)
NUMBERS = np.random.default_rng(0)
THREE = NUMBERS.normal(size=(15, 2)), np.arange(15) % 3
GELU = tg.Op(
    "gelu",
    lambda x: x * (1 + math.erf(x / 2**0.5)) / 2,
    lambda out, x: ((1 + tg.erf(x / 2**0.5)) / 2 + x * tg.exp(-x * x / 2) / math.tau**0.5,),
)


class Skip(nn.Module):
    def __init__(self):
        self.hidden, self.out = nn.Layer(2, 2, "softplus", seed=0), nn.Neuron(2, "linear", seed=1)

    def forward(self, x):
        return self.out([h + own for h, own in zip(self.hidden(x), x)])


class Crossed(nn.Module):
    def __init__(self):
        self.unit = nn.Neuron(3, "tanh", seed=0)

    def forward(self, x):
        return self.unit([*x, x[0] * x[1]])


class Frozen(Skip):
    def parameters(self):
        return self.out.parameters()


def mlp(*arguments, **options):
    return nn.MLP(*arguments, seed=0, **options)


def huber(out, d):
    return tg.where(abs(out - d) - 0.3, 0.3 * abs(out - d) - 0.045, (out - d) ** 2 / 2)


def tolerant(out, d):
    """Near the target, an infinite slope lies after a flat relu, and another before a where."""
    excess = tg.relu(abs(out - d) - 0.3)
    return tg.sqrt(excess) + tg.where(excess, tg.sqrt(abs(excess * out)), 0)


CASES = {  # model, X, D, loss, batch size
    "sigmoid": (mlp(2, [2, 1], "sigmoid", "sigmoid"), *datasets.xor(), losses.squared_error, 1),
    "log_loss": (mlp(2, [8, 8, 1], "tanh", "sigmoid"), *MOONS, losses.log_loss, 7),
    "logit": (mlp(2, [6, 1]), *MOONS, losses.binary_cross_entropy, None),
    "hinge": (mlp(2, [4, 1], "leaky_relu"), MOONS[0], 2 * MOONS[1] - 1, losses.hinge, 5),
    "classes": (mlp(2, [7, 3], bias=False), *THREE, losses.cross_entropy, 4),
    "softmax": (mlp(2, [3, 3], "tanh", "softmax"), *THREE, losses.negative_log_likelihood, 15),
    "jacobian": (mlp(2, [3], output="softmax"), THREE[0], np.eye(3)[THREE[1]], losses.mse, 2),
    "curve": (mlp(1, [5, 2], "tanh"), LINE, np.c_[LINE**2, LINE], losses.mse, 3),
    "skip": (Skip(), *MOONS, losses.squared_error, 6),
    "recurrent": (
        nn.RNN(2, 2, seed=0),
        *NUMBERS.uniform(-1, 1, (2, 5, 3, 2)),
        losses.squared_error,
        2,
    ),
    "convolution": (
        nn.Sequential(
            nn.Conv2d(1, 2, 3, padding=1, seed=0), nn.MaxPool2d(2), nn.Flatten(), mlp(8, [3])
        ),
        NUMBERS.normal(size=(4, 1, 4, 4)),
        [0, 1, 2, 1],
        losses.cross_entropy,
        None,
    ),
    "own loss": (mlp(1, [3, 1], "tanh"), LINE, LINE**2, huber, 4),
    "own op": (mlp(1, [3, 1], GELU), LINE, LINE**2, losses.squared_error, 4),
    "neuron": (nn.Neuron(2, "sigmoid", seed=0), *MOONS, losses.squared_error, 8),
    "frozen": (Frozen(), *MOONS, losses.squared_error, 8),
    "features": (Crossed(), *MOONS, losses.squared_error, 8),
}


@pytest.fixture
def play(show):
    return lambda *given, **options: show(tg.playground(*given, **options).to_html())


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")


def pick(page, picker, index):
    page.click(picker)
    page.locator(f"{picker}-list input").nth(index).click()


def train(page, epoch):
    enter(page, "#until", str(epoch))
    page.click("#play")
    expect(page.locator("#status")).to_contain_text(f"epoch {epoch} ·", timeout=30_000)
    expect(page.locator("#play")).to_have_text("Play")


def downloaded(page, model):
    """A copy of the model with the page's weights, opened as the page says."""
    with page.expect_download() as download:
        page.click("#download")
    names = {"nn": nn, "json": json, "model": copy.deepcopy(model), "path": download.value.path()}
    exec(page.inner_text("#notice-text").split("in Python with ")[1], names)
    return names["model"]


def fitted(model, X, D, loss=losses.squared_error, batch=None, epochs=100, lr=0.1):
    model = copy.deepcopy(model)
    options = {"epochs": epochs, "batch_size": batch, "shuffle": False}
    tg.fit(model, X, D, loss=loss, optimizer=optim.SGD(model.parameters(), lr), **options)
    return model


def weights(model):
    return np.concatenate([array.ravel() for array in model.state_dict().values()])


def result(page, kind):
    return float(page.locator(f".step.{kind} strong .number").last.get_attribute("data-value"))


@pytest.mark.parametrize("name", CASES)
def test_a_hundred_epochs_give_the_weights_of_fit(play, name):
    model, X, D, loss, batch = CASES[name]
    before = weights(model)
    page = play(model, X, D, loss, batch_size=batch)
    train(page, 100)
    right = weights(fitted(model, X, D, loss, batch))
    np.testing.assert_allclose(weights(downloaded(page, model)), right, rtol=0, atol=1e-9)
    assert np.abs(right - before).max() > 0.01 and (weights(model) == before).all()
    assert page.locator("#settings").bounding_box()["height"] < 100
    assert page.is_visible("#chain") == (name not in ("own op", "features"))


def numbers_in(text):
    return [float(x) for x in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text.replace("−", "-"))]


NOTATIONS = [
    *("article", "nielsen", "ng", "bishop", "cs231n", "mitchell", "han"),
    delta.Notation("nielsen", net="s", rate_in_change=True),
    delta.Notation("ng", sign=1),
    delta.Notation(sign=-1, order="from-to"),
]
STEPS = ".step:is(.forward, .error, .back, .change, .new)"
RULES_AND_RESULTS = """steps => steps.map(step => [
    step.querySelector(".rule").textContent,
    Number(step.querySelector("strong .number").dataset.value),
])"""


@pytest.mark.parametrize(("name", "notation"), list(zip(list(CASES)[:11], NOTATIONS * 2)), ids=str)
def test_a_chain_has_the_lines_of_the_worksheet_for_the_weights_of_the_moment(
    play, show, name, notation
):
    model, X, D, loss, _ = CASES[name]
    page = play(model, X, D, loss, batch_size=1, notation=notation)
    train(page, 2)
    page.click("#step", click_count=2)
    enter(page, "#value", "−0,75")
    model = downloaded(page, model)
    assert -0.75 in weights(model)
    steps = delta.worksheet(model, X[2], D[2], lr=0.1, loss=loss, notation=notation).steps
    rules = "".join(f"<p>{to_mathml(step.rule)}</p>" for step in steps)
    texts = show(f"<meta charset=utf-8>{rules}").locator("p").all_text_contents()
    sheet = dict(zip(texts, (step.value for step in steps)))
    for unit in (0, -1):
        pick(page, "#unit", unit)
        lines = page.locator(STEPS).evaluate_all(RULES_AND_RESULTS)
        assert len(lines) >= 6
        for rule, value in lines:
            assert value == pytest.approx(sheet[rule], rel=1e-9), rule


# Each working and its result as Python, just as printed, for every weight and some patterns.
PRINTED_LINES = """rows => {
  const python = (node) => {
    const parts = [...node.children].map(python);
    if (node.localName === "mn") return `N("${node.textContent}")`;
    if (node.localName === "mfrac") return `((${parts[0]})/(${parts[1]}))`;
    if (node.localName === "msup" && node.lastChild.textContent !== "′") return parts.join("**");
    const text = parts.length ? parts.join("") : node.textContent;
    return node.matches(".number") ? `(${text})` : text;
  };
  const found = new Set();
  for (const row of rows) for (const place of trainer.weights.keys()) {
    modelView.stepView.write(row, place);
    for (const step of document.querySelectorAll(".step:has(.working math)")) {
      const [working, result] = [".working", "strong"].map((x) => python(step.querySelector(x)));
      found.add(JSON.stringify([working, result, step.matches(".new") ? 6 : 4]));
    }
  }
  return [...found].map((line) => JSON.parse(line));
}"""
EXACT = {  # f and f′
    "linear": (lambda x: x, lambda x: 1),
    "sigmoid": (lambda x: 1 / (1 + (-x).exp()), lambda x: x.exp() / (1 + x.exp()) ** 2),
    "tanh": (lambda x: 1 - 2 / ((2 * x).exp() + 1), lambda x: 4 / (x.exp() + (-x).exp()) ** 2),
    "relu": (lambda x: max(x, 0), lambda x: int(x > 0)),
    "leaky_relu": (lambda x: max(x, x / 100), lambda x: 1 if x > 0 else Decimal("0.01")),
    "softplus": (lambda x: (1 + x.exp()).ln(), lambda x: 1 / (1 + (-x).exp())),
}


def by_hand(printed, activation):
    """What a printed formula comes to, in decimals that lose nothing."""
    for sign, python in {"=": "", "−": "-", "·": "*", "×": "*", "′": "_prime"}.items():
        printed = printed.replace(sign, python)
    names = {"N": Decimal, "exp": Decimal.exp, "softplus": EXACT["softplus"][0]}
    names["log"] = lambda x: x.ln() if x else Decimal("-1e99")  # so that 0 · log(0) is 0
    names["step"] = EXACT["relu"][1]
    names["f"], names["f_prime"] = EXACT[activation]
    return Decimal(eval(printed, names))


def assert_every_line_works_out(page, activations):
    lines = page.evaluate(PRINTED_LINES, [0, 1, 2])
    whole = [line for line in lines if "…" not in line[0]]
    assert len(whole) > 40
    with decimal.localcontext(prec=100):
        for working, printed, digits in whole:
            shown = by_hand(printed, "linear")
            half = Decimal("0.500001").scaleb(shown.adjusted() + 1 - digits) if shown else 0
            room = max(half, Decimal("1e-300"))  # below that, a float is 0
            misses = (abs(by_hand(working, name) - shown) for name in activations)
            assert any(miss <= room for miss in misses), f"{working} {printed}"
    return whole


SATURATING = ["sigmoid", "logit", "hinge", "classes", "softmax", "jacobian", "skip", "recurrent"]


@pytest.mark.parametrize("scale", [1, 8, 300])
@pytest.mark.parametrize("name", SATURATING)
def test_every_line_works_out_from_its_printed_numbers(play, name, scale):
    model, X, D, loss, batch = copy.deepcopy(CASES[name])
    for weight in model.parameters():
        weight.data *= scale
    if name == "softmax":  # or the loss itself would be infinite
        D = model.predict(X).argmax(axis=1)
    assert_every_line_works_out(play(model, X, D, loss, batch_size=batch), EXACT)


@pytest.mark.parametrize("notation", ["article", "mitchell"])
def test_lines_work_out_after_training_into_saturation(play, notation):
    model = mlp(2, [4, 1], "tanh", "sigmoid")
    page = play(model, *datasets.xor(), losses.log_loss, lr=5, notation=notation)
    page.select_option("#speed", label="fastest")
    train(page, 50_000)
    assert 0 < result(page, "error") < 1e-4
    lines = assert_every_line_works_out(page, ["tanh", "sigmoid"])
    assert any(re.search(r'\(N\("1"\)\)−\(N\("0\.9999\d{3,}"', x[0]) for x in lines)


def test_a_gradient_that_the_formula_loses_is_told_beside_it(play):
    model = nn.Neuron(1, "linear")
    model.w[0].data, model.b.data = 50, 0
    page = play(model, [1], [1], losses.binary_cross_entropy)
    assert result(page, "change") == 0  # 1 − p, where p has rounded to 1
    noted = float(page.get_attribute(".step.change + .hint .number", "data-value"))
    assert noted == pytest.approx(math.exp(-50), rel=1e-9, abs=0)
    assert result(page, "error") == pytest.approx(math.exp(-50), rel=1e-9, abs=0)


@pytest.mark.parametrize("notation", NOTATIONS[4:], ids=str)
def test_an_own_loss_and_a_batch_give_the_step_of_fit_in_any_notation(play, notation):
    model, X, D, loss, _ = CASES["own loss"]
    page = play(model, X, D, loss, lr=0.5, notation=notation)
    new = fitted(model, X, D, loss, epochs=1, lr=0.5).layers[0].neurons[0].w[0].data
    assert result(page, "new") == pytest.approx(new, abs=1e-14)
    assert not page.locator("#outcome .hint").count()  # so the sheet's formulas give those numbers


def test_a_teachers_letters_stay_text(play):
    ours = delta.Notation(out="<b>$y_{", delta="</script>", weight="<i>w", rate="@DATA@&lt;")
    page = play(mlp(2, [2, 1], "tanh"), *MOONS, notation=ours)
    for text in ("<b>$y_{", "</script>", "<i>w", "@DATA@&lt;"):
        assert text in page.text_content("#chain")
    assert page.text_content("#weight").startswith("<i>w")
    assert not page.locator("#chain :is(b, i)").count()


def test_a_sequence_that_is_too_long_for_a_drawing_still_has_its_formulas(play):
    page = play(nn.RNN(1, 1, seed=0), np.ones((2, 101, 1)), np.zeros((2, 101, 1)))
    assert page.locator(".stack").count() == 102 and page.is_visible(".step.new")


def test_only_a_branch_that_is_not_taken_may_have_an_infinite_slope(play):
    model = mlp(1, [5, 5, 1])
    page = play(model, LINE, LINE, tolerant, lr=0.01)
    train(page, 20)
    right = fitted(model, LINE, LINE, tolerant, epochs=20, lr=0.01)
    np.testing.assert_allclose(weights(downloaded(page, model)), weights(right), rtol=0, atol=1e-9)
    enter(page, "#pattern", "6")
    assert "NaN" not in page.inner_text("main") and result(page, "change") == 0
    page = play(model, LINE, LINE, lambda out, d: tg.sqrt(out - out.detach()) * 0)
    page.click("#epoch")
    expect(page.locator("#warning")).to_contain_text("a gradient is NaN")


def test_the_new_weight_is_foretold_when_shuffled_and_when_the_batch_changes_size(play):
    page = play(mlp(2, [3, 1], "tanh"), *MOONS, batch_size=3)
    page.check("#shuffle")
    for _ in range(4):
        page.click("#step")
    enter(page, "#batch", "2")
    promised = result(page, "new")
    page.click("#step")
    assert page.evaluate("trainer.weights[0]") == pytest.approx(promised, abs=1e-15)


def test_a_penalty_is_inside_a_change_that_holds_the_rate(play):
    model = nn.Neuron(1, "linear")
    model.w[0].data, model.b.data = 2, 3

    def loss(out, d):
        return losses.squared_error(out, d) + model.w[0] ** 2

    page = play(model, [2], [6], loss, lr=0.5, notation="mitchell")
    assert page.text_content(".step.change .working") == "=0.5·((−1)·2−4)"
    assert (result(page, "change"), result(page, "new")) == (-3, -1)


@pytest.mark.parametrize("notation", ["article", "ng"])
def test_a_penalty_has_its_own_term_in_the_step(play, notation):
    model = nn.Neuron(1, "linear")
    model.w[0].data, model.b.data = 2, 3

    def loss(out, d):
        return losses.squared_error(out, d) + model.w[0] ** 2 + model.b**2

    page = play(model, [2], [6], loss, notation=notation)
    s = -1 if notation == "article" else 1
    for index, right in enumerate([[s, 2, 4, 6 * s], [s, 6, 7 * s]]):
        pick(page, "#weight", index)
        shown = page.locator(".step.change .number").all_text_contents()
        assert numbers_in(" ".join(shown)) == right
        assert ("−∂penalty" if s < 0 else "+∂penalty") in page.text_content(".step.change")


def test_a_bad_address_leaves_the_fields_true(play):
    page = play(mlp(2, [2, 1]), *MOONS)
    page.goto(page.url + "#model=7&speed=5&lr=abc&batch=3&pattern=99")
    expect(page.locator("#notice")).to_contain_text("pattern=99")
    shown = [page.input_value(f"#{x}") for x in ("model", "speed", "lr", "batch", "pattern")]
    assert shown == ["0", "1000", "0.1", "3", "1"]


def test_a_weight_edited_in_the_middle_of_a_batch_counts_for_all_of_it(play):
    model, X, D, loss, _ = CASES["logit"]
    page = play(model, X, D, loss)
    page.click("#step")
    enter(page, "#value", "1/4")
    edited = downloaded(page, model)
    train(page, 1)
    right = fitted(edited, X, D, loss, epochs=1)
    np.testing.assert_allclose(weights(downloaded(page, model)), weights(right), atol=1e-12)


def test_the_bars_show_vanishing_gradients_and_dead_relus(play):
    deep, dying = mlp(2, [3] * 5 + [1], "sigmoid"), mlp(2, [3, 1])
    dying.layers[0].neurons[1].b.data = -50
    page = play({"deep": deep, "dying": dying}, *MOONS)
    sizes = [numbers_in(text)[0] for text in page.locator(".size").all_inner_texts()[1:]]
    deltas = [[x.delta for x in delta.backprop(deep, x, d).layers] for x, d in zip(*MOONS)]
    assert sizes == pytest.approx([np.abs(each).mean() for each in zip(*deltas)], rel=0.05)
    page.select_option("#model", label="dying")
    assert page.locator(".unit.dead").all_inner_texts() == ["h2"]
    assert "1 dead" in page.inner_text("#network")


def test_the_boundary_and_the_units_show_what_the_model_computes(play):
    model = mlp(2, [1], output="sigmoid")
    model.load_state_dict({"layers.0.weight": [[0, 9]], "layers.0.bias": [0]})
    page = play(model, *MOONS)
    pixel = """([canvas, y]) => { const pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.drawImage(canvas, -Math.floor(0.93 * canvas.width), -Math.floor(y * canvas.height));
        return [...pen.getImageData(0, 0, 1, 1).data] }"""
    fit, unit = (page.locator(x).last.element_handle() for x in ("#fit", ".unit canvas"))
    high, low = (page.evaluate(pixel, [fit, y]) for y in (0.06, 0.8))
    assert high[0] > high[2] and low[0] < low[2]  # orange above, and blue below
    assert [page.evaluate(pixel, [unit, y])[3] for y in (0, 0.97)] == pytest.approx([255, 0], abs=3)
    right = np.mean((model.predict(MOONS[0])[:, 0] > 0.5) == MOONS[1])
    assert f"{math.floor(100 * right)}% right" in page.inner_text("#status")


def test_a_click_on_a_link_or_a_unit_chooses_it(play):
    page = play(mlp(2, [2, 1], "tanh"), *MOONS)
    page.click(".unit:has-text('o1')")
    assert page.text_content(".step.change").startswith("Δwo1,h1")
    middle = """path => { const { x, y } = path.getPointAtLength(path.getTotalLength() * 0.3);
        const frame = path.ownerSVGElement.getBoundingClientRect();
        return [x + frame.x, y + frame.y] }"""
    page.mouse.click(*page.locator("#links .link").nth(3).evaluate(middle))
    assert page.text_content(".step.change").startswith("Δwh2,i2")


def test_divergence_is_explained_and_reset_recovers(play):
    model = mlp(1, [4, 1], "leaky_relu")
    page = play(model, 50 * LINE, 50 * LINE, lr=5)
    page.click("#play")
    expect(page.locator("#warning")).to_contain_text(re.compile("diverged in.*Lower the rate"))
    assert page.is_disabled("#play") and np.isfinite(weights(downloaded(page, model))).all()
    enter(page, "#lr", "1e-4")
    page.click("#reset")
    assert not page.inner_text("#warning")
    train(page, 20)
    right = fitted(model, 50 * LINE, 50 * LINE, epochs=20, lr=1e-4)
    np.testing.assert_allclose(weights(downloaded(page, model)), weights(right), atol=1e-9)


def test_the_plots_tell_the_truth_about_years_and_about_a_loss_that_came_back(play):
    years = 2005 + 15 * LINE
    page = play(mlp(1, [6, 1]), years, years - 1900)
    marks = page.evaluate("ticks(inputRanges(trainer.X)[0])")
    assert marks == [[year, str(year)] for year in (1990, 2000, 2010, 2020)]
    train(page, 300)
    assert "soared" in page.inner_text("#warning") and "6 dead" in page.inner_text("#network")
    page.click("#reset")
    enter(page, "#lr", "1e-14")
    enter(page, "#value", "1000")  # a large loss, though nothing diverges
    model = downloaded(page, mlp(1, [6, 1]))
    train(page, 2)
    assert not page.inner_text("#warning")
    for epoch, loss in page.evaluate(
        "[trainer.losses.points().at(-1), [2, trainer.currentLoss()]]"
    ):
        outs = fitted(model, years, years - 1900, epochs=epoch, lr=1e-14).predict(years)[:, 0]
        assert loss == pytest.approx(np.mean((outs - years + 1900) ** 2) / 2, rel=2**-20)


def test_fresh_weights_are_new_and_as_large_and_shuffling_changes_the_order(play):
    model = mlp(2, [30, 1], init=3)
    page = play(model, *MOONS, batch_size=1, lr=0.001)
    page.click("#fresh")
    fresh = downloaded(page, model).state_dict()
    assert 1.2 < fresh["layers.0.weight"].std() < 2.3 and not fresh["layers.0.bias"].any()
    assert not np.isin(fresh["layers.0.weight"], weights(model)).any()
    page.check("#shuffle")
    met = []
    for _ in MOONS[0]:
        met.append(int(page.input_value("#pattern")))
        page.click("#step")
    assert sorted(met) == list(range(1, 25)) != met


def test_users_text_stays_text_and_columns_go_by_name(play):
    frame = pd.DataFrame(MOONS[0], columns=["</script><b>", "‹weights 0› @DATA@"])
    models = {label: mlp(2, [2, 1]) for label in LABELS}
    turned = models[LABELS[0]]
    turned.column_names = tuple(frame.columns[::-1])
    page = play(models, frame, pd.Series(MOONS[1]))
    assert page.locator("#model option").all_text_contents() == LABELS
    assert page.locator(".unit").all_inner_texts()[:2] == list(turned.column_names)
    train(page, 3)
    loaded = downloaded(page, turned)
    np.testing.assert_allclose(
        loaded.predict(frame), fitted(turned, frame, MOONS[1], epochs=3).predict(frame)
    )


@pytest.mark.parametrize("size", [(360, 640), (768, 1024), (1280, 720)])
def test_it_fits_the_screen(show, size):
    content = tg.playground(mlp(2, [8, 8, 1]), *MOONS).to_html()
    assert len(content.encode()) < 250_000
    page = show(content, viewport=dict(zip(("width", "height"), size)))
    assert page.evaluate("document.querySelector('main').scrollWidth") <= size[0]
    for part in ("#play", "#fresh", "#status", "#fit"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_a_projector_shows_every_bar_of_a_deep_net_and_large_formulas(play):
    page = play(mlp(2, [4] * 7 + [1], "sigmoid"), *MOONS)
    for part in (page.locator(".unit").first, page.locator(".bar").last):
        expect(part).to_be_in_viewport(ratio=0.99)
    start = page.locator("#links .link").first.evaluate("path => path.getPointAtLength(0).x")
    box, frame = (page.locator(x).first.bounding_box() for x in (".unit", "#links"))
    assert frame["x"] + start == pytest.approx(box["x"] + box["width"], abs=1)
    page.keyboard.press("l")
    assert page.evaluate("parseFloat(getComputedStyle(byId('outcome')).fontSize)") >= 22


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_text_has_enough_contrast(show, theme):
    page = show(tg.playground(mlp(2, [9, 1]), *MOONS, lr=1e9).to_html(), color_scheme=theme)
    assert page.evaluate(LEAST_CONTRAST)[0] >= 4.5
    page.click("#play")
    expect(page.locator("#warning")).to_contain_text("diverg")
    assert page.evaluate(LEAST_CONTRAST)[0] >= 4.5


def test_two_in_a_notebook_train_apart(show):
    cell = tg.playground(mlp(2, [2, 1]), *MOONS)._repr_html_()
    page = show(f"<meta charset=utf-8>{cell}{cell}")
    first, second = page.frames[1:]
    train(first, 5)
    assert second.inner_text("#status").startswith("epoch 0")


def test_it_needs_no_llvmlite_and_its_scripts_know_no_op():
    code = """import sys; sys.modules['llvmlite'] = None; import tinygrad_edu as tg
print('Math.tanh(m[' in tg.playground(tg.nn.MLP(1, [2, 1], 'tanh'), [0, 1], [1, 0]).to_html())"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"True"
    scripts = list((ROOT / "tinygrad_edu" / "show" / "pages" / "play").glob("*.js"))
    assert scripts
    for path in scripts:
        assert not re.search("sigmoid|softmax|entropy|softplus", path.read_text("utf-8"))


def noisy():
    model = mlp(2, [1])
    model.forward = lambda x, own=model.forward: own(x) + NUMBERS.random()
    return model


ROUNDED = tg.Op("rounded", lambda x: float(round(x)), lambda out, x: (1.0,))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": mlp(2, [150, 150, 1])}, "23,251 connections .* limit is 20,000"),
        (
            {"model": nn.RNN(1, 30), "X": np.ones((2, 30, 1)), "D": np.ones((2, 30, 30))},
            "28,800 connections",
        ),
        (
            {"X": np.ones((200_000, 2)), "D": np.ones(200_000)},
            "600,000 numbers .* limit is 500,000",
        ),
        ({"model": {}}, "from 1 to 20 models"),
        ({"model": {"a": mlp(2, [1]), "b": mlp(3, [1])}}, "model 'b'.*expected 3 inputs"),
        ({"model": [Value(1)]}, "needs a model"),
        ({"model": nn.Flatten()}, "no weights"),
        ({"model": noisy()}, "random numbers"),
        ({"model": mlp(2, [2, 1], ROUNDED)}, "only in Python"),
        ({"D": MOONS[1][1:]}, "24 rows, but D has 23"),
        ({"D": MOONS[1] * 2, "loss": losses.binary_cross_entropy}, "D, row .*from 0 to 1"),
        ({"X": np.where(MOONS[0] > 1, np.nan, 0)}, "row .*nan"),
        ({"lr": -1}, "lr must be 0 or more"),
        ({"batch_size": 0}, "batch_size"),
        ({"notation": "mine"}, "unknown notation"),
        ({"loss": "mse"}, "loss must be a function"),
    ],
)
def test_what_cannot_go_on_a_page_is_refused(given, message):
    with pytest.raises((ValueError, TypeError, tg.TraceError), match=f"(?i){message}"):
        tg.playground(**{"model": mlp(2, [2, 1]), "X": MOONS[0], "D": MOONS[1], **given})
