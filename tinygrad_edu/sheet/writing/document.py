"""A document is a list of headings, prose, equations and figures, which prints in any format."""

from __future__ import annotations

import base64
import html
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...support.collector import collector_paused
from ...support.files import StrPath, write_atomically
from ...support.report import for_notebook
from . import latex
from .markup import BLANK, to_html, to_markdown, to_simple_html, to_text

MOST_BLOCKS_ON_SCREEN = 160
_VIEWPORT = '<meta name="viewport" content="width=device-width, initial-scale=1">'
_MATHML_IF_KEPT = (
    ".tinygrad-edu-math:has(math) { display: block !important }"
    ".tinygrad-edu-math:has(math) + div { display: none }"
)


class Heading(str):
    """This is the title of a section, in markup."""


class Prose(str):
    """This is a paragraph, in markup."""


class Equation:
    """An equation reads `rule = working = result`, and a remark may follow it. All are markup.

    In `y = 2 · x = 2 · 3 = 6`, the rule is `y = 2 · x`, the working is `2 · 3` and the result is 6.
    """

    def __init__(self, rule: str, working: str, result: str, remark: str = "") -> None:
        self._rule = rule
        self._working = working
        self._result = result
        self._remark = remark

    # A subclass may make these four when they are first used.

    @property
    def rule(self) -> str:
        """The equation in symbols."""
        return self._rule

    @property
    def working(self) -> str:
        """Its right-hand side in numbers."""
        return self._working

    @property
    def result(self) -> str:
        """The value, as it is written."""
        return self._result

    @property
    def remark(self) -> str:
        """What follows the equation in brackets."""
        return self._remark

    @property
    def question(self) -> str:
        """Everything before the result. A working that would only repeat something is left out."""
        rule, working = self.rule, self.working
        if not working or working == self.result or rule.endswith(f"= {working}"):
            return rule
        return f"{rule} = {working}"

    def line(self) -> str:
        """Return the whole equation with its remark, as markup for prose."""
        whole = f"${self.question} = {self.result}$"
        remark = self.remark
        return f"{whole}   ({remark})" if remark else whole

    def unanswered(self) -> Equation:
        """Return the rule with a blank. The working goes too, since it holds earlier answers."""
        return Equation(self.rule, "", BLANK)

    def __repr__(self) -> str:
        return to_text(self.line())


@dataclass
class Figure:
    """This is a drawing, both as SVG and as a LaTeX picture."""

    svg: str
    latex: str

    def as_markdown(self) -> str:
        """Return an image that needs no second file."""
        encoded = base64.b64encode(self.svg.encode()).decode()
        return f"![Diagram](data:image/svg+xml;base64,{encoded})"


DocumentBlock = Heading | Prose | Equation | Figure


class Format(NamedTuple):
    """A format says how markup is printed, and what is put around each kind of block."""

    convert: Callable[[str], str]
    heading: str
    prose: str
    equation: str
    figure: Callable[[Figure], str]

    @collector_paused
    def of(self, blocks: Sequence[DocumentBlock]) -> str:
        """Print the blocks, one to a line."""
        return "\n".join(map(self._block, blocks))

    def _block(self, block: DocumentBlock) -> str:
        if isinstance(block, Equation):
            return self.equation.format(self.convert(block.line()))
        if isinstance(block, Figure):
            return self.figure(block)
        form = self.heading if isinstance(block, Heading) else self.prose
        return form.format(self.convert(block))


_TEXT = Format(
    to_text,
    heading="\n{}",
    prose="{}",
    equation="  {}",
    figure=lambda figure: "(The other formats have a diagram here.)",
)
_MARKDOWN = Format(
    to_markdown,
    heading="\n## {}\n",
    prose="\n{}\n",
    equation="- {}",
    figure=lambda figure: f"\n{figure.as_markdown()}\n",
)
LATEX = Format(
    latex.prose,
    heading="\\subsection*{{{}}}",
    prose="{}\n",
    equation="\\hangindent=3em\\hspace*{{1em}}{}\n",
    figure=lambda figure: f"{figure.latex}\n",
)
HTML = Format(
    to_html,
    heading='<h4 style="margin: 0.9em 0 0.2em">{}</h4>',
    prose='<p style="margin: 0.25em 0">{}</p>',
    equation='<div style="padding-left: 2.5em; text-indent: -1.5em">{}</div>',
    figure=lambda figure: figure.svg,
)


