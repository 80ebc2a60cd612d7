"""The playground as a lecturer and a class use it, in Chromium and Firefox. `fit` is the oracle."""

import copy
import math
import re

import mpmath
import numpy as np
import pytest
from browsers import HALL, PHONE, PHONE_WITH_KEYBOARD, chromium_tabs, firefox_tabs

import tinygrad_edu as tg
from tinygrad_edu import datasets, losses, nn, optim

MOONS = datasets.moons(40, seed=0)
WIDE = np.random.default_rng(0).normal(size=(60, 4))
CLASSES = WIDE[:, :3].argmax(axis=1)


def mlp(*arguments):
    return nn.MLP(*arguments, seed=0)


def page(*given, **options):
    return tg.playground(*given, **options).to_html()


def weights(model):
    return np.concatenate([array.ravel() for array in model.state_dict().values()]).tolist()


def fitted(model, X, D, loss, batch, epochs=1, lr=0.1):
    model = copy.deepcopy(model)
    optimizer = optim.SGD(model.parameters(), lr)
    tg.fit(
        model, X, D, loss=loss, optimizer=optimizer, epochs=epochs, batch_size=batch, shuffle=False
    )
    return model


def train(tab, epoch):
    tab.fill("#until", f"{epoch}\n")
    tab.press(" ")
    tab.wait_for("!playing")


def weights_in(tab):
    return tab.evaluate("[...trainer.weights]")


def result(tab, kind):
    selector = f".step.{kind} strong .number"
    return float(tab.evaluate("(s) => document.querySelector(s).dataset.value", selector))


def count(tab, selector):
    return tab.evaluate("(s) => document.querySelectorAll(s).length", selector)


NUMBERS = """() => ({
  texts: ["status", "outcome", "derivation", "mistakes", "warning"].map((x) => byId(x).textContent),
  fields: [...document.querySelectorAll("#settings input, select, #pattern, #value")]
    .map((field) => [field.value, field.checked]),
  trainers: trainers.map((each) => [[...each.weights], each.order, each.losses.points()]),
})"""
PICTURES = "[...document.querySelectorAll('canvas')].map((canvas) => canvas.toDataURL())"


def test_a_link_gives_the_same_numbers_and_the_same_future_in_the_other_browser(
    browser, firefox, tmp_path
):
    models = {"a": mlp(2, [8, 8, 1], "tanh", "sigmoid"), "b": mlp(2, [3, 1], "softplus", "sigmoid")}
    path = tg.playground(models, *MOONS, losses.log_loss, batch_size=7).save(tmp_path / "page.html")
    with chromium_tabs(browser) as in_chromium, firefox_tabs(firefox) as in_firefox:
        sender, reader = in_chromium(), in_firefox()
        sender.goto(path.as_uri())
        sender.click("#shuffle")
        train(sender, 130)
        sender.choose("#model", 1)
        sender.press("n", *["PageDown"] * 9)
        for field, text in (("#lr", "0.3"), ("#batch", "5"), ("#value", "-1/3"), ("#pattern", "4")):
            sender.fill(field, f"{text}\n")
        sender.wait_for("location.hash.includes('pattern=4')")
        assert len(sender.url) < 4000
        reader.goto(sender.url)
        assert "9 of 40 patterns" in reader.text("#status") and reader.value("#lr") == "0.3"
        assert reader.evaluate(NUMBERS) == sender.evaluate(NUMBERS)
        for tab in (sender, reader):
            train(tab, 20)
            tab.choose("#model", 0)
            train(tab, 200)
        assert reader.evaluate(NUMBERS) == sender.evaluate(NUMBERS)


