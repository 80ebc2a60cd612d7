"""Judging a learner's numbers: honest rounding, the known mistakes, and the search for causes.

Read it in this order.

    causes           the name and the wording of each mistake
    slips            one way to make a mistake, as a rewrite of a sheet's formulas
    mistakes         the slips of each mistake in a network; graph_mistakes has those in a graph
    reworking        a sheet's numbers under some slips
    factors          fitting a constant factor
    search           the fewest mistakes that give a learner's numbers
    rounding         how far right work on paper strays from the exact numbers
    gradients        a learner's gradients, which are either `typed` in or `computed` by code
    mix_ups          gradients that are right for another question
    forward_pass     gradients that follow from a wrong output
    findings         the account of typed gradients, which `layouts` reads and `diagnosis` reports
    several_nets     the account of computed gradients, for `tutor.check_backprop`
"""
