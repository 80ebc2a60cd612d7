"""`check_backprop`: the gradients of a whole network, in NumPy.

Read it in this order.

    check            the function itself, and its steps from first to last
    nets             the task, and the small nets on which the learner's code is tried
    calling          one call: what the code is handed, and the gradients that come of it
    reading          arrays from whatever it gives back, or a complaint about that
    surveys          the calls on all the nets
    constants        the penalty and the leak that the code has, which are measured
    conclusions      what accounts for its numbers. The search itself is in judge/several_nets.py
    other_tasks      other arguments of check_backprop under which the code is right
    words            the report's summary
    example          the smallest failing call, with its numbers
"""
