"""This folder sets homework on backpropagation, hands it out, and marks it.

Read it in this order:

- exercise.py has `Exercise`, the class that teachers use. It calls on all the rest.
- setting/ turns a worked example into questions with blanks, and works out their solutions.
- typed.py reads numbers, names and ids as people type them.
- marking/ marks one student's answers. The rules of marking are in marking/rules.py.

Each of the other three can be read alone, or skipped:

- variants/ chooses different numbers for each student.
- online/ writes the form, the practice page, and the quiz for Moodle.
- collecting/ has `mark_class`, which marks what a whole class has handed in.
"""
