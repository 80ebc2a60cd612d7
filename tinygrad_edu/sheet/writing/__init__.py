"""Worked mathematics, written once and rendered as text, Markdown, HTML or LaTeX."""