class Document:
    """A worked calculation, to print, to show in a notebook or to save.

    Printing shortens a long document and says so. The `to_…` forms and files are whole.
    """

    # A subclass may change its look with these.
    latex_setup = ""
    latex_macros = ""
    latex_format = LATEX
    html_style = "line-height: 1.5"
    html_format = HTML

    def __init__(self, title: str, blocks: Sequence[DocumentBlock]) -> None:
        self.title = title
        self.blocks = blocks

    @property
    def steps(self) -> list[Equation]:
        """The equations, in order."""
        return [block for block in self.blocks if isinstance(block, Equation)]

    def to_text(self) -> str:
        """Return the document as plain text."""
        return self._text(self.blocks)

    def to_markdown(self) -> str:
        """Return the document as Markdown, with each step an item of a list."""
        body = _MARKDOWN.of(self.blocks).replace("\n\n\n", "\n\n")
        return f"# {to_markdown(self.title)}\n{body}\n"

    def to_latex(self, standalone: bool = True) -> str:
        """Return a LaTeX document, or with `standalone=False` just its body.

        The body needs `amsmath`, and `color` for a diagram.
        """
        body = f"\\section*{{{latex.prose(self.title)}}}\n"
        body += self.latex_macros + self.latex_format.of(self.blocks)
        if not standalone:
            return body
        return f"{latex.PREAMBLE}\\begin{{document}}{self.latex_setup}\n{body}\n\\end{{document}}\n"

    def to_html(self) -> str:
        """Return the document as a web page."""
        title = html.escape(to_text(self.title))
        head = f'<!doctype html>\n<meta charset="utf-8">\n{_VIEWPORT}\n<title>{title}</title>\n'
        style = f"font-family: sans-serif; {self.html_style}; max-width: 60em; margin: auto"
        style += "; padding: 0 0.5em; overflow-wrap: anywhere"
        return f'{head}<body style="{style}">\n{self._fragment(self.blocks)}\n</body>\n'

    def save(self, path: StrPath) -> Path:
        """Write a `.txt`, `.md`, `.tex` or `.html` file, and return its path."""
        forms: dict[str, Callable[[], str]] = {
            ".txt": self.to_text,
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".html": self.to_html,
        }
        suffix = Path(path).suffix.lower()
        if suffix not in forms:
            raise ValueError(f"cannot save {path}: the name must end in one of {', '.join(forms)}")
        return write_atomically(path, forms[suffix]())

    def __repr__(self) -> str:
        return self._text(self._on_screen()).rstrip()

    def _repr_html_(self) -> str:
        # An untrusted notebook strips MathML's tags, and would show ½ as 12. It strips the style
        # too, and so shows the simple form.
        return for_notebook(
            f'<style>{_MATHML_IF_KEPT}</style><div class="tinygrad-edu-math" style="display: none">'
            f"{self._fragment(self._on_screen())}</div><div>{self._simple_fragment()}</div>"
        )

    def _repr_latex_(self) -> str:
        # This is for nbconvert, whose font for plain text has no ∂ and no δ.
        return Document(self.title, self._on_screen()).to_latex(standalone=False)

    def _text(self, blocks: Sequence[DocumentBlock]) -> str:
        return f"{to_text(self.title)}\n{_TEXT.of(blocks)}\n"

    def _fragment(self, blocks: Sequence[DocumentBlock]) -> str:
        return f"<h3>{to_html(self.title)}</h3>\n{self.html_format.of(blocks)}"

    def _simple_fragment(self) -> str:
        simple = HTML._replace(convert=to_simple_html)
        return f"<h3>{to_simple_html(self.title)}</h3>\n{simple.of(self._on_screen())}"

    def _on_screen(self) -> list[DocumentBlock]:
        """Return the blocks, with the middle of each long run of equations left out."""
        if len(self.blocks) <= MOST_BLOCKS_ON_SCREEN:
            return list(self.blocks)
        # Any other block ends a run. The more runs there are, the less is kept of each.
        most_runs = len(self.blocks) - len(self.steps) + 1
        kept_at_each_end = max(2, MOST_BLOCKS_ON_SCREEN // (3 * most_runs))
        shown: list[DocumentBlock] = []
        for are_equations, blocks in itertools.groupby(self.blocks, _is_equation):
            run = list(blocks)
            left_out = len(run) - 2 * kept_at_each_end
            if are_equations and left_out > 1:
                note = Prose(f"  … shortened: {left_out:,} steps left out; save() writes all")
                run[kept_at_each_end:-kept_at_each_end] = [note]
            shown += run
        return shown


def _is_equation(block: DocumentBlock) -> bool:
    return isinstance(block, Equation)
