"""A walk-through's picture: what each step lights, and whether a hall can read it."""

import functools
import re

import numpy as np
import pytest
from browsers import HALL, PHONE, PHONE_WITH_KEYBOARD
from test_guesses import a_walk

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn
from tinygrad_edu.sheet.writing.markup import to_text


def network(model, x_shape, d_shape, **options):
    numbers = np.random.default_rng(0)
    x, d = numbers.uniform(-1, 1, x_shape), numbers.uniform(0, 1, d_shape)
    for weight in model.parameters():
        weight.data = numbers.uniform(-1, 1)
    return tg.explain_network(model, x, d, **options)


def convolution():
    layers = nn.Conv2d(1, 1, 2, activation="tanh"), nn.MaxPool2d(2), nn.Flatten(), nn.Layer(1, 2)
    return network(nn.Sequential(*layers), (1, 3, 3), 2)


def expression():
    a, b, c = Value(0.37, "a"), Value(-1.91, "b"), Value(0.7, "c")
    return tg.explain(((a * b + c).tanh() * a + b / c) ** 2 + 3 * a + 1)


def op_by_op():
    x = [Value(0.5, "x1"), Value(-1, "x2")]
    return tg.explain(losses.squared_error(nn.MLP(2, [2, 1], "tanh", seed=0)(x), [1]))


BATCHES = {"l2": 0.1, "momentum": 0.9, "epochs": 2}
WALKS = {
    "2-2-2": lambda: network(nn.MLP(2, [2, 2], "sigmoid", "sigmoid"), 2, 2, notation="mitchell"),
    "3-4-3": lambda: network(nn.MLP(3, [4, 3], "tanh", "softmax"), 3, 3),
    "4-8-8-3": lambda: network(nn.MLP(4, [8, 8, 3], "tanh"), 4, 3, notation="ng"),
    "abridged": lambda: network(nn.MLP(1, [17, 1], "tanh"), 1, 1, notation="nielsen"),
    "recurrent": lambda: network(nn.RNN(1, 2), (4, 1), (4, 2)),
    "convolution": convolution,
    "batches": lambda: network(nn.MLP(1, [2, 1], "tanh"), (2, 1), (2, 1), **BATCHES),
    "matrices": lambda: network(nn.MLP(2, [3, 2], "tanh"), 2, 2, form="matrix", notation="cs231n"),
    "expression": expression,
    "op by op": op_by_op,
}


@functools.cache
def walk_named(name):
    return WALKS[name]()


def index_of(walk, start):
    return next(i for i, step in enumerate(walk.steps) if str(step).startswith(start))


def shown_at(walk, start):
    """What a step lights, by the boxes' titles, and the names of the numbers that it reads."""
    scene = walk._scene()
    frame = scene.frames[index_of(walk, start)]
    titles = {box.id: to_text(box.title) or "constant" for box in scene.boxes}
    for line in scene.lines:
        titles[line.id] = f"{titles[line.through[0]]}→{titles[line.through[-1]]}"
    reads = {f"{titles[x.part]} {to_text(x.name)}".strip() for x in frame.reads}
    return {titles[part] for part in (*frame.focus, *frame.lit)}, reads


@pytest.mark.parametrize("name", ["3-4-3", "recurrent", "convolution", "batches"])
def test_a_step_lights_the_units_that_its_printed_rule_names(name):
    walk = walk_named(name)
    scene = walk._scene()
    titles = {box.id: to_text(box.title) for box in scene.boxes}
    for step, frame in zip(walk.steps, scene.frames, strict=True):
        rule = to_text(step.rule)
        named = set(re.findall(r"(?:net|out|δ|\bd|\be)_([ihop]\d(?:,\d)?(?:\(\d\))?)", rule))
        lit = {titles[part] for part in frame.lit if part in titles}
        own = {titles[part] for part in frame.focus if part in titles}
        assert lit <= named <= lit | own, rule


