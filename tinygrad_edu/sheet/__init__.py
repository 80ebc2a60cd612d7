"""A worked calculation as data, which every teaching tool reads.

A *sheet* (`cells`) has givens and cells, and each cell has a formula (`expressions`) over those
before it. `network` writes down the sheet of a training step. `evaluation` gives its numbers, and
`items` turns a formula on arrays into the formula for one number. `formulas` prints a formula with
the `names` of a `notation`, `lines` makes an equation of it, and `worked` puts those in order.
`writing` sets them as text, Markdown, HTML and LaTeX.
"""
