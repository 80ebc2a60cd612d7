"""A document of worked steps: one list of blocks feeds every format."""

from __future__ import annotations

import base64
import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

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
    """A section's title, in markup."""


class Prose(str):
    """A paragraph, in markup."""


@dataclass(repr=False, eq=False)
class Equation:
    """`rule = working = result`, all in markup, and a remark that follows it."""

    rule: str
    working: str
    result: str
    remark: str = ""

    @property
    def question(self) -> str:
        """Everything before the result."""
        repeats = not self.working or self.rule.endswith(f"= {self.working}")
        return (
            self.rule if repeats or self.working == self.result else f"{self.rule} = {self.working}"
        )

    def line(self) -> str:
        """The whole step, as markup for prose."""
        whole = f"${self.question} = {self.result}$"
        return f"{whole}   ({self.remark})" if self.remark else whole

    def unanswered(self) -> Equation:
        """The rule with a blank. The working goes too, since it holds earlier answers."""
        return Equation(self.rule, "", BLANK)

    def __repr__(self) -> str:
        return to_text(self.line())


@dataclass
class Figure:
    """A drawing, as SVG and as a LaTeX picture."""

    svg: str
    latex: str

    def as_markdown(self) -> str:
        """An image that needs no second file."""
        return (
            f"![Diagram](data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()})"
        )


DocumentBlock = Heading | Prose | Equation | Figure


class Format(NamedTuple):
    """How a format prints markup, and what it puts around each kind of block."""

    convert: Callable[[str], str]
    heading: str
    prose: str
    equation: str
    figure: Callable[[Figure], str]

    def of(self, blocks: Sequence[DocumentBlock]) -> str:
        """The blocks, one to a line."""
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
    """Printing shortens a long document and says so. The `to_…` forms and files are whole."""

    latex_setup, html_style = "", "line-height: 1.5"
    latex_macros, latex_format, html_format = "", LATEX, HTML

    def __init__(self, title: str, blocks: Sequence[DocumentBlock]) -> None:
        self.title, self.blocks = title, blocks

    @property
    def steps(self) -> list[Equation]:
        """The equations, in order."""
        return [block for block in self.blocks if isinstance(block, Equation)]

    def to_text(self) -> str:
        """Plain text."""
        return self._text(self.blocks)

    def to_markdown(self) -> str:
        """Markdown, with each step an item of a list."""
        body = _MARKDOWN.of(self.blocks).replace("\n\n\n", "\n\n")
        return f"# {to_markdown(self.title)}\n{body}\n"

    def to_latex(self, standalone: bool = True) -> str:
        """A LaTeX document, or just its body, which needs `amsmath`, and `color` for a diagram."""
        body = f"\\section*{{{latex.prose(self.title)}}}\n"
        body += self.latex_macros + self.latex_format.of(self.blocks)
        return (
            f"{latex.PREAMBLE}\\begin{{document}}{self.latex_setup}\n{body}\n\\end{{document}}\n"
            if standalone
            else body
        )

    def to_html(self) -> str:
        """A web page."""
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
        if (suffix := Path(path).suffix.lower()) not in forms:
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
        # For nbconvert, whose font for plain text has no ∂ and no δ.
        return Document(self.title, self._on_screen()).to_latex(standalone=False)

    def _text(self, blocks: Sequence[DocumentBlock]) -> str:
        return f"{to_text(self.title)}\n{_TEXT.of(blocks)}\n"

    def _fragment(self, blocks: Sequence[DocumentBlock]) -> str:
        return f"<h3>{to_html(self.title)}</h3>\n{self.html_format.of(blocks)}"

    def _simple_fragment(self) -> str:
        simple = HTML._replace(convert=to_simple_html)
        return f"<h3>{to_simple_html(self.title)}</h3>\n{simple.of(self._on_screen())}"

    def _on_screen(self) -> list[DocumentBlock]:
        """The blocks, with the middle of each long run of equations left out."""
        if len(self.blocks) <= MOST_BLOCKS_ON_SCREEN:
            return list(self.blocks)
        words = [i for i, block in enumerate(self.blocks) if not isinstance(block, Equation)]
        keep = max(2, MOST_BLOCKS_ON_SCREEN // (3 * len(words) + 3))
        shown: list[DocumentBlock] = []
        for start, end in zip([-1, *words], [*words, len(self.blocks)]):
            run = list(self.blocks[start + 1 : end])
            if len(run) > 2 * keep + 1:
                gap = f"  … shortened: {len(run) - 2 * keep:,} steps left out; save() writes all"
                run[keep:-keep] = [Prose(gap)]
            shown += [*run, *self.blocks[end : end + 1]]
        return shown