@pytest.mark.parametrize("seed", range(15))
def test_every_number_in_a_working_stands_in_the_picture(seed):
    walk = a_walk(seed, "units", momentum=0.9, lr=0.5, epochs=1 + seed % 2)[0]
    for step, frame in zip(walk.steps, walk._scene().frames, strict=True):
        no_place = ("rate", "momentum", "decay", "error", "squares")
        placed = [item for item in step.reads if item.ref.role not in no_place]
        numbers = [f"{step.lines.number_of(item) + 0.0:.4g}" for item in placed]
        assert sorted(number.text for number in frame.reads) == sorted(numbers), step
        assert len({(number.part, number.row) for number in frame.reads}) == len(numbers), step


def test_a_shared_weight_is_lit_only_where_the_step_uses_it():
    walk = walk_named("recurrent")
    lit, _ = shown_at(walk, "net_o1(3)")
    assert {x for x in lit if "→" in x} == {"i1(3)→o1(3)", "o1(2)→o1(3)", "o2(2)→o1(3)"}
    assert "o1(3) b" in shown_at(walk, "net_o1(3)")[1]
    lit, _ = shown_at(walk, "δ_o1(2) =")
    assert {x for x in lit if "→" in x} == {"o1(2)→o1(3)", "o1(2)→o2(3)"}
    assert shown_at(walk, "Δb_o2")[1] == {f"o2({t}) δ" for t in (1, 2, 3, 4)}


@pytest.mark.parametrize("steps", [2, 3, 5])
def test_a_recurrent_weight_has_as_many_uses_as_terms(steps):
    walk = network(nn.RNN(1, 1), (steps, 1), (steps, 1))
    terms = walk.steps[index_of(walk, "Δw_o1,o1")].rule.count("·")
    uses = [part for part in shown_at(walk, "Δw_o1,o1")[0] if "→" in part]
    assert terms == len(uses) == steps - 1
    (key,) = [key.meaning for key in walk._scene().legend if "o1,o1" in key.meaning]
    assert key.endswith("used once" if steps == 2 else f"used {terms} times")


def test_an_error_a_pool_a_penalty_and_a_batch_light_all_that_they_read():
    softmax, pool, batches = map(walk_named, ["3-4-3", "convolution", "batches"])
    assert shown_at(softmax, "E_p")[1] == {f"o{k} {x}" for k in (1, 2, 3) for x in ("out", "d")}
    assert shown_at(softmax, "out_o2")[1] == {"o1 net", "o2 net", "o3 net"}
    assert shown_at(pool, "out_p1")[0] >= {f"h1({n})→p1" for n in (1, 2, 3, 4)}
    assert shown_at(batches, "Σ_w")[0] == {"i1→h1", "i1→h2", "h1→o1", "h2→o1"}
    assert shown_at(batches, "Δb_h1")[1] == {"h1 δ(p=1)", "h1 δ(p=2)"}
    assert shown_at(batches, "v_2(b_h1)")[1] == {"h1 Δb", "h1 v_1(b)"}


def test_a_frame_has_all_its_numbers_or_says_that_it_omits_some():
    for patterns, is_too_many in [(7, False), (10, False), (11, True)]:
        walk = network(nn.MLP(1, [1]), (patterns, 1), (patterns, 1))
        frame = walk._scene().frames[index_of(walk, "Δb_o1")]
        assert frame.omits_numbers == is_too_many
        assert len(frame.reads) == (0 if is_too_many else patterns)
    for form in ("units", "matrix"):
        for inputs, is_too_many in [(16, False), (17, True), (200, True)]:
            first = network(nn.MLP(inputs, [1]), inputs, 1, form=form)._scene().frames[0]
            assert first.omits_numbers == is_too_many
            assert ("gap0" in first.lit and "gap0to" in " ".join(first.lit)) == is_too_many


