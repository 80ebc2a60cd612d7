"""This folder marks what a whole class has handed in.

- scores.py has `mark_class`, which runs all the rest and returns the table of scores.
- roster.py finds a student by their id, and has `Submission`, which is one row or one file.
- from_table.py reads the submissions from a table, such as a survey's export.
- from_folder.py reads them from a folder of the files that the forms download.
- answer_file.py has the format of such a file.
- wrong_givens.py notices answers that were worked from a classmate's numbers, or from any others.
- feedback.py saves a page for each student.
"""
