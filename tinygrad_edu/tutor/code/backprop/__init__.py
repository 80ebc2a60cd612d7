"""`check_backprop` checks the gradients of a whole network that is written in NumPy.

It calls the learner's function on many small nets, and compares the gradients with ours. If they
differ, judge/several_nets.py searches for the mistakes that give the learner's numbers on all nets.

Read the files in this order:

    check.py        the steps of the check
    nets.py         the task, and the small nets on which the code is tried
    calling.py      one call: its arguments, and the gradients that come of it
    surveys.py      the calls on all the nets, which together are a *survey*
    conclusions.py  what explains the learner's numbers
    words.py        the report's summary
    example.py      the smallest failing call, with its numbers

The rest allow for the many ways to write such a function. You can skip them:

    reading.py      turning whatever the function returns into arrays
    constants.py    measuring the code's weight penalty, and its leaky relu's slope
    other_tasks.py  finding other arguments of `check_backprop` under which the code is right
"""
