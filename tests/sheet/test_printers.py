"""One markup, in each format."""

import html
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import LABELS
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tinygrad_edu.sheet.writing import latex
from tinygrad_edu.sheet.writing.document import Document, Equation, Heading, Prose
from tinygrad_edu.sheet.writing.markup import (
    BLANK,
    fraction,
    gap,
    literal,
    matrix,
    to_html,
    to_markdown,
    to_mathml,
    to_simple_html,
    to_text,
)

NESTED = fraction("1", f"(1 + e^{{−x^{{2}}}} · {fraction('a', 'b')})")
AWKWARD = [*LABELS, "a + b", "⟦1⟧", "⟪a∕b⟫", "∂a/∂b", "００００００", "{0}", "}", "1e-06"]


def elements(formula):
    return ElementTree.fromstring(f"<p>{to_mathml(formula)}</p>")


def shape(formula):
    """The MathML in short, without its attributes and without the tags that only group."""

    def short(element):
        inside = element.text or " ".join(map(short, element))
        if element.tag == "math" and element[0].tag == "mrow":
            return " ".join(map(short, element[0]))
        if element.tag in ("p", "span", "math", "mn", "mo", "mi", "mtr", "mtd"):
            return inside
        return f"{{{inside}}}" if element.tag == "mrow" else f"{element.tag}<{inside}>"

    return short(elements(formula))


@pytest.mark.parametrize(
    "formula, text, mathml, tex",
    [
        ("w^{ 2}_{13}", "w^2_13", "msubsup<w 13 2>", "w^{2}_{13}"),
        ("w_{13}^{ 4}", "w_13^4", "msubsup<w 13 4>", "w_{13}^{4}"),
        ("a^{ 1}_{4}^{2}", "a^1_4²", "msup<msubsup<a 4 1> 2>", "{a^{1}_{4}}^{2}"),
        ("x^{25}", "x^25", "msup<x 25>", "x^{25}"),
        ("x^{2.5}", "x^2.5", "msup<x 2.5>", "x^{2.5}"),
        ("e^{x^{2}}", "e^(x²)", "msup<e msup<x 2>>", "e^{x^{2}}"),
        ("w_{ji}", "w_ji", "msub<w {j i}>", "w_{ji}"),
        ("E_{tot}", "E_tot", "msub<E tot>", r"E_{\mathrm{tot}}"),
        ("(a − b)^{2}", "(a − b)²", "msup<{( a − b )} 2>", "(a - b)^{2}"),
        ("-0.5", "-0.5", "−0.5", "-0.5"),
        ("1e-06", "1e-06", "1 × msup<10 −6>", r"1{\times}{10^{-6}}"),
        ("-2.5e+120", "-2.5e+120", "−2.5 × msup<10 120>", r"-2.5{\times}{10^{120}}"),
        ("1e-06^{2}", "1e-06²", "msup<{( {1 × msup<10 −6>} )} 2>", r"(1{\times}{10^{-6}})^{2}"),
        ("-inf", "-inf", "− ∞", r"-\infty "),
        ("dhidden1[0]", "dhidden1[0]", "dhidden1[0]", r"\mathrm{dhidden1[0]}"),
        ("W1[0,1]", "W1[0,1]", "W1[0,1]", r"\mathrm{W1[0{,}1]}"),
        ("step_size", "step_size", "step_size", r"\mathrm{step\_size}"),
        ("−∂E/∂w", "−∂E/∂w", "− mfrac<{∂ E} {∂ w}>", r"-\dfrac{\partial E}{\partial w}"),
        (fraction("1", "3"), "1/3", "mfrac<1 3>", r"\dfrac{1}{3}"),
        (fraction("(a + b)", "(-2)"), "(a + b) / (-2)", "mfrac<{a + b} −2>", r"\dfrac{a + b}{-2}"),
        (fraction("(a)^{2}", "f(b)"), "(a)² / f(b)", "mfrac<msup<{( a )} 2> {f {( b )}}>", None),
        (f"x^{{{fraction('1', '3')}}}", "x^(1/3)", "msup<x mfrac<1 3>>", r"x^{\frac{1}{3}}"),
        (f"({fraction('a', 'b')}) − c", "(a / b) − c", "mfrac<a b> − c", r"\dfrac{a}{b} - c"),
        (f"f({fraction('a', 'b')})", "f(a / b)", "f {( mfrac<a b> )}", None),
        (f"({fraction('a', 'b')})^{{2}}", "(a / b)²", "msup<{( mfrac<a b> )} 2>", None),
        (
            NESTED,
            "1 / (1 + e^(−x²) · a / b)",
            "mfrac<1 {1 + msup<e {− msup<x 2>}> · mfrac<a b>}>",
            None,
        ),
        (
            matrix(np.array([[1, -2], [3, 1e-6]])),
            "[[1, -2], [3, 1e-06]]",
            "mtable<1 −2 3 {1 × msup<10 −6>}>",
            r"\begin{bmatrix} 1 & -2 \\ 3 & 1{\times}{10^{-6}} \end{bmatrix}",
        ),
    ],
)
def test_a_formula_in_each_format(formula, text, mathml, tex):
    assert to_text(formula) == text
    assert shape(formula) == mathml
    assert tex is None or latex.prose(f"${formula}$") == f"${tex}$"


