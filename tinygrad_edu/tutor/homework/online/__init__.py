"""This folder puts an exercise on a screen: as a web page, or as a quiz for Moodle.

- answer_page.py writes the form and the practice page. Their scripts are in show/pages/answer/.
- needed_numbers.py finds what each blank is worked from, for the page to keep in view.
- marker_script.py hands the practice page the formulas, mistakes and hints that it marks with.
- moodle.py writes a question bank for Moodle.
- answer_ranges.py finds the range that Moodle should accept for each blank.
"""
