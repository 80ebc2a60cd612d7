"""This folder sets the questions of an exercise, and works out their solutions.

sheet/ has already written a worked example, with an equation for each number. Here some of those
equations lose their results, and become questions.

- blanks.py has `Blank`, one number that the student must find.
- questions.py chooses the blanks to ask, and prints the question sheet and the answer key.
- network_questions.py adds what is particular to a network, such as the names of its blanks.
- graph_questions.py does the same for a graph of Values.
- solutions.py works out what each blank comes to: exactly, with rounding, or with a mistake.
- checks.py checks a teacher's arguments, and has the limits on size.
- print_styles.py has the tight layouts of the printed pages.
"""
