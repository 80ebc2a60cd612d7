"""The shell under every page: its rule for keys, the state in the address, and a phone."""

import functools
import http.server
import json
import math
import struct
import threading

import pytest
from browsers import PHONE, PHONE_WITH_KEYBOARD

import tinygrad_edu as tg
from tinygrad_edu.show.pages.page import assembled, framed

X, D = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@functools.cache
def real_page(name):
    model = tg.nn.MLP(2, [1], "sigmoid", "sigmoid", seed=0)
    if name == "walk":
        return tg.explain_network(model, [0.5, 1], [1]).to_html()
    if name == "playground":
        return tg.playground(model, X, D).to_html()
    exercise = tg.tutor.Exercise.random([2, 2, 1], 0, ask=["delta"])
    return {"form": exercise.form, "practice": exercise.practice}[name]().to_html()


REAL_PAGES = ["walk", "playground", "form", "practice"]

# Keys and focus, on the real pages

# This stands in for `shortcuts`. It notes each key that reaches the page, and acts on it only
# when `isLive`, so that one key does not take away the control that the next is to be tried on.
WATCHER = """<head><script>
const watch = { keys: [], heard: [], isLive: false, tried: new Set() };
function watched(actions) {
  for (const [key, action] of Object.entries(actions)) {
    watch.keys.push(key);
    shortcuts({ [key]: (event) => (watch.isLive ? action(event) : watch.heard.push(key)) });
  }
}
watch.controls = () => [...document.querySelectorAll(
  "button, input, select, textarea, summary, a[href], [tabindex='0']",
)].filter((each) => each.checkVisibility({ visibilityProperty: true }) && !each.disabled);
watch.kindOf = (each) => (isTextField(each) ? "field" : each.type ?? each.role ?? each.localName);
watch.looks = () => JSON.stringify([...document.querySelectorAll("html, body *")].map(
  (each) => [each.value, each.checked, each.open, each.scrollTop]));
// Controls that one loop makes, such as a network's units, share a name. The first stands for all.
watch.nameOf = (each) => each.id || `${each.localName} in ${each.closest("[id]").id}`;
watch.nextUntried = () => {
  document.querySelector("[data-tried]")?.removeAttribute("data-tried");
  const control = watch.controls().find((each) => !watch.tried.has(watch.nameOf(each)));
  if (!control) return null;
  watch.tried.add(watch.nameOf(control));
  control.dataset.tried = "";
  return [watch.nameOf(control), watch.kindOf(control), control.value];
};
</script>"""
NUMBER_KEYS = set("0123456789+-=.")
# What a control that the reader has tabbed to keeps for itself. A field keeps what it can use.
KEPT = {
    "checkbox": {" "},
    "range": {"ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"},
    "select-one": {" ", "Enter", "ArrowUp", "ArrowDown"},
}


def open_watched(open_page, name):
    content = real_page(name).replace("shortcuts({", "watched({").replace("<head>", WATCHER, 1)
    page = open_page(content)
    keys = page.evaluate("[...new Set(watch.keys)]")
    assert {"PageUp", "PageDown", "b", "."} <= set(keys)
    return page, keys


def assert_keys_reach_the_page(page, keys, control):
    """And that they do nothing else: no control changes, and nothing scrolls."""
    page.evaluate("() => { watch.heard = []; watch.before = watch.looks(); }")
    page.press(*keys)
    heard, is_unchanged = page.evaluate("[watch.heard, watch.looks() === watch.before]")
    assert (heard, is_unchanged) == (keys, True), control


def assert_a_clicker_steps(page, control):
    page.evaluate("watch.isLive = true")
    states = set()
    for key in ("PageDown", "PageUp"):
        page.press(key)
        states.add(page.evaluate("JSON.stringify(address.read())"))
    page.evaluate("watch.isLive = false")
    assert len(states) == 2, control