def test_a_graphs_step_lights_the_operands_of_its_slope():
    a, b = Value(2, "a"), Value(3, "b")
    product, scaled, shifted = (tg.explain(y) for y in (a * b, a * 5, a + 1))
    assert shown_at(product, "∂L/∂a +=")[1] == {"L grad", "b data"}
    assert shown_at(scaled, "∂L/∂a +=")[1] == {"L grad", "constant"}
    assert shown_at(shifted, "∂L/∂a +=")[1] == {"L grad"}
    assert shown_at(tg.explain(a.exp()), "∂L/∂a +=")[1] == {"L grad", "L data"}


# Steps through a page. It gives what each step shows as read, and all that a hall would miss.
MEASURE = """(indices, least) => indices.map((index) => {
  byId("slider").value = index;
  byId("slider").dispatchEvent(new Event("input"));
  const faults = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  const shown = (selector) => all(selector).filter((part) => part.checkVisibility());
  const box = (part) => part.getBoundingClientRect();
  const isIn = (a, b) => a.left > b.left - 1 && a.right < b.right + 1
    && a.top > b.top - 1 && a.bottom < b.bottom + 1;
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const check = (isGood, fault, part) => isGood || faults.push(`${index}: ${fault} ${part.id}`);
  const picture = box(byId("picture"));
  for (const number of all(".read .number, .found .number")) {
    const part = number.closest(".node, .label");
    if (!part.matches(".enlarged")) continue;
    const scale = Number(getComputedStyle(canvas).scale);
    check(parseFloat(getComputedStyle(number).fontSize) * scale >= least, "small", part);
    check(isIn(box(number), box(part)) && isIn(box(part), picture), "cut off", part);
  }
  for (const part of all("#picture :is(.lit, .focus)")) {
    check(part.checkVisibility() && isIn(box(part), picture), "out of view", part);
  }
  const parts = shown(".node, .label").map((part) => [part, box(part)]);
  parts.forEach(([a, boxA], i) => parts.slice(0, i).forEach(([b, boxB]) => {
    check(!meet(boxA, boxB), `${b.id} covers`, a);
  }));
  check(box(byId("tools")).top >= picture.bottom - 1, "under", byId("tools"));
  check(parseFloat(getComputedStyle(byId("working")).fontSize) >= least, "small", byId("working"));
  for (const number of all("#formula mn")) {
    const frames = [number.closest("#question, #outcome, #remark"), number.closest("aside")];
    check(frames.every((frame) => isIn(box(number), box(frame))), "cut off", frames[0]);
  }
  return { faults, read: shown(".read .number").map((number) => number.textContent),
    isCrowded: !byId("crowded").hidden };
})"""
WIDE_FONT = "<style>#canvas * { font-family: monospace; letter-spacing: 0.12em }</style></head>"


def indices_of(walk):
    """Every step. Of a long page, the first and the last of each kind in each layer."""
    if len(walk.steps) <= 80:
        return list(range(len(walk.steps)))
    kinds = {}
    for index, step in enumerate(walk.steps):
        kinds.setdefault((step.quantity, step.layer), []).append(index)
    return sorted({index for alike in kinds.values() for index in (alike[0], alike[-1])})


def check_every_step(tab, walk, least=18):
    indices, frames = indices_of(walk), walk._scene().frames
    found = tab.evaluate(MEASURE, indices, least)
    assert [fault for step in found for fault in step["faults"]] == []
    for index, step in zip(indices, found, strict=True):
        shown = sorted(text.replace("−", "-") for text in step["read"])
        assert shown == sorted(number.text for number in frames[index].reads), index
        assert step["isCrowded"] == frames[index].omits_numbers, index


@pytest.mark.parametrize("name", WALKS)
def test_a_hall_can_read_every_step(open_page, name):
    walk = walk_named(name)
    check_every_step(open_page(walk.to_html()), walk)


@pytest.mark.parametrize("name", ["3-4-3", "expression"])
def test_a_much_wider_font_spoils_nothing(open_page, name):
    walk = walk_named(name)
    check_every_step(open_page(walk.to_html().replace("</head>", WIDE_FONT)), walk)


