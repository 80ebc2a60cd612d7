"""This folder prints mathematics as text, Markdown, HTML or LaTeX. It knows nothing of networks.

Every formula is written once, in a small markup such as `δ_{k} · x^{2}`. Read in this order:

- `markup` says what the markup is, and has the functions that write it and print it.
- `document` puts headings, prose and equations together, and saves them.
- `tree` parses markup into a tree.
- `printer` walks the tree, and keeps templates so that similar lines are printed quickly.
- `text`, `mathml` and `latex` each have the printers for their formats.
- `typesetting` has the rules that MathML and LaTeX share, such as where a line may break.
"""
