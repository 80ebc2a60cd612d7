"""Worked mathematics, written once and printed as text, Markdown, HTML or LaTeX.

Start with `markup`, in which formulas are written. `tree` parses it, and `printer` walks the tree
for the formats in `text`, `mathml` and `latex`. `typesetting` has the rules that the last two
share, and `document` puts lines together.
"""
