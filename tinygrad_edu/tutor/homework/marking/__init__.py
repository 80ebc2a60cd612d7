"""This folder marks one student's answers.

- report.py runs the other two files, names the student's mistakes, and writes the report.
- reading.py finds the blank that each answer is for, and the number that it holds.
- rules.py has the rules of marking, which decide whether an answer earns its mark.

The practice page marks in the browser, so each rule has a twin in JavaScript. To change what earns
a mark, edit rules.py and show/pages/answer/marker-rules.js. To accept another way of typing a
number, edit ../typed.py and `readNumber` in show/pages/shell/numbers.js.
"""