def test_a_phone_shows_every_step(open_page):
    walk = walk_named("2-2-2")
    check_every_step(open_page(walk.to_html(), PHONE), walk, least=12)


def test_a_step_with_too_many_numbers_says_so_and_still_lights_them(open_page):
    walk = network(nn.MLP(10, [10], output="tanh"), 10, 10, l2=0.1)
    tab = open_page(walk.to_html(), hash=f"#step={index_of(walk, 'Σ_w') + 1}")
    assert tab.is_visible("#crowded")
    assert tab.evaluate("document.querySelectorAll('.edge.lit').length") == 100
    tab.press("PageDown")
    assert not tab.is_visible("#crowded")


def test_a_step_with_more_boxes_than_fit_shows_its_own(open_page):
    walk = tg.explain(tg.total([Value(i) for i in range(100)]))
    tab = open_page(walk.to_html())
    own, picture = tab.box(".node.focus"), tab.box("#picture")
    assert picture["top"] < own["top"] < own["bottom"] < picture["bottom"]
    assert "4950" in tab.text(".node.focus") and tab.is_visible("#crowded")


def test_a_link_and_a_reload_give_the_same_picture(open_page):
    html = walk_named("op by op").to_html()
    tab = open_page(html)
    tab.press(*["PageDown"] * 12, "g", "Enter", "k", "+", "+")
    tab.drag((300, 200), (330, 220), (360, 240))
    tab.settle()
    picture = """() => [document.querySelector("main").innerText.split("\\n").sort(),
      ...[...canvas.children]
      .filter((part) => part.matches(".node"))
      .map((part) => part.getBoundingClientRect()).flatMap(({ x, y }) => [x, y])]"""
    text, *places = tab.evaluate(picture)
    other = open_page(html, hash="#" + tab.url.partition("#")[2])
    for _ in range(2):
        assert other.evaluate(picture)[0] == text
        assert other.evaluate(picture)[1:] == pytest.approx(places, abs=0.5)
        other.reload()


def test_keys_step_after_a_checked_guess_and_after_a_jump_by_the_list(open_page, mazur):
    tab = open_page(tg.explain_network(*mazur).to_html(), hash="#guess=1")
    for key, typed, counter in [
        ("ArrowRight", "0.3775", "2 / 33"),
        ("PageDown", "0.5933", "3 / 33"),
    ]:
        tab.fill("#answer", f"{typed}\n")
        assert tab.text("#verdict") == "✓ Right."
        tab.press(key)
        assert tab.text("#counter") == counter
    tab.fill("#answer", "0.3925")
    tab.click("#check")
    tab.press("ArrowRight")
    assert tab.text("#counter") == "4 / 33"
    tab.click("#guess")
    for key in ("ArrowRight", "PageDown"):
        tab.choose("#jump", 19)
        tab.press(key)
        assert tab.text("#counter") == "21 / 33"


def test_a_phones_keyboard_leaves_the_question_the_field_and_the_verdict_in_view(open_page):
    walk = walk_named("3-4-3")
    step = index_of(walk, "δ_h1")
    tab = open_page(walk.to_html(), PHONE, f"#guess=1&step={step + 1}")
    tab.tap("#answer")
    tab.resize(*PHONE_WITH_KEYBOARD)
    for typed, verdict in [("7", "✗"), (walk.steps[step].result, "✓")]:
        tab.fill("#answer", f"{typed}\n")
        assert tab.text("#verdict").startswith(verdict)
        for part in ("#rule", "#working", "#answer", "#verdict"):
            assert 0 <= tab.box(part)["top"] < tab.box(part)["bottom"] <= tab.box("footer")["top"]
        assert tab.box("#working")["bottom"] <= tab.box("#question")["bottom"]
    tab.resize(*HALL)
    assert tab.is_visible(".node.focus")
