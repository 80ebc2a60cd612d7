"""`check_layer` checks the backward pass of one layer against its own forward pass.

A backward pass must give Jᵀ·dout, where J is the Jacobian of the forward pass. Finite differences
of the forward pass give J, so no layer has to be known beforehand.

An *entry* is one number of an input, or of its gradient, and is known by its flat index. A *point*
holds values for the inputs. A *tolerance* is how far from ours a right answer may be.

These files hold the idea. Read them in this order:

    check.py        the steps of the check
    points.py       the values at which the layer is tried
    differences.py  the true slopes, each with a bound on its error
    comparison.py   the tests of one gradient against those slopes
    causes.py       the mistakes that can be explained, and how to add one
    report.py       the report, and its sentences

The rest deal with the many ways to write a layer, and with details. You can skip them:

    inputs.py       which inputs get a gradient, and which gradient belongs to which
    signatures.py   the ways in which courses write the two passes
    calls.py        calling the two passes at any point, on copies
    first_call.py   what runs, which gradients come back, and in which shapes
    repair.py       trying the learner's code with `+=` in place of `=`
    jacobians.py    the picture of the learner's Jacobian beside the right one
"""
