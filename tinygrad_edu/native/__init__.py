"""This is `jit`: it turns a function, or a whole training loop, into machine code.

The function is run once on Values, and the list of ops that it made is its *trace*. The trace is
compiled, and then serves for any other inputs, until something else that the function reads has
changed. docs/native.md follows one example through. The folder loads when it is first used.

Read the files in this order:

- jitted.py has `jit`, and the function that it returns.
- recorder.py has `Trace`, and turns each new node into a step of one.
- one_run.py runs a function under the recorder, and refuses what a trace cannot hold.
- tracing.py makes sure that one run can stand for all later ones.
- guard/ tells for how long that stays true.
- compiler/ turns a trace into machine code.
- stepper.py takes the training steps of `fit(jit=True)`.

The rest can wait:

- signatures.py reads a jitted function's argument as rows of floats.
- one_point.py is the short cut for a call at a single point.
- training_program.py moves the weights into and out of the stepper's machine code.
- limits.py refuses a graph that is too large.
- op_checks.py watches the ops that a trace has used.
- stand_ins.py has what takes the place of a float or a gradient during a trace.
- cut_off.py has the floats that come out of a function that uses weights.
"""