def test_the_portable_functions_are_right_to_a_few_bits(show):
    tab = show(page(mlp(2, [1]), *MOONS))
    sizes = np.geomspace(1e-3, 700, 60).tolist()
    signed = [1e-200, *sizes, *(-x for x in sizes)]
    positive = [5e-324, 1e-310, 1 - 1e-16, 1 + 1e-9, 1e308, *sizes]
    cases = dict.fromkeys(["exp", "expm1", "tanh", "sinh", "cosh", "atan"], signed)
    cases |= dict.fromkeys(["sin", "cos", "tan"], (*signed, 12345678.9))
    cases |= dict.fromkeys(["log", "log1p", "log10"], positive)
    for name, xs in cases.items():
        found = tab.evaluate(f"(xs) => xs.map((x) => PortableMath.{name}(x))", xs)
        right = [float(getattr(mpmath, name)(x)) for x in xs]
        assert found == pytest.approx(right, rel=1e-15, abs=0), name
    for x, y in [(-1.7, 3), (0.3, -2), (2.5, 1.7), (-1.1, 41), (0, 0), (2, 0.5)]:
        assert tab.evaluate(f"PortableMath.pow({x}, {y})") == pytest.approx(x**y, rel=2e-15, abs=0)
    differs = """Object.keys(PortableMath).flatMap((name) => [NaN, Infinity, -Infinity, 0]
        .filter((x) => String(PortableMath[name](x, 3)) !== String(Math[name](x, 3)))
        .map((x) => `${name}(${x})`))"""
    assert tab.evaluate(differs) == []


def test_a_reload_keeps_the_pictures_and_a_run_that_was_playing(open_page):
    model = mlp(2, [3, 1], "tanh")
    tab = open_page(page(model, *MOONS, batch_size=16))
    train(tab, 100)
    tab.press("PageDown")
    before = tab.evaluate(NUMBERS), tab.evaluate(PICTURES)
    tab.reload()
    assert (tab.evaluate(NUMBERS), tab.evaluate(PICTURES)) == before

    tab.press("r")
    tab.choose("#speed", 10)
    tab.fill("#until", "\n")
    tab.press(" ")
    tab.wait_for("/epoch [1-9]/.test(byId('status').textContent)")
    tab.reload()
    tab.press("e")
    epochs = tab.evaluate("trainer.epoch")
    right = fitted(model, *MOONS, losses.squared_error, 16, epochs)
    assert epochs > 1 and weights_in(tab) == pytest.approx(weights(right), abs=1e-12)

    tab.goto(tab.url.partition("#")[0] + "#at0=5-0-0-0&weights0=AAAA")
    assert "damaged" in tab.text("#notice") and weights_in(tab) == weights(model)


def test_each_step_is_the_one_that_was_shown_and_page_up_takes_it_back(open_page):
    model, (X, D) = mlp(2, [2, 1], "tanh"), (each[:5] for each in MOONS)

    def loss(out, d):
        return losses.squared_error(out, d) + model.parameters()[0] ** 2 / 10

    tab = open_page(page(model, X, D, loss, batch_size=3), hash="#shuffle=1")
    order, seen = [], []
    for waiting in (3, 2, 1, 2, 1):  # the last batch is short
        assert f"The next step, after {waiting} " in tab.text("#outcome")
        order.append(int(tab.value("#pattern")) - 1)
        seen.append(tab.evaluate(NUMBERS))
        promised, before = result(tab, "new"), weights_in(tab)[0]
        tab.press("PageDown")
        assert weights_in(tab)[0] == (promised if waiting == 1 else before)
    trained = weights_in(tab)
    for earlier in reversed(seen):
        tab.press("PageUp")
        assert tab.evaluate(NUMBERS) == earlier

    train(tab, 30)
    later = tab.evaluate(NUMBERS)
    tab.press("r", "PageUp", "PageUp")  # a slip, its undoing, and then one pattern back
    assert tab.text("#status").startswith("epoch 29 + 4 of 5")
    tab.press("PageDown")
    assert tab.evaluate(NUMBERS) == later

    optimizer = optim.SGD(model.parameters(), 0.1)
    tg.fit(
        model,
        X[order],
        D[order],
        loss=loss,
        optimizer=optimizer,
        epochs=1,
        batch_size=3,
        shuffle=False,
    )
    assert order != sorted(order) and trained == pytest.approx(weights(model), abs=1e-14)


def test_a_half_typed_setting_changes_nothing(open_page):
    tab = open_page(page(mlp(2, [2, 1], "tanh"), *MOONS, batch_size=4))
    before = tab.evaluate(NUMBERS)
    for field, slip in {
        "lr": "0.o5",
        "batch": "",
        "until": "1e",
        "pattern": "99",
        "value": "-",
    }.items():
        tab.fill(f"#{field}", slip)
        assert tab.text("#outcome") == before["texts"][1]
    tab.fill("#lr", "5")
    assert tab.text("#outcome") == before["texts"][1]
    tab.press("Escape")
    assert tab.evaluate(NUMBERS) == before
    tab.fill("#lr", "5e-3\n")
    tab.press(" ")
    assert tab.text("#play") == "Pause" and tab.evaluate("settings.lr") == 0.005


