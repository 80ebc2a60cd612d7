"""`check_engine` finds the mistakes in a learner's own micrograd.

We write small programs, run each on the learner's class, and compare its numbers with ours.
The programs are chosen so that the way in which one fails points to one mistake.

A *step* passes one node's gradient on to its inputs, as micrograd's `_backward` does. The *driver*
takes all the steps, as its `backward` does. A *usage* is one way to write an op, such as `2 * a`.

Read the files in this order. The first three are the check in outline:

    check.py       `check_engine` and its report
    programs.py    a small program, and its right numbers
    attempts.py    running a program on the learner's class

Then come its stages, in the order in which they run:

    names.py       what does the class call its number and its gradient?
    operations.py  which ops does it have?
    driver.py      which method is the step, and which is the driver?
    mistakes.py    what is wrong, and where? It makes the experiments of the next two files:
      each_op.py     on each op by itself
      graphs.py      on whole graphs
    advice.py      what do we tell the learner?

The last two look inside Python's objects, and can be skipped:

    nodes.py       a node's attributes and inputs, and the order of a set of nodes
    methods.py     what a method's code holds, and what it calls
"""
