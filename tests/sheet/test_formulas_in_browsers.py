"""Where Chromium and Firefox put the parts of a formula."""

import itertools

import numpy as np
import pytest
from helpers import LABELS

from tinygrad_edu.sheet.writing.document import Document, Equation, Prose
from tinygrad_edu.sheet.writing.markup import BLANK, fraction, literal, matrix

# Each number, name and sign on the page, with its box.
TOKENS = """[...document.querySelectorAll("mi, mn, mo, mtext")].map(
  (token) => ({ text: token.textContent, ...token.getBoundingClientRect().toJSON() }))"""
OVERFLOW = "document.body.scrollWidth - document.body.clientWidth"


@pytest.fixture
def on_a_phone(open_page):
    """Opens a document's notebook form, with no stylesheet, in a narrow column."""
    start = '<!doctype html><meta charset="utf-8"><body style="width: 340px">'
    return lambda *blocks: open_page(start + Document("Formulas", blocks)._repr_html_())


def middle(token):
    return (token["top"] + token["bottom"]) / 2


def test_indices_and_fractions_are_stacked_and_a_minus_is_long(on_a_phone):
    formulas = ["w^{ 1}_{4}", "w_{5}^{ 6}", fraction("(7)", "8"), "∂E/∂x", "-9", "9"]
    page = on_a_phone(*(Prose(f"${formula}$") for formula in formulas))
    at = {token["text"]: token for token in page.evaluate(TOKENS)}
    for above, below in ("14", "65", "78", "Ex"):
        assert at[above]["left"] == pytest.approx(at[below]["left"], abs=3)
        assert middle(at[above]) < middle(at[below]) - 6
    assert "(" not in at and "/" not in at
    assert at["−9"]["width"] > 1.9 * at["9"]["width"]  # a hyphen is narrower than a digit


def test_a_line_breaks_between_terms_and_only_there(on_a_phone):
    products = " + ".join(f"0.{i}1234 · (-0.{i}5)" for i in range(10, 17))
    page = on_a_phone(Equation("y", f"(1 − 0.25) · ({products}) − f({products})^{{2}}", "3"))
    tokens = [token for token in page.evaluate(TOKENS) if token["text"] != "2"]
    firsts = [b["text"] for a, b in itertools.pairwise(tokens) if b["left"] < a["left"]]
    assert len(firsts) >= 6 and set(firsts) <= {"+", "−", "="}
    assert page.evaluate(OVERFLOW) == 0


def test_a_full_stop_stays_with_its_formula(on_a_phone):
    page = on_a_phone(*(Prose(f"{'i' * n} $x = 1$.") for n in range(40, 95)))
    apart = """[...document.querySelectorAll("p:has(math)")].filter((p) => {
      const walker = document.createTreeWalker(p, NodeFilter.SHOW_TEXT), stop = new Range();
      while (walker.nextNode()) stop.selectNode(walker.currentNode);
      const end = [...p.querySelectorAll("math")].at(-1).getBoundingClientRect().right;
      return stop.getBoundingClientRect().left < end - 1;
    }).length"""
    assert page.evaluate(apart) == 0


def test_what_cannot_break_scrolls_by_itself(on_a_phone):
    wide, label = matrix(np.full((2, 8), -0.123456), 6), literal("W" * 60)
    page = on_a_phone(
        Equation("Y", f"f({wide}) · ({wide} − {wide})^{{T}}", wide),
        Equation(f"∂{label}/∂{label}", f"{label} · max({label}, {label})", "1"),
        Equation("p", fraction("1", f"({' + '.join(['exp(0.123456)'] * 9)})"), "1"),
        Equation("δ", " · ".join(["(1 − 0.123456)"] * 9), "1"),
    )
    assert page.evaluate(OVERFLOW) == 0


def test_a_users_text_is_shown_as_it_is(on_a_phone):
    page = on_a_phone(*(Prose(f"${literal(label)}_{{1}}$") for label in LABELS))
    assert [token["text"] for token in page.evaluate(TOKENS)[::2]] == LABELS


def test_an_operator_has_its_space_before_a_users_text_and_before_a_blank(on_a_phone):
    page = on_a_phone(*(Prose(f"$1 = {right}$") for right in ("2", literal("rate"), BLANK)))
    tokens = page.evaluate(TOKENS)
    distances = [right["left"] - left["right"] for left, right in zip(tokens[::3], tokens[2::3])]
    assert distances == pytest.approx([distances[0]] * 3, abs=1)


def test_a_long_term_that_has_room_stays_on_one_line(on_a_phone):
    term = "dz^{[2]}_{2} · W^{[2]}_{21}) · g^{[1]′}(z^{[1]}_{1})"
    tokens = on_a_phone(Prose(f"$a + {term}$")).evaluate(TOKENS)
    dots = [middle(token) for token in tokens if token["text"] in "+·"]
    assert dots == pytest.approx([dots[0]] * 3, abs=2)
