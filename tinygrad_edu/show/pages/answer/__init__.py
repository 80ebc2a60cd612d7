"""This is the page that a student answers on. tutor/homework/online/ fills it in.

The form has these files:

- answer.html and answer.css lay out the page.
- answer.js steps from blank to blank, shows the numbers that each needs, and hands the answers in.
- answer-fields.js keeps what is typed in the browser, and has Clear and Undo.
- answer-diagram.js lights the units that the current blank is about.

The practice page has these as well:

- marker.js remarks on each answer, names the likely mistake, and gives hints.
- marker-rules.js has the rules of marking. It is the twin of tutor/homework/marking/rules.py.
- marker-sheet.js works out the exercise's formulas from a student's earlier answers.
- sheet_script.py translates those formulas into JavaScript.
"""
