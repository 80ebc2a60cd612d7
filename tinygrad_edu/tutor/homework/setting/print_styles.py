"""These documents are set tightly, so that a small exercise fits on one sheet of paper."""

from __future__ import annotations

from ....sheet.writing import latex
from ....sheet.writing.document import HTML, LATEX, Document

# A question that fits in half a line gets a box of just that width, so that two share the line.
_QUESTION_MACRO = r"""\providecommand{\tinygradquestion}[1]{\sbox0{#1}%
\ifdim\wd0<0.48\linewidth \makebox[0.49\linewidth][l]{#1}\hspace{0pt}%
\else \par\hangindent=2em #1\par \fi}
"""


def _latex_with_short_blanks(markup: str) -> str:
    return latex.prose(markup).replace(r"\hspace{5cm}", r"\hspace{2cm}")


class CompactDocument(Document):
    """This is the style of an answer key. It has small type, and little space between lines."""

    latex_setup = r"\small\setlength{\parskip}{1pt}"
    html_style = "font-size: 10pt; line-height: 1.4"


class TwoColumnDocument(Document):
    """This is the style of a question sheet. It sets short questions side by side."""

    latex_setup = r"\footnotesize\setlength{\parskip}{0pt}\setlength{\lineskip}{1pt}"
    html_style = "font-size: 9pt; line-height: 1.3"
    latex_macros = _QUESTION_MACRO
    latex_format = LATEX._replace(
        convert=_latex_with_short_blanks, prose="\\par {}\n", equation="\\tinygradquestion{{{}}}%"
    )
    html_format = HTML._replace(
        heading='<h4 style="margin: 0.7em 0 0.1em; break-after: avoid">{}</h4>',
        equation='<div style="display: inline-block; box-sizing: border-box; min-width: 49%; '
        'padding: 0 0.5em 0 1.5em; text-indent: -1.5em">{}</div>',
    )
