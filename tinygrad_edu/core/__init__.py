"""What else a Value needs, beyond engine.py. None of it takes part in backpropagation.

The engine builds on `clock`, `listening` and `conveniences`, which brings in `numpy_functions` and
`pickling`. The other files build on the engine: `graph`, `functions`, `probabilities`, `patterns`.
"""
