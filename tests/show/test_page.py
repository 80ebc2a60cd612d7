"""The interactive page, in a real browser."""

import re

import pytest
import students
from browsers import LEAST_CONTRAST
from helpers import LABELS
from playwright.sync_api import expect
from test_guesses import a_walk

import tinygrad_edu as tg
from tinygrad_edu import Value, nn


def small():
    x = Value(2, "x")
    h = x * 3
    h.label = "h"
    return tg.explain(h * h + h)


def node(page, name):
    return page.locator(".node").filter(has=page.locator(f'b:text-is("{name}")'))


def test_stepping_by_buttons_keys_and_slider(show):
    page = show(small().to_html())
    counter = page.locator("#counter")
    expect(counter).to_have_text("1 / 10")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    expect(counter).to_have_text("3 / 10")
    expect(page.locator("#result")).to_have_text("42")
    page.locator("#slider").fill("5")
    expect(node(page, "h")).to_contain_text("waits for v1, v1")
    expect(node(page, "h")).to_have_class(re.compile("focus"))
    expect(page.locator(".edge.focus")).to_have_count(1)
    page.keyboard.press("End")
    expect(node(page, "x")).to_contain_text("39")
    page.click("#back")
    page.keyboard.press("ArrowLeft")
    expect(counter).to_have_text("8 / 10")
    expect(node(page, "x")).not_to_contain_text("39")


def test_play_runs_to_the_end_and_stops(show):
    page = show(small().to_html())
    page.clock.install()
    page.keyboard.press(" ")
    page.clock.run_for(30_000)
    expect(page.locator("#counter")).to_have_text("10 / 10")
    expect(page.locator("#play")).to_have_text("Play")


def test_guess_first_hides_each_result_until_asked(show):
    page = show(small().to_html())
    page.check("#guess")
    page.locator("#slider").fill("8")
    expect(page.locator("main")).not_to_contain_text("39")
    page.click("#reveal")
    expect(page.locator("#result")).to_have_text("39")
    expect(node(page, "x")).to_contain_text("39")


def test_pan_and_zoom(show):
    page = show(small().to_html())
    start = node(page, "h").bounding_box()
    page.click("#zoom-in")
    zoomed = node(page, "h").bounding_box()
    assert zoomed["width"] == pytest.approx(1.3 * start["width"], rel=0.05)
    page.mouse.move(300, 200)
    page.mouse.down()
    page.mouse.move(350, 200)
    page.mouse.up()
    assert node(page, "h").bounding_box()["x"] == pytest.approx(zoomed["x"] + 50, abs=1)
    page.click("#fit")
    assert node(page, "h").bounding_box() == pytest.approx(start, abs=1)


def test_labels_stay_text(show):
    root = tg.total([Value(1, label) for label in LABELS])
    root.label = "</title></script><img src=x>"
    page = show(tg.explain(root).to_html())
    for index, label in enumerate(LABELS, 2):
        page.locator("#slider").fill(str(index))
        expect(page.locator("#rule")).to_contain_text(f"∂{root.label}∂{label}+=")
    expect(page.locator("img")).to_have_count(0)


def test_several_in_one_notebook_step_apart(show, mazur):
    page = show(
        '<meta charset="utf-8"><link rel="icon" href="data:,">'
        + small()._repr_html_()
        + tg.explain_network(*mazur)._repr_html_()
    )
    first, second = (page.locator("iframe").nth(i).content_frame for i in range(2))
    second.locator("#next").click()
    page.keyboard.press("ArrowRight")
    expect(first.locator("#counter")).to_have_text("1 / 10")
    expect(second.locator("#counter")).to_have_text("3 / 33")
    second.locator("#theme").click()
    page.keyboard.type("Gt0,3925\n")
    expect(second.locator("#verdict")).to_have_text("✓ Right.")
    expect(second.locator("html")).to_have_class("dark")
    expect(first.locator("#guess")).not_to_be_checked()
    assert "#" not in page.url
    first.locator("#full-screen").click()
    page.wait_for_function("document.fullscreenElement === document.querySelector('iframe')")
    expect(first.locator(":fullscreen")).to_have_count(1)  # the frame hears of it a moment later
    page.keyboard.press("F")
    page.wait_for_function("document.fullscreenElement === null")


def go(page, index):
    page.locator("#slider").fill(str(index))


def index_of(walk, start):
    return next(i for i, step in enumerate(walk.steps) if str(step).startswith(start))


def guess(page, typed):
    page.fill("#answer", typed)
    page.keyboard.press("Enter")
    return page.locator("#verdict").inner_text()