@pytest.mark.parametrize("name", REAL_PAGES)
def test_every_key_works_after_the_mouse_has_used_any_control(open_page, name):
    page, keys = open_watched(open_page, name)
    # A dialog to choose or save a file is the browser's own, and no driver can close it.
    page.evaluate("""addEventListener("click", (event) => {
      if (event.target.type === "file") event.preventDefault();
    })""")
    kinds = set()
    while found := page.evaluate("watch.nextUntried()"):
        control, kind, value = found
        kinds.add(kind)
        expected = keys
        if kind == "select-one":
            page.choose("[data-tried]", value)
            expected = [key for key in keys if key not in ("ArrowUp", "ArrowDown")]
        elif kind == "field":
            page.fill("[data-tried]", "1\n")
            expected = [key for key in keys if key not in NUMBER_KEYS | {"Enter"}]
        else:
            page.click("[data-tried]")
        if control == "full-screen":
            page.wait_for("document.fullscreenElement !== null")
        if control == "play":
            page.evaluate("byId('play').textContent === 'Pause' && byId('play').click()")
        if page.evaluate("document.activeElement.ariaInvalid") == "true":
            expected = [key for key in expected if key not in ("ArrowLeft", "Home", " ")]
        if page.evaluate("isTextField(document.activeElement)"):
            expected = [key for key in expected if key not in NUMBER_KEYS | {"Enter"}]
        page.settle()
        assert_keys_reach_the_page(page, expected, control)
        assert_a_clicker_steps(page, control)
        if control == "full-screen":
            page.evaluate("document.exitFullscreen()")
            page.settle()
    assert {"submit", "field"} <= kinds


@pytest.mark.parametrize("name", REAL_PAGES)
def test_tab_reaches_every_control_and_leaves_the_page_its_other_keys(open_page, name):
    page, keys = open_watched(open_page, name)
    if name == "walk":
        page.click("#guess")
    if name in ("walk", "playground"):
        page.click("#share")
    page.click("h1")
    controls = page.evaluate("watch.controls().map(watch.nameOf)")
    unreached = set(controls)
    focused = """() => {
      const control = document.activeElement;
      return [watch.nameOf(control), watch.kindOf(control)];
    }"""
    for _ in range(len(controls) + 10):  # what scrolls is a stop too
        page.press("Tab")
        control, kind = page.evaluate(focused)
        if control in controls and control not in unreached:
            continue
        if kind == "field":
            expected = ["PageUp", "PageDown"]
        else:
            expected = [key for key in keys if key not in KEPT.get(kind, {" ", "Enter"})]
        assert_keys_reach_the_page(page, expected, control)
        unreached.discard(control)
        if not unreached:
            break
    assert not unreached


def test_a_wrong_guess_can_be_mended_and_a_right_one_gives_the_keys_back(open_page):
    walk = tg.explain(tg.Value(-1.25, "x") * 2 + 1).to_html()
    page = open_page(walk, hash="#guess=1")
    page.type("t25\n")
    page.press("ArrowLeft", ".", "Enter", "Home", "-", "Enter")
    assert (page.value("#answer"), page.text("#verdict")) == ("-2.5", "✓ Right.")
    page.press("ArrowRight")
    assert page.text("#counter").startswith("2 /")
    page.type("7\n")
    page.press("ArrowRight", "ArrowRight")  # the first shows the result
    assert page.text("#counter").startswith("3 /")


@pytest.mark.parametrize("name", ["walk", "playground", "practice"])
def test_a_field_stays_in_view_above_a_phones_keyboard(open_page, name):
    page = open_page(real_page(name), PHONE, "#guess=1" if name == "walk" else "")
    fields = page.evaluate("""[...document.querySelectorAll("input")]
      .filter((each) => isTextField(each) && each.checkVisibility())
      .map((each) => `#${each.id}`)""")
    about = {"#answer": "#rule", "#value": "#outcome > :first-child", "#blank-0": "#needs"}
    for field in (fields[0], fields[-1]):
        for does_page_shrink in (True, False):
            page.click(field)
            if does_page_shrink:
                page.resize(*PHONE_WITH_KEYBOARD)
            else:
                page.cover_with_keyboard()
            assert page.is_in_view(field) and page.is_in_view(about.get(field, field)), field
            page.evaluate("delete visualViewport.height")
            page.resize(*PHONE)
    page.evaluate("visualViewport.dispatchEvent(new Event('resize'))")
    assert page.is_in_view("header") and page.box("body")["height"] == PHONE[1]


# The rest is tried on a page that is nothing but the shell, a counter and a setting.

