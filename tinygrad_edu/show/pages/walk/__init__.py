"""A walk-through shows the steps of backpropagation one at a time, beside a picture.

Python computes every number, and describes the picture as a `Scene`:

- `graph_walk.py` has `explain`, and `network_walk.py` has `explain_network`. They list the steps.
- `walkthrough.py` has their result, which writes the page's data.
- `scene.py` describes a picture: its boxes, its lines, and a `Frame` for each step.
- `graph_boxes.py` and `network_boxes.py` make the boxes and the lines.
- `graph_scene.py` and `network_scene.py` make the frames.
- `network_numbers.py` finds where in the picture a step's numbers stand.
- `glossary.py` explains each op, and `network_words.py` has a network's legend and summary.
- `guesses.py` works out which guesses count as right.

The page's scripts only show that:

- `walk.js` goes from step to step. It has the buttons, and the keys, in its call of `shortcuts`.
- `walk.html` and `walk.css` have the panels. A control's `title` tells the reader its key.
- `walk_boxes.js` writes the numbers into the boxes, and `walk_picture.css` gives them their look.
- `walk_layout.js` places the boxes, and `walk_lines.js` the lines and their labels.
- `walk_view.js` pans and zooms.
- `walk_formula.js` fits the formula into its panel.
- `walk_guess.js` judges a typed guess.
"""