def at_every_step(page, function):
    """What a function of the page gives at each step."""
    return page.evaluate(f"""() => [...Array(+byId("slider").max + 1).keys()].map((index) => {{
      byId("slider").value = index;
      byId("slider").dispatchEvent(new Event("input"));
      return ({function})();
    }})""")


def click_beside(page, line, pixels=5):
    x, y = page.locator(line).evaluate("""(path) => {
      const point = path.getPointAtLength(0.1 * path.getTotalLength());
      const { x, y } = point.matrixTransform(path.getScreenCTM());
      return [x, y];
    }""")
    page.mouse.click(x, y + pixels)


def test_a_click_goes_to_a_weight_a_unit_or_a_phase(show, mazur):
    page = show(tg.explain_network(*mazur).to_html())
    rule = page.locator("#rule")
    click_beside(page, "#w0x0x0")
    expect(rule).to_contain_text("Δwh1,i1=")
    page.click("#w1x1x0text")
    expect(rule).to_contain_text("Δwo2,h1=")
    for start in ("Δbh2", "neth2", "outh2"):  # first within the phase, and then round
        node(page, "h2").click()
        expect(rule).to_contain_text(f"{start}=")
    marks = page.locator("#phases button")
    expect(marks).to_have_text(["Forward pass", "Error", "Error signals", "Weight changes"])
    marks.nth(2).click()
    expect(page.locator("#counter")).to_have_text("10 / 33")
    expect(marks.nth(2)).to_have_attribute("aria-current", "true")
    box = marks.nth(3).bounding_box()
    page.mouse.click(box["x"] + 8, page.locator("#slider").bounding_box()["y"] + 8)
    expect(rule).to_contain_text("Δwo1,h1=")  # the mark stands under its first step
    page.select_option("#jump", label="33. Δb_h2")
    node(page, "h1").drag_to(node(page, "h2"))  # which is no click
    expect(page.locator("#counter")).to_have_text("33 / 33")


@pytest.mark.parametrize("form", ["units", "matrix"])
def test_every_use_of_a_shared_weight_leads_to_its_one_step(show, form):
    walk = tg.explain_network(nn.RNN(1, 1, seed=0), [[1], [2], [3]], [[0], [1], [0]], form=form)
    page = show(walk.to_html())
    page.click("#fit")
    for line in ("#w0x0x0", "#w2x0x0"):
        page.keyboard.press("Home")
        click_beside(page, line, 0)
        expect(page.locator("#rule")).to_contain_text("Δwo1,i1" if form == "units" else "ΔWxo")


def test_a_click_on_an_arrow_goes_to_what_it_passes_back(show):
    page = show(small().to_html())
    click_beside(page, "#n2e0")
    expect(page.locator("#rule")).to_contain_text("∂L∂x+=")


def test_the_address_keeps_the_state(show):
    page = show(small().to_html())
    page.click("#theme")
    page.check("#guess")
    go(page, 4)
    link = page.url

    def leave_and_go_back():
        page.goto("about:blank")
        page.go_back()

    def follow_the_link():
        page.goto(link.partition("#")[0] + "#step=oops&theme=light")
        expect(page.locator("#counter")).to_have_text("1 / 10")
        expect(page.locator("html")).not_to_have_class("dark")
        page.goto(link)

    for move in (page.reload, leave_and_go_back, follow_the_link):
        move()
        expect(page.locator("#counter")).to_have_text("5 / 10")
        expect(page.locator("html")).to_have_class("dark")
        expect(page.locator("#reveal")).to_be_visible()


def test_the_zoom_outlives_a_resize(show):
    page = show(small().to_html())
    page.click("#zoom-in")
    width = node(page, "h").bounding_box()["width"]
    page.set_viewport_size({"width": 1280, "height": 600})
    expect(page.locator("#canvas")).to_have_css("scale", "1.3")
    assert node(page, "h").bounding_box()["width"] == pytest.approx(width, abs=1)


def test_a_typed_guess_is_checked(show, mazur):
    walk = tg.explain_network(*mazur)
    page = show(walk.to_html())
    page.check("#guess")
    verdicts = {
        "✓": ["-0.1385", "−0,1385", " -.138499 ", "-0.14", "-1.385e-1", "-277/2000", "(-0.1385)"],
        "✗ Not": ["-0.1395", "-0.15", "-0.100", "7"],
        "✗ Check the sign": ["0.1385"],
        "≈": ["-0.1", "0"],
        "Write a number": ["δ", "1 1/4"],
    }
    for verdict, guesses in verdicts.items():
        for typed in guesses:
            go(page, 0)
            go(page, index_of(walk, "δ_o1 ="))
            assert guess(page, typed).startswith(verdict), typed
            expect(page.locator("#result")).to_have_text("−0.1385" if verdict == "✓" else "")