COUNTER_HTML = """<main>
  <output id="count"></output> <input id="rate"> <button id="up">Up</button>
  <select id="list"><option>a<option>b<option>c</select>
</main>"""
COUNTER_SCRIPT = """
let count, weights;
const applied = [];
const rate = setting(byId("rate"), {
  read(text) {
    if (!(readNumber(text) > 0)) throw new Error(`“${text}” is not a rate`);
    return readNumber(text);
  },
  apply: (value) => applied.push(value),
});
rate.show("0.5");
function show(state) {
  count = Number(state.count ?? 0);
  weights = unpackNumbers(state.weights) ?? [];
  byId("count").textContent = count;
  byId("up").disabled = count >= 2;
}
function add(more) {
  address.write({ count: count + more });
  show(address.read());
}
function drawWeights(length) {
  address.write({ weights: packNumbers(Array.from({ length }, Math.random)) });
  add(7);
}
byId("up").onclick = () => add(1);
shortcuts({ PageDown: () => add(1), ArrowRight: () => add(1), " ": () => add(100) });
show(address.read());
address.onChange(show);
"""
SHOWN = "[count, weights]"


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    """Gives the counter's HTML for any data."""
    folder = tmp_path_factory.mktemp("pages") / "counter_page"
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "counter.html").write_text(COUNTER_HTML, encoding="utf-8")
    (folder / "counter.js").write_text(COUNTER_SCRIPT, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder.parent)
        yield lambda data=0: assembled(folder.name, "counter", "A counter", data)


def notice(page):
    return page.text("#notice-text") if page.is_visible("#notice") else ""


def visit(page, url):
    """As a new visit, and not as a move within the page."""
    page.goto("about:blank")
    page.goto(url)


def test_the_keyboard_alone_works_the_controls_and_then_the_page(open_page, counter):
    page = open_page(counter())
    page.click("#rate")
    page.press("Tab", " ", "Enter")  # the second press disables the button under the focus
    page.press("ArrowRight")
    assert page.evaluate("count") == 3
    page.click("#rate")
    page.press("Tab", "b", ".", "PageDown")
    assert (page.value("#list"), page.evaluate("count")) == ("a", 4)
    page.press("ArrowDown", "ArrowDown", "ArrowRight", " ")
    assert (page.value("#list"), page.evaluate("count")) == ("c", 105)
    page.tap("#theme")
    page.wait_for("address.read().theme")
    page.press(" ", "Escape")
    assert page.evaluate("[count, address.read().theme]") == [205, "dark"]


def test_a_setting_changes_only_when_a_good_value_is_finished(open_page, counter):
    page = open_page(counter())
    page.fill("#rate", "5e-")
    page.press("PageDown")
    page.evaluate("rate.show('0.25')")
    assert (page.value("#rate"), notice(page)) == ("5e-", "")
    page.press("Escape")
    assert page.value("#rate") == "0.25"
    page.fill("#rate", "<b>0.o5\n")
    assert "“<b>0.o5” is not a rate" in notice(page)
    page.type("5e-3\n ")
    assert (notice(page), page.value("#rate"), page.evaluate("count")) == ("", "5e-3", 101)
    page.fill("#rate", "")
    page.click("#theme")
    assert page.value("#rate") == "5e-3" and "not a rate" in notice(page)
    page.fill("#rate", "2")
    page.press("Tab")
    assert page.evaluate("applied") == [0.005, 2]


def test_a_notice_does_not_move_a_button_from_under_a_click(open_page, counter):
    page = open_page(counter())
    page.fill("#rate", "x")
    page.click("#up")
    assert page.evaluate("count") == 1 and notice(page)


def test_numbers_are_packed_to_the_last_bit(open_page, counter):
    page = open_page(counter())
    texts = ["0.1", "-0.0", "5e-324", "1.7976931348623157e308", "-Infinity"]
    for length in range(len(texts) + 1):
        code = """(texts) => {
          const numbers = unpackNumbers(packNumbers(texts.map(Number)));
          return [...new Uint8Array(new Float64Array(numbers).buffer)];
        }"""
        expected = struct.pack(f"{length}d", *map(float, texts[:length]))
        assert bytes(page.evaluate(code, texts[:length])) == expected
    packed = page.evaluate("(x) => packNumbers([x, x])", math.pi)
    damaged = [packed[:-1], packed + "A", "!" + packed[1:], None]
    assert page.evaluate("(texts) => texts.map(unpackNumbers)", damaged) == [None] * 4


