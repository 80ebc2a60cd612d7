"""This folder judges a learner's numbers: are they right, and if not, which mistake gives them?

The idea is to make each known mistake on purpose. A mistake rewrites a formula of the sheet (see
sheet/passes.py), and it is named only if the rewritten sheet gives the learner's numbers.

What can go wrong:

    mistakes.py        is the table of mistakes in a network, each with its right and wrong formula
    slips.py           makes a mistake in one layer, by rewriting formulas
    graph_mistakes.py  is the same table for a graph of Values
    causes.py          has the name and the wording of every cause that a report can give
    rounding.py        says how far right work on paper strays from the exact numbers

There are two searches among the mistakes, because they are asked different questions:

    search.py          finds one or two mistakes that give ALL of a learner's gradients
    wrong_answers.py   finds a mistake for as many wrong answers on a worksheet as it can
    candidates.py      lists the slips that could show in a learner's cells, for both searches
    reworking.py       works out a sheet's numbers under some slips, quickly

Other accounts of wrong gradients are not rewrites, and are fitted to the numbers instead:

    mix_ups.py         tries whether they are right for another loss, activation or penalty
    forward_pass.py    tries whether they follow rightly from a wrong output
    factors.py         fits the constant in "your numbers are 3 times the right ones"

Two tools put search.py and those fits together, each for its own kind of numbers:

    gradients.py       holds a learner's gradients beside the right ones
    typed.py           allows for rounding, in gradients that were worked on paper
    digits.py          tells from such numbers how they were rounded
    layouts.py         reads their keys and shapes as a course has them
    findings.py        chooses the likeliest account of them
    diagnosis.py       is `delta.diagnose`, which puts that account into words
    computed.py        allows for approximation, in gradients that a learner's code returns
    several_nets.py    finds an account that holds on every net, for `tutor.check_backprop`
"""