def test_a_matrix_a_running_sum_and_infinity_can_be_guessed(show, mazur):
    page = show(tg.explain_network(*mazur, form="matrix").to_html())
    for typed, verdict in {
        "0,3775 0,3925": "✓ Right.",
        "[[0.3775],[0.3925]]": "✓ Right.",
        "0.3775,0.3925": "✓ Right.",
        "0.3775": "✓ Right so far: 1 of 2.",
        "0.3775; 0.5": "✗ Number 2",
        "1 2 3": "That is 3 numbers",
    }.items():
        page.uncheck("#guess")
        page.check("#guess")
        assert guess(page, typed).startswith(verdict), typed
    root, large = tg.explain(Value(0.0).sqrt()), tg.explain(Value(617) * 2)
    others = [(small(), 7, "13", "✓"), (root, 2, "∞", "✓"), (large, 0, "1,234", "✓")]
    for walk, index, typed, verdict in [*others, (large, 0, "1200", "≈"), (large, 0, "1235", "✗")]:
        page = show(walk.to_html())
        page.check("#guess")
        go(page, index)
        assert guess(page, typed).startswith(verdict)


WALKS = pytest.mark.parametrize("which", range(10))


def nth_walk(which):
    """Two graphs; then MLPs, recurrent nets and convolutions, in each notation and form."""
    a, b = Value(0.37, "a"), Value(1.91, "b")
    if which == 0:
        return tg.explain(tg.logsumexp([a, a * b]) * tg.take([a, b], 1).tanh())
    if which == 1:
        return tg.explain(nn.MLP(2, [2, 1], "tanh", seed=0)([a, b]))
    return a_walk(which - 2, "matrix" if which in (5, 6, 7) else "units")[0]


@WALKS
def test_nothing_on_screen_gives_a_guess_away(show, which):
    walk = nth_walk(which)
    page = show(walk.to_html())
    page.check("#guess")
    screens = at_every_step(
        page,
        """() => [
          document.body.innerText,
          [...document.querySelectorAll("header, aside, footer, #key")].map((x) => x.innerText)
            + [...document.querySelectorAll(".focus, .label.enlarged")].map((x) => x.textContent),
        ]""",
    )
    known, asked = set(), 0

    def numbers(text):  # short ones, such as 1, are all over the page
        return set(re.findall(r"\d\.\d{4,}", text))

    for step, (everything, at_hand) in zip(walk.steps, screens, strict=True):
        answers = numbers(step.result) - numbers(step.question)  # operands are the question
        if getattr(step, "quantity", "") == "db":  # δ = out − 0 is worked from the out in sight
            answers -= numbers(" ".join(s.result for s in walk.steps if s.quantity == "out"))
        assert answers.isdisjoint(numbers(at_hand)), step
        assert answers & numbers(everything) <= known, step  # another unit may equal this one
        known |= numbers(step.result + step.remark)
        asked += bool(answers)
    assert asked > 5


def test_guess_first_hides_what_a_step_only_repeats(show, mazur):
    walk = tg.explain_network(*mazur)
    for page, index, name, answer in (
        (show(walk.to_html()), index_of(walk, "Δb_o1"), "o1", "0.1385"),
        (show(small().to_html()), 9, "x", "39"),
    ):
        page.check("#guess")
        go(page, index)
        expect(page.locator("main")).not_to_contain_text(answer)
        expect(node(page, name)).to_have_css("background-color", "rgb(255, 255, 255)")
        page.keyboard.press("Enter")
        expect(node(page, name)).to_contain_text(answer)
    expect(page.locator("#summary")).to_contain_text("∂L∂x=39")


def test_the_picture_follows_the_pattern(show):
    model = nn.MLP(1, [1], output="tanh", seed=0)
    walk = tg.explain_network(model, [[0.125], [0.875]], [[0.25], [0.75]])
    page = show(walk.to_html())
    page.check("#guess")
    page.get_by_role("button", name="Forward pass, pattern 2").click()
    expect(page.locator("#caption")).to_have_text("Pattern 2 of 2")
    shown = page.locator("#picture").inner_text()
    assert sorted(re.findall(r"\d\.\d+|\?", shown)) == [
        "0.75",
        "0.875",
        "1.193",
        "?",
    ]  # d, x, w, net


