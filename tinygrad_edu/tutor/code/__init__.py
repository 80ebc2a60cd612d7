"""Three checks find the bug in a learner's own code, each for one kind of homework.

    layer/     `check_layer` takes one layer's two passes. The right gradients come from finite
               differences of the learner's own forward pass, so any layer will do.
    backprop/  `check_backprop` takes the backward pass of a whole network. The right gradients
               come from delta/, and judge/ searches for the mistake, as it does for a worksheet.
    engine/    `check_engine` takes a class like micrograd's `Value`. The right gradients come
               from our own ops.

Each check runs the code on small examples, and names a mistake from judge/causes.py only if the
learner's numbers show it. No check imports another, so read them in any order. They share:

    report.py   the report that a check returns
    objects.py  reading the learner's results and the parameters of their functions
    running.py  calling code that may crash, print, or never end (you can skip this file)
"""
