"""This folder holds a worked calculation as data, which every teaching tool reads.

A *sheet* is like a spreadsheet. It has givens, and cells that each have a formula over what comes
before them. A worksheet prints those formulas, and marking works them out from a learner's answers.

First, this is what a sheet is:

- `expressions` has the formulas, as trees.
- `cells` has the Sheet itself.
- `evaluation` works out its numbers.

These write down the sheet of a network's training:

- `passes` writes the forward and the backward pass. This is backpropagation itself.
- `network` adds the changes and the new weights, step after step.
- `banks` sorts the parameters into arrays, which takes work only where weights are shared.

These turn it into a worksheet:

- `worksheet` is the call that users make.
- `worked_example` puts the equations in order, after the `statement` of the problem.
- `lines` makes an equation of a cell, or of one of its numbers.
- `items` turns a formula on arrays into the formula for one number.
- `layout` transposes a formula on arrays to suit a course.
- `formulas` prints a formula as markup, and `writing/` prints markup in each format.
- `precision` writes a number, and `digits` finds how many digits a line needs to work out.
- `rules` states the general rules, with letters for the indices.

These give everything its symbol:

- `conventions` says what a notation consists of, and `courses` lists the named ones.
- `notation` has `delta.Notation`, and `customizing` makes its changes.
- `names` names a network's units and weights, and `symbols` names a sheet's cells after them.

These do the same for any graph of Values:

- `graph` writes down its sheet, and `graph_lines` makes the equations of a walk-through.
- `graph_by_hand` sets it out as on paper, for an exercise.
"""