def test_words_are_whole_and_letters_are_single():
    names = [mi.text for mi in elements("net_{ji} · exp(dW) · mu · W1[0,1]").iter("mi")]
    assert names == ["net", "j", "i", "exp", "d", "W", "mu", "W1[0,1]"]


def test_operators_have_no_space_in_an_index():
    inside, outside = elements("a_{l − 1} − b").iter("mo")
    assert (inside.attrib, outside.attrib) == ({"lspace": "0", "rspace": "0"}, {"form": "infix"})


def test_only_what_is_between_dollars_is_mathml():
    assert to_html("a < b, $c$ too") == "a &lt; b, <math><mi>c</mi></math> too"
    assert to_simple_html("$w^{ 1}_{2}$ < 3") == "w<sup>1</sup><sub>2</sub> &lt; 3"


def test_lines_that_share_a_template_keep_their_own_numbers():
    for i in range(4, 14):
        assert (
            shape(f"w^{{[{i}]}}_{{{i + 1}}} = {i}.5") == f"msubsup<w {i + 1} {{[ {i} ]}}> = {i}.5"
        )


def test_a_long_sum_is_printed_as_its_terms_are():
    term = f"{literal('a + b')} · x^{{n + 1}} · (-2)"
    long = " + ".join([term] * 50)
    assert to_text(long) == " + ".join([to_text(term)] * 50)
    assert re.sub("[{}]", "", shape(long)) == re.sub("[{}]", "", " + ".join([shape(term)] * 50))
    assert latex.prose(f"${long}$") == "$" + " + ".join([latex.prose(f"${term}$")[1:-1]] * 50) + "$"


def test_a_gap_is_a_number_with_a_name():
    assert '<mn data-gap="w 12"></mn>' in to_mathml(f"{gap('w 12')}^{{2}} + 3")
    with pytest.raises(ValueError, match="only letters"):
        gap('a"b')


@pytest.mark.parametrize("label", AWKWARD)
def test_a_users_text_stays_text(label):
    formula = f"{literal(label)}_{{1}} + {fraction(literal(label), '2')}"
    expected = f"{label}_1 + {label} / 2"
    assert to_text(f"${formula}$") == expected
    assert shape(formula) == f"msub<{label} 1> + mfrac<{label} 2>"
    assert to_html(literal(label)) == to_simple_html(literal(label)) == html.escape(label)
    rendered = MarkdownIt().renderInline(to_markdown(f"${formula}$"))
    assert "<" not in rendered and html.unescape(rendered) == expected


@given(st.lists(st.sampled_from([*"()[]}/∂x1 ′<&", "_{", "^{", " + ", " · ", ", ", NESTED])))
def test_any_part_of_a_formula_gives_well_formed_mathml_with_all_its_letters(parts):
    formula = "".join(parts)
    assert "".join(elements(formula).itertext()).count("x") == formula.count("x")
    assert to_text(formula).count("x") == formula.count("x")


def test_a_document_only_reads_an_equation():
    class Computed(Equation):
        rule, working, result, remark = (
            property(lambda _, x=x: x) for x in ("a", "1 + 1", "2", "")
        )

        def __init__(self):
            pass

    computed, plain = Document("T", [Computed()]), Document("T", [Equation("a", "1 + 1", "2")])
    for form in ("to_text", "to_markdown", "to_html", "to_latex", "_repr_html_", "_repr_latex_"):
        assert getattr(computed, form)() == getattr(plain, form)()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_breaks_lines_between_terms(tmp_path):
    products = " + ".join(f"0.{i}1234 · 0.{i}5678" for i in range(10, 40))
    wide = matrix(np.full((2, 8), -1.234567e-6), 7)
    blocks = [
        Heading("δ, −1 & 100% of step_size"),
        Equation("y", f"½ ({products})^{{2}}", BLANK),
        Equation("y", f"({' + '.join([NESTED] * 12)})", "1e-06^{2}"),
        Equation("Y", f"f({wide}) · ({wide} − {wide})^{{T}}", wide),
        Prose("$g^{[1]′}(z) ≈ f′_{1}^{2} + a^{ l}′ + Σ_{k} |x| · √π + …$"),
        *(Prose(f"{literal(x)}: ${literal(x)}^{{ 1}}_{{{literal(x)}}}$") for x in LABELS),
    ]
    path = Document("Awkward", blocks).save(tmp_path / "a.tex")
    done = subprocess.run(["pdflatex", "-halt-on-error", path], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout[-1500:]
    text = subprocess.check_output(["pdftotext", "-raw", "a.pdf", "-"], cwd=tmp_path, text=True)
    lines = [line.strip() for line in text.splitlines() if re.search(r"0\.\d\d(1234|5678)", line)]
    assert len(lines) > 3 and all(line.endswith("+") for line in lines[:-1])
