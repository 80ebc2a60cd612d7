"""`check_layer`: the backward pass of one layer, against its own forward pass.

A backward pass must give Jᵀ·dout, where J is the Jacobian of the forward pass. Differences of the
forward pass give J, so no layer has to be known beforehand. Read the files in this order:

    check.py        the steps of the check
    inputs.py       which inputs get a gradient, and which gradient belongs to which
    signatures.py   the ways in which courses write the two passes
    calls.py        calling them at any point, on copies
    first_call.py   what runs, which gradients come back, and in which shapes
    points.py       the values at which the layer is tried
    differences.py  the true slopes, each with a bound on its error
    comparison.py   one gradient beside the true one
    causes.py       the mistake that gives the learner's numbers
    repair.py       trying the learner's code with `+=` in place of `=`
    jacobians.py    the two Jacobians, read off and drawn
    report.py       the report, and its sentences
"""
