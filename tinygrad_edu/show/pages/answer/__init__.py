"""The page that a student answers on. With the marker*.js scripts, it is the practice page."""
