"""The table of mistakes: each name that a report's `.causes` can hold, and what the learner did.

Diagnosis, marking and the three checks of a learner's code all take their names and words from it.
How a mistake is made depends on the work: see mistakes.py for a network, and graph_mistakes.py
for a graph.
"""

CAUSES = {
    # In a network.
    "missing_derivative": "f′ is left out of δ",
    "derivative_at_output": "f′ is taken at the unit's output, so the activation is applied twice",
    "shortcut_at_net": (
        "the weighted sum is put into a formula for f′ that is meant for the unit's output"
    ),
    "other_slope": "the f′ of another activation is used",
    "softmax_diagonal": "only the diagonal of softmax's Jacobian, p·(1 − p), is used",
    "overwritten_gradient": "one path, or one use of a number, is kept in place of their sum",
    "extra_derivative": "a cross-entropy δ is multiplied by f′ again",
    "sign": "the sign is reversed",
    "factor_two": "the numbers are off by a factor of 2",
    "mean_over_outputs": "a sum over the outputs and their mean are mixed up",
    "batch_scale": "a sum over the patterns and their mean are mixed up",
    "updated_weights": "δ is passed back through weights that have already been updated",
    "transposed": "a weight matrix is used or written the wrong way round",
    "missing_sum": "one unit stands in for the sum over all of them",
    "raw_error": "the error is passed back without the f′ of the layer that it leaves",
    "missing_input": "a weight's gradient lacks the input that the weight multiplies",
    "missing_bias": "the bias gradients are left at zero",
    "bias_from_weights": "a bias's gradient is the sum of its unit's weight gradients",
    "bias_summed": "every bias of a layer gets the sum over all its units",
    "forgotten_bias": "the bias is left out of a weighted sum",
    "missing_rate": "the learning rate is left out of the update",
    "log_base": "the logarithm is taken to base 10",
    "forward_pass": "the gradients follow rightly from a wrong output",
    "scaled": "one array is off by a constant factor",
    # In a graph of Values.
    "missing_chain": "a local slope is written without the gradient from above",
    "own_operand": "a factor of a product has its own value as its slope",
    "wrong_branch": "the gradient is passed to a side that was not taken",
    # Only in code.
    "crash": "the code stops with an error, or never ends",
    "wrong_shape": "a gradient does not have the shape of the array that it belongs to",
    # In one layer's backward pass.
    "diagonal_only": "each output is taken to depend on its own input alone",
    # In an engine.
    "no_seed": "the output's own gradient does not start at 1",
    "wrong_value": "an op computes a wrong result",
    "wrong_rule": "an op's result is right, but its slope is not",
    "no_topological_order": "a node passes its gradient on out of turn",
}
