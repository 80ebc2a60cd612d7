"""What any part may need: errors, checks on arguments, files, tables of data, and reports."""