@pytest.mark.parametrize("form", ["units", "matrix"])
def test_the_picture_has_the_weights_of_the_step_that_it_is_at(show, form):
    model = nn.MLP(1, [1], init=0)
    model.layers[0].neurons[0].w[0].data = 0.25
    walk = tg.explain_network(model, [[1], [2]], [[-1], [3]], form=form, lr=0.5, batch_size=1)
    page = show(walk.to_html())
    second = next(i for i, step in enumerate(walk.steps) if step.step == 1)
    last, orange, blue = len(walk.steps) - 1, "#c26a00", "#0072b2"
    for index, weight, bias, colour in (
        (second, "−0.375", "−0.625", blue),
        (last, "4", "1.562", orange),
        (second - 3, "0.25", "0", orange),
    ):
        go(page, index)
        expect(page.locator("#w0x0x0text")).to_contain_text(weight)
        expect(node(page, "o1")).to_contain_text(f"b{bias}")
        expect(page.locator("#w0x0x0")).to_have_css("--own", colour)
    expect(page.locator("#caption")).to_have_text("Step 1 of 2, pattern 1 of 2")


def test_a_shared_weight_moves_in_the_legend(show):
    walk = tg.explain_network(nn.RNN(1, 1, seed=0), [[1], [2]], [[0], [1]], lr=0.5)
    page = show(walk.to_html())
    before = page.locator("#legend [data-gap]").all_text_contents()
    page.keyboard.press("End")
    after = page.locator("#legend [data-gap]").all_text_contents()
    assert sorted(after) == sorted(step.result.replace("-", "−") for step in walk.steps[-3:])
    assert all(before) and set(before).isdisjoint(after)


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_text_has_enough_contrast(show, theme):
    for which in (0, 3, 5) if theme == "dark" else (0, 1, 4):
        page = show(nth_walk(which).to_html(), color_scheme=theme)
        assert page.evaluate("document.documentElement.matches('.dark')") == (theme == "dark")
        found = [page.evaluate(LEAST_CONTRAST)]
        page.check("#guess")
        page.keyboard.press("End")
        for typed in ("12345", ""):
            guess(page, typed)
            found.append(page.evaluate(LEAST_CONTRAST))
        page.uncheck("#guess")
        page.keyboard.press("ArrowLeft")
        found.append(page.evaluate(LEAST_CONTRAST))
        assert min(found)[0] >= 4.5
    page = show(tg.tutor.Exercise.random([2, 2, 1], 0).practice().to_html(), color_scheme=theme)
    assert page.evaluate(LEAST_CONTRAST)[0] >= 4.5


def test_stepping_guessing_and_reloading_in_both_browsers(mazur, open_page):
    page = open_page(tg.explain_network(*mazur).to_html())
    page.click("#theme")
    page.click("#next")
    page.press("ArrowRight", "G", "Enter")
    assert (page.text("#counter"), page.text("#result")) == ("3 / 33", "0.3925")
    page.click("#w1x0x0text")
    page.reload()
    page.type("t-0,0822\n")
    assert (page.text("#verdict"), page.text("#result")) == ("✓ Right.", "−0.08217")
    assert page.evaluate(LEAST_CONTRAST)[0] >= 4.5


def test_practice_by_keyboard_on_a_phone_and_over_a_reload(show):
    exercise = tg.tutor.Exercise.random([2, 2, 1], LABELS[6])
    page = show(exercise.practice().to_html(), viewport={"width": 360, "height": 640})
    answers = students.work(exercise, mistake="missing_derivative")
    page.locator("#sheet input").first.focus()
    for blank in exercise.blanks[:9]:
        page.keyboard.type(f"{answers[blank.name]}".replace(".", ",").replace("-", "−") + "\n")
    for _ in range(2):
        expect(page.locator("#score")).to_have_text("8 of 31 right")
        expect(page.locator(".blank:has([name=delta_o1]) .verdict")).to_contain_text(
            "f′ is left out"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.reload()
    page.fill("[name=delta_o1]", "1 1/4")
    page.keyboard.press("Enter")
    expect(page.locator(".blank:has([name=delta_o1]) .verdict")).to_contain_text(
        "not one plain number"
    )
    page.click("#clear")
    page.reload()
    expect(page.locator("#score")).to_have_text("0 of 31 right")


def test_a_small_sheet_prints_on_two_pages(show):
    exercise = tg.tutor.Exercise.random([2, 2, 1], 0, notation="ng")
    margin = dict.fromkeys(("top", "bottom", "left", "right"), "2cm")
    for paper in ("A4", "Letter"):
        pdf = show(exercise.sheet().to_html()).pdf(format=paper, margin=margin)
        assert 1 <= pdf.count(b"/Type /Page\n") <= 2
