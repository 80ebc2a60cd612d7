"""This folder puts an exercise on a screen: as a web page, or as a quiz for Moodle."""