def test_each_wrong_pattern_is_listed_and_leads_to_a_step_that_happens(open_page):
    model = mlp(4, [3, 3], "tanh")
    tab = open_page(page(model, WIDE, CLASSES, losses.cross_entropy, batch_size=1))
    given = model.predict(WIDE).argmax(axis=1)
    wrong = np.flatnonzero(given != CLASSES)
    assert tab.text("#mistakes-title") == f"Wrong: {len(wrong)} of 60" and len(wrong) > 20
    listed = "[...document.querySelectorAll('.mistake')].map((each) => each.textContent)"
    told = tab.evaluate(listed)
    tab.click("#mistakes .more")
    told += tab.evaluate(listed)
    assert told == [f"#{i + 1} is class {CLASSES[i]}, taken as {given[i]}" for i in wrong[:40]]

    tab.press("w")
    row = wrong[21]
    assert f"Pattern {row + 1} is not in the next step" in tab.text("#outcome")
    assert not count(tab, ".step.new")
    tab.press("t")
    tab.wait_for("!playing")
    right = fitted(model, WIDE[: row + 1], CLASSES[: row + 1], losses.cross_entropy, 1)
    assert f"The next step, on pattern {row + 1}" in tab.text("#outcome")
    assert result(tab, "new") == pytest.approx(weights(right)[0], abs=1e-13)


def test_labels_and_numbers_have_their_misses_too(show):
    model, labels = mlp(4, [2], "tanh", "sigmoid"), WIDE[:, :2] > 0
    is_wrong = (model.predict(WIDE) > 0.5) != labels
    tab = show(page(model, WIDE, labels, losses.log_loss))
    assert tab.inner_text("#mistakes-title") == f"Wrong: {is_wrong.any(axis=1).sum()} of 60"
    for text in tab.locator(".mistake").all_inner_texts():
        row, *outputs = (int(x) - 1 for x in re.findall(r"(?:#|output )(\d+)", text))
        assert outputs == np.flatnonzero(is_wrong[row]).tolist()

    tab = show(page(model, WIDE, WIDE[:, :2]))
    worst = np.argsort(-((model.predict(WIDE) - WIDE[:, :2]) ** 2).sum(axis=1))
    assert tab.locator(".mistake b").all_inner_texts() == [f"#{row + 1}" for row in worst[:20]]
    row, x, y = tab.evaluate("modelView.fitView.dots.map(({ row, place }) => [row, ...place])[30]")
    tab.click("#fit", position={"x": x, "y": y})
    assert tab.input_value("#pattern") == str(row + 1)


WARNINGS = """([lr, batch, epochs]) => {
  Object.assign(settings, { lr, batch });
  trainer.restart(trainer.model.weights);
  return epochs.map((epoch) => {
    trainer.trainUntil(epoch * PATTERNS);
    draw();
    return byId("warning").textContent;
  });
}"""


def test_a_run_that_goes_wrong_is_told_from_a_healthy_one(show):
    tab = show(page(mlp(2, [8, 1], "tanh", "sigmoid"), *MOONS))
    assert not any(tab.evaluate(WARNINGS, [1, 1, [1, 5, 30, 1000]]))
    assert "saturated" in tab.evaluate(WARNINGS, [100, 1, [30]])[0]
    tab.click("#download")
    assert "nn.load" in tab.inner_text("#notice") and "gone wrong" in tab.inner_text("#warning")
    tab.reload()
    assert "saturated" in tab.inner_text("#warning")

    tab = show(page(mlp(2, [8, 8, 1]), *MOONS, losses.binary_cross_entropy))
    assert not any(tab.evaluate(WARNINGS, [0.1, 4, [1, 5, 30, 300]]))
    assert "has grown" in tab.evaluate(WARNINGS, [100, 40, [30]])[0]
    assert "dead unit" in tab.evaluate(WARNINGS, [5, 4, [30]])[0]

    tab = show(page(mlp(2, [2, 1], "sigmoid", "sigmoid"), *datasets.xor()))
    for batch in (1, 4):
        assert not any(tab.evaluate(WARNINGS, [0.5, batch, [3, 300, 1000, 5000]]))

    # Steps of 1.5 on |w − 1| go 0, 1.5, 0, …, so the loss is 1, 0.5, 1, … for ever.
    unit = nn.Neuron(1, "linear", bias=False)
    unit.w[0].data = 0
    tab = show(page(unit, [1, -1], [1, -1], lambda out, d: abs(out - d)))
    assert "swings between 0.5 and 1" in tab.evaluate(WARNINGS, [1.5, 2, [30]])[0]


