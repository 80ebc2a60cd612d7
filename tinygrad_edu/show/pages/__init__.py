"""This package makes web pages. Each is one HTML file that needs no network.

Python works out a page's data, and the page's scripts show it.

- `page.py` joins a page's HTML, styles, scripts and data into one file.
- `shell/` has what all pages share: the header, the keys, and the address that holds the state.
- `walk/` makes the walk-throughs of `explain` and `explain_network`.
- `play/` makes the playground, which trains a model in the browser.
- `answer/` makes the pages on which a student answers an exercise.
"""
