"""This table has each name that a report's `.causes` can hold, with what the learner did.

Diagnosis, marking and the three checks of a learner's code all take their names and words from it.
To add a mistake in a network, edit mistakes.py alone.
"""

from .mistakes import MISTAKES

CAUSES = {
    # In a network.
    **{name: mistake.description for name, mistake in MISTAKES.items()},
    # In a graph of Values.
    "missing_chain": "a local slope is written without the gradient from above",
    "own_operand": "a factor of a product has its own value as its slope",
    "wrong_branch": "the gradient is passed to a side that was not taken",
    # Only in code.
    "crash": "the code stops with an error, or never ends",
    "wrong_shape": "a gradient does not have the shape of the array that it belongs to",
    # In one layer's backward pass.
    "diagonal_only": "each output is taken to depend on its own input alone",
    "wrong_axis": "the gradient is summed over the wrong axis",
    # In an engine.
    "no_seed": "the output's own gradient does not start at 1",
    "wrong_value": "an op computes a wrong result",
    "wrong_rule": "an op's result is right, but its slope is not",
    "no_topological_order": "a node passes its gradient on out of turn",
}
