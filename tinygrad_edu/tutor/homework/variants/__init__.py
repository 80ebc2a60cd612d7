"""This folder chooses the numbers for each student's variant of an exercise, from a seed.

Teachers mark with the variants that they handed out, perhaps under a later release. So no edit
here may change what a seed gives, not even the order in which the dice are thrown. tests/stored
holds thousands of variants to that.

- dice.py has the source of random choices, and the round numbers to choose from.
- random_network.py serves `Exercise.random`. It draws all the numbers of an MLP.
- varied_network.py serves `Exercise.vary`. It replaces a teacher's own numbers one by one.
- varied_graph.py does the same for an exercise on a graph.
"""