def test_a_saturated_softmax_keeps_its_delta(show):
    model = mlp(1, [2], "tanh", "softmax")
    model.load_state_dict({"layers.0.weight": [[50], [0]], "layers.0.bias": [0, 0]})
    tab = show(page(model, [1], [[0, 1]]))
    delta = tab.locator("#back strong .number").last.get_attribute("data-value")
    assert float(delta) == pytest.approx(-2 * math.exp(-50), rel=1e-9, abs=0)


# The least font of the numbers on show, and those that are out of view or under something else.
LEGIBILITY = """(within) => {
  const numbers = [...document.querySelectorAll(`${within} .number mn`)];
  const isClear = (number) => {
    const { left, right, top, bottom } = number.getBoundingClientRect();
    const points = [[left + 1, top + 2], [right - 1, bottom - 2]];
    const line = number.closest(".step");
    return points.every((point) => line.contains(document.elementFromPoint(...point)));
  };
  return [
    Math.min(...numbers.map((number) => parseFloat(getComputedStyle(number).fontSize))),
    numbers.filter((number) => !isClear(number)).map((number) => number.textContent),
  ];
}"""


def test_a_hall_can_read_the_step_in_any_font_and_sees_what_it_reads(open_page):
    tab = open_page(page(mlp(2, [4, 12, 1], "tanh"), *MOONS, batch_size=4, notation="ng"), HALL)
    restyle = "(css) => document.head.append(element('style', {}, css))"
    for font in ("math", "monospace"):
        tab.evaluate(restyle, f"math {{ font-family: {font} }}")
        for _ in ("large", "ordinary"):
            tab.press("l", "PageDown")
            tab.settle()
            least, hidden = tab.evaluate(LEGIBILITY, ":is(#outcome, details[open])")
            assert least >= 18 and not hidden and count(tab, "details[open]")

    tab.click("#unit")
    assert count(tab, "#unit-list msubsup") == 17 and "^" not in tab.text("#choice")
    tab.click("#unit-list label:nth-child(16) input")  # the last of a layer that shows only ten
    tab.click("#weight")
    tab.wait_for("document.activeElement.name === 'weight'")
    tab.press("ArrowRight", "Enter")
    assert tab.text("#weight") == "W12,2[2]" and not tab.is_visible("#weight-list")
    tab.goto(tab.url.partition("#")[0] + "#unit=17&open=forward.back&closed=error.after")
    # Its net reads four links and its δ one. The first of those units has its own net from two.
    assert count(tab, ".link.lit") == 4 + 1 + 2 and count(tab, ".unit.lit") == 2 + 4 + 1 + 1
    assert count(tab, ".link.chosen") == count(tab, ".unit.chosen") == 1


def test_on_a_phone_a_tap_brings_the_step_into_view_and_the_keyboard_leaves_it_there(open_page):
    tab = open_page(page(mlp(4, [3, 3], "tanh"), WIDE, CLASSES, losses.cross_entropy), PHONE)
    for target in (".mistake:nth-child(2)", ".unit[value='8']"):
        tab.tap(target)
        assert tab.evaluate(LEGIBILITY, "#outcome") == [18, []]
    tab.tap("#value")
    tab.resize(*PHONE_WITH_KEYBOARD)
    assert tab.evaluate(LEGIBILITY, "#outcome") == [18, []]
    tab.fill("#value", "0.75\n")
    tab.resize(*PHONE)  # Enter puts the keyboard away
    assert 0.75 in weights_in(tab) and tab.evaluate(LEGIBILITY, "#outcome") == [18, []]
    assert tab.evaluate("document.querySelector('main').scrollWidth") <= PHONE[0]