def test_a_link_shows_the_same_or_says_that_it_does_not(open_page, counter):
    page = open_page(counter())
    page.evaluate("drawWeights(10)")
    link, shown = page.url, page.evaluate(SHOWN)
    file, _, state = link.partition("#")
    visit(page, link)
    assert (page.evaluate(SHOWN), notice(page)) == (shown, "")

    every_cut = [state[:length] for length in range(1, len(state))]
    assert all(page.evaluate("(all) => all.map((cut) => stateLinks.read(cut).fault)", every_cut))
    other_letter = "B" if link[-30] == "A" else "A"
    for damaged in (link[:-8], link[:-30] + other_letter + link[-29:]):
        visit(page, damaged)
        assert page.evaluate(SHOWN) == [0, []] and "damaged" in notice(page)
        page.goto(link)
        page.wait_for("count === 7")
        assert notice(page) == ""
        page.goto(damaged)  # pasted over the page as it stands
        page.wait_for("!byId('notice').hidden")
        assert (page.evaluate(SHOWN), page.url) == (shown, link)

    page.goto(link.replace("count=7", "count=12"))  # edited in the address bar
    page.wait_for("count === 12")
    assert notice(page) == ""
    visit(page, f"{file}#count=3&theme=<img src=x>&%=%")  # written by hand
    assert (page.evaluate("count"), notice(page)) == (3, "")
    other = open_page(counter(data=1), hash=f"#{state}")
    assert other.evaluate(SHOWN) == [0, []] and "other data" in notice(other)


def test_the_address_is_sparing_in_a_flood_but_never_behind_the_reader(open_page, counter):
    page = open_page(counter())
    flood = """() => {
      let calls = 0;
      const replaceState = history.replaceState.bind(history);
      history.replaceState = (...all) => replaceState(...all, calls++);
      for (let n = 0; n < 500; n++) add(1);
      return calls;
    }"""
    assert page.evaluate(flood) < 100
    page.wait_for("location.hash.endsWith('count=500')")
    page.evaluate(flood)
    page.press("PageDown")
    assert page.url.endswith("count=1001")
    page.evaluate("window.setTimeout = () => 0")  # so that the reload is sure to come first
    page.evaluate(flood)
    page.reload()
    assert page.evaluate("count") == 1501


@pytest.fixture
def localhost(tmp_path):
    """The address of a server for the test's folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def test_a_state_too_large_for_a_link_goes_by_file(open_page, counter, localhost):
    """The sender has the page as a file, and the receiver gets it from a server."""
    page = open_page(counter())
    page.evaluate("drawWeights(20000)")
    link, shown = page.url, page.evaluate(SHOWN)
    assert len(link.partition("#")[2]) < 100
    page.reload()
    assert (page.evaluate(SHOWN), notice(page)) == (shown, "")
    assert page.is_in_view("#sharing") and "too large" in page.text("#sharing-text")
    file = page.download("#save-state")

    receiver = open_page(counter())
    receiver.goto(f"{localhost}/{link.rpartition('/')[2]}")
    assert receiver.evaluate(SHOWN) == [0, []] and "as a file" in notice(receiver)
    assert receiver.is_in_view("#open-state")
    receiver.upload("#state-file", file)
    receiver.wait_for("count === 7")
    receiver.reload()
    assert receiver.evaluate(SHOWN) == shown


def test_a_notebooks_frame_has_files_and_refuses_a_bad_one(open_page, counter, tmp_path):
    other = open_page(counter(data=1))
    other.evaluate("drawWeights(3)")
    other.click("#share")
    foreign = other.download("#save-state").read_text("utf-8")

    page = open_page(f'<meta charset="utf-8"><body style="margin: 0">{framed(counter(), "")}')
    page.enter_frame()
    page.click("#share")
    page.evaluate("drawWeights(3)")
    shown = page.evaluate(SHOWN)
    assert "no address" in page.text("#sharing-text")
    good = page.download("#save-state").read_text("utf-8")
    page.press("PageDown", "F5")
    bad_files = [
        (foreign, "other data"),
        (good[:-20], "cut short"),
        (good.replace("count=7", "count=9"), "damaged"),
        (json.dumps({"layers.0.bias": [1]}), "did not come from"),
    ]
    for number, (text, words) in enumerate([*bad_files, (good, "Opened")]):
        assert page.evaluate("count") == 8
        path = tmp_path / f"&amp;{number}.json"
        path.write_text(text, encoding="utf-8")
        page.upload("#state-file", path)
        page.wait_for(f"byId('notice-text').textContent.includes('{path.name}')")
        assert words in notice(page)
    assert page.evaluate(SHOWN) == shown
